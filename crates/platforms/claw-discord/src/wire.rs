//! Discord's ids, and the parts of channels and servers that are read.

use std::fmt;

use claw_protocol::adapter::json::Lenient as _;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

/// The start of 2015 as Unix time. The time in an id counts from here.
const EPOCH_MS: i64 = 1_420_070_400_000;

/// A Discord id, also called a snowflake. It is a number, so it is safe in a path and in markup.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct Id(pub u64);

/// An object of which only the id matters.
#[derive(Deserialize)]
pub(crate) struct Object {
    pub id: Id,
}

/// The fields of a channel that tell whether it is a thread, and of which parent.
pub(crate) struct Channel {
    pub id: Id,
    pub kind: i64,
    pub parent_id: Option<Id>,
}

/// A guild, or a list of its threads. The rest of a guild, which can be large, is skipped unread.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Guild {
    pub channels: Value,
    pub threads: Value,
    pub roles: Value,
}

impl Channel {
    pub(crate) fn read(channel: &Value) -> Option<Self> {
        Some(Self {
            id: Id::read(&channel["id"])?,
            kind: channel["type"].integer()?,
            parent_id: Id::read(&channel["parent_id"]),
        })
    }
}

impl Id {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        text.parse().ok().filter(|_| !text.starts_with('+')).map(Self)
    }

    /// Reads an id that is written as a string, as Discord documents, or as a number.
    pub(crate) fn read(value: &Value) -> Option<Self> {
        Self::parse(&value.text())
    }

    /// Returns the lowest id that was made at `time`.
    pub(crate) fn at(time: Timestamp) -> Self {
        Self(u64::try_from(time.as_millisecond() - EPOCH_MS).unwrap_or(0).saturating_mul(1 << 22))
    }

    /// Returns when the id was made.
    pub(crate) fn time(self) -> Timestamp {
        Timestamp::from_millisecond((self.0 >> 22).cast_signed() + EPOCH_MS)
            .unwrap_or(Timestamp::MAX)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(&Value::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom("an id is not a number"))
    }
}
