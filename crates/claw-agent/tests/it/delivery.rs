//! The delivery of replies: pacing, refusals, lost receipts and expiry.

use claw_protocol::{Segment, adapter::SendError};
use claw_testkit::{Assurance, Mishap, Stage};
use tokio::time::sleep;

use crate::{echo, secs};

const THREE_PARTS: &str = "\"one\"\n\"two\"\n\"three\"";

fn refusal() -> Mishap {
    Mishap::Fails(SendError::Refused("risk control".into()))
}

#[tokio::test(start_paused = true)]
async fn parts_are_paced_and_only_the_first_mentions_and_quotes() {
    let stage = Stage::start(|config| {
        let policy = &mut config.accounts[0].policy;
        policy.reply.gap_ms = 600;
        policy.reply.mention_sender = true;
        policy.reply_to_message = true;
    })
    .await;
    stage.model.script(|_| THREE_PARTS);
    let message = stage.group("g", "mei", "@bot go").await;
    stage.engine.drain().await;
    let sent = stage.platform.sent();
    assert_eq!(
        sent.iter().map(|sent| sent.draft.quote.clone()).collect::<Vec<_>>(),
        [Some(message), None, None]
    );
    assert_eq!(&sent[0].draft.segments[0], &Segment::mention("mei"));
    assert_eq!(sent[1].draft.text(), "two");
    assert!(sent.windows(2).all(|pair| pair[1].at.duration_since(pair[0].at).as_millis() >= 600));
}

#[tokio::test(start_paused = true)]
async fn an_account_keeps_to_its_rate_across_chats() {
    let stage =
        Stage::start(|config| config.accounts[0].policy.limits.sends_per_second = 2.0).await;
    for user in ["a", "b", "c", "d"] {
        stage.private(user, "hi").await;
    }
    stage.engine.drain().await;
    let sent = stage.platform.sent();
    assert_eq!(sent.len(), 4);
    assert!(sent.windows(2).all(|pair| pair[1].at.duration_since(pair[0].at).as_millis() >= 499));
}

#[tokio::test(start_paused = true)]
async fn a_refused_part_is_recorded_and_the_rest_still_go() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|_| THREE_PARTS);
    stage.platform.plan([
        Mishap::Fails(SendError::RateLimited { retry_after: secs(20) }),
        Mishap::None,
        refusal(),
    ]);
    assert_eq!(stage.outcome(stage.private("mei", "go").await).await, "partial");
    assert_eq!(stage.platform.texts(), ["one", "three"]);
}

#[tokio::test(start_paused = true)]
async fn a_wholly_refused_answer_gets_one_notice_which_may_be_refused_too() {
    for (refusals, notices) in [(1, 1), (5, 0)] {
        let stage = Stage::start(|_| ()).await;
        stage.platform.plan(vec![refusal(); refusals]);
        assert_eq!(stage.outcome(stage.private("mei", "go").await).await, "failed (send_failed)");
        let texts = stage.platform.texts();
        let sent_notices = texts.iter().filter(|text| text.contains("could not be delivered"));
        assert_eq!(sent_notices.count(), notices);
    }
}

#[tokio::test(start_paused = true)]
async fn a_mention_leaves_a_block_its_own_line() {
    let stage = Stage::start(|config| config.accounts[0].policy.reply.mention_sender = true).await;
    stage.model.script(|_| "# Plan");
    stage.outcome(stage.group("g", "mei", "@bot go").await).await;
    let expected = [Segment::mention("mei"), Segment::text("\n# Plan")];
    assert_eq!(stage.platform.sent()[0].draft.segments, expected);
}

