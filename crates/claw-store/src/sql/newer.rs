//! Reads and rewrites rows that a newer release wrote.
//!
//! Each reader first tries to parse the ordinary type, so a row of this release costs nothing extra. Anything that this
//! release does not know becomes an `Unknown` variant that keeps its name. Text that is not JSON at all is an error.

use claw_protocol::{Draft, Event, Message, Payload, Segment};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, from_str, json};

use super::db::Result;
use crate::{Action, Audience, Cause, Closure, Fate, Followup, Inquiry, Outcome, Step, Verdict};

/// Returns the event, and the name of its kind if that is unknown. An unknown kind reads as a message that holds only that name.
pub(super) fn event(text: &str, message_id: &str) -> Result<(Event, Option<String>)> {
    if let Ok(event) = from_str(text) {
        return Ok((event, None));
    }
    let mut event = from_str(text)?;
    let unknown = replace_in_event(&mut event, message_id);
    Ok((Event::deserialize(event)?, unknown))
}

pub(super) fn followup(text: &str) -> Result<Followup> {
    if let Ok(followup) = from_str(text) {
        return Ok(followup);
    }
    let mut followup: Value = from_str(text)?;
    replace_unknown(followup.get_mut("cause"), |name| Cause::Unknown { name });
    Ok(Followup::deserialize(followup)?)
}

pub(super) fn step(line: &str) -> Result<Step> {
    if let Ok(step) = from_str(line) {
        return Ok(step);
    }
    #[derive(Deserialize)]
    struct AnyStep {
        at: jiff::Timestamp,
        node: Option<String>,
        step: String,
        #[serde(flatten)]
        fields: Map<String, Value>,
    }
    let AnyStep { at, node, step, fields } = from_str(line)?;
    let action = Action::Unknown { name: step, detail: Value::Object(fields).to_string() };
    Ok(Step { at, node, action })
}

pub(super) fn verdict(text: &str) -> Result<Verdict> {
    if let Ok(verdict) = from_str(text) {
        return Ok(verdict);
    }
    let stored: Value = from_str(text)?;
    let name = variant_name(&stored["outcome"]);
    let reason = match stored["reason"].as_str() {
        Some(reason) => format!("{name}: {reason}"),
        None => name,
    };
    Ok(Verdict { outcome: Outcome::Unknown, reason: Some(reason.into()) })
}

/// Returns the outcome of a stored verdict as its writer spelt it.
pub(super) fn outcome_name(verdict: &str) -> Result<String> {
    Ok(variant_name(&from_str::<Value>(verdict)?["outcome"]))
}

/// Reads a delivery status. `is_open` is the part's `open` column, which says whether an unknown status is final.
pub(super) fn fate(text: &str, is_open: bool) -> Result<Fate> {
    if let Ok(fate) = from_str(text) {
        return Ok(fate);
    }
    let name = variant_name(&from_str::<Value>(text)?["fate"]);
    Ok(Fate::Unknown { name, is_open })
}

/// Returns the draft, and the name of the first segment in it that is unknown.
pub(super) fn draft(text: &str) -> Result<(Draft, Option<String>)> {
    if let Ok(draft) = from_str(text) {
        return Ok((draft, None));
    }
    let mut draft: Value = from_str(text)?;
    let unknown = replace_segments(draft.get_mut("segments"));
    Ok((Draft::deserialize(draft)?, unknown))
}

pub(super) fn inquiry(text: &str) -> Result<Inquiry> {
    if let Ok(inquiry) = from_str(text) {
        return Ok(inquiry);
    }
    let mut inquiry: Value = from_str(text)?;
    if let Some(origin) = inquiry.get_mut("origin") {
        replace_in_event(origin, "");
    }
    replace_unknown(inquiry.get_mut("audience"), |_| Audience::Unknown);
    replace_unknown(inquiry.pointer_mut("/closed/1"), |_| Closure::Unknown);
    Ok(Inquiry::deserialize(inquiry)?)
}

