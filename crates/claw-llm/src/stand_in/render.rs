//! A scripted reply in the form of each API.

use std::io;

use axum::{body::Body, response::Response};
use futures::{StreamExt as _, stream};
use serde_json::{Value, json};

use super::{Received, Reply, ollama, reply::Ending, responses, rules::signature};
use crate::Api;

/// One reply in both of its forms: as a JSON document, and as the events of a stream.
pub(super) struct RenderedReply {
    pub document: Value,
    /// The events before the one that says why the answer stopped.
    pub opening: Vec<Value>,
    pub closing: Vec<Value>,
}

pub(super) const OUTPUT_TOKENS: u64 = 8;

pub(super) fn response(mut reply: Reply, request: &Received, number: usize) -> Response {
    let mut response = Response::builder().status(reply.status);
    let chunks = match reply.raw.take() {
        Some(chunks) => chunks,
        None => {
            let (content_type, chunks) = scripted(&reply, request, number);
            response = response.header("content-type", content_type);
            chunks.into_iter().map(String::into_bytes).collect()
        }
    };
    let ending = stream::once(async move {
        // What came before has to reach the wire first.
        tokio::task::yield_now().await;
        if reply.ending == Ending::Hang {
            std::future::pending::<()>().await;
        }
        Err(io::Error::from(io::ErrorKind::ConnectionAborted))
    });
    let ending = ending.take(usize::from(reply.ending != Ending::Clean));
    let body = Body::from_stream(stream::iter(chunks).map(Ok).chain(ending));
    let response =
        reply.headers.iter().fold(response, |response, (name, value)| response.header(name, value));
    response.body(body).expect("the script's status and headers are valid")
}

fn scripted(reply: &Reply, request: &Received, number: usize) -> (&'static str, Vec<String>) {
    let rendered = match (&reply.error, request.api) {
        (Some((code, message)), api) => error(code, message, api),
        (None, Api::OpenAi) => openai(reply, request, number),
        (None, Api::Anthropic) => anthropic(reply, request, number),
        (None, Api::Responses) => responses::render(reply, request, number),
        (None, Api::Ollama) => ollama::render(reply, request, number),
    };
    // Only Ollama streams by default.
    let is_streamed = request.body["stream"].as_bool().unwrap_or(request.api == Api::Ollama);
    if reply.status != 200 || reply.unstreamed || !is_streamed {
        return ("application/json", vec![rendered.document.to_string()]);
    }
    let clean = reply.ending == Ending::Clean;
    let events = rendered.opening.iter().chain(rendered.closing.iter().filter(|_| clean));
    if request.api == Api::Ollama {
        return ("application/x-ndjson", events.map(|event| format!("{event}\n")).collect());
    }
    let events = events.map(|event| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    });
    let done = (clean && request.api == Api::OpenAi).then(|| "data: [DONE]\n\n".to_owned());
    ("text/event-stream", events.chain(done).collect())
}

fn error(code: &str, message: &str, api: Api) -> RenderedReply {
    let document = match api {
        Api::OpenAi | Api::Responses => {
            json!({ "error": { "message": message, "type": code, "param": null, "code": code } })
        }
        Api::Anthropic => json!({ "type": "error", "error": { "type": code, "message": message } }),
        Api::Ollama => json!({ "error": message }),
    };
    let event = match api {
        Api::Responses => {
            json!({ "type": "error", "code": code, "message": message, "param": null })
        }
        _ => document.clone(),
    };
    RenderedReply { opening: vec![event], closing: Vec::new(), document }
}

