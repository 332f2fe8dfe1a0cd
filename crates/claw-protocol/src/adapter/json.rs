//! Reads a platform's JSON one field at a time, so that one unexpected field does not lose the whole event.

use std::{borrow::Cow, collections::BTreeMap, ffi::CString, slice};

use serde_json::{Value, value::RawValue};

/// How many levels [`parse`] descends to isolate a field that cannot be read.
const MAX_REPAIR_DEPTH: u8 = 16;

/// Accessors that give an empty result for a field that is missing, null or of the wrong type.
pub trait Lenient {
    /// Returns a string, or the digits of a number. Anything else is empty.
    fn text(&self) -> Cow<'_, str>;

    /// Returns the [`text`](Self::text) of the first of these fields that is not blank.
    fn first_text(&self, keys: &[&str]) -> Cow<'_, str>;

    /// Returns a whole number, which may be written as a string.
    fn integer(&self) -> Option<i64>;

    /// Returns the items of a list. A lone object counts as a list of one.
    fn items(&self) -> &[Value];
}

impl Lenient for Value {
    fn text(&self) -> Cow<'_, str> {
        match self {
            Self::String(text) => text.into(),
            Self::Number(number) => number.to_string().into(),
            _ => "".into(),
        }
    }

    fn first_text(&self, keys: &[&str]) -> Cow<'_, str> {
        let mut texts = keys.iter().map(|&key| self[key].text());
        texts.find(|text| !text.trim().is_empty()).unwrap_or_default()
    }

    fn integer(&self) -> Option<i64> {
        self.as_i64().or_else(|| self.as_str()?.parse().ok())
    }

    fn items(&self) -> &[Value] {
        match self {
            Self::Array(items) => items,
            Self::Object(_) => slice::from_ref(self),
            _ => &[],
        }
    }
}

/// Parses JSON, and returns `None` only if its syntax is broken.
///
/// `serde_json` alone refuses a whole document for one string that was cut inside an emoji, one number out of
/// range or one field that is nested too deeply.
pub fn parse(json: &[u8]) -> Option<Value> {
    if let Ok(value) = serde_json::from_slice(json) {
        return Some(value);
    }
    let raw = serde_json::from_slice(json).ok()?;
    Some(repair(raw, MAX_REPAIR_DEPTH))
}

/// Joins the parts that are not blank, each of them trimmed.
pub fn join(parts: impl IntoIterator<Item = impl AsRef<str>>, separator: &str) -> String {
    let mut joined = String::new();
    for part in parts {
        let part = part.as_ref().trim();
        if !joined.is_empty() && !part.is_empty() {
            joined.push_str(separator);
        }
        joined.push_str(part);
    }
    joined
}

/// Returns what can be read of `raw`, with null in place of the rest.
fn repair(raw: &RawValue, depth: u8) -> Value {
    let json = raw.get();
    if let Ok(value) = serde_json::from_str(json) {
        return value;
    }
    let Some(depth) = depth.checked_sub(1) else { return Value::Null };
    if let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(json) {
        fields.into_iter().map(|(key, field)| (key, repair(field, depth))).collect()
    } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) {
        items.into_iter().map(|item| repair(item, depth)).collect()
    } else {
        // A string that is read as bytes may hold half of a surrogate pair.
        serde_json::from_str::<CString>(json)
            .map(|text| text.to_string_lossy().into_owned())
            .ok()
            .into()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_that_serde_refuses_costs_only_itself() {
        let deep = "[".repeat(500) + &"]".repeat(500);
        let json =
            format!(r#"{{"a":[{{"cut":"hi \ud83d","big":1e999}}],"deep":{deep},"b":"kept"}}"#);
        let value = parse(json.as_bytes()).unwrap();
        assert!(value["a"][0]["cut"].text().starts_with("hi \u{fffd}"));
        assert_eq!(value["a"][0]["big"], Value::Null);
        assert_eq!(value["b"], "kept");
        assert_eq!(parse(b"{not json"), None);
    }

    #[test]
    fn numbers_and_strings_stand_for_each_other() {
        let value = json!({ "blank": " ", "number": 7, "digits": "-8", "flag": true });
        assert_eq!(value.first_text(&["missing", "blank", "flag", "number"]), "7");
        assert_eq!(value["digits"].integer(), Some(-8));
        assert_eq!(join([" a", "", "b"], ", "), "a, b");
    }
}
