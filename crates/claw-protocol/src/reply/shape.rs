//! The steps from visible text to parts, in their order.

use super::{ReplyRules, cut::cut, lines};
use crate::{MediaKind, Segment};

/// Returns the chat messages that the [`visible`](super::visible) `text` makes, in order. None is blank.
///
/// Quoted lines make up to `max_parts` messages, `compose` turns each into segments, and each is then cut to
/// `max_chars` or `platform_max_chars`, whichever is less, into as many parts as that takes. Only white space is lost
/// at a cut. An attachment that is not an image is a part of its own.
#[doc(alias = "split")]
pub fn shape(
    text: &str,
    rules: &ReplyRules,
    platform_max_chars: Option<usize>,
    compose: &dyn Fn(&str) -> Vec<Segment>,
) -> Vec<Vec<Segment>> {
    let limit = rules.max_chars.min(platform_max_chars.unwrap_or(usize::MAX));
    let mut parts = Vec::with_capacity(1);
    match lines::messages(text, rules) {
        Some(messages) => {
            for message in &messages {
                add_parts(compose(message), limit, &mut parts);
            }
        }
        None => add_parts(compose(text.trim()), limit, &mut parts),
    }
    parts
}

/// Adds `message` to `parts`, with each file, recording or video as a part of its own.
///
/// Platforms send those alone, and some drop whatever came with them.
fn add_parts(message: Vec<Segment>, limit: usize, parts: &mut Vec<Vec<Segment>>) {
    let goes_alone = |segment: &Segment| matches!(segment, Segment::Media(media) if media.kind != MediaKind::Image);
    if !message.iter().any(goes_alone) {
        return cut(message, limit, parts);
    }
    for run in message.chunk_by(|a, b| !goes_alone(a) && !goes_alone(b)) {
        let mut run = run.to_vec();
        if let Some(Segment::Text(text)) = run.first_mut() {
            *text = text.trim_start().to_owned();
        }
        if let Some(Segment::Text(text)) = run.last_mut() {
            text.truncate(text.trim_end().len());
        }
        run.retain(|segment| !matches!(segment, Segment::Text(text) if text.is_empty()));
        cut(run, limit, parts);
    }
}
