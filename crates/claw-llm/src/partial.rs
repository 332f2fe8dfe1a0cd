//! An answer that is still arriving.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// The text of an answer that is still arriving. It leaves out reasoning that comes in its own field, and a retry
/// starts it again.
///
/// A [`Model`](crate::Model) writes to it. To read an answer as it arrives, prefer
/// [`Chain::stream`](crate::Chain::stream).
#[derive(Debug, Default)]
#[doc(alias = "StreamedText")]
pub struct Partial {
    text: Mutex<String>,
    /// This is `None` unless a stream reads it, so that no other caller pays for copies of long reasoning.
    reasoning: Option<Mutex<String>>,
}

impl Partial {
    /// Returns the text.
    pub fn get(&self) -> String {
        self.text().clone()
    }

    /// Replaces the text.
    pub fn set(&self, text: String) {
        *self.text() = text;
    }

    /// Returns whether anyone reads what is given to [`set_reasoning`](Self::set_reasoning).
    pub fn wants_reasoning(&self) -> bool {
        self.reasoning.is_some()
    }

    /// Replaces the reasoning so far, if it is [wanted](Self::wants_reasoning).
    pub fn set_reasoning(&self, reasoning: String) {
        if let Some(mut stored) = self.reasoning() {
            *stored = reasoning;
        }
    }

    pub(crate) fn with_reasoning() -> Self {
        Self { text: Mutex::default(), reasoning: Some(Mutex::default()) }
    }

    pub(crate) fn text(&self) -> MutexGuard<'_, String> {
        lock(&self.text)
    }

    pub(crate) fn reasoning(&self) -> Option<MutexGuard<'_, String>> {
        self.reasoning.as_ref().map(lock)
    }
}

fn lock(text: &Mutex<String>) -> MutexGuard<'_, String> {
    text.lock().unwrap_or_else(PoisonError::into_inner)
}
