//! Quoted lines, by which a model writes several messages in one answer.

use std::borrow::Cow;

use super::{
    MixedLines, ReplyRules,
    fence::{outline, slice},
};

/// Returns the messages that the quoted lines of `text` make, or `None` if it has no such line.
pub(super) fn messages<'a>(text: &'a str, rules: &ReplyRules) -> Option<Vec<Cow<'a, str>>> {
    if !rules.quoted_lines || !text.contains('"') {
        return None;
    }
    let bare = |range| {
        let lines = slice(text, range).trim();
        (rules.mixed_lines == MixedLines::KeepAll && !lines.is_empty()).then_some(lines)
    };
    let mut messages = Vec::new();
    let mut bare_from = 0;
    let mut any_quoted = false;
    for (range, _) in outline(text) {
        let line = slice(text, range.clone()).trim();
        let Some(inner) = unquote(line) else { continue };
        messages.extend(bare(bare_from..range.start));
        bare_from = range.end;
        if !inner.is_empty() {
            any_quoted = true;
            messages.push(if rules.strip_quotes { inner } else { line });
        }
    }
    if !any_quoted {
        return None;
    }
    messages.extend(bare(bare_from..text.len()));

    let last = rules.max_parts.saturating_sub(1);
    let joined = (messages.len() > last).then(|| messages.split_off(last).join("\n"));
    Some(messages.into_iter().map(Cow::Borrowed).chain(joined.map(Cow::Owned)).collect())
}

fn unquote(line: &str) -> Option<&str> {
    let inner = line.strip_prefix('"')?.strip_suffix('"')?;
    (!inner.contains('"')).then(|| inner.trim())
}
