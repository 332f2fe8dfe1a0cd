//! Policies for single chats, and the recommended values.

use claw_agent::{GroupPolicy, QueueMode};

use super::{ids::warned, parse, refused};

#[test]
fn a_chat_inherits_all_that_it_does_not_set() {
    let config = parse(
        "
channels:
  chat:
    queue: steer
    reply: { gap_ms: 7 }
    chats:
      group:1: { group_policy: open, reply: { max_chars: 99 }, admins: [private:5] }
    accounts:
      lead: { debounce_ms: 0, chats: { 'group:1': { attention_s: 9 }, 2: { dry_run: true } } }",
    )
    .unwrap();
    let account = &config.accounts[0];
    let policy_of = |chat: &str| account.chats.get(&format!("chat:lead:{chat}").parse().unwrap());
    let own = policy_of("group:1").unwrap();
    assert_eq!(
        (own.group_policy, own.queue, own.attention_s),
        (GroupPolicy::Open, QueueMode::Steer, 9)
    );
    assert_eq!((own.reply.gap_ms, own.reply.max_chars, own.reply.quoted_lines), (7, 99, true));
    assert_eq!(own.admins, ["5".into()]);
    assert!(policy_of("group:2").unwrap().dry_run);
    assert_eq!(policy_of("private:1"), None);
    assert_eq!(account.policy.group_policy, GroupPolicy::Mention);
    assert_eq!(account.suggestions, ["attention_s: 60"]);
}

#[test]
fn a_mistake_in_a_chat_is_named_with_its_line() {
    let with = |chat: &str| format!("channels:\n  chat:\n    chats:\n      {chat}");
    refused(with("group:1: { group_polcy: open }"), &[(4, "group_policy")]);
    refused(with("group:1: { path: /x }"), &[(4, "path")]);
    refused(with("group:1: { notices: [friend_request] }"), &[(4, "`poke` or `join`")]);
    refused(with("group:1: { debounce_ms: 99999 }"), &[(4, "30000")]);
    warned(&with("group:family: { group_policy: open }"), &[(4, "an id is a number")]);
    warned(&with("group:1:"), &[]);
}
