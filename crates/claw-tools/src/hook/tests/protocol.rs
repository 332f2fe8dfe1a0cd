//! What a working program is sent, and what its answers mean.

use claw_protocol::{
    Sender,
    hook::{Hook as _, HookAction, HookEvent, MessageAction},
    tool::Caller,
};
use serde_json::{Value, json};

use super::{Fixture, caller, echo_except};
use crate::hook::{HookSettings, MAX_LINE_BYTES};

/// Starts a program that answers every request with `fields`.
fn always(fields: &str) -> Fixture {
    Fixture::start(&format!("while next; do answer '{fields}'; done"))
}

#[tokio::test]
async fn a_request_is_one_line_of_ascii_with_every_field() {
    let fixture = always(r#""action":"continue""#);
    let address = "slack:work:group:C0000001#17".parse().unwrap();
    let caller = Caller::new("main".into(), address, Sender::new("U0000001", ""), ".".into());
    let caller = caller.with_request("test-request");
    let arguments = json!({ "path": "a" });
    let action = fixture.hook.after_tool("read_file", &arguments, "茶\n🍵", &caller).await;
    assert_eq!(action.unwrap(), HookAction::Continue);

    let line = fixture.read("requests");
    assert!(line.is_ascii() && line.lines().count() == 1, "{line}");
    let expected = json!({
        "id": 1, "event": "after_tool", "request_id": "test-request", "agent": "main",
        "address": "slack:work:group:C0000001#17",
        "chat": { "channel": "slack", "account": "work", "kind": "group", "id": "C0000001", "thread": "17" },
        "sender": { "id": "U0000001", "name": "", "is_bot": false },
        "tool": "read_file", "arguments": arguments, "text": "茶\n🍵",
    });
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap(), expected);
}

#[tokio::test]
async fn each_action_reaches_the_engine() {
    for (fields, expected) in [
        (r#""action":"continue","note":"ignored""#, MessageAction::Continue),
        (r#""action":"replace","text":"茶""#, MessageAction::Replace("茶".into())),
        (r#""action":"reply","text":"4""#, MessageAction::Reply("4".into())),
        (r#""action":"stop","reason":"spam""#, MessageAction::Stop("spam".into())),
        (r#""action":"stop""#, MessageAction::Stop("the hook gave no reason".into())),
    ] {
        assert_eq!(always(fields).hook.message("hi", &caller()).await.unwrap(), expected);
    }
    let fixture = always(r#""action":"replace","arguments":{"path":"b"}"#);
    let action = fixture.hook.before_tool("read_file", &json!({}), &caller()).await;
    assert_eq!(action.unwrap(), HookAction::Replace(json!({ "path": "b" })));
    let action =
        always(r#""action":"stop","reason":"no""#).hook.before_model("hi", &caller()).await;
    assert_eq!(action.unwrap(), HookAction::Stop("no".into()));
}

#[tokio::test]
async fn a_wrong_answer_fails_its_call_and_the_program_stays() {
    for (fields, cause) in [
        (r#""text":"a""#, "has no `action`"),
        (r#""action":"allow""#, "unknown `action`"),
        (r#""action":"reply","text":"a""#, "`reply` to `before_send`"),
        (r#""action":"replace","text":null"#, "without a string in `text`"),
    ] {
        let fixture = Fixture::start(&echo_except(&format!("wrong) answer '{fields}' ;;")));
        let outcome = fixture.send("wrong").await;
        assert!(outcome.contains(cause), "{outcome}");
        assert_eq!(fixture.send("fine").await, "fine");
        assert_eq!(fixture.start_count(), 1);
    }
    let fixture = always(r#""action":"replace","arguments":"{}""#);
    let error = fixture.hook.before_tool("read_file", &json!({}), &caller()).await.unwrap_err();
    assert!(error.to_string().contains("without an object in `arguments`"), "{error}");
}

#[tokio::test]
async fn a_byte_order_mark_crlf_and_blank_lines_are_accepted() {
    let script = r#"printf '\357\273\277'
        while next; do printf '{"id":%s,"action":"continue"}\r\n\r\n' "$id"; done"#;
    let fixture = Fixture::start(script);
    assert_eq!(fixture.send("one").await, "Continue");
    assert_eq!(fixture.send("two").await, "Continue");
    assert_eq!(fixture.start_count(), 1);
}

#[tokio::test]
async fn answers_may_come_in_any_order() {
    let script = "next; first=$(echo_text); next; echo_text; echo \"$first\"; next";
    let fixture = Fixture::start(script);
    let (one, two) = tokio::join!(fixture.send("one"), fixture.send("two"));
    assert_eq!([one, two], ["one", "two"]);
}

#[tokio::test]
async fn lines_larger_than_the_pipes_pass_both_ways_up_to_the_limit() {
    let fixture = Fixture::start("exec sed -u 's/^{/{\"action\":\"replace\",/'");
    let long = "x".repeat(100_000);
    let (one, two) = tokio::join!(fixture.send(&long), fixture.send(&long));
    assert!(one == long && two == long);
    let refusal = fixture.send(&"x".repeat(MAX_LINE_BYTES)).await;
    assert_eq!(refusal, "error: the request is longer than 4194304 bytes");
}

#[tokio::test]
async fn other_events_and_other_agents_are_not_sent() {
    let script = echo_except("");
    let fixture =
        Fixture::start_with(&script, |settings| settings.events = vec![HookEvent::Message]);
    assert!(!fixture.hook.handles(HookEvent::BeforeSend));
    assert_eq!(fixture.send("hi").await, "Continue");
    for (agent, expected) in [("main", "hi"), ("other", "Continue")] {
        let fixture =
            Fixture::start_with(&script, |settings| settings.agents = Some(vec![agent.into()]));
        assert_eq!(fixture.send("hi").await, expected);
    }
}

#[tokio::test]
async fn the_environment_holds_only_what_the_program_needs() {
    let script = format!("env >variables; {}", echo_except(""));
    let fixture = Fixture::start_with(&script, |settings| {
        settings.env.insert("PYTHONUNBUFFERED".into(), "mine".into());
    });
    fixture.send("hi").await;
    let variables = fixture.read("variables");
    assert!(variables.contains("PYTHONUTF8=1") && variables.contains("PYTHONUNBUFFERED=mine"));
    assert!(!variables.contains("CARGO"), "{variables}");
}

#[test]
fn a_setting_that_cannot_work_names_its_key() {
    for (key, value) in [
        ("name", json!(" ")),
        ("name", json!("a\nb")),
        ("command", json!("")),
        ("events", json!([])),
        ("agents", json!([])),
        ("timeout_s", json!(0)),
        ("env", json!({ "A=B": "c" })),
    ] {
        let mut settings = json!({ "name": "过滤", "command": "a", "events": ["message"] });
        settings[key] = value;
        let settings: HookSettings = serde_json::from_value(settings).unwrap();
        assert_eq!(settings.check().unwrap_err().key, key);
    }
}
