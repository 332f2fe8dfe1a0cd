//! The answer, put together from events or read from one message.

use std::collections::BTreeMap;

use claw_protocol::transcript::{Answer, Replay, ToolCall};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json, value::RawValue};

use crate::{
    Completion, ModelError, Usage,
    endpoint::Reader,
    fault,
    wire::{self, Text, text},
};

/// Collects the pieces of one answer as they arrive.
#[derive(Default)]
pub(crate) struct AnswerBuilder {
    /// By their `index`, and then in the order of their starts: a relay may use an index twice, or give none.
    blocks: BTreeMap<(usize, usize), Block>,
    calls: Vec<ToolCall>,
    /// Whether it ran into the length limit, once it has stopped.
    truncated: Option<bool>,
    tokens: Option<Tokens>,
}

enum Block {
    Text(String),
    Thinking {
        thinking: String,
        signature: String,
    },
    Redacted(String),
    /// A tool call: its index in `calls`, and the `input` of its start event, which is used only if no deltas follow.
    Call {
        at: usize,
        input: String,
    },
}

/// Any event, or a whole message. It is one flat type, because serde would copy the input to read a tagged enum.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    index: Option<usize>,
    message: Option<Box<Event<'a>>>,
    content: Option<Vec<Piece<'a>>>,
    content_block: Option<Piece<'a>>,
    delta: Option<Piece<'a>>,
    stop_reason: Option<Text<'a>>,
    usage: Option<Tokens>,
    error: Option<IgnoredAny>,
}

/// The start of a content block, or a delta that extends one.
#[derive(Deserialize)]
struct Piece<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    text: Option<Text<'a>>,
    thinking: Option<Text<'a>>,
    signature: Option<Text<'a>>,
    data: Option<Text<'a>>,
    id: Option<Text<'a>>,
    name: Option<Text<'a>>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
    partial_json: Option<Text<'a>>,
    stop_reason: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
struct Tokens {
    input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

impl Reader for AnswerBuilder {
    fn event(&mut self, data: &[u8]) -> Result<(), ModelError> {
        // Relays add OpenAI's end marker.
        if data == b"[DONE]" {
            self.end_without_reason();
            return Ok(());
        }
        let event = match parse(data) {
            Err(_) if is_new_kind(data) => return Ok(()),
            event => event?,
        };
        let index = event.index.unwrap_or(0);
        self.record_usage(event.usage.or(event.message.and_then(|message| message.usage)));
        match (text(&event.kind), event.content_block.or(event.delta)) {
            ("content_block_start", Some(piece)) => self.start(index, &piece)?,
            ("content_block_delta", Some(piece)) => self.extend(index, &piece),
            ("message_delta", Some(piece)) => self.stop(&piece.stop_reason)?,
            ("message_stop", _) => self.end_without_reason(),
            ("error", _) => return Err(fault::from_success_body(data)),
            _ => {}
        }
        Ok(())
    }

    fn document(&mut self, body: &[u8]) -> Result<(), ModelError> {
        let message = parse(body)?;
        let content = message.content.ok_or_else(|| fault::from_success_body(body))?;
        content.iter().enumerate().try_for_each(|(index, piece)| self.start(index, piece))?;
        self.record_usage(message.usage);
        self.stop(&message.stop_reason)
    }

    fn text_so_far(&self) -> String {
        self.blocks
            .values()
            .map(|block| if let Block::Text(text) = block { text } else { "" })
            .collect()
    }

    fn reasoning_so_far(&self) -> String {
        self.blocks
            .values()
            .map(|block| if let Block::Thinking { thinking, .. } = block { thinking } else { "" })
            .collect()
    }

    fn has_stopped(&self) -> bool {
        self.truncated.is_some()
    }
}

impl AnswerBuilder {
    pub(crate) fn finish(mut self, provider: &str) -> Completion {
        let truncated = self.truncated.unwrap_or(false);
        let has_thinking = self
            .blocks
            .values()
            .any(|block| matches!(block, Block::Thinking { .. } | Block::Redacted(_)));
        let data = has_thinking.then(|| self.blocks.values().map(Block::replay_entry).collect());
        let mut words = String::new();
        let cut_off = self.blocks.keys().last().copied().filter(|_| truncated);
        for (key, block) in self.blocks {
            match block {
                Block::Text(text) => words.push_str(&text),
                // Even a call that was cut off has an object as `input`. Using that would make the call look complete.
                Block::Call { at, input } if cut_off != Some(key) => {
                    if let Some(call) =
                        self.calls.get_mut(at).filter(|call| call.arguments.is_empty())
                    {
                        call.arguments = input;
                    }
                }
                _ => {}
            }
        }
        wire::finish_calls(&mut self.calls, truncated);
        let mut answer = Answer::new(words, self.calls);
        answer.replay = data.map(|data| Replay { provider: provider.into(), data });
        Completion {
            answer,
            truncated,
            usage: self.tokens.map(Usage::from),
            ..Completion::default()
        }
    }

