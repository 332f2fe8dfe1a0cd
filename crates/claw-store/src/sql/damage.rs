//! Remembers that a database has shown corruption.
//!
//! Each connection records it in the one place that all its statements pass through, so no caller can hide it.

use std::{fmt::Display, sync::OnceLock};

use serde::de::IgnoredAny;

use super::db::{Result, Row, Value, Visit};

/// The first corruption that a store has met. It is never cleared, since corruption does not heal.
#[derive(Default)]
pub(super) struct Damage(OnceLock<String>);

impl Damage {
    pub(super) fn get(&self) -> Option<String> {
        self.0.get().cloned()
    }

    /// Records `cause` and logs it, unless an earlier one was recorded.
    pub(super) fn record(&self, cause: impl Display) {
        let message = format!("the store is damaged: {cause}; restore a backup");
        if self.0.set(message.clone()).is_ok() {
            tracing::error!("{message}");
        }
    }

    /// Hands `row` to `visit`, and records damage if that fails on garbled text.
    ///
    /// A database checks the structure of its pages, but not the bytes of the values in them.
    pub(super) fn visit_row(&self, row: &dyn Row, visit: Visit<'_>) -> Result<()> {
        visit(row).inspect_err(|_| {
            if (0..row.columns()).any(|column| is_garbled(row.get(column))) {
                self.record("a row holds garbled text");
            }
        })
    }
}

/// Returns whether no release could have written this value. Valid JSON of an unknown shape is not garbled.
fn is_garbled(value: Result<Value<'_>>) -> bool {
    match value {
        // A column of steps holds one JSON object on each line.
        Ok(Value::Text(Some(text))) if text.starts_with('{') => {
            text.lines().any(|line| serde_json::from_str::<IgnoredAny>(line).is_err())
        }
        Ok(_) => false,
        Err(_) => true,
    }
}
