//! What the vendors refuse. These checks share no code with the clients, so that a mistake in one is not repeated in
//! the other.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash as _, Hasher as _},
};

use serde_json::Value;

use super::{KEY, Received, ollama, received::list, responses};
use crate::Api;

pub(super) type CheckResult = Result<(), &'static str>;

/// Returns the status, the code and the message with which `request` is refused.
pub(super) fn check(request: &Received) -> Result<(), (u16, &'static str, &'static str)> {
    let header = |name: &str| request.headers.get(name).map(String::as_str);
    let bearer = header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    let key = header("x-api-key").filter(|_| request.api == Api::Anthropic).or(bearer);
    // Ollama has no keys.
    if key != Some(KEY) && request.api != Api::Ollama {
        return Err((401, "authentication_error", "the key is missing or wrong"));
    }
    let result = match request.api {
        Api::OpenAi if request.embeds => embeddings(request),
        Api::OpenAi => common(request).and_then(|()| openai(request)),
        Api::Anthropic => common(request).and_then(|()| anthropic(request)),
        Api::Responses => common(request).and_then(|()| responses::check(request)),
        Api::Ollama => ollama::check(request),
    };
    result.map_err(|why| (400, "invalid_request_error", why))
}

/// Returns the signature of `thinking` that follows `earlier`. Cache marks and other thinking do not count.
pub(super) fn signature(body: &Value, earlier: &[Value], thinking: &str) -> String {
    let mut hasher = DefaultHasher::new();
    (thinking, body["tools"].to_string()).hash(&mut hasher);
    for content in
        [&body["system"]].into_iter().chain(earlier.iter().map(|message| &message["content"]))
    {
        content.as_str().hash(&mut hasher);
        for block in list(content).iter().filter(|block| block["type"] != "thinking") {
            let fields = block.as_object().into_iter().flatten();
            for (key, value) in fields.filter(|(key, _)| *key != "cache_control") {
                (key, value.to_string()).hash(&mut hasher);
            }
        }
    }
    format!("{:016x}", hasher.finish())
}

fn common(request: &Received) -> CheckResult {
    let body = &request.body;
    require(body["model"].is_string(), "`model` is missing")?;
    require(!request.messages().is_empty(), "`messages` is missing or empty")?;
    require(body["tools"].is_null() || !list(&body["tools"]).is_empty(), "`tools` is empty")?;
    require(request.tools().into_iter().all(is_name), "a tool's name is not valid")?;
    require(list(&body["tools"]).len() <= 128, "Invalid 'tools': array too long")?;
    for tool in list(&body["tools"]) {
        let tool = tool.get("function").unwrap_or(tool);
        let schema = tool.get("input_schema").unwrap_or(&tool["parameters"]);
        let has_choice =
            ["anyOf", "oneOf", "allOf", "enum", "not"].iter().any(|key| !schema[key].is_null());
        require(
            schema["type"] == "object" && !has_choice,
            "a schema must be a plain object at the top level",
        )?;
    }
    let contents = request.messages().iter().map(|message| &message["content"]);
    let mut blocks = contents.chain([&body["system"]]).flat_map(list);
    require(
        !blocks.any(|block| block["type"] == "text" && is_blank(&block["text"])),
        "a text block is blank",
    )
}

/// The limit on the batch is DashScope's. The limit on length is OpenAI's, counting each byte as a token.
fn embeddings(request: &Received) -> CheckResult {
    let inputs = request.inputs();
    require(request.body["model"].is_string(), "`model` is missing")?;
    require((1..=10).contains(&inputs.len()), "`input` must hold 1 to 10 texts")?;
    require(inputs.iter().all(|text| !text.trim().is_empty()), "an input is blank")?;
    require(inputs.iter().all(|text| text.len() <= 8192), "an input is too long")
}

