//! A withdrawn message leaves all that the model is shown, and an edit takes the place of its words.

use std::fs;

use claw_protocol::{Chat, MediaKind, Message, MessageId, Quote, Segment};
use claw_testkit::{Reply, Stage};
use serde_json::json;

use crate::{edit, last_path, post, result_of, secs, withdraw};

fn group() -> Chat {
    Chat::group("g")
}

/// Returns all that the model can find about `pin` in the group: in its window, its history and its memory.
async fn all_it_knows(stage: &Stage) -> String {
    result_of(stage, group(), "chat_history", json!({})).await;
    let mut known = stage.model.last().text();
    stage.group("g", "mei", "@bot /new").await;
    tokio::time::sleep(secs(1)).await;
    result_of(stage, group(), "recall", json!({"query": "pin"})).await;
    known.push_str(&stage.model.last().text());
    known
}

/// Returns the kind and the outcome of each record that followed from a message.
async fn related(stage: &Stage, id: &MessageId) -> Vec<String> {
    stage.engine.drain().await;
    let related = stage.explain(id).await.related;
    related.iter().map(|record| format!("{} {}", record.kind, record.verdict)).collect()
}

/// Returns a stage on which the pin was told to the agent, or overheard, and then quoted and looked up.
async fn stage_with_pin(text: &str) -> (Stage, MessageId) {
    let stage = Stage::start(|_| {}).await;
    stage.model.script(|_| "ok");
    let id = stage.group("g", "mei", text).await;
    stage.engine.drain().await;
    let mut reply =
        stage.platform.message(vec![Segment::mention("bot"), Segment::text(" really?")]);
    reply.quote = Some(Quote::new(id.clone()));
    stage.deliver(group(), "bo", reply).await;
    stage.engine.drain().await;
    assert!(result_of(&stage, group(), "chat_history", json!({})).await.contains("4417"));
    (stage, id)
}

#[tokio::test(start_paused = true)]
async fn a_withdrawn_message_leaves_the_window_the_history_and_the_index() {
    for text in ["@bot my pin\nis 4417", "my pin\nis 4417"] {
        let (stage, id) = stage_with_pin(text).await;
        withdraw(&stage, group(), &id).await;
        assert_eq!(related(&stage, &id).await, ["withdrawal applied", "amendment applied"]);
        assert_eq!(stage.explain(&id).await.text, "");
        let known = all_it_knows(&stage).await;
        assert!(!known.contains("is 4417") && known.contains("really?"), "{known}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_edit_replaces_the_words_there() {
    for text in ["@bot my pin is 4417", "my pin is 4417"] {
        let (stage, id) = stage_with_pin(text).await;
        edit(&stage, group(), "mei", &id, "my pin is lost").await;
        assert_eq!(related(&stage, &id).await, ["edit applied", "amendment applied"]);
        let known = all_it_knows(&stage).await;
        assert!(!known.contains("is 4417"), "{known}");
        assert!(stage.model.last().newest().contains("my pin is lost"), "{known}");

        withdraw(&stage, group(), &id).await;
        stage.engine.drain().await;
        assert!(!format!("{:?}", stage.explain(&id).await).contains("is lost"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_waits_or_runs_is_cancelled_even_across_a_crash() {
    let mut stage = Stage::start(|_| {}).await;
    stage.model.script(|_| Reply::from("ok").after(10));
    let running = stage.private("mei", "my pin is 4417").await;
    let waiting = stage.private("mei", "or is 4417 my code?").await;
    let edited = stage.private("mei", "and is 4417 prime?").await;
    stage.model.asked(1).await;
    edit(&stage, Chat::private("mei"), "mei", &edited, "never mind").await;
    withdraw(&stage, Chat::private("mei"), &waiting).await;
    withdraw(&stage, Chat::private("mei"), &running).await;
    stage.crash(secs(1)).await;

    assert_eq!(stage.outcome(running).await, "cancelled (recalled)");
    assert_eq!(stage.outcome(waiting).await, "cancelled (recalled)");
    assert_eq!(stage.platform.texts(), ["ok"]);
    let asked = stage.model.last().text();
    assert!(asked.contains("never mind") && !asked.contains("is 4417"), "{asked}");
}

#[tokio::test(start_paused = true)]
async fn the_files_of_a_withdrawn_message_go_with_it() {
    let stage = Stage::start(|_| {}).await;
    stage.model.script(|_| "ok");
    let file = stage.platform.upload(MediaKind::File, "pins.txt", b"my pin is 4417".into());
    let id = post(&stage, Chat::private("mei"), "mei", vec![file]).await;
    let path = stage.workspace().join("files").join(last_path(&stage.model.last().text()));
    assert!(path.exists() && stage.model.last().text().contains("is 4417"));

    withdraw(&stage, Chat::private("mei"), &id).await;
    stage.outcome(stage.private("mei", "so?").await).await;
    assert!(!stage.model.last().text().contains("is 4417"));
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_plain_model_loses_the_message_although_it_sees_no_headings() {
    let stage = Stage::start(|_| {}).await;
    stage.model.be_plain();
    stage.model.script(|_| "ok");
    let id = stage.private("mei", "my pin is 4417").await;
    stage.engine.drain().await;
    withdraw(&stage, Chat::private("mei"), &id).await;
    stage.outcome(stage.private("mei", "so?").await).await;
    assert!(!stage.model.last().text().contains("4417"));
}

#[tokio::test(start_paused = true)]
async fn a_change_that_does_nothing_says_why() {
    let stage =
        Stage::start(|config| config.accounts[0].policy.limits.messages_per_minute = 1).await;
    let id = stage.deliver(group(), "mei", Message::new("m", vec![Segment::text("one")])).await;
    for (user, text) in [("mei", "one"), ("bo", "forged"), ("mei", "two"), ("mei", "three")] {
        edit(&stage, group(), user, &id, text).await;
    }
    withdraw(&stage, group(), &id).await;
    withdraw(&stage, group(), &id).await;
    edit(&stage, group(), "mei", &id, "late").await;
    let mut related = related(&stage, &id).await;
    related.retain(|line| !line.starts_with("amendment"));
    assert_eq!(
        related,
        [
            "edit ignored (unchanged)",
            "edit ignored (unknown_message)",
            "edit applied",
            "edit ignored (rate_limited)",
            "withdrawal applied",
            "withdrawal ignored (unchanged)",
            "edit ignored (unknown_message)",
        ]
    );
    withdraw(&stage, group(), &"never seen".into()).await;
    assert_eq!(stage.outcome("never seen".into()).await, "ignored (unknown_message)");
}
