//! Rate limits for senders, and the detection of loops between bots.
//!
//! Both use the platform's timestamps, so a backlog that arrives at once does not count as a flood. Those timestamps
//! can jump in either direction. So a recorded time counts only while it is [near](is_near) the current message's
//! time, and nothing here waits for a time in the future.

use std::{
    collections::{HashMap, VecDeque},
    hash::{BuildHasher as _, Hash, Hasher, RandomState},
    mem,
};

use claw_protocol::{Event, Message, Segment};

use super::admission::Ignored;
use crate::{command::Command, config::Notice};

/// A sender who takes this many turns of a group in a row, within [`STREAK_SECONDS`], is paused there.
const STREAK: usize = 20;
const STREAK_SECONDS: i64 = 120;
const PAUSE_SECONDS: i64 = 600;
/// A sender who sends the same message this many times in a row, with gaps under [`REPEAT_SECONDS`], is ignored until they send another.
const REPEATS: u32 = 10;
const REPEAT_SECONDS: i64 = 3600;
/// The least time between two notices about repeats. A bot may answer the notice with something new, and so restart
/// the loop. This is longer than it can take to reach [`REPEATS`] again, so the second time the bot gets no notice.
const REPEAT_NOTICE_SECONDS: i64 = 24 * 3600;
/// At least this many of the most recent senders and chats are remembered, and at most twice as many.
const GENERATION_SIZE: usize = 20_000;

/// The recent activity of senders and chats. The keys are hashes, which keeps each entry to a few dozen bytes.
#[derive(Default)]
pub(super) struct Flood {
    hasher: RandomState,
    /// For each sender and [`Allowance`], the times of the messages that were counted in the last minute.
    turns: RecentMap<VecDeque<i64>>,
    speakers: RecentMap<Speaker>,
    /// For each group, the sender who started its latest turns, and the times of those turns.
    streaks: RecentMap<(u64, VecDeque<i64>)>,
}

/// One sender in one chat.
#[derive(Default)]
struct Speaker {
    /// The fingerprint of their last message.
    content: u64,
    repeats: u32,
    /// The time of their last message, in seconds.
    last: i64,
    paused_at: Option<i64>,
    knows_of_pause: bool,
    told_of_repeats_at: Option<i64>,
}

/// The kinds of message that each have their own count against `messages_per_minute`.
#[derive(Hash)]
enum Allowance {
    Turns,
    Commands,
    Edits,
}

/// A map of limited size. When `new` is full it replaces `old`, which forgets the entries that were used least recently.
#[derive(Default)]
struct RecentMap<T> {
    new: HashMap<u64, T>,
    old: HashMap<u64, T>,
}

impl Flood {
    /// Counts a turn or a command for the event's sender, or refuses it if it exceeds a limit.
    ///
    /// Commands have an allowance of their own, so that someone who has hit a limit can still ask `/why`.
    pub(super) fn admit(
        &mut self,
        event: &Event,
        message: &Message,
        per_minute: u32,
    ) -> Result<(), Ignored> {
        if !event.sender.is_bot && Command::parse(message).is_some() {
            return self.count(event, Allowance::Commands, per_minute);
        }
        let now = event.at.as_second();
        let content = self.fingerprint(message);
        let speaker_key = self.speaker_key(event);
        let chat_key = self.hash(&event.address);

        let speaker = self.speakers.entry(speaker_key);
        let is_repeat = speaker.content == content && is_near(speaker.last, now, REPEAT_SECONDS);
        let repeats = if is_repeat { speaker.repeats } else { 0 };
        speaker.content = content;
        speaker.repeats = repeats.saturating_add(1);
        speaker.last = now;
        if repeats >= REPEATS || speaker.is_paused(now) {
            return Err(Ignored::Loop);
        }
        if event.address.chat.is_private() {
            return self.count(event, Allowance::Turns, per_minute);
        }
        let (last_speaker, times) = self.streaks.entry(chat_key);
        let is_same_speaker = mem::replace(last_speaker, speaker_key) == speaker_key;
        times.retain(|time| is_same_speaker && is_near(*time, now, STREAK_SECONDS));
        if times.len() >= STREAK {
            speaker.paused_at = Some(now);
            speaker.knows_of_pause = false;
            return Err(Ignored::Loop);
        }
        self.count(event, Allowance::Turns, per_minute)?;
        let (_, times) = self.streaks.entry(chat_key);
        times.push_back(now);
        Ok(())
    }

    /// Counts an edit for the event's sender, or refuses it if they have made too many.
    pub(super) fn admit_edit(&mut self, event: &Event, per_minute: u32) -> Result<(), Ignored> {
        self.count(event, Allowance::Edits, per_minute)
    }

