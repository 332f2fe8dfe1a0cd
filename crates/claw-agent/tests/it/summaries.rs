//! What stands at the head of a window for the turns that have left it.

use std::fs;

use claw_llm::Failure;
use claw_testkit::{Reply, Stage};
use serde_json::json;

use crate::secs;

const SUMMARY: &str = "the roof is teal";

async fn talk(stage: &Stage, rounds: usize) {
    for number in 0..rounds {
        stage.outcome(stage.private("mei", &format!("point {number}")).await).await;
    }
}

async fn stage() -> Stage {
    let stage = Stage::start(|config| {
        config.agents[0].name = Some("Xiaoyan".into());
        config.agents[0].settings.memory_window = 6;
        config.agents[0].settings.memory.batch_rounds = 2;
    })
    .await;
    stage.model.script(|_| "ok");
    stage.scribe.script(|_| {
        Reply::call("save_notes", json!({"history": "Talked.", "memory": "", "summary": SUMMARY}))
    });
    stage
}

#[tokio::test(start_paused = true)]
async fn the_summary_stands_there_once_turns_have_left_and_is_carried_on() {
    let mut stage = stage().await;
    talk(&stage, 3).await;
    assert!(!stage.model.last().text().contains(SUMMARY));
    talk(&stage, 3).await;
    assert!(stage.scribe.last().text().contains(SUMMARY));
    stage.crash(secs(1)).await;
    talk(&stage, 1).await;
    let asked = stage.model.last();
    assert!(asked.entries[0].text().contains(SUMMARY));
    assert_eq!(asked.text().matches(SUMMARY).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn new_and_forget_end_the_summary() {
    for command in ["/new", "/forget"] {
        let stage = stage().await;
        talk(&stage, 7).await;
        stage.outcome(stage.private("mei", command).await).await;
        talk(&stage, 1).await;
        assert!(!stage.model.last().text().contains(SUMMARY), "{command}");
        let stored = claw_store::Store::documents(&*stage.store, "summary:", 9).await.unwrap();
        assert!(!format!("{stored:?}").contains(SUMMARY), "{command}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_summary_that_the_provider_refuses_does_not_end_the_chat() {
    let stage = stage().await;
    stage.model.script(|asked| match asked.text().contains(SUMMARY) {
        true => Reply::error(Failure::Rejected, "content policy"),
        false => "ok".into(),
    });
    talk(&stage, 8).await;
    assert_eq!(stage.platform.texts(), ["ok"; 8]);
}

#[tokio::test(start_paused = true)]
async fn the_note_taker_knows_whose_notes_they_are() {
    let stage = stage().await;
    fs::create_dir_all(stage.workspace().join("persona")).unwrap();
    fs::write(stage.workspace().join("persona/base.md"), "You keep a lighthouse.").unwrap();
    talk(&stage, 2).await;
    let asked = stage.scribe.last().text();
    for words in
        ["The assistant is called Xiaoyan", "You keep a lighthouse.", "private chat", "(mei)"]
    {
        assert!(asked.contains(words), "{words} in {asked}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_message_that_began_a_task_stays_through_all_its_decisions() {
    let stage = stage().await;
    stage.model.script(|asked| match asked.follows_tool() {
        true => "NO_REPLY".into(),
        false => {
            Reply::call("ask", json!({"question": "Go on?", "options": {"✅": "yes", "❌": "no"}}))
        }
    });
    let task = "paint the roof, then\nthe fence";
    stage.outcome(stage.private("mei", task).await).await;
    for round in 0..8 {
        assert_eq!(stage.outcome(stage.private("mei", "1").await).await, "decided");
        let asked = stage.model.last().text();
        assert_eq!(asked.matches(task).count(), 1, "round {round}: {asked}");
    }
    stage.model.script(|_| "ok");
    stage.outcome(stage.private("mei", "something else").await).await;
    assert!(!stage.model.last().text().contains(task));
}
