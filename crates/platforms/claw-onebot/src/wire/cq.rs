//! The string form of a message: text with `[CQ:type,key=value]` codes in it.

use std::borrow::Cow;

const OPEN: &str = "[CQ:";

/// A part of a message in the string form, exactly as it is written.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Piece<'a> {
    Text(&'a str),
    Code(Code<'a>),
}

/// One well-formed code.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Code<'a> {
    /// The whole code, including its brackets.
    pub written: &'a str,
    pub kind: &'a str,
    params: &'a str,
}

/// Splits `text` into pieces, which give `text` again when they are joined. Anything that is not a well-formed code is
/// text.
pub(crate) fn pieces(mut text: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let next = text
            .match_indices(OPEN)
            .find_map(|(at, _)| Some((at, Code::parse_prefix(text.get(at..)?)?)));
        let (piece, length) = match next {
            Some((0, code)) => (Piece::Code(code), code.written.len()),
            Some((at, _)) => (Piece::Text(text.get(..at)?), at),
            None => (Piece::Text(text), text.len()),
        };
        text = text.get(length..)?;
        (length > 0).then_some(piece)
    })
}

/// Decodes the four entities. `&amp;` comes last, or `&amp;#91;` would be decoded twice.
pub(crate) fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('&') {
        return text.into();
    }
    text.replace("&#91;", "[")
        .replace("&#93;", "]")
        .replace("&#44;", ",")
        .replace("&amp;", "&")
        .into()
}

impl<'a> Code<'a> {
    /// Returns the decoded value of `key`.
    pub(crate) fn get(&self, key: &str) -> Option<Cow<'a, str>> {
        let mut pairs = self.params.split(',').filter_map(|pair| pair.split_once('='));
        pairs.find(|(name, _)| *name == key).map(|(_, value)| unescape(value))
    }

    /// Returns whether a comma is not followed by `key=`, which happens when a value contains an unescaped comma.
    pub(crate) fn has_stray_comma(&self) -> bool {
        self.params.split_terminator(',').any(|pair| !pair.contains('='))
    }

    /// Parses the code at the start of `text`, if there is a well-formed one.
    fn parse_prefix(text: &'a str) -> Option<Self> {
        let rest = text.strip_prefix(OPEN)?;
        // Stopping at `[` as well keeps a run of unclosed codes from taking quadratic time.
        let (inside, after) = rest.split_at_checked(rest.find(['[', ']'])?)?;
        let (kind, params) = inside.split_once(',').unwrap_or((inside, ""));
        let has_valid_kind = !kind.is_empty()
            && kind.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let written = text.get(..OPEN.len() + inside.len() + 1)?;
        (has_valid_kind && after.starts_with(']')).then_some(Self { written, kind, params })
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use crate::fuzz;

    pub(crate) fn seeded() -> ProptestConfig {
        ProptestConfig {
            rng_seed: RngSeed::Fixed(11),
            failure_persistence: None,
            ..Default::default()
        }
    }

    /// Generates text that is full of the characters and codes which have a meaning in the string form.
    pub(crate) fn tricky() -> impl Strategy<Value = String> {
        let words = vec![
            "[CQ:",
            "[CQ:at,qq=all]",
            "[CQ:record,file=a]",
            "[",
            "]",
            ",",
            "=",
            "&",
            "&amp;",
            "&#91;",
            "#93;",
            "&#44;",
            "a",
            "字",
            " ",
            "\n",
            "```",
        ];
        prop::collection::vec(prop::sample::select(words), 0..12).prop_map(|words| words.concat())
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn pieces_join_up_and_what_was_escaped_comes_back(text in tricky()) {
            fuzz::cq(&text);
            let frame = json!({
                "message_type": "private",
                "user_id": 200001,
                "message_id": 1,
                "time": 1,
                "message": text,
            });
            fuzz::cq(&frame.to_string());
        }
    }
}
