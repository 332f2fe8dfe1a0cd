//! Estimates how many tokens the parts of a request take. The estimates are meant to be on the high side for any tokenizer.

use claw_protocol::{tool::ToolSpec, transcript::Entry};
use serde_json::Value;

/// What one scaled picture takes with most providers.
pub(super) const IMAGE_TOKENS: usize = 1500;

/// Counts three bytes as one token, which makes one token for each Chinese character.
pub(super) fn text_tokens(text: &str) -> usize {
    text.len().div_ceil(3)
}

/// Estimates the tokens of a tool's definition.
pub(super) fn tool_tokens(tool: &ToolSpec) -> usize {
    20 + text_tokens(&tool.name)
        + text_tokens(&tool.description)
        + text_tokens(tool.parameters.get())
}

/// Estimates the tokens of `entries`, including their images, tool calls and reasoning.
pub(super) fn tokens(entries: &[Entry]) -> usize {
    let extra = |entry: &Entry| match entry {
        Entry::User(input) => IMAGE_TOKENS * input.images.len(),
        Entry::Assistant(answer) => {
            let calls = answer.calls.iter().map(|call| 20 + text_tokens(&call.arguments));
            let reasoning = answer.replay.iter().map(|replay| json_tokens(&replay.data));
            calls.chain(reasoning).sum()
        }
        Entry::Tool(_) => 10,
    };
    entries.iter().map(|entry| 8 + text_tokens(entry.text()) + extra(entry)).sum()
}

fn json_tokens(value: &Value) -> usize {
    match value {
        Value::String(text) => text_tokens(text),
        Value::Array(items) => items.iter().map(json_tokens).sum(),
        Value::Object(fields) => fields.values().map(json_tokens).sum(),
        _ => 0,
    }
}
