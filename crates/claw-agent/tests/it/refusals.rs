//! A chat can go on after any refusal by the provider, whatever its wording and its cause.

use std::sync::Arc;

use claw_llm::Failure;
use claw_protocol::{Chat, MediaKind, MessageId};
use claw_testkit::{Asked, Reply, Stage};
use serde_json::json;

use crate::{Probe, secs};

/// The word that the scripted provider refuses.
const REFUSED_WORD: &str = "zorblat";

/// Makes the model fail with `failure` on any request that contains [`REFUSED_WORD`], and otherwise answer as `script` says.
fn refuse_word(stage: &Stage, failure: Failure, script: fn(&Asked) -> Reply) {
    stage.model.script(move |asked| {
        if format!("{asked:?}").contains(REFUSED_WORD) {
            Reply::error(failure, "no")
        } else {
            script(asked)
        }
    });
}

fn ok(_: &Asked) -> Reply {
    "ok".into()
}

/// Has Mei address the bot in a group, and returns the outcome and how many calls it took.
async fn mention(stage: &Stage, text: &str) -> (String, usize) {
    let before = stage.model.requests().len();
    let outcome = stage.outcome(stage.group("g", "mei", &format!("@bot {text}")).await).await;
    (outcome, stage.model.requests().len() - before)
}

/// Checks that the next message needs one call, after a restart too, and returns its request.
async fn assert_chat_goes_on(stage: &mut Stage) -> String {
    stage.crash(secs(1)).await;
    assert_eq!(mention(stage, "and now?").await, ("replied".into(), 1));
    stage.model.last().text()
}

async fn steps(stage: &Stage, message: &MessageId) -> String {
    stage.explain(message).await.steps.iter().map(|step| format!("{}\n", step.action)).collect()
}

#[tokio::test(start_paused = true)]
async fn an_overheard_line_is_found_among_others_and_withheld_alone() {
    for place in 0..8 {
        let mut stage = Stage::start(|_| ()).await;
        refuse_word(&stage, Failure::Rejected, ok);
        mention(&stage, "my locker is 4417").await;
        for number in 0..8 {
            let word = if number == place { REFUSED_WORD } else { "lunch" };
            stage.group("g", "lin", &format!("{word} {number}")).await;
        }
        let message = stage.group("g", "mei", "@bot hello").await;
        assert_eq!(stage.outcome(message.clone()).await, "replied");
        assert!(stage.model.requests().len() <= 7);
        assert!(
            steps(&stage, &message)
                .await
                .contains("without 1 of the overheard lines, quoted lines or documents")
        );

        let request = assert_chat_goes_on(&mut stage).await;
        assert_eq!(request.matches("lunch").count(), 7);
        assert!(request.contains("4417"), "{request}");
        assert!(request.contains("withheld"), "{request}");
    }
}

#[tokio::test(start_paused = true)]
async fn what_was_withheld_stays_out_of_the_notes() {
    let stage = Stage::start(|config| config.agents[0].settings.memory.batch_rounds = 1).await;
    refuse_word(&stage, Failure::Rejected, ok);
    stage.group("g", "lin", REFUSED_WORD).await;
    mention(&stage, "my locker is 4417").await;
    let notes = stage.scribe.last().text();
    assert!(notes.contains("4417"), "{notes}");
    assert!(!notes.contains(REFUSED_WORD), "{notes}");
}

#[tokio::test(start_paused = true)]
async fn a_recalled_line_and_a_line_of_the_notebook_are_withheld() {
    let mut stage = Stage::start(|_| ()).await;
    stage
        .outcome(stage.group("other", "lin", &format!("@bot the walrus says {REFUSED_WORD}")).await)
        .await;
    refuse_word(&stage, Failure::Rejected, ok);
    assert_eq!(mention(&stage, "what does the walrus say?").await.0, "replied");
    assert_eq!(mention(&stage, "the walrus, what does it say?").await, ("replied".into(), 1));

    let notebook = stage.workspace().join(claw_memory::Scope::shared(&"main".into()).folder());
    std::fs::create_dir_all(&notebook).unwrap();
    std::fs::write(
        notebook.join("MEMORY.md"),
        format!("- Mei likes tea.\n- Lin said {REFUSED_WORD}."),
    )
    .unwrap();
    assert_eq!(mention(&stage, "hello").await.0, "replied");
    assert!(assert_chat_goes_on(&mut stage).await.contains("Mei likes tea"));
}

#[tokio::test(start_paused = true)]
async fn a_tool_s_result_or_the_model_s_own_call_is_withheld_in_its_turn() {
    let results: fn(&Asked) -> Reply = |asked| {
        if asked.newest().ends_with("look") {
            // The refused word appears only when this text is repeated, so it is in the result but not in the call.
            Reply::call("probe", json!({"say": "blatzor", "times": 2}))
                .and_call("probe", json!({"say": "fine"}))
        } else {
            "ok".into()
        }
    };
    let own_call: fn(&Asked) -> Reply = |asked| {
        if asked.newest().ends_with("look") {
            Reply::call("probe", json!({"say": "fine", "topic": REFUSED_WORD}))
        } else {
            "ok".into()
        }
    };
    for script in [results, own_call] {
        let probe = Probe::new();
        let mut stage = Stage::start(|config| probe.offer(config)).await;
        refuse_word(&stage, Failure::Rejected, script);
        assert_eq!(mention(&stage, "look").await.0, "replied");
        assert!(assert_chat_goes_on(&mut stage).await.contains("fine"));
        assert!(probe.runs() <= 2);
    }
}

