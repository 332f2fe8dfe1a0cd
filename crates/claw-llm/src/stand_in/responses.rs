//! The stand-in's side of OpenAI Responses: what it refuses, and what it sends.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    Received, Reply,
    received::list,
    render::{OUTPUT_TOKENS, RenderedReply, pieces},
    rules::{CheckResult, has_content, is_name, require, string},
};

/// Fields of Chat Completions, which this API does not know.
const FOREIGN_FIELDS: [&str; 5] =
    ["messages", "max_tokens", "max_completion_tokens", "reasoning_effort", "stream_options"];

pub(super) fn check(request: &Received) -> CheckResult {
    let body = &request.body;
    require(FOREIGN_FIELDS.iter().all(|field| body[field].is_null()), "Unknown parameter")?;
    let limit = body["max_output_tokens"].as_u64();
    require(limit.is_none_or(|limit| limit >= 16), "the limit on output is below 16")?;
    for tool in list(&body["tools"]) {
        require(tool["type"] == "function" && tool["name"].is_string(), "a tool has no name")?;
        require(tool["strict"].is_boolean(), "a tool does not say whether it is strict")?;
    }

    let items = request.messages();
    let mut open_calls = HashSet::new();
    for (at, item) in items.iter().enumerate() {
        match item["type"].as_str().unwrap_or("message") {
            "message" => check_message(item, &open_calls)?,
            "reasoning" => check_reasoning(item, items.get(at + 1), body)?,
            "function_call" => {
                let id = string(&item["call_id"]);
                require(
                    (1..=64).contains(&id.len()) && open_calls.insert(id),
                    "a call's id is not valid",
                )?;
                require(is_name(string(&item["name"])), "a call is not valid")?;
                require(item["arguments"].is_string(), "a call's arguments are no string")?;
                require(
                    reasoning_id(item).is_none_or(|id| items.iter().any(|other| other["id"] == id)),
                    "Item of type 'function_call' was provided without its required 'reasoning' item",
                )?;
            }
            "function_call_output" => {
                require(
                    open_calls.remove(string(&item["call_id"])),
                    "a result answers no open call",
                )?;
            }
            _ => return Err("an input is of an unknown type"),
        }
    }
    require(open_calls.is_empty(), "a call has no result")
}

fn check_message(message: &Value, open_calls: &HashSet<&str>) -> CheckResult {
    let is_assistant = message["role"] == "assistant";
    require(is_assistant || open_calls.is_empty(), "a call has no result")?;
    require(has_content(message), "a message is empty")?;
    let allowed: &[&str] =
        if is_assistant { &["output_text"] } else { &["input_text", "input_image"] };
    let mut parts = list(&message["content"]).iter();
    require(
        parts.all(|part| allowed.contains(&string(&part["type"]))),
        "a part is of the wrong type",
    )
}

fn check_reasoning(item: &Value, next: Option<&Value>, body: &Value) -> CheckResult {
    require(item["summary"].is_array(), "reasoning has no `summary`")?;
    require(
        next.is_some_and(|next| next["type"] == "function_call" || next["role"] == "assistant"),
        "Item of type 'reasoning' was provided without its required following item",
    )?;
    let encrypted = string(&item["encrypted_content"]);
    require(
        !encrypted.is_empty(),
        "Item not found. Items are not persisted when `store` is false",
    )?;
    require(
        encrypted.starts_with(&encrypt(body, "")),
        "The encrypted content could not be verified",
    )
}

/// Returns the id of the reasoning that a call from [`render`] is tied to, if it is tied to any.
fn reasoning_id(call: &Value) -> Option<String> {
    let (number, _) = call["id"].as_str()?.strip_prefix("fc_rs_")?.split_once('_')?;
    Some(format!("rs_{number}"))
}

/// Imitates encryption, which binds reasoning to the model that made it.
fn encrypt(body: &Value, reasoning: &str) -> String {
    format!("sealed by {}: {reasoning}", string(&body["model"]))
}

