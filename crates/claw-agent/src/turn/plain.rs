//! What a [plain](claw_llm::Model::is_plain) model is shown. It repeats whatever it sees, so it sees only talk.

use claw_protocol::transcript::Entry;

use super::{UNANSWERED, window::EARLIER};

/// Tells `claw why` what such a turn went without.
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
            Entry::Assistant(answer) if answer.text == UNANSWERED => {
                talk.pop_if(|last| matches!(last, Entry::User(_)));
            }
            Entry::Assistant(answer) if answer.calls.is_empty() => talk.push(entry.clone()),
            Entry::Assistant(_) | Entry::Tool(_) => {}
        }
    }
    talk
}
