//! What a turn asked its model can be read afterwards.

use std::fs;

use claw_agent::requests::{self, StoredRequest};
use claw_protocol::{Chat, Masker, MessageId, Secret};
use claw_store::Action;
use claw_testkit::{Asked, Reply, Stage};
use serde_json::json;

use crate::{Probe, record_of, withdraw};

async fn requests_of(stage: &Stage, id: &MessageId) -> Vec<StoredRequest> {
    stage.engine.drain().await;
    requests::read(&*stage.store, &record_of(stage, id).await).await.unwrap()
}

fn assert_same(stored: &StoredRequest, asked: &Asked) {
    assert_eq!(stored.system, asked.system);
    assert_eq!(
        stored.tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(),
        Vec::from_iter(&asked.tools)
    );
    let texts = stored.messages.iter().map(|message| message.entry.text());
    assert_eq!(
        texts.collect::<Vec<_>>(),
        asked.entries.iter().map(|entry| entry.text()).collect::<Vec<_>>()
    );
    assert!(!stored.is_changed);
}

#[tokio::test(start_paused = true)]
async fn every_request_reads_as_the_model_got_it_and_takes_under_a_kilobyte() {
    let probe = Probe::new();
    let stage = Stage::start(|config| {
        probe.offer(config);
        config.agents[0].settings.memory_window = 10;
    })
    .await;
    stage.model.call_on(
        "look",
        "probe",
        json!({"reach": "confined", "say": "乌龙茶 ", "times": 2000}),
    );
    fs::create_dir_all(stage.workspace().join("persona")).unwrap();
    let mut ids = Vec::new();
    for number in 0..60 {
        if number % 20 == 0 {
            fs::write(
                stage.workspace().join("persona/base.md"),
                format!("You are number {number}. ").repeat(100),
            )
            .unwrap();
        }
        stage.group("g", "bo", &format!("aside {number} about tea")).await;
        let verb = if number % 7 == 0 { "look" } else { "think" };
        ids.push(
            stage.group("g", "mei", &format!("@bot {verb} at tea number {}", number % 9)).await,
        );
        stage.engine.drain().await;
    }

    let mut stored = Vec::new();
    for id in &ids {
        stored.extend(requests_of(&stage, id).await);
        let steps = record_of(&stage, id).await.steps;
        let steps: Vec<_> =
            steps.iter().filter(|step| matches!(step.action, Action::Request { .. })).collect();
        let bytes = json!(steps).to_string().len();
        assert!(bytes <= 1024, "{bytes}: {}", json!(steps));
    }
    let asked = stage.model.requests();
    assert_eq!(stored.len(), asked.len());
    stored.iter().zip(&asked).for_each(|(stored, asked)| assert_same(stored, asked));
}

#[tokio::test(start_paused = true)]
async fn secrets_are_masked_and_withdrawn_or_forgotten_words_are_gone() {
    let stage =
        Stage::start(|config| config.masker = Masker::new([Secret::from("test-key")])).await;
    stage.model.script(|_| Reply::from("ok"));
    let pin = stage.private("mei", "my pin is 4417").await;
    let key = stage.private("mei", "my walnut key is test-key").await;
    let shown = async || json!(requests_of(&stage, &key).await).to_string();
    assert!(
        shown().await.contains("is 4417") && !shown().await.contains("test-key"),
        "{}",
        shown().await
    );

    withdraw(&stage, Chat::private("mei"), &pin).await;
    assert!(!shown().await.contains("is 4417") && shown().await.contains("walnut"));
    assert!(requests_of(&stage, &key).await[0].is_changed);

    stage.private("mei", "/forget").await;
    assert_eq!(shown().await, "[]");
}
