//! The request, borrowed from the conversation.

use std::borrow::Cow;

use claw_protocol::transcript::{Answer, Entry, Input, ToolCall};
use serde::Serialize;
use serde_json::{Map, Value, value::RawValue};

use crate::{
    client::Call,
    wire::{self, Base64, Ids, NO_WORDS},
};

/// Which answers go back with their thinking. None of these leaves a gap, which the API refuses.
#[derive(Clone, Copy)]
pub(super) enum Thinking {
    All,
    ThisTurn,
    None,
}

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    max_tokens: u32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Marked<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    stream: bool,
    #[serde(flatten)]
    extra: &'a Map<String, Value>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a RawValue,
}

#[derive(Serialize)]
struct Message<'a> {
    role: Role,
    content: Vec<Marked<'a>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    User,
    Assistant,
}

/// A block, at whose end the provider may be asked to cache the prompt.
#[derive(Serialize)]
struct Marked<'a> {
    #[serde(flatten)]
    block: Block<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Cache>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Cache {
    Ephemeral,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Source<'a>,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: Cow<'a, str>,
        #[serde(serialize_with = "wire::object_or_empty")]
        input: Option<&'a RawValue>,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: &'a str,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    #[serde(untagged)]
    Thinking(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: Base64<'a>,
}

/// Messages that start with the user's, alternate, and hold no blank text.
#[derive(Default)]
struct Conversation<'a> {
    messages: Vec<Message<'a>>,
    ids: Ids<'a>,
}

impl<'a> Body<'a> {
    pub(super) fn new(call: &Call<'a>, thinking: Thinking) -> Self {
        let Call { provider, model, request, adjustments } = *call;
        let entries = request.entries;
        let thinking_from = match thinking {
            Thinking::All => 0,
            Thinking::ThisTurn => {
                entries.iter().rposition(|e| matches!(e, Entry::User(_))).unwrap_or(0)
            }
            Thinking::None => entries.len(),
        };
        let mut conversation = Conversation::default();
        for (at, entry) in entries.iter().enumerate() {
            match entry {
                Entry::User(input) => conversation.input(input),
                Entry::Assistant(answer) => {
                    let layout =
                        wire::replay(answer, &provider.name).filter(|_| at >= thinking_from);
                    conversation
                        .answer(answer, layout.and_then(Value::as_array).map_or(&[], |list| list));
                }
                Entry::Tool(result) => {
                    let block = Block::ToolResult {
                        tool_use_id: conversation.ids.of_result(&result.call_id),
                        content: if result.text.trim().is_empty() {
                            NO_WORDS
                        } else {
                            &result.text
                        },
                        is_error: result.is_error,
                    };
                    conversation.push(Role::User, block);
                }
            }
        }
        let mut messages = conversation.end();
        let mut system: Vec<_> = text(request.system).map(Marked::from).into_iter().collect();
        if call.marks_cache() {
            // The first mark serves every chat of an agent, and the second the next request of this one.
            let newest = messages.last_mut().and_then(|message| message.content.last_mut());
            for marked in system.iter_mut().chain(newest) {
                marked.cache_control = Some(Cache::Ephemeral);
            }
        }
        let tools = request.tools.iter().map(|tool| Tool {
            name: &tool.name,
            description: &tool.description,
            input_schema: &tool.parameters,
        });
        Self {
            model,
            max_tokens: request.max_tokens.min(adjustments.max_tokens.unwrap_or(u32::MAX)),
            system,
            tools: tools.collect(),
            messages,
            temperature: call.temperature(),
            stream: provider.settings.stream,
            extra: &provider.settings.extra_body,
        }
    }

    pub(super) fn has_thinking(&self) -> bool {
        let mut blocks = self.messages.iter().flat_map(|message| &message.content);
        blocks.any(|marked| matches!(marked.block, Block::Thinking(_)))
    }
}

impl<'a> Conversation<'a> {
    fn input(&mut self, input: &'a Input) {
        for image in &input.images {
            let source = Source { media_type: image.media_type, data: Base64(&image.bytes) };
            self.push(Role::User, Block::Image { source });
        }
        match text(&input.text) {
            Some(block) => self.push(Role::User, block),
            None if input.images.is_empty() => {
                self.push(Role::User, Block::Text { text: NO_WORDS })
            }
            None => {}
        }
    }

    fn answer(&mut self, answer: &'a Answer, layout: &'a [Value]) {
        if answer.text.trim().is_empty() && answer.calls.is_empty() {
            return;
        }
        let mut words = answer.text.as_str();
        let mut calls = answer.calls.iter();
        for place in layout {
            match place["type"].as_str() {
                Some("text") => {
                    let len = place["len"].as_u64().and_then(|len| len.try_into().ok());
                    let (piece, rest) =
                        len.and_then(|len| words.split_at_checked(len)).unwrap_or((words, ""));
                    self.words(piece);
                    words = rest;
                }
                Some("tool_use") => calls.next().into_iter().for_each(|call| self.call(call)),
                _ => self.push(Role::Assistant, Block::Thinking(place)),
            }
        }
        self.words(words);
        calls.for_each(|call| self.call(call));
    }

    fn words(&mut self, words: &'a str) {
        if let Some(block) = text(words) {
            self.push(Role::Assistant, block);
        }
    }

    fn call(&mut self, call: &'a ToolCall) {
        let id = self.ids.of_call(&call.id, wire::is_plain(&call.id));
        let block =
            Block::ToolUse { id, name: wire::name(call), input: wire::object(&call.arguments) };
        self.push(Role::Assistant, block);
    }

    fn push(&mut self, role: Role, block: Block<'a>) {
        if self.messages.is_empty() && role == Role::Assistant {
            self.push(Role::User, Block::Text { text: NO_WORDS });
        }
        match self.messages.last_mut().filter(|last| last.role == role) {
            Some(last) => last.content.push(block.into()),
            None => self.messages.push(Message { role, content: vec![block.into()] }),
        }
    }

    /// Newer models refuse a conversation that does not end with the user.
    fn end(mut self) -> Vec<Message<'a>> {
        if self.messages.last().is_none_or(|last| last.role != Role::User) {
            self.push(Role::User, Block::Text { text: NO_WORDS });
        }
        self.messages
    }
}

impl<'a> From<Block<'a>> for Marked<'a> {
    fn from(block: Block<'a>) -> Self {
        Self { block, cache_control: None }
    }
}

fn text(text: &str) -> Option<Block<'_>> {
    wire::words(text).map(|text| Block::Text { text })
}