    fn start(&mut self, index: usize, piece: &Piece<'_>) -> Result<(), ModelError> {
        let block = match text(&piece.kind) {
            "text" => Block::Text(String::new()),
            "thinking" => Block::Thinking { thinking: String::new(), signature: String::new() },
            "redacted_thinking" => Block::Redacted(text(&piece.data).into()),
            "tool_use" => {
                let at = self.calls.len();
                wire::open_call(&mut self.calls)?;
                Block::Call { at, input: piece.input.map_or("", RawValue::get).into() }
            }
            // The provider's own tools, which only `extra_body` can switch on.
            _ => return Ok(()),
        };
        self.blocks.insert((index, self.blocks.len()), block);
        self.extend(index, piece);
        Ok(())
    }

    fn extend(&mut self, index: usize, piece: &Piece<'_>) {
        let latest = self.blocks.range_mut((index, 0)..=(index, usize::MAX)).next_back();
        match latest.map(|(_, block)| block) {
            Some(Block::Text(words)) => words.push_str(text(&piece.text)),
            Some(Block::Thinking { thinking, signature }) => {
                thinking.push_str(text(&piece.thinking));
                signature.push_str(text(&piece.signature));
            }
            Some(Block::Call { at, .. }) => {
                let call = &mut self.calls[*at];
                call.id.push_str(text(&piece.id));
                call.name.push_str(text(&piece.name));
                call.arguments.push_str(text(&piece.partial_json));
            }
            // Text is kept even if its block had no start event.
            None if piece.text.is_some() => {
                let key = (index, self.blocks.len());
                self.blocks.insert(key, Block::Text(text(&piece.text).into()));
            }
            Some(Block::Redacted(_)) | None => {}
        }
    }

    fn stop(&mut self, reason: &Option<Text<'_>>) -> Result<(), ModelError> {
        if reason.is_some() {
            self.truncated = Some(wire::is_truncated(text(reason))?);
        }
        Ok(())
    }

    /// Takes an end marker as the end of an answer that has begun, since not every relay gives a stop reason.
    fn end_without_reason(&mut self) {
        if !self.blocks.is_empty() {
            self.truncated.get_or_insert(false);
        }
    }

    /// The counts are running totals, and a later event may leave some out.
    fn record_usage(&mut self, new: Option<Tokens>) {
        let Some(new) = new else { return };
        let old = self.tokens.take().unwrap_or_default();
        self.tokens = Some(Tokens {
            input_tokens: new.input_tokens.or(old.input_tokens),
            cache_read_input_tokens: new.cache_read_input_tokens.or(old.cache_read_input_tokens),
            cache_creation_input_tokens: new
                .cache_creation_input_tokens
                .or(old.cache_creation_input_tokens),
            output_tokens: new.output_tokens.or(old.output_tokens),
        });
    }
}

impl Block {
    /// Returns its entry in the replay data.
    fn replay_entry(&self) -> Value {
        match self {
            Self::Text(text) => json!({ "type": "text", "len": text.len() }),
            Self::Thinking { thinking, signature } => {
                json!({ "type": "thinking", "thinking": thinking, "signature": signature })
            }
            Self::Redacted(data) => json!({ "type": "redacted_thinking", "data": data }),
            Self::Call { .. } => json!({ "type": "tool_use" }),
        }
    }
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        let prompt = [
            tokens.input_tokens,
            tokens.cache_read_input_tokens,
            tokens.cache_creation_input_tokens,
        ];
        Self {
            input: prompt.into_iter().flatten().fold(0, u64::saturating_add),
            cached: tokens.cache_read_input_tokens.unwrap_or(0),
            output: tokens.output_tokens.unwrap_or(0),
        }
    }
}

fn parse(json: &[u8]) -> Result<Event<'_>, ModelError> {
    let event = serde_json::from_slice::<Event<'_>>(json).ok();
    event.filter(|event| event.error.is_none()).ok_or_else(|| fault::from_success_body(json))
}

/// Returns whether `json` is a kind of event that this client does not read, and so may have any shape.
fn is_new_kind(json: &[u8]) -> bool {
    let read =
        ["message_start", "message_delta", "content_block_start", "content_block_delta", "error"];
    serde_json::from_slice::<Value>(json).is_ok_and(|event| {
        event["error"].is_null() && event["type"].as_str().is_some_and(|kind| !read.contains(&kind))
    })
}
