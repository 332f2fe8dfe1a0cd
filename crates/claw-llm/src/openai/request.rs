//! The request, borrowed from the conversation.

use std::borrow::Cow;

use base64::{display::Base64Display, engine::general_purpose::STANDARD};
use claw_protocol::transcript::{Answer, Entry, Image, Input};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json, value::RawValue};

use crate::{
    HistoryNeeds, LimitField, Request,
    provider::Provider,
    wire::{self, Ids, NO_WORDS},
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
enum Tool<'a> {
    Function { name: &'a str, description: &'a str, parameters: &'a RawValue },
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Content<'a>,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_content: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning: Option<&'a Value>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_details: Option<&'a Value>,
    },
    Tool {
        tool_call_id: Cow<'a, str>,
        content: &'a str,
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
    Text { text: &'a str },
    ImageUrl { image_url: ImageUrl<'a> },
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    #[serde(serialize_with = "data_url")]
    url: &'a Image,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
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
    pub(super) fn new(provider: &'a Provider, model: &'a str, request: &Request<'a>) -> Self {
        let mut ids = Ids::default();
        let mut messages = Vec::with_capacity(request.entries.len() + 1);
        if !request.system.trim().is_empty() {
            messages.push(Message::System { content: request.system });
        }
        messages.extend(request.entries.iter().filter_map(|entry| match entry {
            Entry::User(input) => Some(Message::User { content: content(input) }),
            Entry::Assistant(answer) => assistant(answer, provider, &mut ids),
            Entry::Tool(result) => Some(Message::Tool {
                tool_call_id: ids.of_result(&result.call_id),
                content: words(&result.text).unwrap_or(NO_WORDS),
            }),
        }));
        let tools = request.tools.iter().map(|tool| Tool::Function {
            name: &tool.name,
            description: &tool.description,
            parameters: &tool.parameters,
        });
        let settings = &provider.settings;
        let limit = |field| (provider.limit_field == field).then_some(request.max_tokens);
        Self {
            model,
            messages,
            tools: tools.collect(),
            max_tokens: limit(LimitField::MaxTokens),
            max_completion_tokens: limit(LimitField::MaxCompletionTokens),
            temperature: request.temperature,
            stream: settings.stream,
            stream_options: (settings.stream && settings.stream_usage)
                .then_some(StreamOptions { include_usage: true }),
            extra: &settings.extra_body,
        }
    }
}

fn content(input: &Input) -> Content<'_> {
    if input.images.is_empty() {
        return Content::Text(words(&input.text).unwrap_or(NO_WORDS));
    }
    let text = words(&input.text).map(|text| Part::Text { text });
    let images = input.images.iter().map(|url| Part::ImageUrl { image_url: ImageUrl { url } });
    Content::Parts(text.into_iter().chain(images).collect())
}

/// Returns `None` for an answer with neither words nor calls, which servers refuse.
fn assistant<'a>(
    answer: &'a Answer,
    provider: &Provider,
    ids: &mut Ids<'a>,
) -> Option<Message<'a>> {
    let content = words(&answer.text);
    if content.is_none() && answer.calls.is_empty() {
        return None;
    }
    let replay = wire::replay(answer, &provider.name);
    let kept = |field: &str| replay?.get(field);
    let calls = answer.calls.iter().map(|call| Call {
        // The provider's own reasoning may refer to its own ids, however long.
        id: ids.of_call(&call.id, replay.is_some() || call.id.len() <= MAX_ID_LEN),
        function: Function {
            name: wire::name(call),
            arguments: wire::object(&call.arguments).map_or("{}", RawValue::get),
        },
        extra: kept("calls").and_then(|calls| calls.get(&call.id)).map(Cow::Borrowed),
    });
    let mut tool_calls: Vec<_> = calls.collect();
    // Gemini signs only the first call of a round, and checks only that one.
    if provider.history_needs == HistoryNeeds::ThoughtSignature
        && let Some(first) = tool_calls.first_mut()
    {
        let google = json!({ "thought_signature": "skip_thought_signature_validator" });
        first.extra.get_or_insert(Cow::Owned(json!({ "extra_content": { "google": google } })));
    }
    let placeholder = (provider.history_needs == HistoryNeeds::Reasoning).then_some("");
    Some(Message::Assistant {
        content,
        tool_calls,
        reasoning_content: kept("reasoning_content").and_then(Value::as_str).or(placeholder),
        reasoning: kept("reasoning"),
        reasoning_details: kept("reasoning_details"),
    })
}

fn words(text: &str) -> Option<&str> {
    (!text.trim().is_empty()).then_some(text)
}

fn data_url<S: Serializer>(image: &&Image, serializer: S) -> Result<S::Ok, S::Error> {
    let data = Base64Display::new(&image.bytes, &STANDARD);
    serializer.collect_str(&format_args!("data:{};base64,{data}", image.media_type))
}
