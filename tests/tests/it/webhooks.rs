//! The routes by which other programs start a turn or speak as the bot.

use claw_llm::stand_in::Reply;
use serde_json::json;

use crate::stage::*;

/// The secret, the body and the signature of the example in GitHub's manual.
const TOKEN: &str = "It's a Secret to Everybody";
const BODY: &str = "Hello, World!";
const SIGNATURE: (&str, &str) = (
    "x-hub-signature-256",
    "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17",
);
const BEARER: (&str, &str) = ("authorization", "Bearer It's a Secret to Everybody");
const API: (&str, &str) = ("authorization", "Bearer test-api-token");

async fn stage() -> Stage {
    let mut stage = Stage::new().await;
    let to = format!("onebot:default:group:{GROUP}");
    stage.config["webhooks"] =
        json!({ "ci": { "token": TOKEN, "to": to, "prompt": "Say what broke." } });
    stage.save();
    stage.model.answer_with(|_| Reply::text("It broke."));
    stage
}

#[tokio::test]
async fn a_bad_call_starts_nothing_and_a_signed_one_starts_one_turn() {
    let stage = stage().await;
    let _gateway = stage.start().await;
    let long = "x".repeat((1 << 20) + 1);
    let long_key = "k".repeat(256);
    for (path, headers, body, status) in [
        ("/webhooks/ci", &[][..], BODY, 401),
        ("/webhooks/ci", &[API], BODY, 401),
        ("/webhooks/ci", &[SIGNATURE], "Hello, World?", 401),
        ("/webhooks/cd", &[BEARER], BODY, 401),
        ("/api/send", &[BEARER], BODY, 401),
        ("/webhooks/ci", &[BEARER], &long, 413),
        ("/webhooks/ci", &[BEARER, ("idempotency-key", &long_key)], BODY, 400),
    ] {
        let (got, answer) = stage.post(path, headers, body).await;
        assert!(got == status && answer.starts_with("{\"error\""), "{headers:?}: {got} {answer}");
    }
    assert_eq!(stage.run(&["messages", "--json"]).await.expect(0, &[]).out.trim(), "[]");

    // A proxy passes on its own host name, which needs no entry in `gateway.hosts`.
    let headers = [
        SIGNATURE,
        ("x-github-delivery", "72d3"),
        ("x-github-event", "push"),
        ("host", "ci.example.com"),
    ];
    let first = stage.post("/webhooks/ci", &headers, BODY).await;
    assert_eq!((first.0, &first), (202, &stage.post("/webhooks/ci", &headers, BODY).await));
    assert_eq!(stage.replies(1).await, ["It broke."]);
    assert!(stage.model.requests()[0].newest().ends_with(r#""GitHub event: push\nHello, World!""#));
    assert!(!stage.run(&["check", "--print"]).await.expect(0, &[]).out.contains(TOKEN));
}

#[tokio::test]
async fn a_flood_is_refused() {
    let stage = stage().await;
    let _gateway = stage.start().await;
    stage.model.hold();
    let mut statuses = Vec::new();
    for _ in 0..35 {
        statuses.push(stage.post("/webhooks/ci", &[BEARER], "{}").await.0);
    }
    assert_eq!(statuses, [[202; 20].as_slice(), &[429; 15]].concat());
}

#[tokio::test]
async fn a_program_speaks_as_the_bot_or_is_told_why_not() {
    let stage = stage().await;
    let _gateway = stage.start().await;
    let group = format!("onebot:default:group:{GROUP}");
    for (to, text, status) in [
        ("onebot:other:group:1", "hi", 404),
        ("nowhere", "hi", 422),
        (&group, "", 422),
        (&group, "[CQ:at,qq=all]", 202),
    ] {
        let body = json!({ "to": to, "text": text }).to_string();
        assert_eq!(stage.post("/api/send", &[API], &body).await.0, status, "{body}");
    }
    assert_eq!(stage.replies(1).await, ["[CQ:at,qq=all]"]);
    assert!(stage.model.requests().is_empty());
}

#[tokio::test]
async fn check_names_each_mistake_in_a_team() {
    let mut stage = stage().await;
    stage.config["webhooks"]["ci"] = json!({ "token": API_TOKEN, "to": "onebot:defualt:group:1", "prompt": " ", "agent": "mian", "preset": "codr" });
    stage.config["agents"]["list"] = json!([{ "id": "main", "delegates": ["main", "back"] }]);
    stage.save();
    stage.run(&["check"]).await.expect(
        2,
        &[
            "webhooks.ci.token: is also gateway.token",
            "webhooks.ci.to: there is no account",
            "webhooks.ci.prompt: must have",
            "webhooks.ci.agent: there is no agent `mian`",
            "webhooks.ci.preset: there is no preset `codr`",
            "delegates[0]: an agent cannot give a task to itself",
            "delegates[1]: there is no agent `back`",
        ],
    );
}
