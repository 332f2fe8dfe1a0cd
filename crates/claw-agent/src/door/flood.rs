//! Flood limits and the loop breaker. They go by the platform's time, so a fetched backlog is no flood.

use std::{
    collections::{HashMap, VecDeque},
    hash::{BuildHasher as _, Hash, RandomState},
    mem,
};

use claw_protocol::Event;

use super::admission::Ignored;

/// A sender who takes this many turns of a group in a row, within [`STREAK_SECONDS`], is paused there.
const STREAK: usize = 20;
const STREAK_SECONDS: i64 = 120;
const PAUSE_SECONDS: i64 = 600;
/// A sender who says the same this many times running, never [`REPEAT_SECONDS`] apart, must say something else.
const REPEATS: u32 = 10;
const REPEAT_SECONDS: i64 = 3600;
/// At least this many of the most recent senders and chats are remembered, and at most twice as many.
const REMEMBERED: usize = 20_000;

/// Keys are hashes, which keeps an entry to a few dozen bytes.
#[derive(Default)]
pub(super) struct Flood {
    hasher: RandomState,
    turns: Recent<VecDeque<i64>>,
    speakers: Recent<Speaker>,
    streaks: Recent<(u64, VecDeque<i64>)>,
}

/// One sender in one chat.
#[derive(Default)]
struct Speaker {
    words: u64,
    repeats: u32,
    last: i64,
    paused_until: i64,
}

/// A map that forgets what has not been used for longest, half at a time.
#[derive(Default)]
struct Recent<T> {
    new: HashMap<u64, T>,
    old: HashMap<u64, T>,
}

impl Flood {
    /// Counts a turn for the event's sender, unless it is one too many.
    pub(super) fn admit(
        &mut self,
        event: &Event,
        words: &str,
        per_minute: u32,
    ) -> Result<(), Ignored> {
        let (now, sender) = (event.at.as_second(), &event.sender.id);
        let (words, speaker_key) = (self.hash(words.trim()), self.hash((&event.address, sender)));
        let (sender_key, chat_key) =
            (self.hash((&event.address.account, sender)), self.hash(&event.address));

        let speaker = self.speakers.entry(speaker_key);
        let repeats = if speaker.words == words && now - speaker.last < REPEAT_SECONDS {
            speaker.repeats
        } else {
            0
        };
        (speaker.words, speaker.repeats, speaker.last) = (words, repeats.saturating_add(1), now);
        if repeats >= REPEATS || now < speaker.paused_until {
            return Err(Ignored::Loop);
        }
        let mut streak = None;
        if !event.address.chat.is_private() {
            let (holder, times) = self.streaks.entry(chat_key);
            let same_holder = mem::replace(holder, speaker_key) == speaker_key;
            times.retain(|time| same_holder && now - time < STREAK_SECONDS);
            if times.len() >= STREAK {
                speaker.paused_until = now + PAUSE_SECONDS;
                return Err(Ignored::Loop);
            }
            streak = Some(times);
        }
        if per_minute > 0 {
            let times = self.turns.entry(sender_key);
            times.retain(|time| now - time < 60);
            if times.len() >= per_minute as usize {
                return Err(Ignored::RateLimited);
            }
            times.push_back(now);
        }
        if let Some(times) = streak {
            times.push_back(now);
        }
        Ok(())
    }

    fn hash(&self, value: impl Hash) -> u64 {
        self.hasher.hash_one(value)
    }
}

impl<T: Default> Recent<T> {
    fn entry(&mut self, key: u64) -> &mut T {
        if self.new.len() >= REMEMBERED && !self.new.contains_key(&key) {
            self.old = mem::take(&mut self.new);
        }
        self.new.entry(key).or_insert_with(|| self.old.remove(&key).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use claw_protocol::{Message, Sender};

    use super::*;

    fn say(
        flood: &mut Flood,
        chat: &str,
        sender: &str,
        second: i64,
        words: &str,
        limit: u32,
    ) -> Result<(), Ignored> {
        let (address, at) = (
            format!("qq:default:{chat}").parse().unwrap(),
            jiff::Timestamp::from_second(second).unwrap(),
        );
        flood.admit(
            &Event::new(address, Sender::new(sender, ""), at, Message::new("1", vec![])),
            words,
            limit,
        )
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
    fn a_daily_greeting_is_no_loop() {
        let mut flood = Flood::default();
        assert!(
            (0..50).all(|day| say(&mut flood, "private:a", "a", day * 86_400, "早", 20).is_ok())
        );
    }

    #[test]
    fn a_streak_pauses_its_sender_and_another_voice_ends_a_streak() {
        let mut flood = Flood::default();
        assert_eq!(
            (0..200)
                .filter(|n| say(&mut flood, "group:1", "a", *n, &n.to_string(), 0).is_ok())
                .count(),
            20
        );
        assert_eq!(say(&mut flood, "group:1", "a", 20 + PAUSE_SECONDS, "sorry", 0), Ok(()));
        assert!((0..100).all(|n| {
            say(&mut flood, "group:2", if n % 15 == 0 { "b" } else { "a" }, n, &n.to_string(), 0)
                .is_ok()
        }));
    }

    #[test]
    fn memory_is_bounded() {
        let mut recent = Recent::<u8>::default();
        *recent.entry(0) = 7;
        for key in 1..5 * REMEMBERED as u64 {
            recent.entry(key);
            assert_eq!(*recent.entry(0), 7);
        }
        assert!(recent.new.len() + recent.old.len() <= 2 * REMEMBERED);
    }
}
