//! The stand-in's side of Ollama's chat API: what it refuses, what it drops, and what it sends.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{
    Received, Reply,
    received::list,
    render::{OUTPUT_TOKENS, RenderedReply, pieces},
    rules::{CheckResult, require, string},
};

/// Ollama's window on a machine with less than 24 GiB of video memory.
const DEFAULT_WINDOW: u64 = 4096;

/// Ollama checks little beyond the types of the fields.
pub(super) fn check(request: &Received) -> CheckResult {
    require(request.body["model"].is_string(), "model is required")?;
    for message in request.messages() {
        let content = &message["content"];
        require(
            content.is_string() || content.is_null(),
            "cannot unmarshal content of type string",
        )?;
        let mut images = list(&message["images"]).iter();
        require(images.all(|image| STANDARD.decode(string(image)).is_ok()), "illegal base64 data")?;
        let mut calls = list(&message["tool_calls"]).iter();
        require(
            calls.all(|call| call["function"]["arguments"].is_object()),
            "cannot unmarshal arguments of type object",
        )?;
    }
    require(
        request.body["truncate"] != false || fits(request),
        "the request exceeds the available context size",
    )
}

/// Drops the oldest messages until the rest fit. The system prompt and the newest message stay.
pub(super) fn drop_what_does_not_fit(request: &mut Received) {
    while !fits(request)
        && let Some(messages) = request.body["messages"].as_array_mut()
        && let Some(oldest) = messages.iter().position(|message| message["role"] != "system")
        && oldest + 1 < messages.len()
    {
        messages.remove(oldest);
    }
}

fn fits(request: &Received) -> bool {
    let window = request.body["options"]["num_ctx"].as_u64().unwrap_or(DEFAULT_WINDOW);
    request.text().len() as u64 / 4 <= window
}

pub(super) fn render(reply: &Reply, request: &Received, number: usize) -> RenderedReply {
    let chunk = |mut message: Value| {
        message["role"] = json!("assistant");
        let model = &request.body["model"];
        json!({ "model": model, "created_at": "2027-01-04T02:00:00Z", "message": message, "done": false })
    };
    let last_chunk = |message: Value| {
        let mut last = chunk(message);
        last["done"] = json!(true);
        // An answer with calls stops for the same reason as any other.
        last["done_reason"] = json!(reply.stop.as_deref().unwrap_or("stop"));
        last["prompt_eval_count"] = json!(request.size / 4);
        last["eval_count"] = json!(OUTPUT_TOKENS);
        last
    };
    let mut whole = json!({ "content": reply.text });
    let mut opening = Vec::new();
    if let Some(thinking) = &reply.reasoning {
        whole["thinking"] = json!(thinking);
        opening.extend(
            pieces(thinking).map(|piece| chunk(json!({ "content": "", "thinking": piece }))),
        );
    }
    opening.extend(pieces(&reply.text).map(|piece| chunk(json!({ "content": piece }))));
    if !reply.calls.is_empty() {
        let calls = reply.calls.iter().enumerate().map(|(index, (name, arguments))| {
            let arguments: Value = serde_json::from_str(arguments).unwrap_or_else(|_| json!({}));
            let function = json!({ "index": index, "name": name, "arguments": arguments });
            json!({ "id": format!("call_{number}_{index}"), "function": function })
        });
        whole["tool_calls"] = calls.collect();
        opening.push(chunk(json!({ "content": "", "tool_calls": whole["tool_calls"] })));
    }
    RenderedReply {
        document: last_chunk(whole),
        opening,
        closing: vec![last_chunk(json!({ "content": "" }))],
    }
}
