//! How far an approval reaches, and what a turn does while it waits for one.

use std::sync::Arc;

use claw_agent::Preset;
use claw_protocol::{Chat, MediaKind};
use claw_store::Store as _;
use claw_testkit::{Reply, Stage};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{Probe, answer_approval, approvals, last_path, result_of, secs};

/// Starts a task whose model makes `calls` one after another. The member preset has the probe, after approval.
async fn task(calls: Vec<Value>, adjust: fn(&mut Preset)) -> (Stage, Arc<Probe>) {
    let probe = Probe::new();
    let stage = Stage::start(|config| {
        probe.offer(config);
        let member = config.presets.get_mut("member").unwrap();
        member.approve.push("probe".into());
        adjust(member);
    })
    .await;
    let counter = Arc::clone(&probe);
    stage.model.script(move |asked| match calls.get(counter.runs()) {
        Some(call) if !asked.newest().contains("was not run.") => Reply::call("probe", call),
        _ => "Finished.".into(),
    });
    stage.outcome(stage.group("g", "mei", "@bot fix it").await).await;
    (stage, probe)
}

#[tokio::test(start_paused = true)]
async fn a_turn_ends_when_it_has_asked_and_runs_none_of_its_later_calls() {
    let (mut stage, probe) = task(Vec::new(), |_| ()).await;
    stage
        .model
        .script(|_| Reply::call("probe", "{}").and_call("message", json!({"text": "later"})));
    let before = stage.model.requests().len();
    assert_eq!(stage.outcome(stage.group("g", "mei", "@bot again").await).await, "silent");
    stage.crash(secs(1)).await;
    stage.engine.drain().await;
    assert_eq!(stage.model.requests().len(), before + 1);
    let texts = stage.platform.texts();
    assert_eq!((texts.len(), probe.runs()), (2, 0), "{texts:?}");
    assert!(texts[1].contains("working for \"name of mei\" (mei)"), "{texts:?}");
}

#[tokio::test(start_paused = true)]
async fn an_approval_for_the_task_outlasts_a_crash_and_ends_with_the_task() {
    let (mut stage, probe) = task(vec![json!({"seconds": 10}); 4], |_| ()).await;
    let prompt = stage.platform.said("🔐").await;
    let answer = claw_protocol::Reaction::new(prompt.id, "🔁");
    crate::report(&stage, Chat::group("g"), "admin", answer).await;
    sleep(secs(15)).await;
    stage.crash(secs(1)).await;
    stage.platform.said("Finished.").await;
    assert_eq!((probe.runs(), approvals(&stage)), (4, 1));

    stage.model.call_on("more", "probe", json!({}));
    stage.outcome(stage.group("g", "mei", "@bot more").await).await;
    assert_eq!((probe.runs(), approvals(&stage)), (4, 2));
}