fn openai(request: &Received) -> CheckResult {
    let body = &request.body;
    require(
        body["stream"] == true || body["stream_options"].is_null(),
        "`stream_options` needs `stream`",
    )?;
    require(
        body["max_tokens"].is_null() || body["max_completion_tokens"].is_null(),
        "two limits are set",
    )?;
    require(
        body["tools"].is_null() || !string(&body["model"]).starts_with("gpt-6"),
        "Function tools are not supported for this model in /v1/chat/completions. Use /v1/responses.",
    )?;
    let mut waiting = HashSet::new();
    for message in request.messages() {
        if message["role"] == "tool" {
            require(
                waiting.remove(string(&message["tool_call_id"])),
                "a result answers no open call",
            )?;
            continue;
        }
        require(waiting.is_empty(), "a call has no result")?;
        let calls = list(&message["tool_calls"]);
        require(
            !calls.is_empty() || has_content(message),
            "a message has neither content nor calls",
        )?;
        for call in calls {
            let id = string(&call["id"]);
            let function = &call["function"];
            require(
                (1..=40).contains(&id.len()) && waiting.insert(id),
                "a call's id is not valid",
            )?;
            require(
                call["type"] == "function" && is_name(string(&function["name"])),
                "a call is not valid",
            )?;
            let arguments = serde_json::from_str::<Value>(string(&function["arguments"]));
            require(
                arguments.is_ok_and(|json| json.is_object()),
                "a call's arguments are no object",
            )?;
        }
    }
    require(waiting.is_empty(), "a call has no result")
}

fn anthropic(request: &Received) -> CheckResult {
    let body = &request.body;
    let messages = request.messages();
    require(request.headers.contains_key("anthropic-version"), "`anthropic-version` is missing")?;
    require(body["max_tokens"].as_u64().is_some_and(|limit| limit > 0), "`max_tokens` is missing")?;
    let ends = [messages.first(), messages.last()];
    require(
        ends.iter().flatten().all(|end| end["role"] == "user"),
        "the user must speak first and last",
    )?;
    let blocks =
        messages.iter().flat_map(|message| list(&message["content"])).chain(list(&body["system"]));
    require(
        blocks.filter(|block| !block["cache_control"].is_null()).count() <= 4,
        "more than 4 cache marks",
    )?;

    let mut taken = HashSet::new();
    let mut waiting = HashSet::new();
    for (at, message) in messages.iter().enumerate() {
        require(
            message["role"] == "user" || message["role"] == "assistant",
            "a role is not valid",
        )?;
        require(has_content(message), "a message is empty")?;
        let mut blocks = list(&message["content"]).iter().peekable();
        while let Some(result) = blocks.next_if(|block| block["type"] == "tool_result") {
            require(
                waiting.remove(string(&result["tool_use_id"])),
                "a result answers no open call",
            )?;
        }
        require(waiting.is_empty(), "a call has no result")?;
        for block in blocks {
            match string(&block["type"]) {
                "text" | "redacted_thinking" => {}
                "image" => require(block["source"]["type"] == "base64", "an image has no source")?,
                "tool_use" => {
                    let id = string(&block["id"]);
                    require(is_name(id) && taken.insert(id), "a call's id is not valid")?;
                    require(is_name(string(&block["name"])), "a call is not valid")?;
                    require(block["input"].is_object(), "a call's arguments are no object")?;
                    waiting.insert(id);
                }
                "thinking" => require(
                    block["signature"]
                        == signature(body, &messages[..at], string(&block["thinking"])),
                    "The block is bound to a different conversation",
                )?,
                _ => return Err("a block is unknown or out of place"),
            }
        }
    }
    require(waiting.is_empty(), "a call has no result")
}

pub(super) fn require(holds: bool, otherwise: &'static str) -> CheckResult {
    if holds { Ok(()) } else { Err(otherwise) }
}

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn is_blank(value: &Value) -> bool {
    string(value).trim().is_empty()
}

pub(super) fn has_content(message: &Value) -> bool {
    !is_blank(&message["content"]) || !list(&message["content"]).is_empty()
}

pub(super) fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
