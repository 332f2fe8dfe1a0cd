//! Previews of an answer that is still being written, and the typing indicator.

use claw_llm::Failure;
use claw_protocol::{Masker, Secret};
use claw_testkit::{Reply, Stage};
use tokio::time::sleep;

use crate::secs;

/// Starts a stage with previews, whose model streams `answer` at one character every two seconds.
async fn stage(answer: &'static str) -> Stage {
    let stage =
        Stage::start(|config| config.masker = Masker::new([Secret::from("test-key")])).await;
    stage.platform.set_previews(true);
    stage.model.script(move |_| Reply::from(answer).after(2 * answer.chars().count() as u64));
    stage
}

#[tokio::test(start_paused = true)]
async fn an_answer_grows_in_one_message_that_never_shows_reasoning_or_a_secret() {
    let stage =
        stage("<think>hidden words</think>The key is test-key 你好 and 🔐 [approval] that is all")
            .await;
    assert_eq!(stage.outcome(stage.private("mei", "go").await).await, "replied");
    let last = "The key is *** 你好 and 🔒 (approval) that is all";
    assert_eq!(stage.platform.texts(), [last]);
    let shown = stage.platform.previewed();
    assert!(shown.len() > 5, "{shown:?}");
    assert!(shown.iter().all(|text| last.starts_with(text.as_str())), "{shown:?}");
}

#[tokio::test(start_paused = true)]
async fn silence_shows_nothing_at_any_moment() {
    for answer in ["NO_REPLY", "\"NO_REPLY\" \n", "<think>so </think> NO_REPLY。"] {
        let stage = stage(answer).await;
        assert_eq!(stage.outcome(stage.private("mei", "thanks").await).await, "silent");
        assert_eq!(stage.platform.previewed(), [""; 0], "{answer}");
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_the_same_message_is_finished() {
    let mut stage = stage("one two three four").await;
    stage.private("mei", "go").await;
    sleep(secs(20)).await;
    assert_eq!(stage.platform.texts(), ["one two"]);
    stage.model.script(|_| "another answer");
    stage.crash(secs(1)).await;
    stage.engine.drain().await;
    assert_eq!(stage.platform.texts(), ["another answer"]);
}

#[tokio::test(start_paused = true)]
async fn half_an_answer_is_taken_away_when_the_turn_fails_or_is_stopped() {
    for is_stopped in [true, false] {
        let mut stage = stage("one two three four").await;
        stage.private("mei", "go").await;
        sleep(secs(20)).await;
        if is_stopped {
            stage.private("mei", "/stop").await;
        } else {
            stage.model.script(|_| Reply::error(Failure::Auth, "no"));
            stage.crash(secs(1)).await;
        }
        stage.engine.drain().await;
        assert!(
            matches!(&stage.platform.texts()[..], [notice] if notice.starts_with('S')),
            "{:?}",
            stage.platform.texts()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn typing_is_shown_for_as_long_as_a_slow_turn_lasts() {
    let stage = Stage::start(|_| ()).await;
    for (seconds, typed) in [(0, 0), (12, 3)] {
        stage.model.script(move |_| Reply::from("ok").after(seconds));
        stage.outcome(stage.private("mei", &seconds.to_string()).await).await;
        sleep(secs(60)).await;
        assert_eq!(stage.platform.typed(), typed);
    }
}