#[tokio::test(start_paused = true)]
async fn an_approval_for_the_task_ends_after_an_hour() {
    let (stage, probe) = task(vec![json!({"seconds": 1900}); 3], |_| ()).await;
    answer_approval(&stage, "admin", "🔁").await;
    stage.engine.drain().await;
    assert_eq!((probe.runs(), approvals(&stage)), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn an_ordinary_approval_for_the_task_does_not_cover_an_escalated_call() {
    let escalated = json!({"reach": "escalated"});
    let (stage, probe) =
        task(vec![json!({}), json!({}), escalated.clone(), escalated], |_| ()).await;
    for expected in [(2, 2), (4, 2)] {
        answer_approval(&stage, "admin", "🔁").await;
        stage.engine.drain().await;
        assert_eq!((probe.runs(), approvals(&stage)), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_needs_approval_by_its_reach_and_its_preset() {
    let confine: fn(&mut Preset) = |preset| preset.confine = true;
    let trust: fn(&mut Preset) = |preset| preset.approve.clear();
    for (reach, adjust, is_asked) in [
        ("confined", confine, false),
        ("unconfined", confine, true),
        ("escalated", confine, true),
        ("confined", |_| (), true),
        ("unconfined", trust, false),
        ("escalated", trust, true),
    ] {
        let (stage, probe) = task(vec![json!({"reach": reach})], adjust).await;
        assert_eq!((approvals(&stage) == 1, probe.runs() == 0), (is_asked, is_asked), "{reach}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_preset_sets_the_deadline() {
    let (stage, probe) = task(vec![json!({})], |preset| preset.approval_ttl_s = 7200).await;
    sleep(secs(7100)).await;
    assert_eq!(answer_approval(&stage, "admin", "✅").await, "decided");
    stage.engine.drain().await;
    assert_eq!(probe.runs(), 1);
}

#[tokio::test(start_paused = true)]
async fn stop_closes_only_the_senders_own_approval() {
    let (stage, probe) = task(vec![json!({})], |_| ()).await;
    for (user, reply) in [("lin", "I am not working on anything of yours."), ("mei", "Stopped.")] {
        stage.outcome(stage.group("g", user, "@bot /stop").await).await;
        assert_eq!(stage.platform.texts().last().unwrap(), reply);
    }
    assert_eq!(answer_approval(&stage, "admin", "✅").await, "ignored (stopped)");
    sleep(secs(600)).await;
    assert_eq!((probe.runs(), stage.model.requests().len()), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn stop_ends_an_approval_for_the_task_that_an_open_question_carries() {
    let (stage, probe) = task(vec![json!({})], |_| ()).await;
    stage.model.script(|asked| match asked.newest() {
        text if text.contains("approved") => {
            Reply::call("ask", json!({"question": "More?", "options": {"👍": "yes"}}))
        }
        text if text.contains("chose") => Reply::call("probe", "{}"),
        _ => "NO_REPLY".into(),
    });
    answer_approval(&stage, "admin", "🔁").await;
    stage.engine.drain().await;
    stage.outcome(stage.group("g", "mei", "@bot /stop").await).await;
    answer_approval(&stage, "mei", "👍").await;
    stage.engine.drain().await;
    assert_eq!((probe.runs(), approvals(&stage)), (1, 2));
}

#[tokio::test(start_paused = true)]
async fn a_subagent_waits_for_its_approval_and_then_reports() {
    for (answer, report) in [("✅", "ran"), ("❌", "denied")] {
        let (mut stage, _) = task(Vec::new(), |preset| preset.tools.push("spawn".into())).await;
        stage.model.script(|asked| {
            match (asked.system.starts_with("You are a subagent"), asked.newest()) {
                (true, text) if text.starts_with("[task]") => Reply::call("probe", "{}"),
                (true, text) => {
                    assert!(asked.text().contains("count the crates"));
                    if text.contains("approved") { "ran" } else { "denied" }.into()
                }
                (false, text) if text.ends_with("go") => {
                    Reply::call("spawn", json!({"task": "count the crates"}))
                }
                (false, text) if text.starts_with("[report]") => text.into(),
                _ => "NO_REPLY".into(),
            }
        });
        stage.outcome(stage.group("g", "mei", "@bot go").await).await;
        assert!(!stage.platform.texts().concat().contains("[report]"));
        stage.crash(secs(1)).await;
        answer_approval(&stage, "admin", answer).await;
        let said = stage.platform.said("[report]").await.draft.text();
        assert!(
            said.contains("\"count the crates\", is done")
                && said.ends_with(&format!("\"{report}\"")),
            "{said}"
        );
        assert_eq!(stage.store.sessions("main:").await.unwrap().len(), 1);
    }
}

#[cfg(unix)]
#[tokio::test(start_paused = true)]
async fn a_confined_turn_reaches_no_other_chats_file_by_its_path_or_by_a_link() {
    let stage = Stage::start(|config| {
        config.tools.push(Probe::named("read_file", "Reads."));
        config.agents[0].settings.scenes.group = "coder".into();
    })
    .await;
    stage.model.script(|_| "ok");
    let file = stage.platform.upload(MediaKind::File, "pay.txt", b"31415".to_vec());
    crate::post(&stage, Chat::private("lin"), "lin", vec![file]).await;
    let secret = last_path(&stage.model.last().newest());
    let files = stage.workspace().join("files");
    let inside = "received/test.default.group.g/a-0-link.txt";
    std::fs::create_dir_all(files.join(inside).parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(&secret, files.join("link.txt")).unwrap();
    std::os::unix::fs::symlink(format!("../../{secret}"), files.join(inside)).unwrap();
    std::fs::write(files.join("own.txt"), "mine").unwrap();

    for (path, is_sent) in
        [(&*secret, false), ("link.txt", false), (inside, false), ("own.txt", true)]
    {
        let result = result_of(&stage, Chat::group("g"), "message", json!({"files": [path]})).await;
        assert_eq!(result.starts_with("Queued"), is_sent, "{path}: {result}");
    }
    let result =
        result_of(&stage, Chat::group("g"), "read_attachment", json!({"path": inside})).await;
    assert!(result.contains("no such attachment"), "{result}");
}
