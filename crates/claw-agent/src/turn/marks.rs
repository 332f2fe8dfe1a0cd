//! What stands in the log in place of the model's last words, where a turn has ended without any.

use claw_protocol::transcript::Entry;

/// Ends a turn that got no answer, so that the model does not take its question up again.
pub(super) const UNANSWERED: &str = "[This message was not answered.]";
/// Ends a turn in a chat that is paused.
pub(super) const PAUSED: &str = "[A person had taken this chat over, so you did not answer.]";
/// Ends a turn that waits for a result. Some APIs refuse a message from the user straight after a tool's.
pub(crate) const WAITING: &str = "[Waiting for the result.]";
/// Stands for a draft that was dropped, or has expired.
pub(super) const NOT_SENT: &str = "[Your reply was held for review, and was never sent.]";

/// Returns whether `text` is one of these marks, and so nothing that the model said.
pub(crate) fn is_mark(text: &str) -> bool {
    [UNANSWERED, PAUSED, WAITING, NOT_SENT].contains(&text)
}

/// Returns whether `entry` ends a turn that has failed. Whatever follows it is another turn, even of the same request.
pub(super) fn ends_failed_turn(entry: &Entry) -> bool {
    matches!(entry, Entry::Assistant(answer) if answer.text.ends_with(UNANSWERED))
}
