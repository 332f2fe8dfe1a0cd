//! All that is true in one agent's world. Its size is bounded, and so is every prompt that is made from it.

use std::{collections::VecDeque, fmt::Write as _};

use claw_protocol::MessageId;
use claw_store::Id;
use jiff::{Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{scene::Scene, stored::Stored};

/// How many happenings are kept in view. Older ones are in the agent's memory.
const RECENT: usize = 16;
/// The most characters in one.
const MAX_CHARS: usize = 300;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct State {
    pub(crate) scene: Scene,
    /// An act's transaction commits with its removal from here, so it is applied once.
    pub(crate) acts: Vec<Act>,
    pub(crate) wait: Option<Wait>,
    /// When the agent spoke unasked, within the last hour.
    pub(crate) spoke: Vec<Timestamp>,
    /// Something that the next beat is told once.
    pub(crate) notice: Option<String>,
    recent: VecDeque<(Timestamp, String)>,
}

/// Something that the agent has begun.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Act {
    pub(crate) id: Id,
    pub(crate) action: String,
    pub(crate) due: Timestamp,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Wait {
    pub(crate) until: Timestamp,
    /// The last message of each `speak_to` chat when it began. Another one ends it.
    pub(crate) heard: Vec<Option<MessageId>>,
}

/// How long the agent has lived. It is written apart from beats.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub(crate) struct WorldClock {
    pub(crate) lived_s: u64,
    pub(crate) checkpoint: Option<Timestamp>,
}

impl Stored for State {
    const NAME: &str = "state";
}

impl Stored for WorldClock {
    const NAME: &str = "clock";
}

impl State {
    pub(crate) fn happened(&mut self, at: Timestamp, text: &str) {
        self.recent.push_back((at, one_line(text, MAX_CHARS)));
        self.recent.drain(..self.recent.len().saturating_sub(RECENT));
    }

    /// Returns where the agent is, what it is doing, and its last `count` happenings.
    pub(crate) fn summary(&self, zone: &TimeZone, count: usize) -> String {
        let (mut text, local) =
            (self.scene.glance(), |time| zone.to_datetime(time).strftime("%m-%d %H:%M"));
        // Writing to a string cannot fail.
        for act in &self.acts {
            _ = write!(text, "\nUnder way until {}: {}", local(act.due), act.action);
        }
        for (at, happening) in self.recent.iter().skip(self.recent.len().saturating_sub(count)) {
            _ = write!(text, "\n{} {happening}", local(*at));
        }
        text
    }
}

/// Returns the first `limit` characters of `text` on one line, with no square bracket that could pass for a mark.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    let line =
        text.split_whitespace().collect::<Vec<_>>().join(" ").replace('[', "(").replace(']', ")");
    if line.chars().count() > limit {
        format!("{line:.*}…", limit.saturating_sub(1))
    } else {
        line
    }
}
