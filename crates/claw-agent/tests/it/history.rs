//! What a group has said without addressing the agent.

use claw_protocol::Chat;
use claw_testkit::Stage;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{result_of, secs};

async fn chatter(stage: &Stage, lines: usize) {
    for number in 0..lines {
        stage.group("g", "bo", &format!("finished item {number:03}")).await;
    }
}

async fn shown_for(stage: &Stage, group: &str, question: &str) -> String {
    stage.outcome(stage.group(group, "mei", &format!("@bot {question}")).await).await;
    stage.model.last().newest()
}

async fn history(stage: &Stage, arguments: Value) -> String {
    result_of(stage, Chat::group("g"), "chat_history", arguments).await
}

#[tokio::test(start_paused = true)]
async fn old_talk_is_recalled_in_its_own_chat_alone_until_retention_ends() {
    let stage = Stage::start(|config| config.retention = secs(86_400)).await;
    stage.group("g", "lin", "我下个月15号结婚").await;
    chatter(&stage, 40).await;
    let shown = shown_for(&stage, "g", "谁要结婚来着？").await;
    assert!(shown.contains("15号") && shown.contains("More was said before"), "{shown}");
    assert!(!shown_for(&stage, "h", "谁要结婚来着？").await.contains("15号"));
    stage.outcome(stage.private("mei", "谁要结婚来着？").await).await;
    assert!(!stage.model.last().text().contains("15号"));

    sleep(secs(2 * 86_400)).await;
    assert!(!shown_for(&stage, "g", "结婚是哪天？").await.contains("15号"));
}

#[tokio::test(start_paused = true)]
async fn history_is_filtered_and_paged_and_has_the_agents_own_lines() {
    let stage = Stage::start(|_| ()).await;
    stage.group("h", "bo", "the vault code is 4417").await;
    stage.private("g", "the other code is 4417").await;
    stage.group("g", "lin", "Émile's PARTY is on Friday").await;
    stage.model.script(|_| "Bring a cake.");
    shown_for(&stage, "g", "what to bring?").await;
    sleep(secs(7200)).await;
    chatter(&stage, 120).await;

    let recent = history(&stage, json!({ "since_minutes": 60, "limit": 200 })).await;
    assert_eq!(recent.lines().count(), 120);
    assert!(recent.lines().next().unwrap().ends_with("\"finished item 000\""));
    assert!(history(&stage, json!({ "query": "party émile" })).await.contains("Friday"));
    assert!(
        history(&stage, json!({ "query": "cake" })).await.ends_with("you: \"Bring a cake.\"\n")
    );
    assert_eq!(history(&stage, json!({ "sender": "name of LIN" })).await.lines().count(), 1);
    assert_eq!(history(&stage, json!({ "query": "4417" })).await, "Nothing was found.");

    let newest = history(&stage, json!({ "query": "item", "limit": 100 })).await;
    let mark = newest.split('"').nth(1).unwrap();
    let older = history(&stage, json!({ "query": "item", "before": mark })).await;
    assert!(newest.contains("item 020") && older.ends_with("item 019\"\n"), "{older}");
    assert_eq!(older.lines().count(), 20);
}

#[tokio::test(start_paused = true)]
async fn a_job_is_shown_the_talk_since_the_last_turn() {
    let stage =
        Stage::start(|config| config.presets.get_mut("member").unwrap().tools.push("cron".into()))
            .await;
    let job = json!({ "action": "add", "prompt": "run the stand-up", "in_s": 600 });
    result_of(&stage, Chat::group("g"), "cron", job).await;
    chatter(&stage, 25).await;
    sleep(secs(601)).await;
    stage.engine.drain().await;
    let shown = stage.model.last().newest();
    assert!(
        shown.contains("stand-up")
            && shown.contains("item 024")
            && shown.contains("chat_history has it")
    );
    assert!(!shown_for(&stage, "g", "thanks").await.contains("item 024"));
}

#[tokio::test(start_paused = true)]
async fn without_context_messages_nothing_is_shown_indexed_or_offered() {
    let mut stage = Stage::start(|config| config.accounts[0].policy.context_messages = 0).await;
    stage.group("g", "lin", "the wedding is on the 15th").await;
    assert!(!shown_for(&stage, "g", "when is the wedding?").await.contains("15th"));
    assert!(!stage.model.last().tools.contains(&"chat_history".into()));

    stage.config.accounts[0].policy.context_messages = 10;
    stage.reload().await;
    assert!(!shown_for(&stage, "g", "and the wedding?").await.contains("15th"));
}
