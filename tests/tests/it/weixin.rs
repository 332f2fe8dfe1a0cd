//! WeChat from its QR code on, and a reminder that waits for a sending window.

use std::fs;

use claw_llm::{
    Api,
    stand_in::{self, Reply},
};
use claw_weixin::stand_in::{DIGITS, OWNER, StandIn, TOKEN};
use serde_json::json;

use crate::{api::get, stage::*};

/// Waits for `count` messages from the bot, and returns the texts of all.
async fn posts(wechat: &StandIn, count: usize) -> Vec<String> {
    soon(wechat.until(|seen| seen.posts.len() >= count)).await;
    wechat.seen().posts.into_iter().map(|post| post.text).collect()
}

#[tokio::test]
async fn init_logs_in_by_a_code_and_a_stale_token_is_replaced_without_a_restart() {
    let stage = Stage::new().await;
    let wechat = StandIn::start().await.unwrap();
    fs::remove_file(stage.path("claw.yaml")).unwrap();
    wechat.script_login(["need_verifycode", "confirmed"].map(|it| json!({ "status": it })));
    let url = stage.model.base_url(Api::OpenAi);
    let mut init =
        stage.command(&["init", "--provider=openai", "--base-url", &url, "--platform=weixin"]);
    init.env("OPENAI_API_KEY", stand_in::KEY);
    init.env("WEIXIN_API_BASE", wechat.settings()["api_base"].as_str().unwrap());
    let mut init = Process::spawn(init);
    init.input(&format!("{DIGITS}\n")).await;
    init.end().await.expect(0, &["could not confirm", "█"]);
    let config = fs::read_to_string(stage.path("claw.yaml")).unwrap();
    assert!(config.contains(OWNER) && !config.contains(TOKEN), "{config}");

    // Other tests run meanwhile, so the gateway cannot have its usual port.
    stage.write(&config.replacen("gateway:\n", "gateway:\n  listen: 127.0.0.1:0\n", 1));
    let gateway = stage.spawn(&["gateway"]);
    wechat.say(OWNER, "say hello");
    assert_eq!(posts(&wechat, 1).await, ["re hello"]);

    let secrets = fs::read_to_string(stage.path("secrets.env")).unwrap();
    let line = secrets.lines().find(|line| line.starts_with("WEIXIN_TOKEN")).unwrap();
    fs::write(stage.path("secrets.env"), secrets.replace(line, "WEIXIN_TOKEN=test-stale")).unwrap();
    gateway.err.says("claw login weixin").await;
    wechat.script_login([json!({ "status": "confirmed" })]);
    stage.run(&["login", "weixin"]).await.expect(0, &["${WEIXIN_TOKEN}"]);
    wechat.say(OWNER, "say again");
    assert_eq!(posts(&wechat, 2).await, ["re hello", "re again"]);
}

#[tokio::test]
async fn a_reminder_waits_through_a_kill_until_the_person_writes() {
    let mut stage = Stage::new().await;
    let wechat = StandIn::start().await.unwrap();
    let mut account = wechat.settings();
    account["admins"] = json!([OWNER]);
    stage.config["channels"]["weixin"] = account;
    stage.save();
    let reminder = json!({ "action": "add", "in_s": 1, "prompt": "say tea" });
    stage.model.script([
        Reply::call("cron", reminder),
        Reply::text("NO_REPLY"),
        Reply::text("Tea!"),
    ]);
    wechat.say(OWNER, "Remind me");
    wechat.shut_windows();
    let gateway = stage.start().await;
    let is_waiting = async || {
        let list = get(&stage, "/messages").await;
        list["messages"].as_array()?.iter().any(|it| it["reason"] == "window").then_some(())
    };
    eventually(is_waiting).await;
    gateway.kill().await;

    let _gateway = stage.start().await;
    assert!(wechat.seen().posts.is_empty());
    wechat.say(OWNER, "say back");
    assert_eq!(posts(&wechat, 2).await, ["Tea!", "re back"]);
}
