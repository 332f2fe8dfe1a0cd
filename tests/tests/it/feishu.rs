//! A team of three Feishu apps, each with its own agent, in one process.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
};

use claw_feishu::stand_in::{Say, StandIn};
use claw_llm::stand_in::{Received, Reply};
use claw_protocol::tool::{Caller, Reach};
use serde_json::json;

use crate::stage::*;

const APPS: [&str; 3] = ["lead", "frontend", "backend"];

/// Each agent answers `by MODEL`, and its model has the agent's own name.
async fn team() -> (Stage, StandIn) {
    let mut stage = Stage::new().await;
    let feishu = StandIn::start(&APPS).await;
    let [lead, frontend, backend] = APPS.map(|app| feishu.settings(app));
    stage.config["channels"] = json!({ "feishu": {
        "sender_id": "union_id", "admins": [StandIn::union_id("lin")], "limits": { "sends_per_second": 0 },
        "accounts": { "lead": lead, "frontend": frontend, "backend": backend },
    }});
    stage.config["channels"]["feishu"]["accounts"]["lead"]["group_policy"] = "open".into();
    stage.config["agents"]["list"] =
        APPS.map(|id| json!({ "id": id, "model": format!("test/{id}") })).into();
    stage.config["agents"]["bindings"] = json!([
        { "agent_id": "frontend", "channel": "feishu", "account_id": "frontend" },
        { "agent_id": "backend", "channel": "feishu", "account_id": "backend" },
        { "agent_id": "backend", "chat_ids": [StandIn::private_chat("frontend", "mei")] },
        { "agent_id": "lead", "sender_ids": [StandIn::union_id("pm")] },
    ]);
    stage.config["presets"] = json!({ "member": { "tools": ["execute"], "approve": ["execute"] } });
    stage.config["tools"] = json!({ "exec": { "sandbox": false } });
    stage.save();
    stage.model.answer_with(|request| {
        Reply::text(format!("by {}", request.body["model"].as_str().unwrap()))
    });
    (stage, feishu)
}

async fn start(stage: &Stage) -> Process {
    let gateway = stage.spawn(&["gateway"]);
    for app in APPS {
        gateway.err.says(&format!("connected account=feishu:{app}")).await;
    }
    gateway
}

#[tokio::test]
async fn messages_are_routed_by_sender_chat_and_account() {
    let (stage, feishu) = team().await;
    let _gateway = start(&stage).await;
    for (app, user, agent) in [
        ("frontend", "pm", "lead"),
        ("frontend", "mei", "backend"),
        ("frontend", "lin", "frontend"),
        ("lead", "mei", "lead"),
    ] {
        let chat = StandIn::private_chat(app, user);
        feishu.say(Say::new(user, chat.clone(), "hello"));
        let reply = soon(feishu.post(|posted| posted.chat == chat)).await;
        assert_eq!(reply.app, app);
        assert_eq!(reply.text, format!("by {agent}"));
    }
}

#[tokio::test]
async fn a_mention_wakes_only_its_agent_though_another_is_open() {
    let (stage, feishu) = team().await;
    let gateway = start(&stage).await;
    let message =
        feishu.say(Say::new("mei", StandIn::GROUP, "is the page up?").mentioning("frontend"));
    gateway.err.says("outcome=replied").await;
    gateway.err.says("addressed_to_other_bot").await;
    gateway.err.says("not_mentioned").await;
    gateway.err.nth(2, "from_bot").await;
    assert!(
        matches!(&feishu.posted()[..], [reply] if reply.app == "frontend" && reply.text == "by frontend")
    );
    stage
        .run(&["why", &message])
        .await
        .expect(0, &["feishu:lead:", "feishu:frontend:", "feishu:backend:"]);

    feishu.say(Say::new("mei", StandIn::GROUP, "my name?"));
    soon(feishu.post(|posted| posted.text == "by lead")).await;
    assert!(stage.model.requests().pop().unwrap().text().contains("is the page up?"));
}

#[tokio::test]
async fn a_reaction_approves_a_command_across_a_restart_and_redeliveries_add_nothing() {
    let (stage, feishu) = team().await;
    stage.model.script([Reply::call("execute", json!({ "command": "echo *ran* >> proof.txt" }))]);
    let gateway = start(&stage).await;
    let message = feishu.say(Say::new("mei", StandIn::GROUP, "do it").mentioning("backend"));
    let prompt = soon(feishu.post(|posted| posted.text.contains("echo *ran* >> proof.txt"))).await;
    gateway.err.says("outcome=silent").await;
    gateway.kill().await;

    let gateway = start(&stage).await;
    feishu.redeliver(&message);
    soon(feishu.acknowledged(&message)).await;
    for user in ["mei", "lin"] {
        soon(feishu.acknowledged(&feishu.react(user, &prompt.id, "THUMBSUP"))).await;
    }
    soon(feishu.post(|posted| posted.text == "by backend")).await;
    gateway.signal("TERM").await;
    gateway.end().await.expect(0, &[]);
    assert_eq!(
        fs::read_to_string(stage.path("data/workspaces/backend/files/proof.txt")).unwrap(),
        "*ran*\n"
    );
    assert_eq!(feishu.posted().len(), 2);
    assert_eq!(stage.model.requests().len(), 2);
}

