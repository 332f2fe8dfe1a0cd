//! Ids that sort by time.

use std::{
    fmt,
    str::FromStr,
    sync::atomic::{AtomicI64, Ordering},
};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The low bits of an id count within one millisecond.
const COUNTER_BITS: u32 = 18;
/// The lowest counter bits hold a *slot*, which tells the nodes of a cluster apart. A process outside a cluster has slot 0.
pub(crate) const SLOTS: i64 = 64;
/// Crockford's digits, which leave out the letters that are misread when someone types an id from a chat.
const DIGITS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
/// The number of digits in an id's text.
const LEN: usize = 13;

/// Names a journal record or a part of a reply. A record's id is the request id that logs and notices show.
///
/// Ids sort by the time at which they were made.
///
/// ```
/// use claw_store::{Id, Ids};
///
/// let ids = Ids::after(Id::default());
/// let now = jiff::Timestamp::now();
/// let first = ids.next(now);
/// assert!(ids.next(now) > first);
/// assert_eq!(first.to_string().parse(), Ok(first));
/// ```
#[derive(Clone, Copy, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Id(pub(crate) i64);

/// Makes ids that only ever grow, even when the clock is set back.
#[doc(alias = "IdGenerator")]
#[derive(Debug)]
pub struct Ids {
    /// The last id, without its slot.
    last: AtomicI64,
    slot: i64,
}

/// Text that is not an [`Id`].
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[error("a request id is `r` and {LEN} letters and digits")]
#[non_exhaustive]
pub struct NotAnId;

impl Id {
    /// Returns the first id of the millisecond `time`.
    pub fn at(time: Timestamp) -> Self {
        Self(time.as_millisecond().clamp(0, i64::MAX >> COUNTER_BITS) << COUNTER_BITS)
    }

    /// Returns the time that the id holds, which is no earlier than the moment at which it was made.
    ///
    /// Do not use it as a clock. Ids never go back, so after the system's clock has been ahead they stay ahead until
    /// it has caught up. [`Job::received_at`](crate::Job::received_at) has the true time of an event.
    pub fn time(self) -> Timestamp {
        Timestamp::from_millisecond(self.0 >> COUNTER_BITS).unwrap_or(Timestamp::MAX)
    }

    /// Returns the [slot](crate::Node::slot) of the node that made the id. It is 0 outside a cluster.
    pub fn slot(self) -> u8 {
        (self.0 % SLOTS) as u8
    }
}

impl Ids {
    /// Returns a generator whose ids are all greater than `newest`.
    pub fn after(newest: Id) -> Self {
        Self { last: AtomicI64::new(newest.0 / SLOTS), slot: 0 }
    }

    /// Puts the node's [slot](crate::Node::slot) in every id, so that no two nodes make the same id.
    #[must_use]
    pub fn in_slot(self, slot: u8) -> Self {
        Self { slot: i64::from(slot) % SLOTS, ..self }
    }

    /// Makes all later ids greater than `id`, which another node has made.
    pub fn observe(&self, id: Id) {
        self.last.fetch_max(id.0 / SLOTS, Ordering::Relaxed);
    }

    /// Returns a new id.
    pub fn next(&self, now: Timestamp) -> Id {
        self.last.fetch_max(Id::at(now).0 / SLOTS - 1, Ordering::Relaxed);
        let count = self.last.fetch_add(1, Ordering::Relaxed) + 1;
        Id(count * SLOTS + self.slot)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = [b'r'; LEN + 1];
        for (place, digit) in text.iter_mut().rev().take(LEN).enumerate() {
            *digit = DIGITS[(self.0 >> (5 * place)) as usize & 31];
        }
        f.pad(str::from_utf8(&text).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Id {
    type Err = NotAnId;

    fn from_str(text: &str) -> Result<Self, NotAnId> {
        let digits =
            text.strip_prefix(['r', 'R']).filter(|digits| digits.len() == LEN).ok_or(NotAnId)?;
        let value = digits.bytes().try_fold(0_i64, |value, byte| {
            let digit = DIGITS.iter().position(|digit| *digit == byte.to_ascii_lowercase())?;
            value.checked_mul(32)?.checked_add(digit as i64)
        });
        value.map(Self).ok_or(NotAnId)
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_grow_when_the_clock_goes_back() {
        let late = "2026-12-25T10:00:00Z".parse().unwrap();
        let early = "2026-12-25T09:00:00Z".parse().unwrap();
        let ids = Ids::after(Id::default());
        let made = [ids.next(late), ids.next(late), ids.next(early)];
        assert!(made.is_sorted_by(|a, b| a < b));
        assert_eq!(made[0].time(), late);
        assert!(made.iter().all(|id| id.to_string().to_uppercase().parse() == Ok(*id)));
    }

    #[test]
    fn other_text_is_no_id() {
        for text in ["", "1000", "r123", "rzzzzzzzzzzzzz", "r000000000000u"] {
            assert_eq!(text.parse::<Id>(), Err(NotAnId), "{text}");
        }
    }
}
