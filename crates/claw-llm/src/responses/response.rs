//! The answer, put together from events or read from one document.

use claw_protocol::transcript::{Answer, Replay, ToolCall};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Completion, Failure, ModelError, Usage,
    endpoint::Reader,
    fault,
    wire::{self, Text, text},
};

/// Collects the pieces of one answer as they arrive.
#[derive(Default)]
pub(crate) struct AnswerBuilder {
    /// The words as they arrived in pieces.
    streamed: String,
    /// The reasoning, or its summary, as it arrived in pieces.
    streamed_reasoning: String,
    /// The output items that are whole. A call that is not among them is never run.
    items: Vec<Value>,
    /// Whether it ran into the length limit, once it has stopped.
    truncated: Option<bool>,
    usage: Option<Usage>,
    /// The request's `max_output_tokens`.
    limit: Option<u32>,
}

/// Any event. It is one flat type, because serde would copy the input to read a tagged enum.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    #[serde(default)]
    delta: Value,
    item: Option<Value>,
    #[serde(default)]
    response: Value,
    error: Option<Value>,
}

impl Reader for AnswerBuilder {
    fn event(&mut self, data: &[u8]) -> Result<(), ModelError> {
        if self.has_stopped() {
            return Ok(());
        }
        // Relays add the end marker of Chat Completions, and some send nothing else at the end.
        if data == b"[DONE]" {
            if !self.items.is_empty() {
                self.truncated.get_or_insert(false);
            }
            return Ok(());
        }
        let event: Event<'_> =
            serde_json::from_slice(data).map_err(|_| fault::from_success_body(data))?;
        match text(&event.kind) {
            "response.output_text.delta" => self.streamed.push_str(string(&event.delta)),
            "response.reasoning_text.delta" | "response.reasoning_summary_text.delta" => {
                self.streamed_reasoning.push_str(string(&event.delta));
            }
            "response.output_item.done" => self.items.extend(event.item),
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.end(event.response)?;
            }
            kind if kind == "error" || event.error.is_some() => {
                return Err(fault::from_success_body(data));
            }
            _ => {}
        }
        Ok(())
    }

    fn document(&mut self, body: &[u8]) -> Result<(), ModelError> {
        let response = serde_json::from_slice::<Value>(body).ok();
        let response = response.filter(|response| response["output"].is_array());
        self.end(response.ok_or_else(|| fault::from_success_body(body))?)
    }

    fn has_stopped(&self) -> bool {
        self.truncated.is_some()
    }

    fn reasoning_so_far(&self) -> String {
        if !self.streamed_reasoning.is_empty() || !self.has_stopped() {
            return self.streamed_reasoning.clone();
        }
        let items = self.items.iter().filter(|item| item["type"] == "reasoning");
        let parts =
            items.flat_map(|item| list(&item["summary"]).iter().chain(list(&item["content"])));
        parts.map(|part| string(&part["text"])).collect()
    }

    fn text_so_far(&self) -> String {
        let whole =
            if self.has_stopped() { message_text(self.items.iter()) } else { String::new() };
        if whole.len() < self.streamed.len() { self.streamed.clone() } else { whole }
    }
}

impl AnswerBuilder {
    pub(super) fn with_limit(limit: Option<u32>) -> Self {
        Self { limit, ..Self::default() }
    }

    pub(crate) fn finish(mut self, provider: &str, model: &str) -> Result<Completion, ModelError> {
        let mut parts = self.items.iter().flat_map(|item| list(&item["content"]));
        if let Some(refusal) = parts.find(|part| part["type"] == "refusal") {
            let message = format!("the model refused: {}", string(&refusal["refusal"]));
            return Err(ModelError::new(Failure::Rejected, message));
        }
        let truncated = self.truncated.unwrap_or(false);
        let words = self.text_so_far();

        let is_call = |item: &Value| item["type"] == "function_call";
        let is_cut =
            |item: &Value| item["status"] == "incomplete" || item["status"] == "in_progress";
        self.items.retain(|item| !(is_call(item) && is_cut(item)));
        let mut calls = Vec::new();
        for item in self.items.iter().filter(|item| is_call(item)) {
            wire::push_call(&mut calls, tool_call(item))?;
        }
        wire::finish_calls(&mut calls, truncated);

        let mut answer = Answer::new(words, calls);
        answer.replay = replayable(self.items).map(|items| Replay {
            provider: provider.into(),
            data: json!({ "model": model, "items": items }),
        });
        Ok(Completion { answer, truncated, usage: self.usage, ..Completion::default() })
    }

    /// Takes the response as a whole, which comes last in a stream.
    fn end(&mut self, mut response: Value) -> Result<(), ModelError> {
        if response["status"] == "failed" || !response["error"].is_null() {
            let failure = json!({ "error": response["error"] });
            return Err(fault::from_success_body(failure.to_string().as_bytes()));
        }
        let reason = string(&response["incomplete_details"]["reason"]);
        let is_incomplete = wire::is_truncated(reason)? || response["status"] == "incomplete";
        let usage = &response["usage"];
        // llama.cpp calls an answer `completed` even if the limit cut it off, and only the count of its tokens tells.
        let is_at_limit = self.limit.is_some_and(|limit| usage["output_tokens"] == limit);
        self.truncated = Some(is_incomplete || is_at_limit);

        self.usage = usage["input_tokens"].as_u64().map(|input| Usage {
            input,
            cached: usage["input_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0),
            output: wire::output_tokens(
                input,
                usage["output_tokens"].as_u64(),
                usage["total_tokens"].as_u64(),
            ),
        });
        // Azure may give the encrypted reasoning only here, while some relays leave this list empty.
        if let Some(Value::Array(output)) = response.get_mut("output").map(Value::take)
            && output.len() >= self.items.len()
        {
            self.items = output;
        }
        Ok(())
    }
}

/// Returns the words of the messages among `items`, each message as a paragraph.
pub(super) fn message_text<'a>(items: impl Iterator<Item = &'a Value>) -> String {
    let messages = items.filter(|item| item["type"] == "message").map(|message| {
        list(&message["content"]).iter().map(|part| string(&part["text"])).collect::<String>()
    });
    messages.filter(|words| !words.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn tool_call(item: &Value) -> ToolCall {
    let arguments = match &item["arguments"] {
        Value::String(json) => json.clone(),
        Value::Null => String::new(),
        object => object.to_string(),
    };
    ToolCall { id: string(&item["call_id"]).into(), name: string(&item["name"]).into(), arguments }
}

/// Returns the items if they hold more than the answer does, and the API would take them back.
fn replayable(mut items: Vec<Value>) -> Option<Vec<Value>> {
    let is_reasoning = |item: &Value| item["type"] == "reasoning";
    // Reasoning that nothing follows is refused.
    while items.pop_if(|last| is_reasoning(last)).is_some() {}
    // Reasoning that is only an id refers to a stored response, and none is stored.
    let is_only_id = |item: &Value| {
        string(&item["encrypted_content"]).is_empty() && list(&item["content"]).is_empty()
    };
    if items.iter().any(|item| is_reasoning(item) && is_only_id(item)) {
        items.retain(|item| !is_reasoning(item));
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            item.remove("id");
        }
    }
    items.iter().any(|item| is_reasoning(item) || !item["phase"].is_null()).then_some(items)
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
