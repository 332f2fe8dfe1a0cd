//! Approvals and pairing.

use std::fs;

use claw_llm::stand_in::Reply;
use serde_json::json;

use crate::stage::*;

#[tokio::test]
async fn an_approved_command_runs_once_across_a_kill() {
    let mut stage = Stage::new().await;
    stage.config["channels"]["onebot"]["admins"] = json!([BOB]);
    stage.config["channels"]["onebot"]["group_policy"] = "open".into();
    stage.config["presets"] = json!({ "member": { "tools": ["execute"], "approve": ["execute"] } });
    // Not every machine can confine a command, and the sandbox has its own tests.
    stage.config["tools"] = json!({ "exec": { "sandbox": false } });
    stage.save();
    let command = "echo ran >> proof.txt";
    stage.model.answer_with(|_| Reply::text("NO_REPLY"));
    stage.model.script([Reply::call("execute", json!({ "command": command }))]);
    let gateway = stage.start().await;
    stage.qq.group(GROUP, ALICE, "do it");
    let prompt = soon(stage.qq.sent(1)).await.remove(0);
    assert!(prompt.text.contains(command), "{}", prompt.text);
    settled(&gateway, 1).await;
    stage.qq.react(GROUP, ALICE, prompt.id, '✅', true);
    assert!(settled(&gateway, 2).await.contains("ignored"));
    gateway.kill().await;
    let proof = stage.path("data/workspaces/main/files/proof.txt");
    assert!(!proof.exists());

    let gateway = stage.start().await;
    stage.model.script([Reply::text("done")]);
    for _ in 0..2 {
        stage.qq.react(GROUP, BOB, prompt.id, '✅', true);
    }
    gateway.err.says("outcome=replied").await;
    gateway.signal("TERM").await;
    gateway.end().await.expect(0, &[]);
    assert!(stage.model.requests().pop().unwrap().newest().contains("[decision]"));
    assert_eq!(fs::read_to_string(proof).unwrap(), "ran\n");
}

#[tokio::test]
async fn a_stranger_is_heard_between_pairing_and_revoking() {
    let mut stage = Stage::new().await;
    stage.config["channels"]["onebot"]["dm_policy"] = "pairing".into();
    stage.save();
    let gateway = stage.start().await;
    stage.qq.private(ALICE, "say early");
    settled(&gateway, 1).await;
    let listed = stage.run(&["pair"]).await.expect(0, &["waiting: 1", "200002 on onebot:default"]);
    let code = listed.out.split_whitespace().nth(2).unwrap();
    assert!(stage.replies(1).await[0].contains(code));
    stage.run(&["pair", "WRONG"]).await.expect(1, &["no request has the code"]);

    stage.run(&["pair", code]).await.expect(0, &["paired 200002"]);
    stage.run(&["pair"]).await.expect(0, &["waiting: 0", "paired: 1"]);
    stage.qq.private(ALICE, "say paired");
    assert!(settled(&gateway, 2).await.contains("outcome=replied"));
    assert_eq!(stage.replies(2).await[1], "re paired");

    stage.run(&["pair", "--revoke", "200002"]).await.expect(0, &["revoked 200002"]);
    stage.run(&["pair", "--revoke", "200002"]).await.expect(1, &["is not paired"]);
    stage.qq.private(ALICE, "say late");
    settled(&gateway, 3).await;
    assert_eq!(stage.model.requests().len(), 1);
}
