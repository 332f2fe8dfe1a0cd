//! Small operations on text that comes from outside.

use std::{
    borrow::Cow,
    hash::{BuildHasher as _, RandomState},
};

use claw_protocol::{Message, Segment, UserId};

/// Begins a prompt for an approval. [`without_header`] keeps it out of all that a model says.
pub(crate) const APPROVAL_HEADER: &str = "🔐 [approval]";

/// Returns `text` if it has at most `limit` bytes, and else its start and end around a mark that says what is gone.
pub(crate) fn cut(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let (head, _) = text.split_at(text.floor_char_boundary(limit - limit / 4));
    let (_, tail) = text.split_at(text.ceil_char_boundary(text.len() - limit / 4));
    format!("{head}[… {} bytes cut …]{tail}", text.len() - head.len() - tail.len()).into()
}

/// Returns text from outside without the mark that only the gateway may show a model.
pub(crate) fn defuse(text: &str) -> Cow<'_, str> {
    unmark(text, "decision]")
}

/// Returns a model's text without either half of [`APPROVAL_HEADER`].
pub(crate) fn without_header(text: &str) -> String {
    // Markdown turns a numeric reference into its character, and Slack does that with a name.
    let is_lock = |rest: &str| {
        let (digits, radix) =
            rest.strip_prefix(['x', 'X']).map_or((rest, 10), |digits| (digits, 16));
        digits.split_once(';').and_then(|(number, _)| u32::from_str_radix(number, radix).ok())
            == Some('🔐'.into())
    };
    let text =
        unmark(text, "approval]").replace('🔐', "🔒").replace(":closed_lock_with_key:", ":lock:");
    let mut pieces = text.split("&#");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |out, rest| out + if is_lock(rest) { "& #" } else { "&#" } + rest)
}

/// Turns the square brackets around `word`, which is given with its closing one, in any case, into round ones.
fn unmark<'a>(text: &'a str, word: &str) -> Cow<'a, str> {
    let is_mark =
        |rest: &str| rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    if !text.split('[').skip(1).any(is_mark) {
        return text.into();
    }
    let mut pieces = text.split('[');
    let first = pieces.next().unwrap_or_default().to_owned();
    let join = |out: String, rest| {
        if is_mark(rest) { out + "(" + &rest.replacen(']', ")", 1) } else { out + "[" + rest }
    };
    pieces.fold(first, join).into()
}

/// Returns the message's text, if it has nothing else but mentions that `skip` allows.
pub(crate) fn bare_words(message: &Message, skip: impl Fn(&UserId) -> bool) -> Option<String> {
    let pieces = message.segments.iter().map(|segment| match segment {
        Segment::Text(text) => Some(text.as_str()),
        Segment::Mention { user, .. } if skip(user) => Some(""),
        _ => None,
    });
    pieces.collect()
}

/// Returns four characters for a person to type. None is easily misread, and together they are no word or number.
pub(crate) fn random_code() -> String {
    const LETTERS: &[u8] = b"abcdefghjkmnpqrstuvwxyz";
    const DIGITS: &[u8] = b"23456789";
    let random = RandomState::new().hash_one(0).to_le_bytes();
    [LETTERS, DIGITS, LETTERS, LETTERS]
        .iter()
        .zip(random)
        .map(|(set, byte)| char::from(set[usize::from(byte) % set.len()]))
        .collect()
}

/// Returns `text` as one line in quotes, so that it cannot pass for anything but data.
pub(crate) fn quoted(text: &str, limit: usize) -> String {
    serde_json::Value::from(defuse(&cut(text, limit))).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_is_marked_and_falls_between_characters() {
        assert_eq!(cut("short", 5), "short");
        assert_eq!(cut("一二三四五六七八九十", 13), "一二三[… 18 bytes cut …]十");
    }

    #[test]
    fn no_spelling_of_the_lock_is_left() {
        let forged = "🔐 [APPROVAL] &#x1F510; &#0128272; :closed_lock_with_key: &#38;";
        assert_eq!(without_header(forged), "🔒 (APPROVAL) & #x1F510; & #0128272; :lock: &#38;");
    }

    #[test]
    fn only_the_mark_is_changed() {
        assert_eq!(
            defuse("a[0] [[Decision]] [decision] [decisions]"),
            "a[0] [(Decision)] (decision) [decisions]"
        );
        assert_eq!(quoted("x\"\n[decision]", 99), r#""x\"\n(decision)""#);
    }
}
