//! The parts of Discord's objects that are read. See <https://discord.com/developers/docs/resources/message>.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const EPOCH_MS: i64 = 1_420_070_400_000;

/// A snowflake. It is a number, so it is safe in a path and in markup.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct Id(pub u64);

/// An object of which only the id matters.
#[derive(Deserialize)]
pub(crate) struct Object {
    pub id: Id,
}

#[derive(Deserialize)]
pub(crate) struct User {
    pub id: Id,
    #[serde(default)]
    pub username: String,
    pub global_name: Option<String>,
    #[serde(default)]
    pub bot: bool,
}

#[derive(Deserialize)]
pub(crate) struct Member {
    pub nick: Option<String>,
    pub user: Option<User>,
}

#[derive(Deserialize)]
pub(crate) struct Message {
    pub id: Id,
    #[serde(rename = "type")]
    pub kind: u32,
    pub channel_id: Id,
    pub guild_id: Option<Id>,
    pub author: User,
    pub member: Option<Member>,
    pub webhook_id: Option<Id>,
    pub content: String,
    #[serde(default)]
    pub mentions: Vec<User>,
    #[serde(default)]
    pub mention_everyone: bool,
    #[serde(default)]
    pub attachments: Vec<Attachment>,
    #[serde(default)]
    pub embeds: Vec<Embed>,
    #[serde(default)]
    pub sticker_items: Vec<Named>,
    pub message_reference: Option<Reference>,
    pub referenced_message: Option<Box<Message>>,
    #[serde(default)]
    pub message_snapshots: Vec<Snapshot>,
}

#[derive(Deserialize)]
pub(crate) struct Attachment {
    pub filename: String,
    pub size: u64,
    pub content_type: Option<String>,
    pub url: String,
}

#[derive(Deserialize)]
pub(crate) struct Embed {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub title: Option<String>,
    pub description: Option<String>,
}

/// An emoji or a sticker.
#[derive(Deserialize)]
pub(crate) struct Named {
    pub id: Option<Id>,
    pub name: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Reference {
    pub message_id: Option<Id>,
}

#[derive(Deserialize)]
pub(crate) struct Snapshot {
    pub message: Forwarded,
}

#[derive(Deserialize)]
pub(crate) struct Forwarded {
    #[serde(default)]
    pub content: String,
    #[serde(default)]
    pub attachments: Vec<Attachment>,
}

#[derive(Deserialize)]
pub(crate) struct Reaction {
    pub user_id: Id,
    pub channel_id: Id,
    pub message_id: Id,
    pub guild_id: Option<Id>,
    pub member: Option<Member>,
    pub emoji: Named,
}

#[derive(Deserialize)]
pub(crate) struct Interaction {
    pub id: Id,
    pub token: String,
    pub channel_id: Option<Id>,
    pub guild_id: Option<Id>,
    pub member: Option<Member>,
    pub user: Option<User>,
    pub message: Option<Object>,
    pub data: Option<Component>,
}

#[derive(Deserialize)]
pub(crate) struct Component {
    pub custom_id: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Channel {
    pub id: Id,
    #[serde(rename = "type")]
    pub kind: u32,
    pub parent_id: Option<Id>,
}

/// A guild, or a list of its threads.
#[derive(Deserialize)]
pub(crate) struct Guild {
    #[serde(default)]
    pub channels: Vec<Channel>,
    #[serde(default)]
    pub threads: Vec<Channel>,
}

impl Id {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        text.parse().ok().filter(|_| !text.starts_with('+')).map(Self)
    }

    /// Returns the lowest id that was made at `time`.
    pub(crate) fn at(time: Timestamp) -> Self {
        Self(u64::try_from(time.as_millisecond() - EPOCH_MS).unwrap_or(0).saturating_mul(1 << 22))
    }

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
        Self::parse(&String::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom("an id is not a number"))
    }
}
