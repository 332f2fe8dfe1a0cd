//! Finds the attachment of a draft, for a platform whose messages hold either words or one file.

use claw_protocol::{Draft, Media, Segment};

use crate::Failure;

/// Returns the attachment that is all of `draft`, or `None` if it has no attachment.
///
/// # Errors
///
/// Refuses a draft that has an attachment beside anything else.
///
/// ```
/// use claw_adapter::{protocol::Draft, sole_attachment};
///
/// assert!(matches!(sole_attachment(&Draft::plain("Only words.")), Ok(None)));
/// ```
pub fn sole_attachment(draft: &Draft) -> Result<Option<&Media>, Failure> {
    match draft.segments.as_slice() {
        [Segment::Media(media)] => Ok(Some(media)),
        segments if segments.iter().any(|segment| matches!(segment, Segment::Media(_))) => {
            Err(Failure::refused("an attachment needs a message of its own"))
        }
        _ => Ok(None),
    }
}
