//! One agent behind two accounts that are in the same group.

use claw_agent::{AccountConfig, GroupPolicy};
use claw_protocol::{AccountId, Chat, Message, Segment};
use claw_testkit::{MemoryPlatform, Stage};

#[tokio::test(start_paused = true)]
async fn a_message_that_two_accounts_hear_is_answered_once() {
    let mut stage =
        Stage::start(|config| config.accounts[0].policy.group_policy = GroupPolicy::Open).await;
    let second = MemoryPlatform::new(AccountId::new("test", "second"), "bot2", stage.clock);
    let policy = stage.config.accounts[0].policy.clone();
    stage.config.accounts.push(AccountConfig::new(
        second.account().clone(),
        second.clone(),
        policy,
    ));
    stage.reload().await;
    stage.model.script(crate::echo);

    // Some platforms number messages for each account, so one id alone proves nothing.
    for (id, other_sender, other_words, answers) in
        [("1", "mei", "hi", 1), ("2", "lin", "hi", 2), ("3", "mei", "bye", 2)]
    {
        let before = stage.model.requests().len();
        let event = |platform: &MemoryPlatform, user, words| {
            platform.event(
                Chat::group("g"),
                user,
                Message::new(id, vec![Segment::text(format!("{words} {id}"))]),
            )
        };
        let (first, other) = tokio::join!(
            stage.platform.deliver(event(&stage.platform, "mei", "hi")),
            second.deliver(event(&second, other_sender, other_words))
        );
        first.and(other).unwrap();
        stage.engine.drain().await;
        assert_eq!(stage.model.requests().len() - before, answers, "{id}");
    }
    let records = claw_store::explain(&*stage.store, "1").await.unwrap();
    let outcomes: Vec<_> = records.iter().map(|record| record.verdict.to_string()).collect();
    assert_eq!(outcomes, ["replied", "ignored (other_account)"]);
}
