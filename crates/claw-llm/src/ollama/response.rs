//! The answer, which comes as one JSON object a line. One that is not streamed is a single such line.

use claw_protocol::transcript::{Answer, Replay, ToolCall};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{json, value::RawValue};

use crate::{
    Completion, ModelError, Usage,
    endpoint::Reader,
    fault,
    wire::{self, Text, text},
};

/// Collects the pieces of one answer as they arrive.
#[derive(Default)]
pub(crate) struct AnswerBuilder {
    text: String,
    thinking: String,
    calls: Vec<ToolCall>,
    /// Whether it ran into the length limit, once it has stopped.
    truncated: Option<bool>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    message: Option<Message<'a>>,
    done: Option<bool>,
    done_reason: Option<Text<'a>>,
    prompt_eval_count: Option<u64>,
    eval_count: Option<u64>,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    content: Option<Text<'a>>,
    thinking: Option<Text<'a>>,
    tool_calls: Option<Vec<FunctionCall<'a>>>,
}

/// Calls come whole. Older versions give them no id.
#[derive(Deserialize)]
struct FunctionCall<'a> {
    #[serde(borrow)]
    id: Option<Text<'a>>,
    function: Function<'a>,
}

#[derive(Deserialize)]
struct Function<'a> {
    #[serde(borrow)]
    name: Option<Text<'a>>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

impl Reader for AnswerBuilder {
    const READS_JSON_LINES: bool = true;

    fn event(&mut self, data: &[u8]) -> Result<(), ModelError> {
        let chunk = serde_json::from_slice::<Chunk<'_>>(data).ok();
        let chunk = chunk.filter(|chunk| {
            chunk.error.is_none() && (chunk.message.is_some() || chunk.done.is_some())
        });
        let chunk = chunk.ok_or_else(|| fault::from_success_body(data))?;

        let message = chunk.message.unwrap_or_default();
        self.text.push_str(text(&message.content));
        self.thinking.push_str(text(&message.thinking));
        for FunctionCall { id, function } in message.tool_calls.into_iter().flatten() {
            let call = ToolCall {
                id: text(&id).into(),
                name: text(&function.name).into(),
                arguments: function.arguments.map_or("{}", RawValue::get).into(),
            };
            wire::push_call(&mut self.calls, call)?;
        }
        if chunk.done == Some(true) {
            self.truncated = Some(wire::is_truncated(text(&chunk.done_reason))?);
            let output = chunk.eval_count.unwrap_or(0);
            self.usage = chunk.prompt_eval_count.map(|input| Usage { input, cached: 0, output });
        }
        Ok(())
    }

    fn document(&mut self, body: &[u8]) -> Result<(), ModelError> {
        self.event(body)
    }

    fn has_stopped(&self) -> bool {
        self.truncated.is_some()
    }

    fn reasoning_so_far(&self) -> String {
        self.thinking.clone()
    }

    fn text_so_far(&self) -> String {
        self.text.clone()
    }
}

impl AnswerBuilder {
    pub(crate) fn finish(mut self, provider: &str) -> Completion {
        let truncated = self.truncated.unwrap_or(false);
        wire::finish_calls(&mut self.calls, truncated);
        let mut answer = Answer::new(self.text, self.calls);
        answer.replay = (!self.thinking.is_empty()).then(|| Replay {
            provider: provider.into(),
            data: json!({ "thinking": self.thinking }),
        });
        Completion { answer, truncated, usage: self.usage, ..Completion::default() }
    }
}