#[tokio::test(start_paused = true)]
async fn an_earlier_exchange_that_is_refused_only_now_costs_only_itself() {
    let mut stage = Stage::start(|_| ()).await;
    for text in ["one", REFUSED_WORD, "three", "four"] {
        mention(&stage, text).await;
    }
    refuse_word(&stage, Failure::Rejected, ok);
    assert_eq!(mention(&stage, "hello").await.0, "replied");
    let request = assert_chat_goes_on(&mut stage).await;
    assert!(
        ["one", "three", "four"].iter().all(|word| request.contains(&format!("@you {word}"))),
        "{request}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_is_refused_without_being_named_costs_only_itself() {
    let mut stage = Stage::start(|config| {
        config.tools.push(Probe::named(REFUSED_WORD, "A tool."));
        config.presets.get_mut("member").unwrap().tools.push(REFUSED_WORD.into());
    })
    .await;
    mention(&stage, "my locker is 4417").await;
    let all = stage.model.last().tools.len();
    refuse_word(&stage, Failure::Rejected, ok);
    assert_eq!(mention(&stage, "hello").await.0, "replied");
    assert!(assert_chat_goes_on(&mut stage).await.contains("4417"));
    assert_eq!(stage.model.last().tools.len(), all - 1);
}

#[tokio::test(start_paused = true)]
async fn a_refused_message_fails_alone_and_costs_the_conversation_nothing() {
    let mut stage = Stage::start(|_| ()).await;
    refuse_word(&stage, Failure::Rejected, ok);
    mention(&stage, "my locker is 4417").await;
    stage.group("g", "lin", "lunch is at one").await;
    assert_eq!(mention(&stage, REFUSED_WORD).await, ("failed (model_error)".into(), 5));
    let request = assert_chat_goes_on(&mut stage).await;
    assert!(request.contains("4417"));
    assert!(request.contains("lunch"));
    assert!(!request.contains("withheld"));
}

#[tokio::test(start_paused = true)]
async fn an_overflow_in_unknown_words_moves_the_window() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|asked| {
        if asked.text().len() > 40_000 {
            Reply::error(Failure::Rejected, "E_SIZE")
        } else {
            "ok".into()
        }
    });
    for number in 0..20 {
        let (outcome, calls) = mention(&stage, &format!("page{number} {}", "x".repeat(6000))).await;
        assert_eq!(outcome, "replied", "{number}: {outcome} in {calls}");
        assert!(calls <= 2, "{number}: {outcome} in {calls}");
    }
    let request = stage.model.last().text();
    assert!(request.contains("page18"));
    assert!(!request.contains("withheld"));
    assert!(stage.model.requests().len() <= 25);
}

#[tokio::test(start_paused = true)]
async fn a_message_that_breaks_the_server_or_its_firewall_does_not_break_the_next() {
    for failure in [Failure::Unavailable, Failure::Auth] {
        let mut stage = Stage::start(|_| ()).await;
        refuse_word(&stage, failure, ok);
        mention(&stage, "my locker is 4417").await;
        assert_eq!(mention(&stage, REFUSED_WORD).await.0, "failed (model_error)");
        assert_eq!(mention(&stage, "hello").await.0, "replied");
        assert!(assert_chat_goes_on(&mut stage).await.contains("4417"));
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_withholds_nothing_not_even_a_picture() {
    let stage = Stage::start(|_| ()).await;
    let calls = Arc::new(std::sync::atomic::AtomicUsize::new(0));
    // The outage ends just as the second message has used up its tries.
    stage.model.script(move |_| match calls.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
        0..8 => Reply::error(Failure::Unavailable, "overloaded"),
        _ => "ok".into(),
    });
    for expected in ["failed (model_error)", "replied"] {
        let picture = stage.platform.upload(MediaKind::Image, "a.png", claw_testkit::PNG.into());
        let message =
            stage.deliver(Chat::private("mei"), "mei", stage.platform.message(vec![picture])).await;
        assert_eq!(stage.outcome(message).await, expected);
    }
    let has_all = |asked: &Asked| asked.images() == asked.text().matches("[image: ").count();
    assert!(stage.model.requests().iter().all(|asked| asked.images() > 0 && has_all(asked)));
    assert!(!stage.model.last().text().contains("withheld"));
}

#[tokio::test(start_paused = true)]
async fn a_window_too_small_for_all_tools_costs_some_of_them_and_none_of_the_message() {
    let mut stage = Stage::start(|_| ()).await;
    stage.model.script(|asked| {
        if asked.tools.len() > 3 {
            Reply::error(Failure::Overflow, "too long")
        } else {
            "ok".into()
        }
    });
    let question = "why? ".repeat(200);
    assert_eq!(mention(&stage, &question).await.0, "replied");
    assert!(assert_chat_goes_on(&mut stage).await.contains(&question));
    assert!(!stage.model.last().tools.is_empty());
}