fn openai(reply: &Reply, request: &Received, number: usize) -> RenderedReply {
    let envelope = |object: &str, choices: Value, usage: &Value| {
        let id = format!("chatcmpl-{number}");
        let model = &request.body["model"];
        json!({ "id": id, "object": object, "created": 1, "model": model, "choices": choices, "usage": usage })
    };
    let chunk = |delta: Value, finish: Option<&str>| {
        let choice = json!({ "index": 0, "delta": delta, "finish_reason": finish });
        envelope("chat.completion.chunk", json!([choice]), &Value::Null)
    };
    let content = Some(&reply.text).filter(|text| !text.is_empty());
    let mut message = json!({ "role": "assistant", "content": content });
    let mut deltas = vec![json!({ "role": "assistant", "content": null })];
    if let Some(reasoning) = &reply.reasoning {
        message["reasoning_content"] = json!(reasoning);
        deltas.push(json!({ "reasoning_content": reasoning }));
    }
    deltas.extend(pieces(&reply.text).map(|piece| json!({ "content": piece })));
    let mut calls = Vec::new();
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        let id = format!("call_{number}_{index}");
        calls.push(json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } }));
        let head = json!({ "index": index, "id": id, "type": "function", "function": { "name": name, "arguments": "" } });
        let rest = pieces(arguments)
            .map(|piece| json!({ "index": index, "function": { "arguments": piece } }));
        deltas.extend([head].into_iter().chain(rest).map(|call| json!({ "tool_calls": [call] })));
    }
    let finish =
        reply.stop.as_deref().unwrap_or(if calls.is_empty() { "stop" } else { "tool_calls" });
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    let input = request.size as u64 / 4;
    let usage = json!({ "prompt_tokens": input, "completion_tokens": OUTPUT_TOKENS, "total_tokens": input + OUTPUT_TOKENS });
    let mut closing = vec![chunk(json!({}), Some(finish))];
    if request.body["stream_options"]["include_usage"] == true {
        closing.push(envelope("chat.completion.chunk", json!([]), &usage));
    }
    let choice = json!({ "index": 0, "message": message, "finish_reason": finish });
    RenderedReply {
        document: envelope("chat.completion", json!([choice]), &usage),
        opening: deltas.into_iter().map(|delta| chunk(delta, None)).collect(),
        closing,
    }
}

fn anthropic(reply: &Reply, request: &Received, number: usize) -> RenderedReply {
    let message = |content: &[Value], stop: Option<&str>, output: u64| {
        json!({
            "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": request.body["model"],
            "content": content, "stop_reason": stop, "stop_sequence": null,
            "usage": { "input_tokens": request.size / 4, "output_tokens": output },
        })
    };
    let start = json!({ "type": "message_start", "message": message(&[], None, 1) });
    let mut content = Vec::new();
    let mut opening = vec![start, json!({ "type": "ping" })];
    let mut block = |whole: Value, empty: Value, deltas: Vec<Value>| {
        let index = content.len();
        content.push(whole);
        opening
            .push(json!({ "type": "content_block_start", "index": index, "content_block": empty }));
        opening.extend(
            deltas.iter().map(
                |delta| json!({ "type": "content_block_delta", "index": index, "delta": delta }),
            ),
        );
        opening.push(json!({ "type": "content_block_stop", "index": index }));
    };
    if let Some(thinking) = &reply.reasoning {
        let signature = signature(&request.body, request.messages(), thinking);
        let deltas =
            pieces(thinking).map(|piece| json!({ "type": "thinking_delta", "thinking": piece }));
        block(
            json!({ "type": "thinking", "thinking": thinking, "signature": signature }),
            json!({ "type": "thinking", "thinking": "", "signature": "" }),
            deltas.chain([json!({ "type": "signature_delta", "signature": signature })]).collect(),
        );
    }
    if !reply.text.is_empty() {
        block(
            json!({ "type": "text", "text": reply.text }),
            json!({ "type": "text", "text": "" }),
            pieces(&reply.text)
                .map(|piece| json!({ "type": "text_delta", "text": piece }))
                .collect(),
        );
    }
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        let id = format!("toolu_{number}_{index}");
        let input: Value = serde_json::from_str(arguments).unwrap_or_else(|_| json!({}));
        block(
            json!({ "type": "tool_use", "id": id, "name": name, "input": input }),
            json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
            pieces(arguments)
                .map(|piece| json!({ "type": "input_json_delta", "partial_json": piece }))
                .collect(),
        );
    }
    let stop = reply.stop.as_deref().unwrap_or(if reply.calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    });
    let delta = json!({ "stop_reason": stop, "stop_sequence": null });
    let closing = vec![
        json!({ "type": "message_delta", "delta": delta, "usage": { "output_tokens": OUTPUT_TOKENS } }),
        json!({ "type": "message_stop" }),
    ];
    RenderedReply { document: message(&content, Some(stop), OUTPUT_TOKENS), opening, closing }
}

/// Returns `text` four characters at a time.
pub(super) fn pieces(text: &str) -> impl Iterator<Item = String> {
    let mut chars = text.chars();
    std::iter::from_fn(move || {
        Some(chars.by_ref().take(4).collect::<String>()).filter(|piece| !piece.is_empty())
    })
}