/// Returns the JSON for `new`, keeping everything in `stored` that this release does not know.
///
/// `read` is what this release parsed from `stored`, so the difference between those two is the unknown data.
pub(super) fn rewrite<T: Serialize>(stored: &str, read: &T, new: &T) -> Result<String> {
    let mut merged = serde_json::to_value(new)?;
    keep_unknown(&from_str(stored)?, &serde_json::to_value(read)?, &mut merged);
    Ok(merged.to_string())
}

/// Copies into `new` whatever is in `stored` but not in `read`, at any depth.
fn keep_unknown(stored: &Value, read: &Value, new: &mut Value) {
    if new == read {
        return new.clone_from(stored);
    }
    match (stored, read, new) {
        (Value::Object(stored), Value::Object(read), Value::Object(new)) => {
            for (key, stored) in stored {
                match (read.get(key), new.get_mut(key)) {
                    (Some(read), Some(new)) => keep_unknown(stored, read, new),
                    (None, None) => _ = new.insert(key.clone(), stored.clone()),
                    _ => {}
                }
            }
        }
        // Items may have moved, so each is found by its value.
        (Value::Array(stored), Value::Array(read), Value::Array(new)) => {
            for item in new {
                let index = read.iter().position(|read| read == item);
                if let Some(stored) = index.and_then(|index| stored.get(index)) {
                    item.clone_from(stored);
                }
            }
        }
        _ => {}
    }
}

/// Makes a stored event readable, and returns the name of its kind if that is unknown.
fn replace_in_event(event: &mut Value, message_id: &str) -> Option<String> {
    replace_segments(event.pointer_mut("/payload/message/segments"));
    replace_segments(event.pointer_mut("/payload/message/quote/segments"));
    replace_unknown(event.get_mut("payload"), |name| {
        Payload::from(Message::new(message_id, vec![Segment::unreadable(name)]))
    })
}

/// Makes a list of segments readable, and returns the name of the first that is unknown.
fn replace_segments(segments: Option<&mut Value>) -> Option<String> {
    let mut first = None;
    for segment in segments?.as_array_mut()? {
        let name = replace_unknown(Some(segment), Segment::unreadable);
        first = first.or(name);
    }
    first
}

/// If `value` does not parse as a `T`, replaces it with `substitute` and returns the name of its variant.
fn replace_unknown<T: DeserializeOwned + Serialize>(
    value: Option<&mut Value>,
    substitute: impl FnOnce(String) -> T,
) -> Option<String> {
    let value = value.filter(|value| T::deserialize(&**value).is_err())?;
    let name = variant_name(value);
    *value = json!(substitute(name.clone()));
    Some(name)
}

/// Returns the name of a stored variant. Serde writes a variant as its name, or as an object whose only key is its name.
fn variant_name(value: &Value) -> String {
    let key = || Some(value.as_object()?.keys().next()?.as_str());
    value.as_str().or_else(key).unwrap_or("unnamed").to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rewrite_changes_only_what_this_release_changed() {
        let stored = r#"{"a": 1, "gone": 2, "extra": 3, "kind": "new", "list": [{"x": 1}, {"x": 2, "extra": 4}]}"#;
        let read = json!({"a": 1, "gone": 2, "kind": "unknown", "list": [{"x": 1}, {"x": 2}]});
        let new = json!({"a": 5, "added": 6, "kind": "unknown", "list": [{"x": 2}, {"x": 7}]});
        assert_eq!(
            from_str::<Value>(&rewrite(stored, &read, &new).unwrap()).unwrap(),
            json!({"a": 5, "added": 6, "extra": 3, "kind": "new", "list": [{"x": 2, "extra": 4}, {"x": 7}]})
        );
    }

    #[test]
    fn damage_is_an_error_and_never_a_panic() {
        for text in ["", "{\"at\"", "[]", "7", "null", "{}", r#"{"payload": 1, "segments": 1}"#] {
            assert!(event(text, "1").is_err(), "{text}");
            assert!(followup(text).is_err(), "{text}");
            assert!(step(text).is_err(), "{text}");
            assert!(draft(text).is_err(), "{text}");
            assert!(inquiry(text).is_err(), "{text}");
        }
        assert!(verdict("{\"outcome\"").is_err());
        assert!(fate("{\"fate\"", false).is_err());
    }
}
