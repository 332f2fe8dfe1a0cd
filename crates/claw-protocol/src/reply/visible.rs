//! Removes from a model's answer the parts that are not meant for the chat.

use std::borrow::Cow;

use super::{
    fence::{Fence, split_fences},
    markup::{FIRST_CHARS, Kind, Mark, MarkFinder},
};

const NO_REPLY: &str = "NO_REPLY";

/// Returns `answer`, trimmed, and without what a chat must not see.
///
/// - Reasoning: a block such as `<think>`, `<reasoning>` or `[THINK]`, all that follows an opener which is never closed,
///   and what comes before a closer which was never opened, as when the chat template has written the opener.
/// - Tool calls that the model wrote as text; see [`has_written_call`].
/// - A line that is only `NO_REPLY`, unless nothing else is left. [`is_no_reply`] is then true for the result.
///
/// In a code fence or a code span all of these are kept.
pub fn visible(answer: &str) -> Cow<'_, str> {
    let (text, _) = without_markup(answer);
    if !text.contains(NO_REPLY) || is_no_reply(&text) {
        return text;
    }
    let mut kept = String::new();
    for (piece, is_code) in split_fences(&text) {
        let is_kept = |line: &&str| is_code || line.contains('`') || !is_no_reply(line);
        kept.extend(piece.split_inclusive('\n').filter(is_kept));
    }
    match kept.trim() {
        "" => Cow::Borrowed(NO_REPLY),
        kept => Cow::Owned(kept.to_owned()),
    }
}

/// Returns whether `answer` holds a tool call that is written as text, such as `<tool_call>...</tool_call>`, outside its
/// reasoning and its code. That happens when a server fails to parse the call, and so the tool is not run.
pub fn has_written_call(answer: &str) -> bool {
    let (_, has_call) = without_markup(answer);
    has_call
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
    visible.trim_matches(|c: char| c.is_whitespace() || "\"'“”`*.。".contains(c)) == NO_REPLY
}

/// Returns `answer`, trimmed and without reasoning or written calls, and whether it had such a call.
fn without_markup(answer: &str) -> (Cow<'_, str>, bool) {
    if !answer.contains(FIRST_CHARS) {
        return (Cow::Borrowed(answer.trim()), false);
    }
    let mut finder = MarkFinder::default();
    let mut kept = String::new();
    let mut has_call = false;
    // Each round starts where a block ended, which counts as the start of a line.
    let mut rest = answer;
    while let Some((before, mark)) = next_mark(rest, &mut finder) {
        match mark {
            Mark::Block(kind, after) => {
                kept.push_str(before);
                has_call |= kind == Kind::Call;
                rest = after;
            }
            Mark::ReasoningEnd(after) => {
                has_call = false;
                rest = after;
            }
        }
    }
    if kept.trim().is_empty() {
        return (Cow::Borrowed(rest.trim()), has_call);
    }
    kept.push_str(rest);
    (Cow::Owned(kept.trim().to_owned()), has_call)
}

/// Returns the first mark that is not in code, and the text before it.
fn next_mark<'a>(text: &'a str, finder: &mut MarkFinder) -> Option<(&'a str, Mark<'a>)> {
    let may_start_markup = |c: char| c == '`' || c == '\n' || FIRST_CHARS.contains(&c);
    let mut at = Fence::at(text, 0).map_or(0, |fence| fence.end);
    loop {
        at += text.get(at..)?.find(may_start_markup)?;
        let (before, rest) = text.split_at(at);
        let indented = before.trim_end_matches([' ', '\t']);
        let starts_line = indented.is_empty() || indented.ends_with('\n');
        if rest.starts_with('\n') {
            at = Fence::at(text, at + 1).map_or(at + 1, |fence| fence.end);
        } else if rest.starts_with('`') {
            at += code_span_len(rest);
        } else if let Some(mark) = finder.at(rest, starts_line) {
            return Some((before, mark));
        } else {
            at = text.ceil_char_boundary(at + 1);
        }
    }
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
