//! The conversation as a [plain](claw_llm::Model::is_plain) model is shown it. Such a model imitates whatever it sees, so it sees only talk.

use claw_protocol::transcript::Entry;

use super::{marks::is_mark, window::EARLIER};

/// The note in `claw why` that says what such a turn was not given.
pub(super) const NOTE: &str =
    "the model can only chat, so it is given no tools, skills or memories";

/// Returns `entries` without tool calls, the engine's own marks, and the messages that got no answer.
pub(super) fn conversation(entries: &[Entry]) -> Vec<Entry> {
    let mut talk = Vec::new();
    for entry in entries {
        match entry {
            Entry::User(input) => {
                let mut input = input.clone();
                if let Some(words) = input.text.strip_prefix(EARLIER) {
                    input.text = words.to_owned();
                }
                talk.push(Entry::User(input));
            }
            Entry::Assistant(answer) if is_mark(&answer.text) => {
                talk.pop_if(|last| matches!(last, Entry::User(_)));
            }
            Entry::Assistant(answer) if answer.calls.is_empty() => talk.push(entry.clone()),
            Entry::Assistant(_) | Entry::Tool(_) => {}
        }
    }
    talk
}
