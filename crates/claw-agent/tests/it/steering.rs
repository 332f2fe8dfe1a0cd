//! Quick messages become one turn, and a correction takes the place of a stale answer.

use std::time::Duration;

use claw_agent::QueueMode;
use claw_llm::Failure;
use claw_protocol::{Chat, transcript::Entry};
use claw_testkit::{Asked, Reply, Stage};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{Probe, edit, secs, steps_of, with_policy, withdraw};

/// Returns the words that people have written since the model last answered, in order.
fn unanswered(asked: &Asked) -> String {
    let is_answer =
        |entry: &Entry| matches!(entry, Entry::Assistant(answer) if answer.text.starts_with("re "));
    let entries = asked.entries.rsplit(is_answer).next().unwrap();
    let inputs = entries.iter().filter(|entry| matches!(entry, Entry::User(_)));
    let lines = inputs.flat_map(|entry| entry.text().lines()).filter(|line| !line.starts_with('['));
    lines.map(|line| line.trim_start_matches("@you ")).collect::<Vec<_>>().join("+")
}

fn answer_slowly(asked: &Asked) -> Reply {
    Reply::from(format!("re {}", unanswered(asked))).after(10)
}

async fn steered() -> Stage {
    let stage = with_policy(|policy| policy.queue = QueueMode::Steer).await;
    stage.model.script(answer_slowly);
    stage
}

/// A stage whose model calls a slow tool once before each answer.
async fn steered_with_tool(probe: &std::sync::Arc<Probe>) -> Stage {
    let stage = Stage::start(|config| {
        config.accounts[0].policy.queue = QueueMode::Steer;
        probe.offer(config);
    })
    .await;
    stage.model.script(|asked| {
        match asked.entries.iter().any(|entry| matches!(entry, Entry::Tool(_))) {
            true => answer_slowly(asked),
            false => Reply::call("probe", json!({"seconds": 10})).after(1),
        }
    });
    stage
}

#[tokio::test(start_paused = true)]
async fn a_turn_waits_until_its_sender_is_quiet() {
    let stage = with_policy(|policy| policy.debounce_ms = 1000).await;
    stage.model.script(|asked| format!("re {}", unanswered(asked)));
    let began = Instant::now();
    let mut ids = Vec::new();
    for text in ["a", "b", "c"] {
        ids.push(stage.private("mei", text).await);
        sleep(Duration::from_millis(700)).await;
    }
    stage.model.asked(1).await;
    assert_eq!(began.elapsed().as_millis() / 100, 24);
    assert_eq!(stage.outcome(ids[2].clone()).await, "merged");
    assert_eq!(stage.platform.texts(), ["re a+b+c"]);

    let first = stage.explain(&ids[0]).await.request_id.to_string();
    let last = stage.explain(&ids[2]).await.request_id.to_string();
    assert!(
        steps_of(&stage, &ids[2]).await.contains(&format!("part of the turn of request {first}"))
    );
    assert!(steps_of(&stage, &ids[0]).await.contains(&last));
}

#[tokio::test(start_paused = true)]
async fn a_sender_who_is_never_quiet_is_answered_within_five_debounces() {
    let stage = with_policy(|policy| policy.debounce_ms = 1000).await;
    stage.model.script(|asked| format!("re {}", unanswered(asked)));
    for number in 0..8 {
        stage.private("mei", &number.to_string()).await;
        sleep(Duration::from_millis(900)).await;
    }
    stage.engine.drain().await;
    assert_eq!(stage.platform.texts(), ["re 0+1+2+3+4+5", "re 6+7"]);
}

