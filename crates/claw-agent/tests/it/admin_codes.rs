//! An operator shows who they are by sending the bot a code.

use claw_agent::{DmPolicy, admin_codes};
use tokio::time::sleep;

use crate::{secs, with_policy};

#[tokio::test(start_paused = true)]
async fn a_code_names_its_first_sender_past_any_policy_and_grants_nothing() {
    let mut stage = with_policy(|policy| policy.dm_policy = DmPolicy::Allowlist).await;
    let account = stage.platform.account().clone();
    let clock = stage.engine.handle().clock();
    let code = admin_codes::issue(&*stage.store, &account, clock.now()).await.unwrap().code;
    stage.crash(secs(1)).await;

    let refused = "ignored (not_allowed)";
    assert_eq!(stage.outcome(stage.private("bo", "claw-aaaa-bbbb").await).await, refused);
    let typed = format!(" {} ", code.to_uppercase());
    assert_eq!(stage.outcome(stage.private("mei", &typed).await).await, "replied");
    assert_eq!(stage.outcome(stage.private("bo", &code).await).await, refused);
    assert_eq!(stage.outcome(stage.private("mei", "hi").await).await, refused);

    let current = admin_codes::current(&*stage.store, &account, clock.now()).await.unwrap();
    assert_eq!(current.unwrap().sent_by.unwrap().id.as_str(), "mei");
    assert!(stage.model.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_code_that_is_replaced_or_old_does_not_count() {
    let stage = with_policy(|policy| policy.dm_policy = DmPolicy::Allowlist).await;
    let account = stage.platform.account();
    let clock = stage.engine.handle().clock();
    let replaced = admin_codes::issue(&*stage.store, account, clock.now()).await.unwrap();
    let old = admin_codes::issue(&*stage.store, account, clock.now()).await.unwrap();
    assert_eq!(
        stage.outcome(stage.private("mei", &replaced.code).await).await,
        "ignored (not_allowed)"
    );
    sleep(secs(15 * 60)).await;
    assert_eq!(stage.outcome(stage.private("mei", &old.code).await).await, "ignored (not_allowed)");
    assert_eq!(admin_codes::current(&*stage.store, account, clock.now()).await.unwrap(), None);
}
