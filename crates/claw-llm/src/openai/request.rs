//! The body of a request. Its types borrow from the conversation, so that no text is copied.

use std::borrow::Cow;

use claw_protocol::{
    tool::ToolSpec,
    transcript::{Answer, Entry, Image, Input},
};
use serde::Serialize;
use serde_json::{Map, Value, json, value::RawValue};

use crate::{
    HistoryNeeds, LimitField,
    anthropic::CacheControl,
    client::Call,
    wire::{self, BLANK_PLACEHOLDER, CallIds, non_blank},
};

/// OpenAI refuses longer ids.
const MAX_ID_LEN: usize = 40;

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<StreamOptions>,
    #[serde(flatten)]
    extra: &'a Map<String, Value>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "function", rename_all = "snake_case")]
pub(crate) enum Tool<'a> {
    Function { name: &'a str, description: &'a str, parameters: &'a RawValue },
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: Content<'a>,
    },
    User {
        content: Content<'a>,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<FunctionCall<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_content: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning: Option<&'a Value>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_details: Option<&'a Value>,
    },
    Tool {
        tool_call_id: Cow<'a, str>,
        content: Content<'a>,
    },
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
    Text {
        text: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<CacheControl>,
    },
    ImageUrl {
        image_url: ImageUrl<'a>,
    },
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    #[serde(serialize_with = "wire::data_url")]
    url: &'a Image,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct FunctionCall<'a> {
    id: Cow<'a, str>,
    function: Function<'a>,
    #[serde(flatten)]
    extra: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: Cow<'a, str>,
    arguments: &'a str,
}

impl<'a> Body<'a> {
    pub(super) fn new(call: &Call<'a>) -> Self {
        let Call { provider, model, request, adjustments } = *call;
        let mut ids = CallIds::default();
        let mut messages = Vec::with_capacity(request.entries.len() + 1);
        if let Some(system) = non_blank(request.system) {
            messages.push(Message::System { content: Content::Text(system) });
        }
        messages.extend(request.entries.iter().filter_map(|entry| match entry {
            Entry::User(input) => Some(Message::User { content: content(input) }),
            Entry::Assistant(answer) => assistant(answer, call, &mut ids),
            Entry::Tool(result) => Some(Message::Tool {
                tool_call_id: ids.for_result(&result.call_id),
                content: Content::Text(non_blank(&result.text).unwrap_or(BLANK_PLACEHOLDER)),
            }),
        }));
        // Relays such as OpenRouter give Claude's models this prefix, and cache only what is marked.
        if model.contains("anthropic/") && call.marks_cache() {
            if let Some(system @ Message::System { .. }) = messages.first_mut() {
                system.mark_for_cache();
            }
            if let Some(newest) = messages.last_mut() {
                newest.mark_for_cache();
            }
        }
        let settings = &provider.settings;
        let limit_field = adjustments.limit_field.unwrap_or(provider.limit_field);
        let limit = |field, name| {
            (limit_field == field && adjustments.sends(name)).then_some(request.max_tokens)
        };
        let asks_usage =
            settings.stream && settings.stream_usage && adjustments.sends("stream_options");
        Self {
            model,
            messages,
            tools: request.tools.iter().map(|tool| Tool::new(tool)).collect(),
            max_tokens: limit(LimitField::MaxTokens, "max_tokens"),
            max_completion_tokens: limit(LimitField::MaxCompletionTokens, "max_completion_tokens"),
            temperature: call.temperature(),
            stream: settings.stream,
            stream_options: asks_usage.then_some(StreamOptions { include_usage: true }),
            extra: &settings.extra_body,
        }
    }
}

impl<'a> Tool<'a> {
    pub(crate) fn new(spec: &'a ToolSpec) -> Self {
        Self::Function {
            name: &spec.name,
            description: &spec.description,
            parameters: &spec.parameters,
        }
    }
}

impl Message<'_> {
    /// Asks for the prompt to be cached up to this message's words. Only a list of parts can hold the mark.
    fn mark_for_cache(&mut self) {
        let (Self::System { content } | Self::User { content } | Self::Tool { content, .. }) = self
        else {
            return;
        };
        if let Content::Text(text) = *content {
            *content = Content::Parts(vec![Part::Text { text, cache_control: None }]);
        }
        if let Content::Parts(parts) = content
            && let Some(Part::Text { cache_control, .. }) = parts.first_mut()
        {
            *cache_control = Some(CacheControl::Ephemeral);
        }
    }
}

fn content(input: &Input) -> Content<'_> {
    if input.images.is_empty() {
        return Content::Text(non_blank(&input.text).unwrap_or(BLANK_PLACEHOLDER));
    }
    let text = non_blank(&input.text).map(|text| Part::Text { text, cache_control: None });
    let images = input.images.iter().map(|url| Part::ImageUrl { image_url: ImageUrl { url } });
    Content::Parts(text.into_iter().chain(images).collect())
}

/// Returns `None` for an answer with neither words nor calls, which servers refuse.
fn assistant<'a>(
    answer: &'a Answer,
    call: &Call<'_>,
    ids: &mut CallIds<'a>,
) -> Option<Message<'a>> {
    let content = non_blank(&answer.text);
    if content.is_none() && answer.calls.is_empty() {
        return None;
    }
    let Call { provider, adjustments, .. } = *call;
    let history_needs = adjustments.history_needs.unwrap_or(provider.history_needs);
    let replay = wire::replay(answer, &provider.name);
    let replayed = |field: &str| replay?.get(field).filter(|_| adjustments.sends(field));
    let calls = answer.calls.iter().map(|call| FunctionCall {
        // The provider's own reasoning may refer to its own ids, however long.
        id: ids.for_call(&call.id, replay.is_some() || call.id.len() <= MAX_ID_LEN),
        function: Function {
            name: wire::valid_name(call),
            arguments: wire::as_object(&call.arguments).map_or("{}", RawValue::get),
        },
        extra: replayed("calls").and_then(|calls| calls.get(&call.id)).map(Cow::Borrowed),
    });
    let mut tool_calls: Vec<_> = calls.collect();
    // Gemini signs only the first call of a round, and checks only that one.
    if history_needs == HistoryNeeds::ThoughtSignature
        && let Some(first) = tool_calls.first_mut()
    {
        let google = json!({ "thought_signature": "skip_thought_signature_validator" });
        first.extra.get_or_insert(Cow::Owned(json!({ "extra_content": { "google": google } })));
    }
    let needs_reasoning =
        history_needs == HistoryNeeds::Reasoning && adjustments.sends("reasoning_content");
    let placeholder = needs_reasoning.then_some("");
    Some(Message::Assistant {
        content: replayed("content").and_then(Value::as_str).or(content),
        tool_calls,
        reasoning_content: replayed("reasoning_content").and_then(Value::as_str).or(placeholder),
        reasoning: replayed("reasoning"),
        reasoning_details: replayed("reasoning_details"),
    })
}
