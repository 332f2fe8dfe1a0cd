//! Finds the earlier message that a new one is about. That message is called its anchor.
//!
//! The answer comes from the first of three [`Level`]s that has one: what the platform says, what the chat's recent
//! lines suggest, and the message itself.
//!
//! ```
//! use claw_binding::anchor::{Anchors, Level, Line};
//! use jiff::Timestamp;
//!
//! let anchors = Anchors::default();
//! let now = Timestamp::now();
//! let group = "onebot:default:group:300001".parse()?;
//! anchors.observe(&group, &Line::reply("41".into(), "10001".into(), "200001".into(), now));
//!
//! let line = Line::new(Some("42".into()), "200001".into(), now).with_text("and tomorrow?");
//! let anchor = anchors.resolve(&group, &line, &"request-7").expect("only strict mode gives none");
//! assert_eq!((anchor.level, anchor.message_id.as_str()), (Level::Inferred, "41"));
//! anchors.observe(&group, &line);
//! # Ok::<(), claw_protocol::ParseIdError>(())
//! ```

mod anchors;
mod line;
mod names;
mod recent;
#[cfg(test)]
mod tests;

use claw_protocol::MessageId;
use serde::{Deserialize, Serialize};

pub use self::{
    anchors::{Anchors, Counters, Options},
    line::Line,
    recent::{Recent, Unresolved},
};

/// The message that another one is about.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Anchor {
    /// How it was found.
    pub level: Level,
    /// Its id, in the same chat.
    pub message_id: MessageId,
    /// Why it was chosen, in words for a person.
    pub reason: &'static str,
}

/// How an [`Anchor`] was found, surest first.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// The platform named it.
    Explicit,
    /// It is a guess from who has been talking to whom.
    Inferred,
    /// Nothing was found, so the message is its own anchor.
    Fallback,
}

impl Level {
    /// Returns `explicit`, `inferred` or `fallback`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Explicit => "explicit",
            Self::Inferred => "inferred",
            Self::Fallback => "fallback",
        }
    }
}
