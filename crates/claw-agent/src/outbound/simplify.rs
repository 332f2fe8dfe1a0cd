//! Simplifies a part that the platform has refused, so that at least its text can be delivered.
//!
//! A refusal seldom says which segment it is about, so none of this depends on its wording.

use claw_protocol::{Draft, Forwarded, Segment, readable};
use claw_store::{Batch, Fate, Part};

use crate::journal::Journal;

/// Returns a plainer draft for `part`, and adds the change to `batch`. Returns `None` if there is nothing to take out.
///
/// Pictures are taken out first, and each is tried again as a part of its own. After a second refusal only the text is
/// left. Whatever is given up becomes a refused part, so that the outcome is `partial` and `claw why` shows it.
///
/// A merged forward is taken apart into its messages, which loses nothing.
pub(super) fn simplify(
    journal: &Journal,
    part: &Part,
    reason: &str,
    batch: &mut Batch,
) -> Option<Draft> {
    let mut draft = part.draft.clone();
    if let [Segment::Forward { lines, .. }] = part.draft.segments.as_slice() {
        let (first, rest) = lines.split_first()?;
        draft.segments = vec![Segment::text(&first.text)];
        post_lines(journal, part, rest, batch);
        let change = format!("as {} separate messages", lines.len());
        return Some(revise(journal, part, draft, reason, &change, batch));
    }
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
    Some(revise(journal, part, draft, reason, &change, batch))
}

/// Adds to `batch` that `draft` takes the place of the refused one, with a note on the `change`. Returns `draft`.
fn revise(
    journal: &Journal,
    part: &Part,
    draft: Draft,
    reason: &str,
    change: &str,
    batch: &mut Batch,
) -> Draft {
    let note = format!(
        "part {}/{} was refused ({reason}), and is tried again {change}",
        part.number, part.of
    );
    tracing::warn!(chat = %part.address, "{note}");
    batch.trace(part.key.request, vec![journal.note(&note)]);
    batch.revise(part.key, draft.clone());
    draft
}

/// Queues each of `lines`, which followed the first line of the forward in `part`, as a part of its own.
fn post_lines(journal: &Journal, part: &Part, lines: &[Forwarded], batch: &mut Batch) {
    let last_number = part.number.saturating_add(lines.len().try_into().unwrap_or(u32::MAX));
    for (line, number) in lines.iter().zip((part.number..=last_number).skip(1)) {
        let mut sibling = sibling(journal, part, vec![Segment::text(&line.text)]);
        // Only a part after the first waits for the pause between messages.
        sibling.number = number;
        sibling.of = part.of.max(last_number);
        batch.post(sibling);
    }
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
