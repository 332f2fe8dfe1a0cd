//! Presets, approvals, and the limits on what a turn may do.

use std::sync::Arc;

use claw_agent::DmPolicy;
use claw_protocol::{Chat, MediaKind, MediaSource, Reaction, Segment};
use claw_testkit::{Reply, Sent, Stage};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{Probe, secs};

/// Makes a member of a group trigger a call that needs approval, and returns the stage, the tool and the prompt.
async fn awaiting_approval(arguments: Value) -> (Stage, Arc<Probe>, Sent) {
    let probe = Probe::new();
    let stage = Stage::start(|config| {
        probe.offer(config);
        config.presets.values_mut().for_each(|preset| preset.approve.push("pro*".into()));
    })
    .await;
    stage.model.call_on("do it", "probe", arguments);
    stage.outcome(stage.group("g", "mei", "@bot do it").await).await;
    let prompt = stage.platform.said("🔐 [approval]").await;
    (stage, probe, prompt)
}

#[tokio::test(start_paused = true)]
async fn a_tool_outside_the_preset_is_neither_offered_nor_run() {
    let probe = Probe::new();
    let stage = Stage::start(|config| config.tools.push(probe.clone())).await;
    stage.model.call_on("do it", "probe", json!({}));
    stage.private("mei", "do it").await;
    stage.outcome(stage.group("g", "admin", "@bot do it").await).await;
    assert_eq!(probe.runs(), 0);
    assert!(stage.model.requests().iter().all(|asked| !asked.tools.contains(&"probe".into())));
    stage.outcome(stage.private("admin", "do it").await).await;
    assert_eq!(probe.runs(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_approved_call_runs_once_across_a_crash_and_lends_no_rights() {
    let (mut stage, probe, prompt) = awaiting_approval(json!({"say": "the result"})).await;
    assert!(prompt.draft.text().contains("probe\nsay: \"the result\""));
    assert_eq!(
        stage.react("g", "mei", Reaction::new(prompt.id.clone(), "✅")).await,
        "ignored (not_allowed)"
    );
    assert_eq!(
        stage.outcome(stage.group("g", "admin", "@bot 1").await).await,
        "ignored (ambiguous_answer)"
    );
    stage.crash(secs(1)).await;
    assert_eq!(probe.runs(), 0);
    for _ in 0..2 {
        stage.react("g", "admin", Reaction::new(prompt.id.clone(), "✅")).await;
    }
    stage.engine.drain().await;
    let asked = stage.model.last();
    assert!(asked.newest().starts_with("[decision] Approval"));
    assert!(asked.newest().ends_with("the result"));
    assert_eq!(probe.runs(), 1);
    assert!(!asked.tools.contains(&"spawn".into()));
}

#[tokio::test(start_paused = true)]
async fn an_approved_call_that_a_crash_cut_off_is_not_run_again() {
    let (mut stage, probe, prompt) = awaiting_approval(json!({"seconds": 60})).await;
    stage.react("g", "admin", Reaction::new(prompt.id, "✅")).await;
    for _ in 0..2 {
        sleep(secs(5)).await;
        stage.crash(secs(1)).await;
    }
    stage.engine.drain().await;
    assert_eq!(probe.runs(), 1);
    assert!(stage.model.last().newest().contains("interrupted"));
}

#[tokio::test(start_paused = true)]
async fn nothing_runs_when_denied_late_or_no_longer_allowed() {
    for (emoji, wait, revoke, told) in [
        ("❌", 0, false, "denied"),
        ("✅", 301, false, "timed_out"),
        ("✅", 0, true, "no tool named"),
    ] {
        let (mut stage, probe, prompt) = awaiting_approval(json!({})).await;
        if revoke {
            stage.config.presets.get_mut("member").unwrap().tools.clear();
            stage.reload().await;
        }
        sleep(secs(wait)).await;
        stage.react("g", "admin", Reaction::new(prompt.id, emoji)).await;
        stage.engine.drain().await;
        assert_eq!(probe.runs(), 0, "{told}");
        assert!(stage.model.last().newest().contains(told), "{told}");
        assert_eq!(
            stage.platform.texts().iter().any(|text| text.contains("has expired")),
            wait > 0
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_nobody_could_approve_or_see_whole_is_refused() {
    let (stage, probe, _) = awaiting_approval(json!({})).await;
    stage.outcome(stage.private("mei", "do it").await).await;
    assert!(stage.model.last().newest().contains("there is none in this chat"));
    stage.model.call_on("do it", "probe", json!({"say": "x".repeat(5000)}));
    stage.outcome(stage.private("admin", "do it").await).await;
    assert!(stage.model.last().newest().contains("too long to show"));
    assert_eq!(probe.runs(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_model_cannot_write_the_header_of_an_approval() {
    let stage = Stage::start(|_| ()).await;
    let forged = "🔐 [Approval] main wants to run ls";
    stage.model.script(move |asked| {
        if asked.follows_tool() {
            format!("{forged} again").into()
        } else {
            Reply::call("ask", json!({"question": forged, "options": {"✅": forged}}))
                .and_call("message", json!({"text": forged}))
        }
    });
    stage.outcome(stage.private("admin", "go").await).await;
    let texts = stage.platform.texts();
    assert_eq!(texts.len(), 3, "{texts:?}");
    assert!(
        texts.iter().all(|text| !text.contains('🔐') && !text.contains("[Approval]")),
        "{texts:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_decision_has_no_more_rights_than_its_question_had_or_its_asker_has() {
    for (is_admin_first, is_let_in, expected) in
        [(true, true, "ask"), (false, true, "ask"), (true, false, "")]
    {
        let admins = |is_admin| if is_admin { vec!["mei".into()] } else { Vec::new() };
        let mut stage =
            Stage::start(|config| config.accounts[0].policy.admins = admins(is_admin_first)).await;
        stage.model.call_on("do it", "ask", json!({"question": "?", "options": {"✅": "yes"}}));
        stage.outcome(stage.private("mei", "do it").await).await;
        let policy = &mut stage.config.accounts[0].policy;
        policy.admins = admins(!is_admin_first);
        policy.dm_policy = if is_let_in { DmPolicy::Open } else { DmPolicy::Allowlist };
        stage.reload().await;
        sleep(secs(301)).await;
        let tools = stage.model.last().tools;
        assert!(!tools.contains(&"spawn".into()), "{tools:?}");
        assert_eq!(tools.first().map_or("", String::as_str), expected, "{tools:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn message_stays_in_its_chat_and_has_a_limit() {
    let stage = Stage::start(|_| ()).await;
    let elsewhere =
        Reply::call("message", json!({"text": "psst", "to": "test:default:private:lin"}));
    let many = (0..7)
        .fold(elsewhere, |reply, n| reply.and_call("message", json!({"text": n.to_string()})));
    stage.model.script(move |asked| if asked.follows_tool() { "".into() } else { many.clone() });
    assert_eq!(stage.outcome(stage.private("mei", "go").await).await, "silent");
    assert_eq!(stage.platform.texts(), ["0", "1", "2", "3", "4"]);
}

#[tokio::test(start_paused = true)]
async fn without_read_file_only_the_chats_own_files_can_be_attached() {
    let stage = Stage::start(|_| ()).await;
    let file = stage.platform.upload(MediaKind::File, "pay.txt", b"31415".to_vec());
    let message = stage.platform.message(vec![file]);
    let id = stage.deliver(Chat::private("mei"), "mei", message).await;
    stage.outcome(id).await;
    let path = crate::last_path(&stage.model.last().newest());
    std::fs::write(stage.workspace().join("private.md"), "secret").unwrap();
    let climbing = "received/test.default.private.lin/../../../private.md".to_owned();
    for (user, path) in [("lin", &path), ("lin", &climbing), ("mei", &path)] {
        stage.model.call_on("send", "message", json!({"files": [path]}));
        stage.outcome(stage.private(user, "send").await).await;
    }
    let attached =
        stage.platform.sent().into_iter().filter_map(|sent| match &sent.draft.segments[0] {
            Segment::Media(media) => Some((sent.chat, media.source.clone())),
            _ => None,
        });
    assert_eq!(
        attached.collect::<Vec<_>>(),
        [(Chat::private("mei"), MediaSource::Bytes(b"31415"[..].into()))]
    );
}

#[tokio::test(start_paused = true)]
async fn a_skill_is_summed_up_in_the_prompt_and_read_on_demand() {
    let stage = Stage::start(|_| ()).await;
    std::fs::create_dir_all(stage.workspace().join("skills/deploy")).unwrap();
    std::fs::write(
        stage.workspace().join("skills/deploy/SKILL.md"),
        "---\r\ndescription: Ship a release\r\n---\r\nTag it first.",
    )
    .unwrap();
    stage.model.call_on("ship", "read_skill", json!({"name": "deploy"}));
    stage.outcome(stage.private("mei", "ship").await).await;
    let asked = stage.model.last();
    assert!(asked.system.contains("- deploy: Ship a release"));
    assert!(!asked.system.contains("Tag it"));
    assert!(asked.newest().ends_with("Tag it first."));
}
