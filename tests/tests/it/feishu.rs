//! A team of three Feishu apps, each with its own agent, in one process.

use std::fs;

use claw_feishu::stand_in::{Say, StandIn};
use claw_llm::stand_in::Reply;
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
    stage.model.script([
        Reply::call("execute", json!({ "command": "echo *ran* >> proof.txt" })),
        Reply::text("NO_REPLY"),
    ]);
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
    assert_eq!(stage.model.requests().len(), 3);
}