pub(super) fn render(reply: &Reply, request: &Received, number: usize) -> RenderedReply {
    let items = output(reply, request, number);
    let response = |status: &str, output: &[Value]| {
        let input_tokens = request.size as u64 / 4;
        let usage = json!({
            "input_tokens": input_tokens, "input_tokens_details": { "cached_tokens": 0 },
            "output_tokens": OUTPUT_TOKENS, "output_tokens_details": { "reasoning_tokens": 0 },
            "total_tokens": input_tokens + OUTPUT_TOKENS,
        });
        let reason = reply.stop.as_ref().filter(|_| status == "incomplete");
        json!({
            "id": format!("resp_{number}"), "object": "response", "created_at": 1, "model": request.body["model"],
            "status": status, "output": output, "error": null,
            "incomplete_details": reason.map(|reason| json!({ "reason": reason })),
            "usage": (status != "in_progress").then_some(usage),
            "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        })
    };
    let status = if reply.stop.is_some() { "incomplete" } else { "completed" };
    let document = response(status, &items);

    let mut opening =
        vec![json!({ "type": "response.created", "response": response("in_progress", &[]) })];
    for (index, item) in items.iter().enumerate() {
        opening.extend(item_events(item, index));
    }
    let mut closing = vec![json!({ "type": format!("response.{status}"), "response": document })];
    for (event, sequence_number) in opening.iter_mut().chain(&mut closing).zip(0..) {
        event["sequence_number"] = json!(sequence_number);
    }
    RenderedReply { document, opening, closing }
}

fn output(reply: &Reply, request: &Received, number: usize) -> Vec<Value> {
    let mut items = Vec::new();
    if let Some(reasoning) = &reply.reasoning {
        let is_included =
            list(&request.body["include"]).contains(&json!("reasoning.encrypted_content"));
        let encrypted = is_included.then(|| encrypt(&request.body, reasoning));
        let id = format!("rs_{number}");
        items.push(
            json!({ "type": "reasoning", "id": id, "summary": [], "encrypted_content": encrypted }),
        );
    }
    if !reply.text.is_empty() {
        items.push(json!({
            "type": "message", "id": format!("msg_{number}"), "role": "assistant", "status": "completed",
            "phase": if reply.calls.is_empty() { "final_answer" } else { "commentary" },
            "content": [{ "type": "output_text", "text": reply.text, "annotations": [] }],
        }));
    }
    let prefix = if reply.reasoning.is_some() { "fc_rs" } else { "fc" };
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        items.push(json!({
            "type": "function_call", "id": format!("{prefix}_{number}_{index}"), "status": "completed",
            "call_id": format!("call_{number}_{index}"), "name": name, "arguments": arguments,
        }));
    }
    if let Some(last) = items.last_mut().filter(|_| reply.stop.is_some()) {
        last["status"] = json!("incomplete");
    }
    items
}

/// Returns the events with which one item begins, grows and ends.
fn item_events(item: &Value, index: usize) -> Vec<Value> {
    let event = |kind: &str, mut fields: Value| {
        fields["type"] = json!(format!("response.{kind}"));
        fields["output_index"] = json!(index);
        fields
    };
    let id = &item["id"];
    let mut empty = item.clone();
    let mut delta_events = Vec::new();
    if item["type"] == "message" {
        empty["content"] = json!([]);
        let part = json!({ "type": "output_text", "text": "", "annotations": [] });
        delta_events.push(event(
            "content_part.added",
            json!({ "item_id": id, "content_index": 0, "part": part }),
        ));
        delta_events.extend(pieces(string(&item["content"][0]["text"])).map(|delta| {
            event(
                "output_text.delta",
                json!({ "item_id": id, "content_index": 0, "delta": delta, "logprobs": [] }),
            )
        }));
    } else if item["type"] == "function_call" {
        empty["arguments"] = json!("");
        delta_events.extend(pieces(string(&item["arguments"])).map(|delta| {
            event("function_call_arguments.delta", json!({ "item_id": id, "delta": delta }))
        }));
    }
    empty["status"] = json!("in_progress");
    let added = event("output_item.added", json!({ "item": empty }));
    let done = event("output_item.done", json!({ "item": item }));
    [vec![added], delta_events, vec![done]].concat()
}
