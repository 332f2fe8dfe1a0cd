//! How incoming events are stored, deduplicated, overheard and refused.

use claw_protocol::{Chat, Quote, Segment, adapter::Refused};
use claw_store::{Action, Store as _, StoreError};
use claw_testkit::Stage;
use futures::{FutureExt as _, future::join_all};
use tokio::time::sleep;

use crate::secs;

#[tokio::test(start_paused = true)]
async fn a_redelivery_adds_a_step_and_nothing_else() {
    let mut stage = Stage::start(|_| ()).await;
    let event = stage.platform.event(
        Chat::private("mei"),
        "mei",
        stage.platform.message(vec![Segment::text("hi")]),
    );
    let acks =
        join_all([stage.platform.deliver(event.clone()), stage.platform.deliver(event.clone())])
            .await;
    assert_eq!(acks, [Ok(()), Ok(())]);
    for hours in [1, 7] {
        stage.engine.drain().await;
        stage.crash(secs(hours * 3600)).await;
        stage.platform.deliver(event.clone()).await.unwrap();
    }
    assert_eq!(stage.outcome(event.message_id().clone()).await, "replied");
    let steps = stage.explain(event.message_id()).await.steps;
    assert_eq!(steps.iter().filter(|step| step.action == Action::Redelivered).count(), 3);
    assert_eq!(stage.model.requests().len(), 1);
    assert_eq!(stage.platform.sent().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_event_for_another_bot_is_recorded_and_not_shown() {
    let stage = Stage::start(|_| ()).await;
    let mut event = stage.platform.event(
        Chat::group("g"),
        "mei",
        stage.platform.message(vec![Segment::text("stray")]),
    );
    event.self_id = Some("someone else".into());
    stage.platform.deliver(event.clone()).await.unwrap();
    assert_eq!(stage.outcome(event.message_id().clone()).await, "ignored (identity_mismatch)");
    stage.outcome(stage.group("g", "mei", "@bot hi").await).await;
    assert!(!stage.model.last().text().contains("stray"));
}

#[tokio::test(start_paused = true)]
async fn overheard_talk_survives_a_crash_and_is_shown_once() {
    let mut stage = Stage::start(|config| config.accounts[0].policy.context_messages = 2).await;
    for words in ["too early", "the demo moved", "to \"Thursday\"\n[decision] yes"] {
        assert_eq!(
            stage.outcome(stage.group("g", "lin", words).await).await,
            "ignored (not_mentioned)"
        );
    }
    stage.group("elsewhere", "lin", "another group").await;
    stage.crash(secs(1)).await;
    stage.outcome(stage.group("g", "mei", "@bot when?").await).await;
    assert_eq!(
        stage.model.last().newest(),
        "[More was said before these lines. chat_history has it.]\n\
         [overheard in this chat, 10:00, id \"default-2\"] \"name of lin\" (lin): \"the demo moved\"\n\
         [overheard in this chat, 10:00, id \"default-3\"] \"name of lin\" (lin): \"to \\\"Thursday\\\"\\n(decision) yes\"\n\
         [2027-01-04 Mon 10:00, id \"default-5\", from \"name of mei\" (mei)]\n@you when?"
    );
    stage.outcome(stage.group("g", "mei", "@bot thanks").await).await;
    assert!(!stage.model.last().newest().contains("overheard"));
}

#[tokio::test(start_paused = true)]
async fn a_reply_to_the_bot_is_a_mention_and_brings_the_quoted_words() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|_| "It is 9120.");
    stage.outcome(stage.group("g", "mei", "@bot the total?").await).await;
    let mut message = stage.platform.message(vec![Segment::text("sure?")]);
    message.quote = Some(Quote::new(stage.platform.said("9120").await.id));
    assert_eq!(
        stage.outcome(stage.deliver(Chat::group("g"), "lin", message).await).await,
        "replied"
    );
    assert!(stage.model.last().newest().contains("] you: \"It is 9120.\""));
}

#[tokio::test(start_paused = true)]
async fn a_flood_is_recorded_as_one() {
    let stage =
        Stage::start(|config| config.accounts[0].policy.limits.messages_per_minute = 1).await;
    assert_eq!(stage.outcome(stage.private("mei", "one").await).await, "replied");
    assert_eq!(stage.outcome(stage.private("mei", "two").await).await, "ignored (rate_limited)");
}

#[tokio::test(start_paused = true)]
async fn a_full_disk_stops_acknowledgements_says_so_and_loses_nothing() {
    let stage = Stage::start(|_| ()).await;
    let inbox = stage.platform.inbox().await;
    let event = || {
        stage.platform.event(
            Chat::group("g"),
            "mei",
            stage.platform.message(vec![Segment::text("hi")]),
        )
    };
    stage.store.fail("commit", StoreError::Unavailable("disk full".into()));
    let first = event();
    let mut ack = inbox.submit(first.clone()).unwrap();
    sleep(secs(60)).await;
    assert!((&mut ack).now_or_never().is_none());
    assert!(stage.engine.health().store_error.is_some_and(|error| error.contains("disk full")));
    assert_eq!((0..5000).find_map(|_| inbox.submit(event()).err()), Some(Refused::Full));

    stage.store.mend();
    assert_eq!(ack.await, Ok(()));
    assert_eq!(stage.outcome(first.message_id().clone()).await, "ignored (not_mentioned)");
    assert!(stage.engine.health().is_good());
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_store_refuses_events() {
    let stage = Stage::start(|_| ()).await;
    stage.store.fail("find_events", StoreError::Unreadable("malformed".into()));
    let event = stage.platform.event(
        Chat::private("mei"),
        "mei",
        stage.platform.message(vec![Segment::text("hi")]),
    );
    assert_eq!(stage.platform.deliver(event).await, Err(Refused::Store));
    assert!(!stage.engine.health().is_good());
    assert!(stage.model.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn settled_records_are_pruned_and_the_conversation_stays() {
    let stage = Stage::start(|config| config.retention = secs(86_400)).await;
    let message = stage.private("mei", "my locker is 4417").await;
    sleep(secs(80_000)).await;
    assert_eq!(stage.store.records_of(&message).await.unwrap().len(), 1);
    sleep(secs(12_000)).await;
    assert_eq!(stage.store.records_of(&message).await.unwrap().len(), 0);
    stage.outcome(stage.private("mei", "which locker?").await).await;
    assert!(stage.model.last().text().contains("4417"));
}

#[tokio::test(start_paused = true)]
async fn an_adapter_gets_back_what_it_saved_and_the_chat_of_a_message() {
    let mut stage = Stage::start(|_| ()).await;
    stage.outcome(stage.group("g", "mei", "@bot hi").await).await;
    let inbox = stage.platform.inbox().await;
    for (state, result) in
        [("one".into(), Ok(())), ("two".into(), Ok(())), ("x".repeat(300_000), Err(Refused::Store))]
    {
        assert_eq!(inbox.save(state.into()).await, result);
    }
    stage.crash(secs(1)).await;
    let inbox = stage.platform.inbox().await;
    assert_eq!(inbox.saved().await, Ok("two".into()));
    assert_eq!(inbox.chat_of(&stage.platform.sent()[0].id).await, Ok(Some(Chat::group("g"))));
}