/// Returns whether this system's sandbox can run Git. Where it cannot, the team does without one.
fn has_full_sandbox() -> bool {
    let address = "feishu:lead:group:1".parse().unwrap();
    let caller = Caller::new("lead".into(), address, claw_protocol::Sender::new("", ""), "".into());
    let execute = claw_tools::execute(&Default::default(), &[]);
    execute.reach(&json!({ "command": "git" }), &caller.with_only_received("received/a"))
        == Reach::Confined
}

/// Makes a repository whose one test fails, and returns its path.
fn broken_repository(stage: &Stage) -> String {
    let folder = stage.path("shop");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("total.sh"), "echo $(($1 - $2))\n").unwrap();
    fs::write(folder.join("test.sh"), "[ $(sh total.sh 2 3) = 5 ] && echo PASSED || echo FAILED\n")
        .unwrap();
    let script = "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm first";
    let status =
        std::process::Command::new("sh").args(["-c", script]).current_dir(&folder).status();
    assert!(status.unwrap().success(), "this test needs git");
    folder.to_str().unwrap().into()
}

/// Acts as the manager and the coder. The coder's first try at the fix gets no answer, so that a kill finds it at work.
fn fix_the_build(request: &Received, repository: &str, has_hung: &AtomicBool) -> Reply {
    let execute = |command: &str| Reply::call("execute", json!({ "command": command }));
    let newest = request.newest();
    match request.body["model"].as_str().unwrap() {
        "lead" if newest.contains("[webhook]") => {
            Reply::call("delegate", json!({ "agent": "backend", "task": "Mend the test of shop." }))
        }
        "lead" if newest.contains("[report]") => {
            Reply::text(format!("Done. {}", newest.rsplit(": ").next().unwrap()))
        }
        "lead" => Reply::text("NO_REPLY"),
        _ if newest.contains("[delegation]") => Reply::call(
            "execute",
            json!({ "command": format!("git clone -q {repository} shop"), "network": true }),
        ),
        _ if newest.contains("[decision]") => execute("cd shop && sh test.sh"),
        _ if newest.contains("FAILED") && !has_hung.swap(true, Ordering::Relaxed) => {
            Reply::text("").hang()
        }
        _ if newest.contains("FAILED") => Reply::call(
            "edit_file",
            json!({ "path": "shop/total.sh", "old_text": "-", "new_text": "+" }),
        ),
        _ if newest.contains("PASSED") => {
            Reply::text(newest.lines().take(2).collect::<Vec<_>>().join(" "))
        }
        _ => execute(
            "cd shop && sh test.sh && git commit -qam fix && git log -1 --format='%s by %an'",
        ),
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_failed_build_is_fixed_by_a_colleague_with_one_click_across_two_kills() {
    let (mut stage, feishu) = team().await;
    let repository = broken_repository(&stage);
    stage.config["presets"] = json!({});
    stage.config["tools"]["exec"] =
        json!({ "sandbox": has_full_sandbox(), "readable": [repository] });
    stage.config["agents"]["list"][0]["delegates"] = json!(["frontend", "backend"]);
    stage.config["agents"]["list"][2]["scenes"] = json!({ "group": "coder" });
    let to = format!("feishu:lead:group:{}", StandIn::GROUP);
    stage.config["webhooks"] = json!({ "ci": { "token": "test-ci-token", "to": to, "prompt": "Get it fixed.", "preset": "coder" } });
    stage.save();
    let has_hung = AtomicBool::new(false);
    stage.model.answer_with(move |request| fix_the_build(request, &repository, &has_hung));

    let gateway = start(&stage).await;
    let headers = [("authorization", "Bearer test-ci-token"), ("idempotency-key", "run-7")];
    let accepted =
        stage.post("/webhooks/ci", &headers, r#"{"job": "test", "status": "failed"}"#).await;
    assert_eq!(accepted.0, 202);
    let card = soon(feishu.post(|posted| posted.text.contains("git clone"))).await;
    settled(&gateway, 2).await;
    gateway.kill().await;

    let gateway = start(&stage).await;
    assert_eq!(stage.post("/webhooks/ci", &headers, "{}").await, accepted);
    feishu.click("lin", &card.id, 2);
    let closed = soon(feishu.closed(&card.id)).await;
    assert!(closed.text.ends_with("lin chose 🔁 approve for this task"), "{}", closed.text);
    eventually(async || {
        stage
            .model
            .requests()
            .iter()
            .any(|request| request.newest().contains("FAILED"))
            .then_some(())
    })
    .await;
    gateway.kill().await;

    let _gateway = start(&stage).await;
    let report = soon(feishu.post(|posted| posted.text.starts_with("Done."))).await;
    assert!(
        report.app == "lead" && report.text.contains("PASSED fix by backend"),
        "{}",
        report.text
    );
    assert_eq!(feishu.posted().len(), 2);
    let fixed = fs::read_to_string(stage.path("data/workspaces/backend/files/shop/total.sh"));
    assert_eq!(fixed.unwrap(), "echo $(($1 + $2))\n");
}
