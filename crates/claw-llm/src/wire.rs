//! What all APIs need done to a conversation on its way out, and to an answer on its way in.

use std::{borrow::Cow, collections::HashSet};

use base64::{display::Base64Display, engine::general_purpose::STANDARD};
use claw_protocol::transcript::{Answer, Image, ToolCall};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value, value::RawValue};

use crate::{Failure, ModelError};

/// The most tool calls in one answer.
pub const MAX_CALLS: usize = 128;

/// Goes where an API demands words from the user and there are none.
pub(crate) const NO_WORDS: &str = "(no text)";

/// A string that is borrowed unless it holds escapes. Serde would copy a bare `Cow` inside an `Option`.
#[derive(Deserialize)]
pub(crate) struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Bytes that are written as Base64, without a copy.
pub(crate) struct Base64<'a>(pub &'a [u8]);

/// Gives the calls of one request ids that are distinct and that its API accepts, whoever made them.
///
/// An id depends only on what comes before it, so a conversation that grows keeps its cached prefix.
#[derive(Default)]
pub(crate) struct Ids<'a> {
    taken: HashSet<Cow<'a, str>>,
    /// The calls whose results are yet to come, by their stored ids.
    open: Vec<(&'a str, Cow<'a, str>)>,
}

/// Returns the text of a field, which is empty if the field is missing or null.
pub(crate) fn text<'a>(field: &'a Option<Text<'_>>) -> &'a str {
    field.as_ref().map_or("", |text| &text.0)
}

/// Returns `text` unless it is blank, which the APIs refuse.
pub(crate) fn words(text: &str) -> Option<&str> {
    (!text.trim().is_empty()).then_some(text)
}

impl Serialize for Base64<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Base64Display::new(self.0, &STANDARD))
    }
}

/// Writes an image as a `data:` URL.
pub(crate) fn data_url<S: Serializer>(image: &&Image, serializer: S) -> Result<S::Ok, S::Error> {
    let data = Base64Display::new(&image.bytes, &STANDARD);
    serializer.collect_str(&format_args!("data:{};base64,{data}", image.media_type))
}

/// Writes what [`object`] returned, with an empty object for `None`.
pub(crate) fn object_or_empty<S: Serializer>(
    arguments: &Option<&RawValue>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match arguments {
        Some(object) => object.serialize(serializer),
        None => Map::new().serialize(serializer),
    }
}

impl<'a> Ids<'a> {
    pub(crate) fn of_call(&mut self, stored: &'a str, acceptable: bool) -> Cow<'a, str> {
        let mut id = Cow::Borrowed(stored);
        let mut number = self.taken.len();
        if !acceptable || stored.is_empty() {
            id = format!("call_{number}").into();
        }
        while !self.taken.insert(id.clone()) {
            number += 1;
            id = format!("call_{number}").into();
        }
        self.open.push((stored, id.clone()));
        id
    }

    pub(crate) fn of_result(&mut self, stored: &'a str) -> Cow<'a, str> {
        let call = self.open.iter().position(|(id, _)| *id == stored);
        call.map_or(Cow::Borrowed(stored), |at| self.open.remove(at).1)
    }
}

/// Returns whether all APIs take `word` as a name or an id.
pub(crate) fn is_plain(word: &str) -> bool {
    (1..=64).contains(&word.len()) && word.chars().all(is_plain_char)
}

/// Returns a call's name in a form that the APIs take. A name that a model made up must not spoil its session.
pub(crate) fn name(call: &ToolCall) -> Cow<'_, str> {
    if is_plain(&call.name) {
        return Cow::Borrowed(&call.name);
    }
    let name = if call.name.is_empty() { "unnamed" } else { &call.name };
    name.chars().take(64).map(|c| if is_plain_char(c) { c } else { '_' }).collect()
}

/// Returns `arguments` if they are a JSON object. Servers refuse anything else, even in history.
pub(crate) fn object(arguments: &str) -> Option<&RawValue> {
    serde_json::from_str::<&RawValue>(arguments).ok().filter(|json| json.get().starts_with('{'))
}

/// Returns what `provider` left with `answer`, and nothing that another did.
pub(crate) fn replay<'a>(answer: &'a Answer, provider: &str) -> Option<&'a Value> {
    answer.replay.as_ref().filter(|replay| replay.provider == provider).map(|replay| &replay.data)
}

/// Leaves out a call that the length limit cut off, and gives the others arguments and ids of their own.
pub(crate) fn settle(calls: &mut Vec<ToolCall>, truncated: bool) {
    calls.pop_if(|last| truncated && object(&last.arguments).is_none());
    let mut seen = HashSet::new();
    for call in calls {
        if call.arguments.trim().is_empty() {
            call.arguments = "{}".into();
        }
        while call.id.is_empty() || !seen.insert(call.id.clone()) {
            call.id = format!("call_{:016x}", fastrand::u64(..));
        }
    }
}

/// Starts another call, if there is room for one.
pub(crate) fn open_call(calls: &mut Vec<ToolCall>) -> Result<(), ModelError> {
    push_call(calls, ToolCall { id: String::new(), name: String::new(), arguments: String::new() })
}

/// Adds a call, if there is room for one.
pub(crate) fn push_call(calls: &mut Vec<ToolCall>, call: ToolCall) -> Result<(), ModelError> {
    if calls.len() >= MAX_CALLS {
        let message = format!("the answer has more than {MAX_CALLS} tool calls");
        return Err(ModelError::new(Failure::Rejected, message));
    }
    calls.push(call);
    Ok(())
}

/// Returns the tokens of an answer. Gemini counts its thinking only in the total.
pub(crate) fn output_tokens(input: u64, output: Option<u64>, total: Option<u64>) -> u64 {
    output.unwrap_or(0).max(total.unwrap_or(0).saturating_sub(input))
}

/// Returns whether an answer that stopped for `reason` ran into the length limit, or why it is no answer at all.
pub(crate) fn is_truncated(reason: &str) -> Result<bool, ModelError> {
    // Gemini writes its own reason in capitals, sometimes after OpenAI's: `content_filter: SPII`.
    let lower = reason.to_ascii_lowercase();
    for word in lower.rsplit(':').map(str::trim) {
        let kind = match word {
            "length" | "max_tokens" | "max_output_tokens" | "model_length" | "pause_turn" => {
                return Ok(true);
            }
            "content_filter"
            | "sensitive"
            | "refusal"
            | "schema_enforcement_failed"
            | "safety"
            | "recitation"
            | "blocklist"
            | "prohibited_content"
            | "spii"
            | "image_safety"
            | "missing_thought_signature" => Failure::Rejected,
            "model_context_window_exceeded" => Failure::Overflow,
            "error"
            | "aborted"
            | "network_error"
            | "insufficient_system_resource"
            | "malformed_function_call"
            | "malformed_response"
            | "unexpected_tool_call" => Failure::Unavailable,
            _ => continue,
        };
        return Err(ModelError::new(kind, format!("the provider stopped the answer: {reason}")));
    }
    Ok(false)
}

fn is_plain_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}
