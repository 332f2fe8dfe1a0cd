//! Replaces the words of one message in a text that a model was shown.
//!
//! A message stands there in one of two forms, both of which have its quoted `id`. One that is to be answered has a
//! heading, and its words run up to the next message. Any other is one line, which ends in its words as a JSON string.

use std::collections::BTreeSet;

use crate::{
    text::{defuse_lines, quoted},
    withheld::OVERHEARD,
    wording::LINE_BYTES,
};

/// How the lines begin that stand before a heading and belong to its message.
const LEADING_LINES: [&str; 4] = ["[quoted", "[the text of ", "[received/", "[only the first "];

/// What is to stand for a message's words.
pub(super) enum Words {
    New(String),
    /// A mark that says why it has none.
    Gone(&'static str),
}

impl Words {
    fn after_heading(&self) -> String {
        match self {
            Self::New(words) => defuse_lines(words),
            Self::Gone(mark) => (*mark).to_owned(),
        }
    }

    fn in_line(&self) -> String {
        match self {
            Self::New(words) => quoted(words, LINE_BYTES),
            Self::Gone(mark) => (*mark).to_owned(),
        }
    }
}

/// Returns whether `text` may show the message `id`, in either form.
pub(super) fn names(text: &str, id: &str) -> bool {
    text.contains(&mark_of(id))
}

/// Returns what both forms of the message `id` contain.
pub(super) fn mark_of(id: &str) -> String {
    format!(", id {id}")
}

/// Returns whether `text` has the message `id` under a heading.
pub(super) fn has_heading(text: &str, id: &str) -> bool {
    text.split('\n').any(|line| is_heading_of(line, id))
}

/// Replaces the words in each line that shows the message `id`.
pub(super) fn replace_in_lines(text: &str, id: &str, words: &Words) -> String {
    let lines = text.split('\n').map(|line| match before_words(line, id) {
        Some(start) => format!("{start}: {}", words.in_line()),
        None => line.to_owned(),
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// Replaces the words of the message `id` in an input, in both forms.
pub(super) fn replace_in_input(text: &str, id: &str, words: &Words) -> String {
    let text = replace_in_lines(text, id, words);
    let mut lines: Vec<&str> = text.split('\n').collect();
    let Some(heading) = lines.iter().position(|line| is_heading_of(line, id)) else { return text };
    let first_word = heading + 1;
    let next_heading = (first_word..lines.len()).find(|index| is_heading(lines[*index]));
    let is_between = |line: &&&str| {
        is_leading(line) || line.starts_with(OVERHEARD) || line.starts_with("[More was said")
    };
    let end = next_heading.map_or(lines.len(), |next| {
        // The first line after a heading is always the message's own.
        let candidates = lines.get(first_word + 1..next).unwrap_or_default();
        next - candidates.iter().rev().take_while(is_between).count()
    });
    let replacement = words.after_heading();
    lines.splice(first_word..end, [replacement.as_str()]);
    if matches!(words, Words::Gone(_)) {
        let leading = lines[..heading].iter().rev().take_while(|line| is_leading(line)).count();
        lines.drain(heading - leading..heading);
    }
    lines.join("\n")
}

/// Replaces all of an input but the talk before it. That is for one whose messages cannot be told apart.
pub(super) fn replace_all_messages(text: &str, words: &Words) -> String {
    let talk = text.split_inclusive('\n').take_while(|line| line.starts_with(OVERHEARD));
    talk.collect::<String>() + &words.after_heading()
}

/// Returns `new` without the text of each file that only the replaced words of `old` named, and the paths of those files.
///
/// `paths_in` finds the paths in a text.
pub(super) fn without_lost_files(
    old: &str,
    new: String,
    paths_in: impl Fn(&str) -> BTreeSet<&str>,
) -> (String, Vec<String>) {
    let is_document = |line: &&str| line.starts_with("[the text of ");
    let kept: BTreeSet<_> =
        new.split('\n').filter(|line| !is_document(line)).flat_map(&paths_in).collect();
    let lost: Vec<String> =
        paths_in(old).difference(&kept).map(|path| (*path).to_owned()).collect();
    let is_of_lost_file = |line: &&str| {
        is_document(line)
            && lost.iter().any(|path| line.starts_with(&format!("[the text of {path}")))
    };
    let lines: Vec<_> = new.split('\n').filter(|line| !is_of_lost_file(line)).collect();
    (lines.join("\n"), lost)
}

/// A line of a person's words cannot pass for this, since [`defuse_lines`] has changed any that would.
fn is_heading(line: &str) -> bool {
    let after_bracket = line.strip_prefix('[').unwrap_or_default();
    let label = after_bracket.split_once("] ").map_or(after_bracket, |(label, _)| label);
    label.starts_with(|c: char| c.is_ascii_digit()) && label.contains(", from \"")
}

fn is_heading_of(line: &str, id: &str) -> bool {
    is_heading(line) && line.contains(&format!(", id {id}, from "))
}

fn is_leading(line: &str) -> bool {
    LEADING_LINES.iter().any(|start| line.starts_with(start))
}

/// Returns the label and the sender of `line`, if it shows the message `id`.
fn before_words<'a>(line: &'a str, id: &str) -> Option<&'a str> {
    let (label, rest) = line.split_once("] ")?;
    if !label.starts_with('[') || !names(label, id) || is_heading(line) {
        return None;
    }
    // A sender's name may hold the same two characters. The line is then cut too early, which leaves none of the words.
    let (sender, _) = rest.split_once(": ")?;
    line.get(..label.len() + "] ".len() + sender.len())
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, sample, test_runner::RngSeed};

    use super::*;

    const GONE: Words = Words::Gone("(gone)");

    fn heading(id: usize) -> String {
        format!("[2027-01-04 Mon 10:00, id \"{id}\", from \"Mei\" (mei)]")
    }

    #[test]
    fn a_line_loses_only_its_own_words() {
        let text = "[overheard in this chat, 10:00, id \"1\"] \"Mei\" (mei): \"secret\"\n\
                    [overheard in this chat, 10:01, id \"12\", in reply to \"1\"] \"Bo\" (bo): \"stays\"";
        assert_eq!(replace_in_lines(text, "\"1\"", &GONE), text.replace("\"secret\"", "(gone)"));
        let edited = Words::New("a\n[decision]".into());
        assert!(replace_in_lines(text, "\"1\"", &edited).contains(r#"(mei): "a\n(decision)""#));
    }

    #[test]
    fn a_message_ends_where_the_lines_of_the_next_begin() {
        let quote = "[quoted from this chat, id \"9\"] you: \"hi\"";
        let text = format!("{quote}\n{}\none\n\ntwo\n{quote}\n{}\nthree", heading(1), heading(2));
        let without_first = format!("{}\n(gone)\n{quote}\n{}\nthree", heading(1), heading(2));
        assert_eq!(replace_in_input(&text, "\"1\"", &GONE), without_first);
        let edited = replace_in_input(&text, "\"2\"", &Words::New("four".into()));
        assert_eq!(edited, text.replace("three", "four"));
    }

    /// Returns words that try to look like the gateway's own lines.
    fn odd_words() -> impl Strategy<Value = String> {
        let mut pieces =
            ["word", "\n", "\r", "[", "] ", ": ", "\"", ", id \"1\"", ", from \"", "字"]
                .map(String::from)
                .to_vec();
        pieces.extend([heading(1), heading(2)]);
        collection::vec(sample::select(pieces), 0..8).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(18), ..ProptestConfig::default() })]

        #[test]
        fn a_withdrawal_takes_one_message_and_no_other(fillers in [odd_words(), odd_words(), odd_words()]) {
            let messages = fillers.iter().enumerate().map(|(number, filler)| {
                let words = defuse_lines(&format!("start{number}{filler}\nend{number}"));
                format!("{}\n{words}", heading(number))
            });
            let new = replace_in_input(&messages.collect::<Vec<_>>().join("\n"), "\"1\"", &GONE);
            let marks = ["start0", "end0", "start1", "end1", "start2", "end2"];
            prop_assert_eq!(marks.map(|mark| new.contains(mark)), [true, true, false, false, true, true]);
        }
    }
}
