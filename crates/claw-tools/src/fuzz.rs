//! Properties of what is read from MCP servers and hooks. Tests and `cargo xtask fuzz` supply the input.

#![allow(clippy::expect_used, reason = "a panic is how a property fails")]

use claw_protocol::hook::{HookAction, HookEvent, MessageAction};
use serde_json::Value;

use crate::{hook::wire::Answer, mcp::schema::rewrite};

/// Any JSON becomes a schema that the strictest providers take, or is refused.
pub fn schemas(input: &[u8]) {
    let Ok(original) = serde_json::from_slice(input) else { return };
    if let Some(rewritten) = rewrite(&original) {
        assert_strict_arguments(&rewritten.schema.into());
    }
}

/// Any line from a hook is read or refused. A `stop` always counts, and only a `continue` lets a text pass unchanged.
pub fn hooks(input: &[u8]) {
    let Ok(Some(answer)) = Answer::parse(input) else { return };
    let start = input.iter().position(|byte| *byte == b'{').unwrap_or(0);
    let fields = serde_json::Deserializer::from_slice(&input[start..]).into_iter().next();
    let fields: Value = fields.and_then(Result::ok).expect("an answer is JSON");
    let stops = fields["action"] == "stop";
    let continues = fields["action"] == "continue";

    let message = answer.message_action();
    assert_eq!(matches!(message, Ok(MessageAction::Stop(_))), stops);
    assert_eq!(matches!(message, Ok(MessageAction::Continue)), continues);
    let text = answer.text_action(HookEvent::BeforeSend);
    assert_eq!(matches!(text, Ok(HookAction::Stop(_))), stops);
    assert_eq!(matches!(text, Ok(HookAction::Continue)), continues);
    let arguments = answer.arguments_action();
    assert_eq!(matches!(arguments, Ok(HookAction::Stop(_))), stops);
    assert_eq!(matches!(arguments, Ok(HookAction::Continue)), continues);
}

/// Checks the schema of a tool's arguments against the rules of the strictest providers.
#[track_caller]
pub(crate) fn assert_strict_arguments(schema: &Value) {
    assert!(schema["type"] == "object" && schema.get("enum").is_none(), "{schema}");
    assert_strict(schema);
}

#[track_caller]
fn assert_strict(schema: &Value) {
    let allowed = match schema["type"].as_str() {
        Some("object") => "type enum properties required additionalProperties",
        Some("array") => "type enum items minItems maxItems",
        Some(_) => "type enum minimum maximum minLength maxLength",
        None => "anyOf",
    };
    for keyword in schema.as_object().expect("a schema is an object").keys() {
        let mut allowed = allowed.split(' ').chain(["description", "default"]);
        assert!(allowed.any(|name| name == keyword), "{schema}");
    }
    if schema["type"] == "array" {
        assert_strict(&schema["items"]);
    } else if schema["type"] == "object" {
        let properties = schema["properties"].as_object().expect("an object has properties");
        properties.values().for_each(assert_strict);
        let mut required = schema["required"].as_array().into_iter().flatten();
        assert!(required.all(|name| properties.keys().any(|key| name == key)), "{schema}");
    }
    schema["anyOf"].as_array().into_iter().flatten().for_each(assert_strict);
}

#[test]
fn any_line_from_a_hook_is_read_or_refused() {
    let starts = ["", " ", "\u{feff}", "x"];
    let fields = [
        r#""id":1"#,
        r#""id":-1"#,
        r#""action":"stop""#,
        r#""action":"continue""#,
        r#""action":"replace""#,
        r#""action":"reply""#,
        r#""action":null"#,
        r#""text":"茶""#,
        r#""reason":7"#,
        r#""arguments":{}"#,
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let start = random.choice(starts).unwrap_or_default();
        let chosen: Vec<_> = (0..random.usize(..6)).filter_map(|_| random.choice(fields)).collect();
        hooks(format!("{start}{{{}}}\r\n", chosen.join(",")).as_bytes());
    }
}
