//! Hook programs under a running gateway, the two examples among them.

use std::{
    fs,
    io::{self, Write as _},
    process::Command,
};

use claw_llm::stand_in::Reply;
use claw_transport::reqwest::Client;
use serde_json::{Value, json};

use crate::stage::*;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/hooks");

/// Returns the full path of Python, since a gateway under test has no `PATH`. Only CI insists on having it.
fn python() -> Option<String> {
    let output = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    let Ok(output) = output else {
        assert!(std::env::var("CI").ok().is_none_or(|ci| ci != "true"), "CI needs python3");
        let test = std::thread::current();
        _ = writeln!(io::stderr(), "SKIPPED {}: python3 is not installed", test.name()?);
        return None;
    };
    Some(String::from_utf8(output.stdout).unwrap().trim().to_owned())
}

/// Sets up one example as the guide says to: copied beside the config. It runs in a locale that is not UTF-8.
async fn stage_with_example(script: &str, events: &[&str]) -> Option<Stage> {
    let mut stage = Stage::new().await;
    for file in [script, "words.txt"] {
        fs::copy(format!("{EXAMPLES}/{file}"), stage.path(file)).unwrap();
    }
    stage.config["hooks"] = json!([{
        "name": "example", "command": python()?, "args": [script], "events": events,
        "env": { "LC_ALL": "C", "PYTHONUTF8": "0" },
    }]);
    stage.save();
    Some(stage)
}

/// Returns a hook that says its `TOKEN` on standard error, and then reads its input without answering.
fn idle_hook(name: &str) -> Value {
    let script = "echo \"ready with $TOKEN\" >&2; while read -r _; do :; done";
    json!({
        "name": name, "command": "/bin/sh", "args": ["-c", script], "events": ["before_tool"],
        "env": { "TOKEN": "test-hook-token" },
    })
}

#[tokio::test]
async fn the_roll_example_answers_without_the_model() {
    let Some(stage) = stage_with_example("roll.py", &["message"]).await else { return };
    let gateway = stage.start().await;
    let messages =
        ["/roll 2d6", "/ROLL\u{3000}ｄ２０ + 100", "/roll 9999d6", "/roll 骰子", "/rolling"];
    for (message, count) in messages.into_iter().zip(1..) {
        stage.qq.private(ALICE, message);
        settled(&gateway, count).await;
    }
    let replies = stage.replies(5).await;
    let total = |reply: &str| reply.split(' ').nth(1).unwrap().parse::<u32>().unwrap();
    assert!((2..=12).contains(&total(&replies[0])), "{replies:?}");
    assert!((101..=120).contains(&total(&replies[1])), "{replies:?}");
    assert!(replies[2].starts_with("Try /roll 2d6") && replies[3] == replies[2], "{replies:?}");
    assert_eq!(replies[4], "re /rolling");
    assert!(stage.model.received(1).await.newest().ends_with("/rolling"));
}

#[tokio::test]
async fn the_filter_example_stops_messages_and_hides_words_in_answers() {
    let events = ["message", "before_send"];
    let Some(stage) = stage_with_example("word_filter.py", &events).await else { return };
    let gateway = stage.start().await;
    let spam = stage.qq.private(ALICE, "专业代开发票");
    settled(&gateway, 1).await;
    let record = stage.why(spam).await;
    assert_eq!([&record["outcome"], &record["reason"]], ["ignored", "hook"], "{record}");
    assert!(record["steps"].to_string().contains("example"), "{record}");

    stage.model.script([Reply::text("Darn, 你这个笨蛋darn啊. Darning socks?")]);
    stage.qq.private(ALICE, "hello");
    assert_eq!(stage.replies(1).await, ["■■■■, 你这个■■■■■■啊. Darning socks?"]);
}

#[tokio::test]
async fn the_filter_example_reads_its_list_as_editors_save_it() {
    let Some(stage) = stage_with_example("word_filter.py", &["before_send"]).await else { return };
    let gateway = stage.start().await;
    let utf16 = "\u{feff}笨蛋\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let gbk = b"\xb1\xbf\xb5\xb0\r\n".to_vec();
    let lists: [(Vec<u8>, &str); 5] = [
        ("\u{feff}笨蛋\u{3000}\r\n\r\n# and\r\nc++".into(), "■■ and ■■■"),
        ("笨、笨蛋, AND".into(), "■■ ■■■ c++"),
        (utf16, "■■ and c++"),
        (Vec::new(), "笨蛋 and c++"),
        (gbk, "■■ and c++"),
    ];
    for ((list, expected), count) in lists.into_iter().zip(1..) {
        fs::write(stage.path("words.txt"), list).unwrap();
        stage.model.script([Reply::text("笨蛋 and c++")]);
        stage.qq.private(ALICE, "hello");
        settled(&gateway, count).await;
        assert_eq!(stage.replies(count).await[count - 1], expected);
    }
}

