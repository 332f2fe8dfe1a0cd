//! Several agents and accounts in one gateway.

use claw_llm::stand_in::Reply;
use claw_onebot::stand_in::StandIn;
use serde_json::{Value, json};

use crate::stage::*;

const OTHER_GROUP: i64 = 300_002;

/// Each agent answers with the name of its model, which is also the agent's name.
async fn team() -> Stage {
    let mut stage = Stage::new().await;
    stage.model.answer_with(|request| Reply::text(request.body["model"].as_str().unwrap()));
    let agents =
        ["lead", "backend", "front"].map(|id| json!({ "id": id, "model": format!("test/{id}") }));
    stage.config["agents"]["list"] = json!(agents);
    stage.config["agents"]["bindings"] = json!([
        { "agent_id": "front", "account_id": "desk" },
        { "agent_id": "backend", "chat_ids": [GROUP] },
        { "agent_id": "lead", "sender_ids": [BOB] },
    ]);
    let onebot = &mut stage.config["channels"]["onebot"];
    onebot["group_policy"] = "open".into();
    onebot["admins"] = json!([BOB]);
    onebot["accounts"] = json!({ "default": {}, "desk": { "self_id": 10_002 } });
    stage.save();
    stage
}

async fn connect_desk(stage: &Stage, gateway: &Process) -> StandIn {
    let desk = StandIn::new(10_002);
    desk.dial(&format!("ws://{}/ws", stage.reverse_address), Some(QQ_TOKEN));
    gateway.err.says("connected account=onebot:desk").await;
    soon(desk.connections(1)).await;
    desk
}

#[tokio::test]
async fn route_predicts_the_agent_and_the_reply_leaves_by_the_account_that_heard() {
    let stage = team().await;
    let gateway = stage.start().await;
    let desk = connect_desk(&stage, &gateway).await;
    let cases = [
        (&desk, "desk", GROUP, BOB),
        (&desk, "desk", GROUP, ALICE),
        (&desk, "desk", OTHER_GROUP, ALICE),
        (&stage.qq, "default", OTHER_GROUP, ALICE),
    ];
    for (count, (bot, account, group, user)) in (1..).zip(cases) {
        bot.message(
            json!({ "group_id": group, "user_id": user, "message_id": count, "message": "hello" }),
        );
        settled(&gateway, count).await;
        let line = format!(
            "route --json --channel onebot --account {account} --chat {group} --sender {user}"
        );
        let ended = stage.run(&line.split(' ').collect::<Vec<_>>()).await.expect(0, &[]);
        let route: Value = serde_json::from_str(&ended.out).unwrap();
        let record = stage.why(count).await;
        assert_eq!(route["agent"], record["agent"]);
        assert_eq!(route["session"], record["session"]);
    }
    let from_desk: Vec<_> = desk.sent(3).await.into_iter().map(|sent| sent.text).collect();
    assert_eq!(from_desk, ["lead", "backend", "front"]);
    assert_eq!(stage.replies(1).await, ["lead"]);
}

#[tokio::test]
async fn route_names_the_preset_and_the_rules_that_lost() {
    let stage = team().await;
    let route = async |line: &str| {
        stage.run(&format!("route --channel {line}").split(' ').collect::<Vec<_>>()).await
    };
    route("onebot --account desk --chat group:300001 --sender 200003").await.expect(
        0,
        &[
            "rule     bindings[2], by sender",
            "preset   member",
            "lost     bindings[1], by chat, for backend",
        ],
    );
    route("onebot --chat 200003 --sender 200003")
        .await
        .expect(0, &["lead:onebot:default:private:200003", "preset   admin"]);
    route("onebot --chat 300002 --sender 200002").await.expect(0, &["the default agent"]);
    route("onebot --chat room:1 --sender 200002").await.expect(1, &["room:1"]);
    route("onebo --chat 1 --sender 200002").await.expect(1, &["onebot:default, onebot:desk"]);
}

#[tokio::test]
async fn agents_and_accounts_come_and_go_by_reload() {
    let mut stage = team().await;
    let full = stage.config.clone();
    stage.config["agents"] = json!({ "list": [full["agents"]["list"][0]] });
    stage.config["channels"]["onebot"]["accounts"] = json!({ "default": {} });
    let small = stage.config.clone();
    stage.save();
    let gateway = stage.start().await;

    stage.config = full;
    stage.save();
    gateway.err.says(" reloaded ").await;
    let desk = connect_desk(&stage, &gateway).await;
    desk.private(ALICE, "hello");
    stage.qq.group(GROUP, ALICE, "hello");
    assert_eq!(soon(desk.sent(1)).await[0].text, "front");
    settled(&gateway, 2).await;

    stage.config = small;
    stage.save();
    gateway.err.nth(2, " reloaded ").await;
    soon(desk.connections(0)).await;
    stage.qq.group(GROUP, ALICE, "hello again");
    assert_eq!(stage.replies(2).await, ["backend", "lead"]);
    let (status, health) = stage.get("/healthz", Some(API_TOKEN)).await;
    assert!(status == 200 && !health.contains("desk"), "{health}");
}
