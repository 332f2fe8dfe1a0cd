//! An event that is judged again after a conflict in the store still counts once.

use claw_store::StoreError;
use claw_testkit::Stage;

#[tokio::test(start_paused = true)]
async fn conflicts_use_up_none_of_a_senders_allowance() {
    let stage =
        Stage::start(|config| config.accounts[0].policy.limits.messages_per_minute = 3).await;
    let mut outcomes = Vec::new();
    for text in ["one", "two", "three", "four"] {
        stage.store.fail_once("commit", StoreError::Conflict("someone else was first".into()));
        outcomes.push(stage.outcome(stage.private("mei", text).await).await);
    }
    assert_eq!(outcomes, ["replied", "replied", "replied", "ignored (rate_limited)"]);
}
