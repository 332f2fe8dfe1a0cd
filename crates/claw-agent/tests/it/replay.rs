//! A past turn is asked again, with nothing sent, run or stored.

use std::{fs, sync::Arc};

use claw_agent::replay::{Comparison, Ending, ReplayError, Replayer};
use claw_llm::Failure;
use claw_protocol::MessageId;
use claw_store::Store as _;
use claw_testkit::{Asked, Reply, Stage};
use serde_json::json;

use crate::{Probe, record_of};

fn call_then_answer(asked: &Asked) -> Reply {
    match asked.follows_tool() {
        false => Reply::call("probe", json!({"reach": "confined", "say": "42"})),
        true => format!("{} says {}", asked.model, asked.newest()).into(),
    }
}

/// Returns a stage on which one turn has called the tool, with that turn's message.
async fn stage_with_turn() -> (Stage, Arc<Probe>, MessageId) {
    let probe = Probe::new();
    let stage = Stage::start(|config| probe.offer(config)).await;
    stage.model.script(call_then_answer);
    let id = stage.private("mei", "do it").await;
    stage.engine.drain().await;
    (stage, probe, id)
}

async fn replay(
    stage: &Stage,
    id: &MessageId,
    model: Option<&str>,
) -> Result<Comparison, ReplayError> {
    let replayer =
        Replayer::new(&*stage.store, &stage.model, &stage.config.agents, &stage.config.masker);
    Ok(replayer.prepare(&record_of(stage, id).await, model).await?.run().await)
}

#[tokio::test(start_paused = true)]
async fn another_model_gets_the_old_conversation_the_recorded_result_and_today_s_persona() {
    let (stage, probe, id) = stage_with_turn().await;
    stage.outcome(stage.private("mei", "something later").await).await;
    assert!(!replay(&stage, &id, None).await.unwrap().is_changed);
    fs::create_dir_all(stage.workspace().join("persona")).unwrap();
    fs::write(stage.workspace().join("persona/base.md"), "You are chatty.").unwrap();
    let newest = stage.store.newest_id().await.unwrap();

    let Comparison { before, after, is_changed, .. } =
        replay(&stage, &id, Some("test/other")).await.unwrap();
    assert_eq!(
        (before.text.as_str(), after.text.as_str()),
        ("test/model says 42", "test/other says 42")
    );
    assert!(
        is_changed && before.calls == after.calls && after.tokens.input > before.tokens.input / 2
    );
    let asked = stage.model.last();
    assert!(asked.system.contains("You are chatty.") && !asked.text().contains("something later"));
    stage.engine.drain().await;
    assert_eq!((probe.runs(), stage.platform.texts().len()), (2, 2));
    assert_eq!(stage.store.newest_id().await.unwrap(), newest);
}

#[tokio::test(start_paused = true)]
async fn silence_a_failure_and_a_call_without_a_result_each_say_so() {
    let (stage, probe, id) = stage_with_turn().await;
    for (reply, ending, error) in [
        (Reply::from("NO_REPLY"), Ending::Silent, ""),
        (Reply::error(Failure::Auth, "bad key"), Ending::Failed, "bad key"),
        (
            Reply::call("probe", json!({"say": "other"})),
            Ending::Unrecorded,
            "no result was recorded",
        ),
    ] {
        stage.model.script(move |_| reply.clone());
        let after = replay(&stage, &id, None).await.unwrap().after;
        assert_eq!(after.ending, ending);
        assert!(after.error.unwrap_or_default().contains(error));
    }
    assert_eq!(probe.runs(), 1);

    let command = stage.private("mei", "/help").await;
    stage.engine.drain().await;
    assert!(matches!(replay(&stage, &command, None).await, Err(ReplayError::NoRequest(_))));
}