#[tokio::test(start_paused = true)]
async fn a_lost_receipt_never_shows_a_part_twice() {
    for (assurance, outcome) in [
        (Assurance::History, "replied"),
        (Assurance::Idempotency, "replied"),
        (Assurance::Neither, "unconfirmed"),
    ] {
        for mishap in [Mishap::LosesReceipt, Mishap::DelaysReceipt(secs(60))] {
            let mut stage = Stage::start(|_| ()).await;
            stage.platform.set_assurance(assurance);
            stage.platform.plan([Mishap::None, mishap]);
            stage.model.script(|_| THREE_PARTS);
            let message = stage.private("mei", "go").await;
            sleep(secs(30)).await;
            stage.crash(secs(1)).await;
            assert_eq!(stage.outcome(message).await, outcome);
            assert_eq!(stage.platform.texts(), ["one", "two", "three"], "{assurance:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_identical_earlier_message_is_not_mistaken_for_a_lost_part() {
    let stage = Stage::start(|_| ()).await;
    stage.platform.plan([Mishap::None, Mishap::Fails(SendError::Unconfirmed("timed out".into()))]);
    stage.private("mei", "one").await;
    assert_eq!(stage.outcome(stage.private("mei", "two").await).await, "replied");
    assert_eq!(stage.platform.texts(), ["ok", "ok"]);
}

#[tokio::test(start_paused = true)]
async fn a_busy_chat_is_searched_only_as_far_back_as_the_question() {
    let stage =
        Stage::start(|config| config.accounts[0].policy.limits.messages_per_minute = 0).await;
    for number in 0..120 {
        stage.outcome(stage.private("mei", &number.to_string()).await).await;
    }
    sleep(secs(10)).await;
    stage.platform.plan([Mishap::LosesReceipt]);
    assert_eq!(stage.outcome(stage.private("mei", "last").await).await, "replied");
    assert_eq!(stage.platform.texts().len(), 121);
}

#[tokio::test(start_paused = true)]
async fn the_operator_can_resend_what_is_unconfirmed() {
    let stage = Stage::start(|_| ()).await;
    stage.platform.set_assurance(Assurance::Neither);
    stage.platform.plan([Mishap::Fails(SendError::Unconfirmed("timed out".into()))]);
    let message = stage.private("mei", "go").await;
    assert_eq!(stage.outcome(message.clone()).await, "unconfirmed");
    sleep(secs(7200)).await;
    let record = claw_store::find(&*stage.store, message.as_str()).await.unwrap().remove(0);
    assert_eq!(claw_agent::resend(&*stage.store, &record, stage.clock.now()).await, Ok(1));
    stage.engine.scan().await.unwrap();
    stage.engine.scan().await.unwrap();
    assert_eq!(stage.outcome(message).await, "replied");
    assert_eq!(stage.platform.texts(), ["ok"]);
}

#[tokio::test(start_paused = true)]
async fn a_reply_waits_for_the_connection_and_does_not_hold_up_a_stop() {
    let mut stage = Stage::start(|_| ()).await;
    stage.platform.set_assurance(Assurance::Neither);
    stage.platform.set_connected(false);
    let message = stage.private("mei", "go").await;
    sleep(secs(90)).await;
    let before = stage.clock.now();
    stage.engine.shutdown(secs(30)).await;
    assert_eq!(stage.clock.now(), before);
    assert_eq!(stage.explain(&message).await.verdict.to_string(), "pending");
    stage.crash(secs(1)).await;
    stage.platform.set_connected(true);
    assert_eq!(stage.outcome(message).await, "replied");
    assert_eq!(stage.platform.sent().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn after_a_restart_the_fresh_reply_goes_and_the_stale_one_expires() {
    let mut stage = Stage::start(|config| config.max_age = secs(86_400)).await;
    stage.model.script(echo);
    stage.platform.set_connected(false);
    let stale = stage.private("mei", "stale").await;
    sleep(secs(15 * 3600)).await;
    let fresh = stage.private("mei", "fresh").await;
    sleep(secs(1)).await;
    stage.config.max_age = secs(3600);
    stage.crash(secs(59)).await;
    stage.platform.set_connected(true);
    assert_eq!(stage.outcome(stale).await, "expired");
    assert_eq!(stage.outcome(fresh).await, "replied");
    assert_eq!(stage.platform.texts(), ["echo fresh"]);
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_sends_nothing() {
    let stage = Stage::start(|config| config.accounts[0].policy.dry_run = true).await;
    assert_eq!(stage.outcome(stage.private("mei", "go").await).await, "dry_run");
    assert!(stage.platform.sent().is_empty());
}
