//! The body of a request. Its types borrow from the conversation, so that no text is copied.

use std::borrow::Cow;

use claw_protocol::transcript::{Answer, Entry, ToolCall};
use serde::Serialize;
use serde_json::{Map, Value, value::RawValue};

use super::DEFAULT_OLLAMA_CONTEXT_TOKENS;
use crate::{
    client::Call,
    openai::Tool,
    wire::{self, BLANK_PLACEHOLDER, Base64, non_blank},
};

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    stream: bool,
    /// `options`, the switches that keep Ollama from dropping messages, and the operator's `extra_body`.
    #[serde(flatten)]
    settings: Map<String, Value>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: &'a str,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        images: Vec<Base64<'a>>,
    },
    Assistant {
        content: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        thinking: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<FunctionCall<'a>>,
    },
    Tool {
        content: &'a str,
        tool_name: Cow<'a, str>,
        tool_call_id: &'a str,
    },
}

#[derive(Serialize)]
struct FunctionCall<'a> {
    id: &'a str,
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: Cow<'a, str>,
    #[serde(serialize_with = "wire::object_or_empty")]
    arguments: Option<&'a RawValue>,
}

impl<'a> Body<'a> {
    pub(super) fn new(call: &Call<'a>) -> Self {
        let Call { provider, model, request, .. } = *call;
        let mut messages = Vec::with_capacity(request.entries.len() + 1);
        messages.extend(non_blank(request.system).map(|content| Message::System { content }));
        let mut open_calls: &[ToolCall] = &[];
        for entry in request.entries {
            match entry {
                Entry::User(input) => messages.push(Message::User {
                    content: non_blank(&input.text).unwrap_or(BLANK_PLACEHOLDER),
                    images: input.images.iter().map(|image| Base64(&image.bytes)).collect(),
                }),
                Entry::Assistant(answer) => {
                    open_calls = &answer.calls;
                    messages.extend(assistant(answer, &provider.name));
                }
                Entry::Tool(result) => {
                    let answered = open_calls.iter().find(|call| call.id == result.call_id);
                    messages.push(Message::Tool {
                        content: non_blank(&result.text).unwrap_or(BLANK_PLACEHOLDER),
                        tool_name: answered.map(wire::valid_name).unwrap_or_default(),
                        tool_call_id: &result.call_id,
                    });
                }
            }
        }
        Self {
            model,
            messages,
            tools: request.tools.iter().map(|tool| Tool::new(tool)).collect(),
            stream: provider.settings.stream,
            settings: settings(call),
        }
    }
}

/// Returns `None` for an answer with neither words nor calls.
fn assistant<'a>(answer: &'a Answer, provider: &str) -> Option<Message<'a>> {
    if non_blank(&answer.text).is_none() && answer.calls.is_empty() {
        return None;
    }
    let calls = answer.calls.iter().map(|call| FunctionCall {
        id: &call.id,
        function: Function {
            name: wire::valid_name(call),
            arguments: wire::as_object(&call.arguments),
        },
    });
    Some(Message::Assistant {
        content: &answer.text,
        thinking: wire::replay(answer, provider).and_then(|replay| replay["thinking"].as_str()),
        tool_calls: calls.collect(),
    })
}

fn settings(call: &Call<'_>) -> Map<String, Value> {
    let mut settings = call.provider.settings.extra_body.clone();
    // Otherwise Ollama drops old messages, or the start of the prompt, without saying so.
    settings.entry("truncate").or_insert(false.into());
    settings.entry("shift").or_insert(false.into());

    let given = settings.get("options").and_then(Value::as_object);
    let mut options = given.cloned().unwrap_or_default();
    let window = call.request.context_tokens.unwrap_or(DEFAULT_OLLAMA_CONTEXT_TOKENS);
    options.insert("num_ctx".into(), window.into());
    options.insert("num_predict".into(), call.request.max_tokens.into());
    options.extend(call.temperature().map(|value| ("temperature".into(), value.into())));
    settings.insert("options".into(), options.into());
    settings
}
