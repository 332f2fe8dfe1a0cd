//! The fields of one log line, and how they are written as text or as JSON.

use std::{
    borrow::Cow,
    fmt::{self, Write as _},
};

use claw_protocol::Masker;
use jiff::Timestamp;
use serde_json::{Map, Value};
use tracing::{
    Level, Metadata,
    field::{Field, Visit},
};

/// The fields of a span or an event, in order. A later value replaces an earlier one of the same name.
#[derive(Default)]
pub(super) struct Fields(Vec<(&'static str, Value)>);

impl Fields {
    /// Takes on every field of `other`.
    pub(super) fn extend(&mut self, other: &Self) {
        for (name, value) in &other.0 {
            self.set(name, value.clone());
        }
    }

    /// Masks the secrets in every text field.
    pub(super) fn mask(&mut self, masker: &Masker) {
        for (_, value) in &mut self.0 {
            if let Value::String(text) = value
                && let Cow::Owned(masked) = masker.mask(text)
            {
                *text = masked;
            }
        }
    }

    fn set(&mut self, name: &'static str, value: Value) {
        self.0.retain(|(other, _)| *other != name);
        self.0.push((name, value));
    }

    pub(super) fn text(&self, level: Level, colour: bool) -> String {
        let now = Timestamp::now();
        let mut line = String::with_capacity(256);
        let code = match level {
            Level::ERROR => 31,
            Level::WARN => 33,
            Level::INFO => 32,
            _ => 34,
        };
        // Writing to a `String` cannot fail.
        let _ = match colour {
            true => write!(line, "{now:.3} \x1b[{code}m{level:>5}\x1b[0m "),
            false => write!(line, "{now:.3} {level:>5} "),
        };
        let message = self.0.iter().find(|(name, _)| *name == "message");
        for c in message.and_then(|(_, text)| text.as_str()).unwrap_or_default().chars() {
            if needs_escaping(c) { line.extend(c.escape_default()) } else { line.push(c) }
        }
        let needs_quotes = |c| matches!(c, ' ' | '"' | '=') || needs_escaping(c);
        for (name, value) in self.0.iter().filter(|(name, _)| *name != "message") {
            let _ = match value.as_str() {
                Some(text) if text.is_empty() || text.contains(needs_quotes) => {
                    write!(line, " {name}={text:?}")
                }
                Some(text) => write!(line, " {name}={text}"),
                None => write!(line, " {name}={value}"),
            };
        }
        line
    }

    pub(super) fn json(self, metadata: &Metadata<'_>) -> String {
        let mut object: Map<_, _> =
            self.0.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        object.insert("time".into(), format!("{:.3}", Timestamp::now()).into());
        object.insert("level".into(), metadata.level().as_str().into());
        object.entry("target").or_insert(metadata.target().into());
        let json = Value::Object(object).to_string();
        // JSON itself escapes only the ASCII controls.
        let mut line = String::with_capacity(json.len() + 1);
        for c in json.chars() {
            if needs_escaping(c) {
                line += &format!("\\u{:04x}", c as u32);
            } else {
                line.push(c);
            }
        }
        line
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field.name(), format!("{value:?}").into());
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value.into());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field.name(), value.into());
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value.into());
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field.name(), value.into());
    }
}

/// Returns whether `c` could forge a log line, control a terminal or reorder the text that it shows.
fn needs_escaping(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}