#[tokio::test]
async fn a_filter_that_dies_lets_nothing_past_and_comes_back() {
    let Some(stage) = stage_with_example("word_filter.py", &["before_send"]).await else { return };
    let gateway = stage.start().await;
    fs::remove_file(stage.path("words.txt")).unwrap();
    let unchecked = stage.qq.private(ALICE, "darn");
    settled(&gateway, 1).await;
    let record = stage.why(unchecked).await;
    assert_eq!([&record["outcome"], &record["reason"]], ["failed", "hook_error"], "{record}");
    assert!(record.to_string().contains("the program exited"), "{record}");

    fs::write(stage.path("words.txt"), "darn").unwrap();
    stage.qq.private(ALICE, "darn");
    settled(&gateway, 2).await;
    let replies = stage.replies(1).await;
    assert!(replies.iter().all(|reply| !reply.contains("darn")), "{replies:?}");
    assert_eq!(replies.last().unwrap(), "re ■■■■");
}

#[tokio::test]
async fn a_reload_restarts_only_what_changed_and_a_shutdown_stops_the_rest() {
    let mut stage = Stage::new().await;
    stage.config["hooks"] = json!(["kept", "changed", "removed"].map(idle_hook));
    stage.save();
    let gateway = stage.start().await;
    gateway.err.nth(3, "ready with ***").await;

    stage.config["hooks"] = json!(["changed", "kept"].map(idle_hook));
    stage.config["hooks"][0]["timeout_s"] = 5.into();
    stage.save();
    gateway.err.says("a hook has stopped hook=removed").await;
    gateway.err.says("a hook has stopped hook=changed").await;
    gateway.err.nth(4, "ready with ***").await;

    gateway.signal("TERM").await;
    let log = gateway.end().await.expect(0, &[]).err;
    for (name, runs) in [("kept", 1), ("changed", 2), ("removed", 1)] {
        assert_eq!(log.matches(&format!("a hook is running hook={name}")).count(), runs);
        assert_eq!(log.matches(&format!("a hook has stopped hook={name}")).count(), runs);
    }
    assert!(!log.contains("test-hook-token"));
}

#[tokio::test]
async fn check_and_doctor_name_a_program_that_is_missing_or_does_not_start() {
    let mut stage = Stage::new().await;
    stage.config["channels"] = json!({});
    stage.config["hooks"] = json!(["good", "missing", "broken"].map(idle_hook));
    stage.config["hooks"][1]["command"] = "./missing.sh".into();
    stage.config["hooks"][2]["args"][1] = "echo \"refused $TOKEN\" >&2; exit 4".into();
    stage.save();
    stage.run(&["check"]).await.expect(0, &["hook missing", "missing.sh` was not found"]);
    let findings = ["starts and keeps running", "was not found", "after it said: refused ***"];
    let doctor = stage.run(&["doctor"]).await.expect(1, &findings);
    assert!(!format!("{doctor:?}").contains("test-hook-token"));
}

#[tokio::test]
async fn the_api_guards_hooks_like_the_rest_of_the_config() {
    let mut stage = Stage::new().await;
    stage.config["hooks"] = json!([idle_hook("idle")]);
    stage.save();
    let _gateway = stage.start().await;
    let (_, body) = stage.get("/api/config", Some(API_TOKEN)).await;
    assert!(body.contains("before_tool") && !body.contains("test-hook-token"), "{body}");

    let shown: Value = serde_json::from_str(&body).unwrap();
    let text = shown["text"].as_str().unwrap().replace("ready", "changed");
    let edit = json!({ "text": text, "version": shown["version"] }).to_string();
    let client = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let url = format!("http://{}/api/config", stage.endpoint().address);
    let put = || client.put(&url).header("content-type", "application/json").body(edit.clone());
    assert_eq!(put().send().await.unwrap().status(), 401);
    let from_another_site = put().bearer_auth(API_TOKEN).header("origin", "http://example.com");
    assert_eq!(from_another_site.send().await.unwrap().status(), 403);
    assert!(!fs::read_to_string(stage.path("claw.yaml")).unwrap().contains("changed"));
}
