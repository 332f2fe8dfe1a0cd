//! The engine on a store that is written outside `claw-store`.

use std::sync::Arc;

use claw_protocol::{Chat, Segment};
use claw_testkit::{MemoryStore, Reply, Stage};
use serde_json::json;

use crate::{Probe, secs};

#[tokio::test(start_paused = true)]
async fn a_turn_survives_a_crash_without_repeating_its_tool_and_can_be_forgotten() {
    let probe = Probe::new();
    let mut stage =
        Stage::start_on(Arc::new(MemoryStore::new()), |config| probe.offer(config)).await;
    stage.model.script(|asked| match asked.follows_tool() {
        true => Reply::from("It is dry.").after(30),
        false => Reply::call("probe", json!({ "say": "no rain" })),
    });

    let message = stage.private("mei", "Rain in Oslo?").await;
    while stage.model.requests().len() < 2 {
        tokio::task::yield_now().await;
    }
    stage.crash(secs(60)).await;
    assert_eq!(stage.outcome(message.clone()).await, "replied");
    assert_eq!(stage.platform.texts(), ["It is dry."]);
    assert_eq!(probe.runs(), 1);
    assert!(stage.model.last().text().contains("no rain"));

    let forget = stage.private("mei", "/forget").await;
    assert_eq!(stage.outcome(forget).await, "replied");
    assert_eq!(stage.explain(&message).await.text, "");
}

#[tokio::test(start_paused = true)]
async fn group_talk_is_overheard_and_a_redelivery_is_answered_once() {
    let stage = Stage::start_on(Arc::new(MemoryStore::new()), |_| ()).await;
    stage.model.script(|_| "At noon.");
    let aside = stage.group("team", "li", "Lunch is at noon.").await;
    assert_eq!(stage.outcome(aside).await, "ignored (not_mentioned)");

    let message = stage.platform.message(vec![Segment::mention("bot"), Segment::text(" When?")]);
    for _ in 0..2 {
        let id = stage.deliver(Chat::group("team"), "mei", message.clone()).await;
        assert_eq!(stage.outcome(id).await, "replied");
    }
    assert_eq!(stage.model.requests().len(), 1);
    assert!(stage.model.last().text().contains("Lunch is at noon."));
}
