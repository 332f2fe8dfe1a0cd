//! Ids in lists and rules.

use super::{parse, refused};

/// Asserts that `yaml` is valid, with exactly these warnings: each a line and a part of its message.
#[track_caller]
pub(super) fn warned(yaml: &str, expected: &[(usize, &str)]) {
    let config = parse(yaml).unwrap();
    let warnings = config.warnings();
    assert_eq!(warnings.len(), expected.len(), "{warnings:#?}");
    for (warning, (line, words)) in warnings.iter().zip(expected) {
        assert!(warning.starts_with(&format!("/etc/claw.yaml:{line}: ")), "{warning}");
        assert!(warning.contains(words), "no {words:?} in {warning:?}");
    }
}

#[test]
fn ids_as_the_console_shows_them_are_taken() {
    let yaml = "
channels:
  chat:
    admins: [200001, private:200002, chat:lead:private:200003]
    allow_groups: [group:300001, 'chat:front:group:300002#7']
    accounts: { lead: {}, front: {} }
agents:
  list: [{ id: main }, { id: other }]
  bindings:
    - { agent_id: other, account_id: chat:lead, chat_ids: [group:300001] }
    - { agent_id: other, sender_ids: [operator], chat_ids: [terminal:default:private:operator] }";
    warned(yaml, &[]);
    let config = parse(yaml).unwrap();
    let is_admin =
        |account: usize, id: &str| config.accounts[account].policy.admins.contains(&id.into());
    assert_eq!(config.accounts[1].settings.id().name(), "lead");
    assert!(is_admin(0, "200002") && is_admin(1, "200002"));
    assert!(is_admin(1, "200003") && !is_admin(0, "200003"));
    for (address, agent) in [
        ("chat:lead:group:300001", "other"),
        ("chat:lead:private:300001", "main"),
        ("chat:front:group:300001", "main"),
    ] {
        let route = config.routes.route(&address.parse().unwrap(), &"200001".into());
        assert_eq!(route.agent.as_str(), agent, "{address}");
    }
}

#[test]
fn an_id_that_can_never_match_is_named_with_its_line_and_the_right_form() {
    let yaml = "
gateway: {}
channels:
  chat:
    admins:
      - '@mei'
      - \u{200B}200001
      - private：200002
      - group:300001
      - chat:gone:private:200001
    allow_from: ['<@200004>']
    allow_groups: [private:200001]
    accounts: { lead: {}, front: {} }
agents:
  defaults: { world: { speak_to: [chat:lead:group:general] } }
  list: [{ id: main }, { id: other }]
  bindings:
    - { agent_id: main, chat_ids: ['group：300001'] }
    - { agent_id: main, chat_ids: [main:chat:lead:group:300001] }
    - { agent_id: main, account_id: lead, chat_ids: [chat:front:group:300001] }
    - { agent_id: main, sender_ids: [小美] }";
    warned(
        yaml,
        &[
            (6, "channels.chat.admins[0]: `@mei` can never match; on chat, an id is a number"),
            (7, "write `200001`"),
            (8, "write `private:200002`"),
            (9, "this list is of people"),
            (10, "an account `chat:gone`"),
            (11, "write `200004`"),
            (12, "goes in allow_from"),
            (15, "an id is a number"),
            (18, "write `group:300001`"),
            (19, "write `chat:lead:group:300001`"),
            (20, "an account `chat:front`"),
            (21, "an id is a number"),
        ],
    );
}

#[test]
fn a_space_or_a_full_width_digit_is_never_passed_over() {
    refused("channels: { chat: { admins: [' 200001'] } }", &[(1, "without spaces")]);
    refused("channels: { chat: { admins: [２００００２] } }", &[(1, "wide digits")]);
    warned(
        "channels: { chat: {} }\nagents: { defaults: { world: { speak_to: ['chat:default:group: ３００００１'] } } }",
        &[(2, "write `chat:default:group:300001`")],
    );
}

#[test]
fn a_platform_sets_the_length_of_a_part_unless_the_config_does() {
    let length = |yaml| parse(yaml).unwrap().accounts[0].policy.reply.max_chars;
    assert_eq!(length("channels: { chat: { reply: { gap_ms: 0 } } }"), 3000);
    assert_eq!(length("channels: { chat: { reply: { max_chars: 1500 } } }"), 1500);
}
