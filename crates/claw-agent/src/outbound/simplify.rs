//! Simplifies a part that the platform has refused, so that at least its text can be delivered.
//!
//! A refusal seldom says which segment it is about, so none of this depends on its wording.

use claw_protocol::{Draft, Segment, readable};
use claw_store::{Batch, Fate, Part};

use crate::journal::Journal;

/// Returns a plainer draft for `part`, and adds the change to `batch`. Returns `None` if there is nothing to take out.
///
/// Pictures are taken out first, and each is tried again as a part of its own. After a second refusal only the text is
/// left. Whatever is given up becomes a refused part, so that the outcome is `partial` and `claw why` shows it.
pub(super) fn simplify(
    journal: &Journal,
    part: &Part,
    reason: &str,
    batch: &mut Batch,
) -> Option<Draft> {
    let mut draft = part.draft.clone();
    let is_words =
        |segment: &Segment| matches!(segment, Segment::Text(text) if !text.trim().is_empty());
    if !draft.segments.iter().any(is_words) {
        return None;
    }
    let media: Vec<_> =
        draft.segments.extract_if(.., |segment| matches!(segment, Segment::Media(_))).collect();
    let change = if media.is_empty() {
        let left_out = keep_only_text(&mut draft);
        let mut names: Vec<_> = left_out.iter().map(|segment| readable([segment])).collect();
        names.extend(draft.quote.take().map(|id| format!("the quote of message {id}")));
        if names.is_empty() {
            return None;
        }
        if !left_out.is_empty() {
            let mut refused = sibling(journal, part, left_out);
            refused.fate = Fate::Refused { reason: reason.to_owned() };
            batch.post(refused);
        }
        format!("as words alone, without {}", names.join(", "))
    } else {
        let change = format!("apart from {}", readable(&media));
        for segment in media {
            batch.post(sibling(journal, part, vec![segment]));
        }
        change
    };
    let note = format!(
        "part {}/{} was refused ({reason}), and is tried again {change}",
        part.number, part.of
    );
    tracing::warn!(chat = %part.address, "{note}");
    batch.trace(part.key.request, vec![journal.note(&note)]);
    batch.revise(part.key, draft.clone());
    Some(draft)
}

/// Leaves one segment of text in `draft`, and returns the others. A mention stays as a name that pings nobody.
fn keep_only_text(draft: &mut Draft) -> Vec<Segment> {
    let mut words = String::new();
    let mut left_out = Vec::new();
    let mut follows_mention = false;
    for segment in draft.segments.drain(..) {
        match &segment {
            Segment::Text(text) => {
                // An adapter would have put a space after the mention.
                if follows_mention && text.starts_with(char::is_alphanumeric) {
                    words.push(' ');
                }
                words.push_str(text);
            }
            Segment::Mention { .. } => words.push_str(&readable([&segment])),
            _ => {}
        }
        follows_mention = matches!(segment, Segment::Mention { .. });
        if !matches!(segment, Segment::Text(_)) {
            left_out.push(segment);
        }
    }
    draft.segments.push(Segment::Text(words));
    left_out
}

/// Returns a queued part that holds `segments`, which were taken out of `part`.
fn sibling(journal: &Journal, part: &Part, segments: Vec<Segment>) -> Part {
    let mut draft = Draft::new(segments);
    draft.origin.clone_from(&part.draft.origin);
    draft.answers.clone_from(&part.draft.answers);
    let mut sibling = journal.new_part(part.key.request, &part.address, draft);
    sibling.number = part.number;
    sibling.of = part.of;
    sibling.lasting = part.lasting;
    sibling
}
