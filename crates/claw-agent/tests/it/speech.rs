//! What the model says reaches the chat exactly once, and its reasoning and written tool calls never do.

use std::sync::atomic::{AtomicUsize, Ordering};

use claw_testkit::{Assurance, Reply, Stage};
use serde_json::json;
use tokio::time::sleep;

use crate::{Probe, secs};

/// Starts a stage whose model gives `replies` in order, and the last one from then on.
async fn stage(replies: Vec<Reply>) -> Stage {
    let stage = Stage::start(|config| Probe::new().offer(config)).await;
    let count = AtomicUsize::new(0);
    stage.model.script(move |_| {
        replies[count.fetch_add(1, Ordering::Relaxed).min(replies.len() - 1)].clone()
    });
    stage
}

/// Runs one turn in which the model gives `replies`, and checks that the chat gets the `expected` texts.
async fn check(replies: Vec<Reply>, expected: &[&str]) -> Stage {
    let stage = stage(replies).await;
    assert_eq!(stage.outcome(stage.private("mei", "go").await).await, "replied");
    assert_eq!(stage.platform.texts(), expected);
    stage
}

/// Returns a reply that has `words` beside a tool call.
fn with_call(words: &str) -> Reply {
    Reply::from(words).and_call("probe", "{}")
}

#[tokio::test(start_paused = true)]
async fn words_beside_a_call_are_sent_once_and_in_order() {
    check(
        vec![with_call("One."), with_call("<think>hm</think>Two."), "Three.".into()],
        &["One.", "Two.", "Three."],
    )
    .await;
    for last in ["", "NO_REPLY", "One.", "\"One.\""] {
        let stage = check(vec![with_call("One."), last.into()], &["One."]).await;
        assert_eq!(stage.model.requests().len(), 2);
    }
    check(vec![with_call("One."), with_call("One."), "One.\n\nTwo.".into()], &["One.", "Two."])
        .await;
    check(vec![with_call("NO_REPLY"), "One.".into()], &["One."]).await;
}

#[tokio::test(start_paused = true)]
async fn the_message_tool_and_the_model_s_words_do_not_repeat_each_other() {
    let message = |text: &str| json!({"text": text});
    let both = Reply::from("One.")
        .and_call("message", message("One."))
        .and_call("message", message("Two."));
    check(vec![both, "Two.".into()], &["One.", "Two."]).await;
}

#[tokio::test(start_paused = true)]
async fn words_beside_a_call_are_not_sent_again_after_a_crash() {
    for has_previews in [false, true] {
        let slow = Reply::from("One moment, please.").and_call("probe", json!({"seconds": 60}));
        let last = Reply::from("One moment, please.\nIt is done now.").after(20);
        let mut stage = stage(vec![slow.after(20), last]).await;
        stage.platform.set_previews(has_previews);
        let message = stage.private("mei", "go").await;
        sleep(secs(30)).await;
        stage.crash(secs(1)).await;
        assert_eq!(stage.outcome(message).await, "replied");
        assert_eq!(stage.platform.texts(), ["One moment, please.", "It is done now."]);
    }
}

#[tokio::test(start_paused = true)]
async fn each_round_s_words_get_a_preview_of_their_own() {
    let stage = stage(vec![
        with_call("Let me look now.").after(20),
        Reply::from("It is at nine.").after(20),
    ])
    .await;
    stage.platform.set_previews(true);
    stage.outcome(stage.private("mei", "go").await).await;
    assert_eq!(stage.platform.texts(), ["Let me look now.", "It is at nine."]);
    assert!(stage.platform.previewed().contains(&"It is".to_owned()));
}

#[tokio::test(start_paused = true)]
async fn an_empty_answer_is_asked_for_again() {
    check(vec!["".into(), "<think>hm".into(), "Four.".into()], &["Four."]).await;
}

#[tokio::test(start_paused = true)]
async fn a_cut_answer_is_marked() {
    let mark = "(That answer was cut off at its length limit. Ask me to go on.)";
    check(
        vec![Reply::from("Whatever you do, never").truncated()],
        &["Whatever you do, never", mark],
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_notice_behind_a_long_answer_is_sent_where_nothing_can_be_confirmed() {
    let stage = stage(vec![Reply::from("\"One.\"\n\"Two.\"\n\"Three.\"").truncated()]).await;
    stage.platform.set_assurance(Assurance::Neither);
    assert_eq!(stage.outcome(stage.private("mei", "go").await).await, "replied");
    assert_eq!(stage.platform.texts().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_call_written_as_text_is_asked_for_again() {
    for written in [
        "Wait.\n<tool_call>{\"name\": \"probe\"}</tool_call>",
        r#"{"name": "probe", "parameters": {}}"#,
    ] {
        let again = check(vec![written.into(), "At nine.".into()], &["At nine."]).await;
        assert!(again.model.last().newest().contains("written as text"));

        let stubborn = stage(vec![written.into()]).await;
        assert_eq!(
            stubborn.outcome(stubborn.private("mei", "go").await).await,
            "failed (model_error)"
        );
        assert_eq!(stubborn.model.requests().len(), 3);
    }
    let json = r#"{"name": "Mei", "parameters": {}}"#;
    check(vec![json.into()], &[json]).await;
}