    /// Returns what to tell a sender whose message was taken for a loop, unless they have been told.
    pub(super) fn take_notice(&mut self, event: &Event) -> Option<Notice<'static>> {
        let now = event.at.as_second();
        let speaker = self.speakers.entry(self.speaker_key(event));
        if speaker.is_paused(now) {
            let knew = mem::replace(&mut speaker.knows_of_pause, true);
            return (!knew).then_some(Notice::Paused { minutes: PAUSE_SECONDS / 60 });
        }
        if speaker.told_of_repeats_at.is_some_and(|time| is_near(time, now, REPEAT_NOTICE_SECONDS))
        {
            return None;
        }
        speaker.told_of_repeats_at = Some(now);
        Some(Notice::Repeating)
    }

    fn count(
        &mut self,
        event: &Event,
        allowance: Allowance,
        per_minute: u32,
    ) -> Result<(), Ignored> {
        if per_minute == 0 {
            return Ok(());
        }
        let now = event.at.as_second();
        let key = self.hash((&event.address.account, &event.sender.id, allowance));
        let times = self.turns.entry(key);
        times.retain(|time| is_near(*time, now, 60));
        if times.len() >= per_minute as usize {
            return Err(Ignored::RateLimited);
        }
        times.push_back(now);
        Ok(())
    }

    /// Hashes everything that distinguishes one message from another, which is more than its readable text.
    fn fingerprint(&self, message: &Message) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        hash_segments(&message.segments, &mut hasher);
        if let Some(quote) = &message.quote {
            quote.id.hash(&mut hasher);
            // Some platforms give only the quoted words.
            hash_segments(&quote.segments, &mut hasher);
        }
        hasher.finish()
    }

    fn speaker_key(&self, event: &Event) -> u64 {
        self.hash((&event.address, &event.sender.id))
    }

    fn hash(&self, value: impl Hash) -> u64 {
        self.hasher.hash_one(value)
    }
}

impl Speaker {
    fn is_paused(&self, now: i64) -> bool {
        self.paused_at.is_some_and(|time| is_near(time, now, PAUSE_SECONDS))
    }
}

/// Returns whether `time` is less than `seconds` before or after `now`.
fn is_near(time: i64, now: i64, seconds: i64) -> bool {
    (now - time).abs() < seconds
}

fn hash_segments(segments: &[Segment], hasher: &mut impl Hasher) {
    for segment in segments {
        match segment {
            Segment::Text(text) => text.trim().hash(hasher),
            Segment::Mention { user, .. } => user.hash(hasher),
            // The debug form covers a picture's handle, a forward's id and any field that is added later.
            other => format!("{other:?}").hash(hasher),
        }
    }
}

impl<T: Default> RecentMap<T> {
    fn entry(&mut self, key: u64) -> &mut T {
        if self.new.len() >= GENERATION_SIZE && !self.new.contains_key(&key) {
            self.old = mem::take(&mut self.new);
        }
        self.new.entry(key).or_insert_with(|| self.old.remove(&key).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use claw_protocol::Sender;

    use super::*;

    fn say(
        flood: &mut Flood,
        chat: &str,
        sender: &str,
        second: i64,
        words: &str,
        limit: u32,
    ) -> Result<(), Ignored> {
        let address = format!("qq:default:{chat}").parse().unwrap();
        let at = jiff::Timestamp::from_second(second).unwrap();
        let message = Message::new("1", vec![Segment::text(words)]);
        let event = Event::new(address, Sender::new(sender, ""), at, message.clone());
        flood.admit(&event, &message, limit)
    }

    #[test]
    fn the_limit_is_for_each_sender_and_each_minute() {
        let mut flood = Flood::default();
        let results =
            [0, 1, 59, 60].map(|at| say(&mut flood, "private:a", "a", at, &at.to_string(), 2));
        assert_eq!(results, [Ok(()), Ok(()), Err(Ignored::RateLimited), Ok(())]);
        assert_eq!(say(&mut flood, "private:b", "b", 60, "hi", 2), Ok(()));
    }

    #[test]
    fn an_auto_responder_is_stopped_until_it_says_something_else() {
        for chat in ["private:a", "group:1"] {
            let mut flood = Flood::default();
            let turns = (0..50)
                .filter(|n| say(&mut flood, chat, "a", n * 8, "I am away", 20).is_ok())
                .count();
            assert_eq!(turns, 10);
            assert_eq!(say(&mut flood, chat, "a", 400, "back now", 20), Ok(()));
        }
    }

    #[test]
    fn messages_that_are_dated_in_the_future_do_not_mute_their_sender() {
        let mut flood = Flood::default();
        for number in 0..30 {
            _ = say(&mut flood, "group:1", "a", 7200 + number, &number.to_string(), 20);
        }
        assert_eq!(say(&mut flood, "group:1", "a", 30, "hello?", 20), Ok(()));
    }

    #[test]
    fn a_daily_greeting_is_no_loop() {
        let mut flood = Flood::default();
        assert!(
            (0..50).all(|day| say(&mut flood, "private:a", "a", day * 86_400, "早", 20).is_ok())
        );
    }

    #[test]
    fn a_streak_pauses_its_sender_and_another_voice_ends_a_streak() {
        let mut flood = Flood::default();
        let turns = (0..200).filter(|second| {
            say(&mut flood, "group:1", "a", *second, &second.to_string(), 0).is_ok()
        });
        assert_eq!(turns.count(), 20);
        assert_eq!(say(&mut flood, "group:1", "a", 20 + PAUSE_SECONDS, "sorry", 0), Ok(()));
        for second in 0..100 {
            let sender = if second % 15 == 0 { "b" } else { "a" };
            assert_eq!(say(&mut flood, "group:2", sender, second, &second.to_string(), 0), Ok(()));
        }
    }

    #[test]
    fn memory_is_bounded() {
        let mut recent = RecentMap::<u8>::default();
        *recent.entry(0) = 7;
        for key in 1..5 * GENERATION_SIZE as u64 {
            recent.entry(key);
            assert_eq!(*recent.entry(0), 7);
        }
        assert!(recent.new.len() + recent.old.len() <= 2 * GENERATION_SIZE);
    }
}