#[tokio::test(start_paused = true)]
async fn a_name_and_the_question_after_it_are_one_turn_in_a_group() {
    let stage = with_policy(|policy| policy.debounce_ms = 1000).await;
    stage.model.script(|asked| format!("re {}", unanswered(asked)));
    stage.group("g", "mei", "@bot hey").await;
    stage.group("g", "bo", "lunch?").await;
    stage.group("g", "mei", "what time is it?").await;
    stage.engine.drain().await;
    assert_eq!(stage.platform.texts(), ["re hey+what time is it?"]);
    assert!(stage.model.last().newest().contains(r#""lunch?""#));
    sleep(secs(2)).await;
    assert_eq!(
        stage.outcome(stage.group("g", "mei", "later").await).await,
        "ignored (not_mentioned)"
    );
}

#[tokio::test(start_paused = true)]
async fn a_stale_answer_is_dropped_at_most_twice() {
    let stage = steered().await;
    let first = stage.private("mei", "a").await;
    for (calls, text) in [(1, "b"), (2, "c"), (3, "d")] {
        stage.model.asked(calls).await;
        stage.private("mei", text).await;
    }
    stage.engine.drain().await;
    assert_eq!(stage.platform.texts(), ["re a+b+c", "re d"]);
    let steps = steps_of(&stage, &first).await;
    assert!(
        steps.contains(r#"dropped unsent: "re a""#)
            && steps.contains(r#"dropped unsent: "re a+b""#),
        "{steps}"
    );
    assert_eq!(stage.model.last().entries.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn other_people_and_commands_wait() {
    let stage = steered().await;
    stage.group("g", "mei", "@bot a").await;
    stage.model.asked(1).await;
    stage.group("g", "bo", "@bot b").await;
    stage.group("g", "mei", "@bot c").await;
    stage.group("g", "mei", "@bot /new").await;
    stage.group("g", "mei", "@bot d").await;
    stage.engine.drain().await;
    let mut texts = stage.platform.texts();
    texts.remove(2);
    assert_eq!(texts, ["re a+c", "re b", "re d"]);
}

#[tokio::test(start_paused = true)]
async fn the_calls_of_a_stale_answer_are_not_run() {
    let probe = Probe::new();
    let stage = steered_with_tool(&probe).await;
    let first = stage.private("mei", "a").await;
    stage.model.asked(1).await;
    stage.private("mei", "b").await;
    stage.engine.drain().await;
    assert_eq!((probe.runs(), stage.platform.texts()), (1, vec!["re a+b".to_owned()]));
    assert!(steps_of(&stage, &first).await.contains("its calls of probe are not run"));
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_moment_neither_loses_nor_doubles_a_message() {
    for crash_at in 0..32 {
        let probe = Probe::new();
        let mut stage = steered_with_tool(&probe).await;
        let mut ids = Vec::new();
        for second in 0..32 {
            if let Some(text) = [(0, "a"), (5, "b"), (14, "c")].iter().find(|(at, _)| *at == second)
            {
                ids.push(stage.private("mei", text.1).await);
            }
            sleep(Duration::from_millis(990)).await;
            if second == crash_at {
                stage.crash(Duration::ZERO).await;
            }
        }
        stage.engine.drain().await;
        let answered = stage.platform.texts().join("+").replace("re ", "");
        assert_eq!(answered, "a+b+c", "crash at {crash_at}");
        for id in ids {
            assert!(["replied", "merged"].contains(&stage.outcome(id).await.as_str()));
        }
        let entries = stage.model.last().entries;
        let follows_no_answer =
            |pair: &[Entry]| matches!(pair, [Entry::User(_) | Entry::Tool(_), Entry::User(_)]);
        assert!(!entries.windows(2).any(follows_no_answer), "crash at {crash_at}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_fails_says_so_once_for_all_its_messages() {
    let stage = steered().await;
    stage.private("mei", "a").await;
    stage.model.asked(1).await;
    stage.model.script(|_| Reply::error(Failure::Auth, "bad key"));
    let second = stage.private("mei", "b").await;
    assert_eq!(stage.outcome(second).await, "merged");
    assert_eq!(stage.platform.texts().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn stop_ends_the_messages_that_a_turn_has_taken() {
    let stage = steered().await;
    let first = stage.private("mei", "a").await;
    stage.model.asked(1).await;
    let second = stage.private("mei", "b").await;
    stage.model.asked(2).await;
    stage.private("mei", "/stop").await;
    assert_eq!(
        [stage.outcome(first).await, stage.outcome(second).await],
        ["cancelled", "cancelled"]
    );
    assert_eq!(stage.model.requests().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn withdrawing_either_of_two_merged_messages_leaves_the_other_answered() {
    for (withdrawn, answer) in [(0, "re b"), (1, "re a+(withdrawn by its sender)")] {
        let stage = steered().await;
        let mut ids = vec![stage.private("mei", "a").await];
        stage.model.asked(1).await;
        ids.push(stage.private("mei", "b").await);
        stage.model.asked(2).await;
        withdraw(&stage, Chat::private("mei"), &ids[withdrawn]).await;
        assert_eq!(stage.outcome(ids[withdrawn].clone()).await, "cancelled (recalled)");
        assert_eq!(stage.outcome(ids[1 - withdrawn].clone()).await, "replied");
        assert_eq!(stage.platform.texts(), [answer]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_edit_steers_the_turn_that_answers_it() {
    let stage = steered().await;
    let id = stage.private("mei", "Beijing").await;
    stage.model.asked(1).await;
    edit(&stage, Chat::private("mei"), "mei", &id, "Suzhou").await;
    stage.engine.drain().await;
    assert_eq!(stage.platform.texts(), ["re Suzhou"]);
}
