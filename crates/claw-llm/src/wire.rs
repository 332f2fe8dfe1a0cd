//! Helpers that the clients of all APIs share, for writing a conversation and for reading an answer.

use std::{borrow::Cow, collections::HashSet};

use base64::{display::Base64Display, engine::general_purpose::STANDARD};
use claw_protocol::transcript::{Answer, Image, ToolCall};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value, value::RawValue};

use crate::{Failure, ModelError};

/// The most tool calls in one answer.
pub const MAX_CALLS: usize = 128;

/// Is sent in place of blank text, which the APIs refuse.
pub(crate) const BLANK_PLACEHOLDER: &str = "(no text)";

/// A string that is borrowed unless it holds escapes. Serde would copy a bare `Cow` inside an `Option`.
#[derive(Deserialize)]
pub(crate) struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Bytes that are written as Base64, without a copy.
pub(crate) struct Base64<'a>(pub &'a [u8]);

/// Gives the calls of one request ids that are distinct and that its API accepts, whoever made them.
///
/// An id depends only on what comes before it, so a conversation that grows keeps its cached prefix.
#[derive(Default)]
pub(crate) struct CallIds<'a> {
    taken: HashSet<Cow<'a, str>>,
    /// The calls whose results are yet to come, by their stored ids.
    open: Vec<(&'a str, Cow<'a, str>)>,
}

/// Returns the text of a field, which is empty if the field is missing or null.
pub(crate) fn text<'a>(field: &'a Option<Text<'_>>) -> &'a str {
    field.as_ref().map_or("", |text| &text.0)
}

/// Returns `text` unless it is blank, which the APIs refuse.
pub(crate) fn non_blank(text: &str) -> Option<&str> {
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

/// Writes what [`as_object`] returned, with an empty object for `None`.
pub(crate) fn object_or_empty<S: Serializer>(
    arguments: &Option<&RawValue>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match arguments {
        Some(object) => object.serialize(serializer),
        None => Map::new().serialize(serializer),
    }
}

impl<'a> CallIds<'a> {
    /// Returns the id to send for a call: the stored one if the API accepts it and it is unused, or else a new one.
    pub(crate) fn for_call(&mut self, stored: &'a str, is_acceptable: bool) -> Cow<'a, str> {
        let mut id = Cow::Borrowed(stored);
        let mut number = self.taken.len();
        if !is_acceptable || stored.is_empty() {
            id = format!("call_{number}").into();
        }
        while !self.taken.insert(id.clone()) {
            number += 1;
            id = format!("call_{number}").into();
        }
        self.open.push((stored, id.clone()));
        id
    }

    /// Returns the id that was sent for the call which this result answers.
    pub(crate) fn for_result(&mut self, stored: &'a str) -> Cow<'a, str> {
        let call = self.open.iter().position(|(id, _)| *id == stored);
        call.map_or(Cow::Borrowed(stored), |at| self.open.remove(at).1)
    }
}

/// Returns whether all APIs take `candidate` as a name or an id.
pub(crate) fn is_valid_name(candidate: &str) -> bool {
    (1..=64).contains(&candidate.len()) && candidate.chars().all(is_name_char)
}

/// Returns a call's name in a form that the APIs take. A name that a model made up must not break its session.
pub(crate) fn valid_name(call: &ToolCall) -> Cow<'_, str> {
    if is_valid_name(&call.name) {
        return Cow::Borrowed(&call.name);
    }
    let name = if call.name.is_empty() { "unnamed" } else { &call.name };
    name.chars().take(64).map(|c| if is_name_char(c) { c } else { '_' }).collect()
}

/// Returns `arguments` if they are a JSON object. Servers refuse anything else, even in history.
pub(crate) fn as_object(arguments: &str) -> Option<&RawValue> {
    serde_json::from_str::<&RawValue>(arguments).ok().filter(|json| json.get().starts_with('{'))
}

/// Returns the replay data of `answer`, if `provider` made it.
pub(crate) fn replay<'a>(answer: &'a Answer, provider: &str) -> Option<&'a Value> {
    answer.replay.as_ref().filter(|replay| replay.provider == provider).map(|replay| &replay.data)
}

/// Drops a last call that the length limit cut off. Gives the others `{}` for blank arguments, and unique ids.
pub(crate) fn finish_calls(calls: &mut Vec<ToolCall>, truncated: bool) {
    calls.pop_if(|last| truncated && as_object(&last.arguments).is_none());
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

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}
