//! What a beat is told of the chats that it may write to.
//!
//! All that an ordinary beat does can become known in every chat, so it is shown no private words: only who wrote when.
//! If the agent has no other chat to write to, one beat after each new message there is shown the words too. That beat
//! leaves nothing behind.

use std::{fmt::Write as _, time::Duration};

use claw_agent::ChatLine;
use claw_protocol::Address;
use claw_store::{Id, StoreError};
use serde_json::json;

use crate::{
    state::{Reading, one_line},
    world::World,
};

/// How many lines of each chat a beat is shown, how old they may be, and how many characters of each.
const MAX_LINES: u32 = 8;
const MAX_AGE: Duration = Duration::from_secs(24 * 3600);
const MAX_CHARS: usize = 160;
/// How many of its own messages to private chats are known to be harmless.
const MAX_HARMLESS: usize = 24;

/// The recent course of the agent's chats.
pub(crate) struct Course {
    pub(crate) lines: String,
    /// If those lines have private words, the newest message among them.
    pub(crate) private: Option<Id>,
}

/// Returns what the next beat is to be told.
pub(crate) async fn course(world: &World, reading: &Reading) -> Result<Course, StoreError> {
    let now = world.now();
    let since = now.checked_sub(MAX_AGE).unwrap_or(now);
    let mut course = Course { lines: String::new(), private: None };
    for address in &world.settings.speak_to {
        let lines = world.engine.recent_lines(address, since, MAX_LINES).await?;
        let mut shows_words = world.engine.shares_memory(&world.agent, address);
        // An ordinary beat comes between two private ones, so that a long talk does not bring the agent's life to a halt.
        if !shows_words && world.settings.speak_to.len() == 1 && !reading.was_last_beat {
            course.private = reading.unseen(&lines);
            shows_words = course.private.is_some();
        }
        for line in &lines {
            let words = line.text.as_deref().map(|text| one_line(text, MAX_CHARS));
            let is_own_remark = line.sender.is_none() && line.is_opening;
            let words = words
                .filter(|words| shows_words || (is_own_remark && reading.harmless.contains(words)));
            write_line(world, address, line, words, &mut course.lines);
        }
    }
    Ok(course)
}

impl Reading {
    /// Notes that a beat which knew no private words has written `text`.
    pub(crate) fn add_harmless(&mut self, text: &str) {
        self.harmless.push_back(one_line(text, MAX_CHARS));
        self.harmless.drain(..self.harmless.len().saturating_sub(MAX_HARMLESS));
    }

    /// Returns the newest of the messages to the agent in `lines`, unless a beat has been shown it.
    fn unseen(&self, lines: &[ChatLine]) -> Option<Id> {
        let messages = lines
            .iter()
            .filter(|line| line.sender.is_some() && line.is_opening && line.text.is_some());
        messages.map(|line| line.request).max().filter(|newest| *newest > self.seen)
    }
}

fn write_line(
    world: &World,
    address: &Address,
    line: &ChatLine,
    words: Option<String>,
    text: &mut String,
) {
    let time = world.schedule.zone.to_datetime(line.at).strftime("%m-%d %H:%M");
    let who = match &line.sender {
        Some(sender) => json!(one_line(&sender.name, 40)).to_string(),
        None => "you".into(),
    };
    // Writing to a string cannot fail.
    _ = match words {
        Some(words) => write!(text, "\n[overheard in {address}, {time}] {who}: {}", json!(words)),
        None => write!(
            text,
            "\n[overheard in {address}, {time}] {who} wrote something, which is not shown here"
        ),
    };
}
