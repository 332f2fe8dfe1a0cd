//! The requests that turns have made to their models.
//!
//! A request is mostly what the store holds anyway, so its record only says where each piece is: in the session's log,
//! in a memory, or in a [shared text](claw_store::SharedText) that is stored once. Erasing a piece there therefore erases
//! it in every request.

mod read;
mod record;
mod recorder;
mod texts;

pub use self::read::{Message, StoredRequest, read};
pub(crate) use self::{record::Place, recorder::Recorder, texts::KeptTexts};
