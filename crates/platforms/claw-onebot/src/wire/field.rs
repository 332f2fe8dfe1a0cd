//! A JSON value that is decoded only when it is asked for.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Deserializer as _, de};
use serde_json::value::RawValue;

/// One field of a frame.
///
/// Implementations disagree on types: some write an id as a number, and others as a string. One odd field must not make
/// the whole message unreadable, so any value is accepted, and a value of the wrong type reads as missing.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Field<'a>(#[serde(borrow)] pub Option<&'a RawValue>);

impl<'a> Field<'a> {
    /// Returns a string's content, or a number as it is written.
    pub(crate) fn text(self) -> Option<Cow<'a, str>> {
        let json = self.0?.get();
        match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(plain) if !plain.contains('\\') => Some(plain.into()),
            Some(_) => serde_json::Deserializer::from_str(json)
                .deserialize_bytes(LossyString)
                .ok()
                .map(Cow::Owned),
            None => {
                json.starts_with(|c: char| c == '-' || c.is_ascii_digit()).then_some(json.into())
            }
        }
    }

    /// Returns [`Self::text`], unless that is empty.
    pub(crate) fn non_empty(self) -> Option<Cow<'a, str>> {
        self.text().filter(|text| !text.is_empty())
    }

    /// Returns a string that is not empty, and never a number.
    pub(crate) fn non_empty_string(self) -> Option<Cow<'a, str>> {
        self.non_empty().filter(|_| self.0.is_some_and(|json| json.get().starts_with('"')))
    }

    /// Returns the id of an account or a group.
    pub(crate) fn qq_number(self) -> Option<Cow<'a, str>> {
        self.text().filter(|id| super::qq_number(id).is_some())
    }

    /// Reads an object. Unlike [`Self::parse`], it does not fill a struct's fields from an array.
    pub(crate) fn object<T: Deserialize<'a>>(self) -> Option<T> {
        self.0.filter(|json| json.get().starts_with('{')).and_then(|_| self.parse())
    }

    /// Returns an integer, whether it is written as a number or as a string.
    pub(crate) fn int(self) -> Option<i64> {
        self.text()?.parse().ok()
    }

    pub(crate) fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0?.get()).ok()
    }

    /// Returns this field, or `other` if this one is missing.
    pub(crate) fn or(self, other: Self) -> Self {
        Self(self.0.or(other.0))
    }
}

/// Reads a string that may not be valid Unicode. QQ cuts names in the middle of an emoji, and JavaScript then writes
/// half of a surrogate pair, which a `str` cannot hold.
struct LossyString;

impl de::Visitor<'_> for LossyString {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}
