//! Quoted lines, by which a model writes several messages in one answer.

use std::borrow::Cow;

use super::{
    MixedLines, ReplyRules,
    fence::{outline, slice},
};

/// Returns the messages that the quoted lines of `text` make, or `None` if it has no such line.
pub(super) fn messages<'a>(text: &'a str, rules: &ReplyRules) -> Option<Vec<Cow<'a, str>>> {
    if !rules.quoted_lines || !text.contains(['"', '“']) {
        return None;
    }
    let unquoted_lines = |range| {
        let lines = slice(text, range).trim();
        (rules.mixed_lines == MixedLines::KeepAll && !lines.is_empty()).then_some(lines)
    };
    let mut messages = Vec::new();
    let mut unquoted_start = 0;
    let mut any_quoted = false;
    for (range, _) in outline(text) {
        let line = slice(text, range.clone()).trim();
        let Some(inner) = unquote(line) else { continue };
        messages.extend(unquoted_lines(unquoted_start..range.start));
        unquoted_start = range.end;
        if !inner.is_empty() {
            any_quoted = true;
            messages.push(if rules.strip_quotes { inner } else { line });
        }
    }
    if !any_quoted {
        return None;
    }
    messages.extend(unquoted_lines(unquoted_start..text.len()));

    // Messages past `max_parts` are joined to the last one.
    let last_index = rules.max_parts.saturating_sub(1);
    let joined = (messages.len() > last_index).then(|| messages.split_off(last_index).join("\n"));
    Some(messages.into_iter().map(Cow::Borrowed).chain(joined.map(Cow::Owned)).collect())
}

/// Returns the text of a line that is exactly one quotation, in straight or curly quotes.
fn unquote(line: &str) -> Option<&str> {
    [['"', '"'], ['“', '”']].into_iter().find_map(|[open, close]| {
        let inner = line.strip_prefix(open)?.strip_suffix(close)?;
        (!inner.contains([open, close])).then(|| inner.trim())
    })
}
