//! The body of a request. Its types borrow from the conversation, so that no text is copied.

use std::borrow::Cow;

use claw_protocol::transcript::{Answer, Entry, Image, Input};
use serde::Serialize;
use serde_json::{Map, Value, json, value::RawValue};

use super::response::message_text;
use crate::{
    client::Call,
    wire::{self, BLANK_PLACEHOLDER, CallIds, non_blank},
};

/// The API refuses a lower limit on the answer.
const MIN_OUTPUT_TOKENS: u32 = 16;

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    input: Vec<Item<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    store: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<[&'static str; 1]>,
    #[serde(flatten)]
    extra: Cow<'a, Map<String, Value>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
    /// It must be sent. Its default is true, which makes every optional argument a required one.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: Content<'a>,
    },
    FunctionCall {
        call_id: Cow<'a, str>,
        name: Cow<'a, str>,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: &'a str,
    },
    #[serde(untagged)]
    Replayed(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(&'a str),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    InputText {
        text: &'a str,
    },
    InputImage {
        #[serde(serialize_with = "wire::data_url")]
        image_url: &'a Image,
        detail: &'static str,
    },
}

impl<'a> Body<'a> {
    /// A body in which the model's earlier answers go back as the items that it sent.
    pub(super) fn new(call: &Call<'a>) -> Self {
        Self::with_items(call, |answer| replayed_items(answer, call))
    }

    /// A body in which earlier answers are only their words and calls.
    pub(super) fn without_replay(call: &Call<'a>) -> Self {
        Self::with_items(call, |_| None)
    }

    pub(super) fn has_replayed_items(&self) -> bool {
        self.input.iter().any(|item| matches!(item, Item::Replayed(_)))
    }

    fn with_items(call: &Call<'a>, items_of: impl Fn(&'a Answer) -> Option<&'a [Value]>) -> Self {
        let Call { provider, model, request, .. } = *call;
        let mut ids = CallIds::default();
        let mut input = Vec::with_capacity(request.entries.len());
        for entry in request.entries {
            match entry {
                Entry::User(user) => {
                    input.push(Item::Message { role: "user", content: content(user) })
                }
                Entry::Assistant(answer) => {
                    add_answer(answer, items_of(answer), &mut ids, &mut input)
                }
                Entry::Tool(result) => input.push(Item::FunctionCallOutput {
                    call_id: ids.for_result(&result.call_id),
                    output: non_blank(&result.text).unwrap_or(BLANK_PLACEHOLDER),
                }),
            }
        }
        let tools = request.tools.iter().map(|tool| Tool {
            name: &tool.name,
            description: &tool.description,
            parameters: &tool.parameters,
            strict: false,
        });
        let extra = &provider.settings.extra_body;

        Self {
            model,
            instructions: non_blank(request.system),
            input,
            tools: tools.collect(),
            max_output_tokens: output_limit(call),
            temperature: call.temperature(),
            stream: provider.settings.stream,
            store: sends(call, "store").then_some(false),
            include: sends(call, "include").then_some(["reasoning.encrypted_content"]),
            extra: translated(extra),
        }
    }
}

/// Returns the limit on the answer's tokens, if the request has one of claw's own.
pub(super) fn output_limit(call: &Call<'_>) -> Option<u32> {
    sends(call, "max_output_tokens").then_some(call.request.max_tokens.max(MIN_OUTPUT_TOKENS))
}

/// Returns whether claw writes `field`. It does not if the provider has refused it, or `extra_body` sets it.
fn sends(call: &Call<'_>, field: &str) -> bool {
    call.adjustments.sends(field) && !call.provider.settings.extra_body.contains_key(field)
}

fn content(input: &Input) -> Content<'_> {
    if input.images.is_empty() {
        return Content::Text(non_blank(&input.text).unwrap_or(BLANK_PLACEHOLDER));
    }
    let text = non_blank(&input.text).map(|text| Part::InputText { text });
    let images =
        input.images.iter().map(|image_url| Part::InputImage { image_url, detail: "auto" });
    Content::Parts(text.into_iter().chain(images).collect())
}

fn add_answer<'a>(
    answer: &'a Answer,
    items: Option<&'a [Value]>,
    ids: &mut CallIds<'a>,
    input: &mut Vec<Item<'a>>,
) {
    let call_ids: Vec<_> = answer
        .calls
        .iter()
        .map(|call| ids.for_call(&call.id, wire::is_valid_name(&call.id)))
        .collect();
    let keeps_ids = answer.calls.iter().zip(&call_ids).all(|(call, id)| call.id == *id);
    if let Some(items) = items.filter(|_| keeps_ids) {
        input.extend(items.iter().map(Item::Replayed));
        return;
    }
    if let Some(text) = non_blank(&answer.text) {
        input.push(Item::Message { role: "assistant", content: Content::Text(text) });
    }
    // These calls have no item id, which would tie them to reasoning that is not sent.
    input.extend(answer.calls.iter().zip(call_ids).map(|(call, call_id)| Item::FunctionCall {
        call_id,
        name: wire::valid_name(call),
        arguments: wire::as_object(&call.arguments).map_or("{}", RawValue::get),
    }));
}

/// Returns the items that `answer` came as, if this model made them and they still say what the answer does.
fn replayed_items<'a>(answer: &'a Answer, call: &Call<'_>) -> Option<&'a [Value]> {
    let replay = wire::replay(answer, &call.provider.name)?;
    let items = replay.get("items")?.as_array().filter(|_| replay["model"] == call.model)?;

    let calls: Vec<_> = items.iter().filter(|item| item["type"] == "function_call").collect();
    let has_same_calls = calls.len() == answer.calls.len()
        && calls.iter().zip(&answer.calls).all(|(item, call)| {
            let is_valid =
                wire::is_valid_name(&call.name) && wire::as_object(&call.arguments).is_some();
            is_valid && item["call_id"] == call.id && item["arguments"] == call.arguments
        });
    let has_same_words = message_text(items.iter()).trim() == answer.text.trim();
    (has_same_calls && has_same_words).then_some(items)
}

/// Returns `extra_body` in this API's terms. It may have been written for Chat Completions, before a switch.
fn translated(extra: &Map<String, Value>) -> Cow<'_, Map<String, Value>> {
    let Some(effort) = extra.get("reasoning_effort") else { return Cow::Borrowed(extra) };
    let mut translated = extra.clone();
    translated.remove("reasoning_effort");
    translated.entry("reasoning").or_insert_with(|| json!({ "effort": effort }));
    Cow::Owned(translated)
}
