//! Small operations on text that comes from outside.

use std::borrow::Cow;

/// Returns `text` if it has at most `limit` bytes, and else its start and end around a mark that says what is gone.
pub(crate) fn cut(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let (head, _) = text.split_at(text.floor_char_boundary(limit - limit / 4));
    let (_, tail) = text.split_at(text.ceil_char_boundary(text.len() - limit / 4));
    format!("{head}[… {} bytes cut …]{tail}", text.len() - head.len() - tail.len()).into()
}

/// Returns `text` without the mark that only the gateway may write, in any case.
pub(crate) fn defuse(text: &str) -> Cow<'_, str> {
    const WORD: &str = "decision]";
    let is_mark =
        |rest: &str| rest.get(..WORD.len()).is_some_and(|word| word.eq_ignore_ascii_case(WORD));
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
    fn only_the_mark_is_changed() {
        assert_eq!(
            defuse("a[0] [[Decision]] [decision] [decisions]"),
            "a[0] [(Decision)] (decision) [decisions]"
        );
        assert_eq!(quoted("x\"\n[decision]", 99), r#""x\"\n(decision)""#);
    }
}
