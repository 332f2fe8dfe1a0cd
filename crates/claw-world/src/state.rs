//! The stored state of one agent's world. Its size is limited, and so is the size of every prompt made from it.

use std::{collections::VecDeque, fmt::Write as _};

use claw_protocol::MessageId;
use claw_store::Id;
use jiff::{Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{digest::Digests, scene::Scene, stored::Stored};

/// How many recent activities the state keeps. Older ones are only in the agent's memory.
const MAX_RECENT: usize = 16;
/// The most characters in the description of one activity.
const MAX_CHARS: usize = 300;
/// How many of those activities a turn in a chat is told of, and how many characters of each.
const RECENT_IN_CHATS: usize = 3;
const CHARS_IN_CHATS: usize = 120;
/// How an activity begins that holds the words of a diary entry. This is stored, so it must not change.
pub(crate) const DIARY_ENTRY: &str = "Wrote in the diary: ";

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct State {
    pub(crate) scene: Scene,
    /// The acts under way. An act's changes commit together with its removal from this list, so they apply once.
    pub(crate) acts: Vec<Act>,
    pub(crate) wait: Option<Wait>,
    /// When the agent spoke unasked, within the last hour.
    pub(crate) spoke: Vec<Timestamp>,
    /// Something that the next beat is told once.
    pub(crate) notice: Option<String>,
    /// The agent's latest activities, oldest first.
    recent: VecDeque<(Timestamp, String)>,
    pub(crate) days: Digests,
    pub(crate) reading: Reading,
}

/// What the beats have seen and written in the chats whose words are private.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Reading {
    /// The newest such message that a beat was shown.
    pub(crate) seen: Id,
    /// Whether the last beat was shown any.
    pub(crate) was_last_beat: bool,
    /// The start of each of the last messages that a beat wrote there while it knew nobody's private words.
    pub(crate) harmless: VecDeque<String>,
}

/// Something that the agent has begun.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Act {
    pub(crate) id: Id,
    pub(crate) action: String,
    pub(crate) due: Timestamp,
}

/// A period in which the agent has chosen to get no turns.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Wait {
    pub(crate) until: Timestamp,
    /// The last message of each `speak_to` chat when the wait began.
    pub(crate) heard: Vec<Option<MessageId>>,
    /// An id that was made then. A later message ends the wait, if it addresses the agent.
    #[serde(default)]
    pub(crate) since: Id,
}

/// How long the world has run in total. The scheduler writes it, independently of the beats.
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
    /// Adds to the recent activities, and drops the oldest beyond [`MAX_RECENT`].
    pub(crate) fn record_activity(&mut self, at: Timestamp, text: &str) {
        self.recent.push_back((at, one_line(text, MAX_CHARS)));
        self.recent.drain(..self.recent.len().saturating_sub(MAX_RECENT));
    }

    /// Returns all that a beat is told of the agent's life.
    pub(crate) fn summary(&self, zone: &TimeZone) -> String {
        self.summary_with(zone, self.recent.iter(), MAX_CHARS)
    }

    /// Returns the part of that which a turn in a chat is told.
    pub(crate) fn summary_for_chats(&self, zone: &TimeZone, shares_diary: bool) -> String {
        let recent: Vec<_> = self
            .recent
            .iter()
            .filter(|(_, text)| shares_diary || !text.starts_with(DIARY_ENTRY))
            .collect();
        let older = recent.len().saturating_sub(RECENT_IN_CHATS);
        self.summary_with(zone, recent.into_iter().skip(older), CHARS_IN_CHATS)
    }

    /// Returns where the agent is, what it is doing, its last days, and the first `chars` characters of `activities`.
    fn summary_with<'a>(
        &self,
        zone: &TimeZone,
        activities: impl Iterator<Item = &'a (Timestamp, String)>,
        chars: usize,
    ) -> String {
        let mut text = self.scene.agent_summary();
        let local = |time| zone.to_datetime(time).strftime("%m-%d %H:%M");
        // Writing to a string cannot fail.
        for act in &self.acts {
            _ = write!(text, "\nUnder way until {}: {}", local(act.due), act.action);
        }
        text.push_str(&self.days.lines());
        for (at, activity) in activities {
            _ = write!(text, "\n{} {}", local(*at), one_line(activity, chars));
        }
        text
    }
}

/// Returns the first `limit` characters of `text` on one line.
///
/// Square brackets become round ones, so that the text cannot imitate the gateway's own labels in a prompt.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    let words: Vec<_> = text.split_whitespace().collect();
    let line = words.join(" ").replace('[', "(").replace(']', ")");
    if line.chars().count() > limit {
        format!("{line:.*}…", limit.saturating_sub(1))
    } else {
        line
    }
}
