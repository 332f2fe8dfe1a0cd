//! What of an answer is meant for the chat.

use std::borrow::Cow;

use super::fence::{Fence, slice};

const OPENERS: [&str; 2] = ["<think>", "<thinking>"];
const CLOSERS: [&str; 2] = ["</think>", "</thinking>"];

/// Returns `answer`, trimmed and without its reasoning.
///
/// Reasoning is a `<think>` or `<thinking>` block, all that follows a tag which is never closed, and what comes
/// before a closing tag which was never opened, as when the chat template has written the opening one. In a code
/// fence or a code span a tag is text.
pub fn visible(answer: &str) -> Cow<'_, str> {
    if !answer.contains('<') {
        return Cow::Borrowed(answer.trim());
    }
    let mut kept = String::new();
    // Each round starts where reasoning ended, which counts as the start of a line.
    let mut rest = answer;
    while let Some((before, after)) = split_at_reasoning(rest) {
        kept.push_str(before);
        rest = after;
    }
    if kept.trim().is_empty() {
        return Cow::Borrowed(rest.trim());
    }
    kept.push_str(rest);
    Cow::Owned(kept.trim().to_owned())
}

/// Returns what can be shown of an answer that is still arriving.
///
/// The last run of ASCII without a space is held back, since it may yet turn out to be a tag, `NO_REPLY` or a secret.
/// Reasoning whose opening tag the chat template has written cannot be told from an answer until it is closed.
pub fn visible_so_far(start: &str) -> Cow<'_, str> {
    let shown = visible(start.trim_end_matches(|c: char| c.is_ascii_graphic()));
    if is_no_reply(&shown) || !shown.contains(char::is_alphanumeric) {
        Cow::Borrowed("")
    } else {
        shown
    }
}

/// Returns whether the [`visible`] text is just `NO_REPLY`, bare or in the quotes, emphasis or full stop that models
/// put around a word.
pub fn is_no_reply(visible: &str) -> bool {
    visible.trim_matches(|c: char| c.is_whitespace() || "\"'“”`*.。".contains(c)) == "NO_REPLY"
}

/// Returns what lies before and after the first piece of reasoning.
fn split_at_reasoning(text: &str) -> Option<(&str, &str)> {
    let mut at = Fence::at(text, 0).map_or(0, |fence| fence.end);
    loop {
        at += text.get(at..)?.find(['<', '`', '\n'])?;
        let (before, rest) = text.split_at(at);
        if rest.starts_with('\n') {
            at = Fence::at(text, at + 1).map_or(at + 1, |fence| fence.end);
        } else if rest.starts_with('`') {
            at += code_span_len(rest);
        } else if let Some(inside) = strip_tag(rest, OPENERS) {
            let mut tags = inside.match_indices('<').map(|(at, _)| slice(inside, at..inside.len()));
            return Some((before, tags.find_map(|tag| strip_tag(tag, CLOSERS)).unwrap_or("")));
        } else if let Some(after) = strip_tag(rest, CLOSERS) {
            return Some(("", after));
        } else {
            at += 1;
        }
    }
}

fn strip_tag<'a>(text: &'a str, tags: [&str; 2]) -> Option<&'a str> {
    tags.into_iter().find_map(|tag| {
        let (head, rest) = text.split_at_checked(tag.len())?;
        head.eq_ignore_ascii_case(tag).then_some(rest)
    })
}

/// Returns the length of the code span that starts `text`, or of its backticks if the line does not close them.
fn code_span_len(text: &str) -> usize {
    let mut runs = text.as_bytes().chunk_by(|a, b| *a == b'`' && *b == b'`');
    let opener = runs.next().unwrap_or_default();
    let mut len = opener.len();
    for run in runs.take_while(|run| *run != b"\n") {
        len += run.len();
        if run == opener {
            return len;
        }
    }
    opener.len()
}
