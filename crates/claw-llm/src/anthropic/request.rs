//! The body of a request. Its types borrow from the conversation, so that no text is copied.

use std::borrow::Cow;

use claw_protocol::transcript::{Answer, Entry, Input, ToolCall};
use serde::Serialize;
use serde_json::{Map, Value, value::RawValue};

use crate::{
    client::Call,
    wire::{self, BLANK_PLACEHOLDER, Base64, CallIds},
};

/// Which earlier answers are sent with their thinking. Each choice is an unbroken run, since the API refuses a gap.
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
    system: Vec<CacheableBlock<'a>>,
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
    content: Vec<CacheableBlock<'a>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    User,
    Assistant,
}

/// A block, at whose end the provider may be asked to cache the prompt.
#[derive(Serialize)]
struct CacheableBlock<'a> {
    #[serde(flatten)]
    block: Block<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheControl>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum CacheControl {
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
    ids: CallIds<'a>,
}

impl<'a> Body<'a> {
    pub(super) fn new(call: &Call<'a>, thinking: Thinking) -> Self {
        let Call { provider, model, request, adjustments } = *call;
        let entries = request.entries;
        let thinking_from = match thinking {
            Thinking::All => 0,
            Thinking::ThisTurn => {
                entries.iter().rposition(|entry| matches!(entry, Entry::User(_))).unwrap_or(0)
            }
            Thinking::None => entries.len(),
        };
        let mut conversation = Conversation::default();
        for (at, entry) in entries.iter().enumerate() {
            match entry {
                Entry::User(input) => conversation.add_input(input),
                Entry::Assistant(answer) => {
                    let layout =
                        wire::replay(answer, &provider.name).filter(|_| at >= thinking_from);
                    conversation.add_answer(
                        answer,
                        layout.and_then(Value::as_array).map_or(&[], Vec::as_slice),
                    );
                }
                Entry::Tool(result) => {
                    let block = Block::ToolResult {
                        tool_use_id: conversation.ids.for_result(&result.call_id),
                        content: if result.text.trim().is_empty() {
                            BLANK_PLACEHOLDER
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
        let mut system: Vec<_> =
            text(request.system).map(CacheableBlock::from).into_iter().collect();
        if call.marks_cache() {
            // The system prompt's cache serves every chat of an agent. The newest block's serves this chat's next
            // request.
            let newest = messages.last_mut().and_then(|message| message.content.last_mut());
            for cacheable in system.iter_mut().chain(newest) {
                cacheable.cache_control = Some(CacheControl::Ephemeral);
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
        blocks.any(|cacheable| matches!(cacheable.block, Block::Thinking(_)))
    }
}

impl<'a> Conversation<'a> {
    fn add_input(&mut self, input: &'a Input) {
        for image in &input.images {
            let source = Source { media_type: image.media_type, data: Base64(&image.bytes) };
            self.push(Role::User, Block::Image { source });
        }
        match text(&input.text) {
            Some(block) => self.push(Role::User, block),
            None if input.images.is_empty() => {
                self.push(Role::User, Block::Text { text: BLANK_PLACEHOLDER })
            }
            None => {}
        }
    }

    /// Adds an answer's blocks in the order that `layout`, its replay data, records.
    fn add_answer(&mut self, answer: &'a Answer, layout: &'a [Value]) {
        if answer.text.trim().is_empty() && answer.calls.is_empty() {
            return;
        }
        let mut words = answer.text.as_str();
        let mut calls = answer.calls.iter();
        for layout_entry in layout {
            match layout_entry["type"].as_str() {
                Some("text") => {
                    let len = layout_entry["len"].as_u64().and_then(|len| len.try_into().ok());
                    let (piece, rest) =
                        len.and_then(|len| words.split_at_checked(len)).unwrap_or((words, ""));
                    self.add_text(piece);
                    words = rest;
                }
                Some("tool_use") => {
                    if let Some(call) = calls.next() {
                        self.add_call(call);
                    }
                }
                _ => self.push(Role::Assistant, Block::Thinking(layout_entry)),
            }
        }
        self.add_text(words);
        calls.for_each(|call| self.add_call(call));
    }

    fn add_text(&mut self, words: &'a str) {
        if let Some(block) = text(words) {
            self.push(Role::Assistant, block);
        }
    }

    fn add_call(&mut self, call: &'a ToolCall) {
        let id = self.ids.for_call(&call.id, wire::is_valid_name(&call.id));
        let block = Block::ToolUse {
            id,
            name: wire::valid_name(call),
            input: wire::as_object(&call.arguments),
        };
        self.push(Role::Assistant, block);
    }

    fn push(&mut self, role: Role, block: Block<'a>) {
        if self.messages.is_empty() && role == Role::Assistant {
            self.push(Role::User, Block::Text { text: BLANK_PLACEHOLDER });
        }
        match self.messages.last_mut().filter(|last| last.role == role) {
            Some(last) => last.content.push(block.into()),
            None => self.messages.push(Message { role, content: vec![block.into()] }),
        }
    }

    /// Newer models refuse a conversation that does not end with the user.
    fn end(mut self) -> Vec<Message<'a>> {
        if self.messages.last().is_none_or(|last| last.role != Role::User) {
            self.push(Role::User, Block::Text { text: BLANK_PLACEHOLDER });
        }
        self.messages
    }
}

impl<'a> From<Block<'a>> for CacheableBlock<'a> {
    fn from(block: Block<'a>) -> Self {
        Self { block, cache_control: None }
    }
}

fn text(text: &str) -> Option<Block<'_>> {
    wire::non_blank(text).map(|text| Block::Text { text })
}
