//! The formats of [OneBot v11](https://github.com/botuniverse/onebot-11), without I/O.

mod cards;
pub(crate) mod cq;
pub(crate) mod emoji;
mod faces;
mod field;
mod frame;
mod kinds;
mod notices;
mod outgoing;
mod segments;
#[cfg(test)]
mod tests;

pub(crate) use self::{
    field::Field,
    frame::{Frame, FrameKind, GENERATED_ID_PREFIX},
    kinds::url_and_handle,
    notices::{Happening, NOTICE_ID_PREFIX},
    outgoing::{Part, Sticker, Target},
    segments::{Body, forwarded},
};

/// Returns the start of `text`, with an ellipsis if there are more than `limit` code points.
pub(crate) fn truncate(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit).and_then(|(end, _)| text.get(..end)) {
        Some(start) => format!("{start}…"),
        None => text.to_owned(),
    }
}

/// Parses a QQ number. It must be digits only, and not zero, which some implementations read as "everyone".
pub(crate) fn qq_number(text: &str) -> Option<i64> {
    text.parse().ok().filter(|&number| number > 0 && !text.starts_with('+'))
}
