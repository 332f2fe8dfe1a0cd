//! What the terminal shows of the agents' work: their tools, their messages and their cost.

use serde_json::{Value, json};

use crate::stage::*;

#[tokio::test]
async fn cost_is_counted_shown_and_capped_across_a_restart() {
    let mut stage = Stage::new().await;
    stage.config["models"] =
        json!({ "test/model": { "price": { "input": 1_000_000, "output": 0 } } });
    stage.config["agents"]["defaults"]["budget"] = json!({ "cost_per_day": 0.5 });
    stage.save();
    let gateway = stage.start().await;
    stage.qq.private(ALICE, "first");
    let line = settled(&gateway, 1).await;
    assert!(line.contains("chat=onebot:default:private:200002 agent=main"), "{line}");
    gateway.kill().await;
    stage.run(&["status"]).await.expect(1, &["no gateway is running"]);

    let gateway = stage.start().await;
    stage.qq.private(ALICE, "second");
    assert!(settled(&gateway, 1).await.contains("budget"));
    let usage: Value =
        serde_json::from_str(&stage.run(&["usage", "--json"]).await.expect(0, &[]).out).unwrap();
    let [row] = &usage.as_array().unwrap()[..] else { panic!("{usage}") };
    assert_eq!((&row["agent"], &row["model"]), (&json!("main"), &json!("test/model")));
    assert!(
        row["input"].as_u64() > Some(0) && row["cost"].as_f64() == row["input"].as_f64(),
        "{row}"
    );
    stage.run(&["usage"]).await.expect(0, &["test/model", "total"]);
    stage.run(&["status"]).await.expect(0, &["account onebot:default: up", " of 0.5", "1 failed"]);
    let failed = stage
        .run(&["messages", "--outcome", "failed"])
        .await
        .expect(0, &["failed (budget)", "second"]);
    assert!(!failed.out.contains("first"), "{}", failed.out);
}

#[tokio::test]
async fn check_says_what_each_agent_can_do_and_what_a_team_lacks() {
    let mut stage = Stage::new().await;
    stage.config["agents"]["list"] =
        json!([{ "id": "lead", "delegates": ["back"] }, { "id": "back" }]);
    stage.config["agents"]["defaults"]["budget"] = json!({ "cost_per_day": 5 });
    stage.save();
    let notes = ["it has no admin", "there is no `coder`"];
    let ended = stage
        .run(&["check"])
        .await
        .expect(0, &notes)
        .expect(0, &["execute (after approval)", "has no price"]);
    let line = ended
        .out
        .lines()
        .find(|line| line.starts_with("tools of lead in group, private (member)"))
        .unwrap();
    assert!(line.contains("delegate") && !line.contains("read_file"), "{line}");

    stage.config["agents"]["list"][1]["scenes"] = json!({ "group": "coder" });
    stage.config["channels"]["onebot"]["admins"] = json!([BOB]);
    stage.save();
    let ended =
        stage.run(&["check"]).await.expect(0, &["tools of back in group (coder)", "search_files"]);
    assert!(notes.iter().all(|note| !ended.out.contains(note)), "{}", ended.out);

    stage.config["presets"] = json!({ "coder": { "tools": ["execute"], "approve": ["execute"] } });
    stage.save();
    stage
        .run(&["check"])
        .await
        .expect(0, &["tools of back in group (coder): execute (after approval)\n"]);
}
