//! Merges the parts of a long answer into one forward.

use super::ReplyRules;
use crate::{Forwarded, Segment, readable};

/// The most parts in a merged forward. If the platform refuses it, each of them becomes a message.
const MAX_PARTS: usize = 50;

/// Returns `parts` as one [`Segment::Forward`] by `author`, or `None` if they are to be sent one by one.
///
/// They are merged if they are all text, more than [`forward_after_parts`](ReplyRules::forward_after_parts), and at
/// most 50.
pub fn merged_forward(parts: &[Vec<Segment>], rules: &ReplyRules, author: &str) -> Option<Segment> {
    let is_long = rules.forward_after_parts > 0 && parts.len() > rules.forward_after_parts;
    let is_text = |segment: &Segment| matches!(segment, Segment::Text(_));
    if !is_long || parts.len() > MAX_PARTS || !parts.iter().flatten().all(is_text) {
        return None;
    }
    let lines = parts.iter().map(|part| Forwarded { sender: author.into(), text: readable(part) });
    Some(Segment::Forward { id: String::new(), lines: lines.collect() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merge(parts: &[Vec<Segment>], after: usize) -> Option<String> {
        let rules = ReplyRules::default().with_forward_after_parts(after);
        merged_forward(parts, &rules, "main").map(|forward| readable([&forward]))
    }

    #[test]
    fn only_a_long_answer_of_text_is_merged() {
        let parts = |count| vec![vec![Segment::text("a")]; count];
        assert_eq!(merge(&parts(2), 1).unwrap(), "[forwarded messages:\nmain: a\nmain: a]");
        assert!(merge(&parts(MAX_PARTS), 2).is_some());
        for (count, after) in [(2, 2), (9, 0), (MAX_PARTS + 1, 2)] {
            assert_eq!(merge(&parts(count), after), None);
        }
        assert_eq!(merge(&[vec![Segment::text("a")], vec![Segment::mention("1")]], 1), None);
    }
}
