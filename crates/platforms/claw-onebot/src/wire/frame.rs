//! What the implementation sends: events and responses.

use std::{borrow::Cow, time::Duration};

use claw_protocol::{AccountId, Address, Chat, Event, Message, MessageId, Quote, Sender, UserId};
use jiff::Timestamp;
use serde::Deserialize;

use super::{Body, Field, clip, emoji::Gestures, qq_number};
use crate::limits::LIKES;

/// How the id of a message begins if the implementation gave none.
pub(crate) const MADE_UP_ID: &str = "unknown-";

/// Notices of the standard, and of common implementations, that nothing here acts on.
///
/// `offline_file` is not among them: it may be the only sign of a file that someone sent, so it is logged and counted.
const UNUSED_NOTICES: [&str; 18] = [
    "client_status",
    "essence",
    "flash_file",
    "friend_add",
    "friend_recall",
    "group_admin",
    "group_ban",
    "group_card",
    "group_decrease",
    "group_dismiss",
    "group_increase",
    "group_name_change",
    "group_recall",
    "group_upload",
    "notify",
    "online_file_receive",
    "online_file_send",
    "reaction",
];

/// Every field that is read from any frame, so that one pass over the JSON is enough.
///
/// A message in a history page, a `get_msg` answer or a merged forward has the same shape.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(crate) struct Frame<'a> {
    post_type: Field<'a>,
    meta_event_type: Field<'a>,
    notice_type: Field<'a>,
    sub_type: Field<'a>,
    interval: Field<'a>,
    /// A string in a response, and an object in a heartbeat.
    pub status: Field<'a>,
    pub self_id: Field<'a>,
    pub time: Field<'a>,
    message_type: Field<'a>,
    pub message_id: Field<'a>,
    /// LLBot's sequence number in the chat. NapCat repeats `message_id` here.
    pub message_seq: Field<'a>,
    guild_id: Field<'a>,
    group_id: Field<'a>,
    pub user_id: Field<'a>,
    target_id: Field<'a>,
    sender: Field<'a>,
    nickname: Field<'a>,
    /// This and `name` are go-cqhttp's words for the author of a forwarded message.
    uin: Field<'a>,
    name: Field<'a>,
    pub raw_message: Field<'a>,
    /// The body of a message, and the reason in a response.
    pub message: Field<'a>,
    content: Field<'a>,
    likes: Field<'a>,
    is_add: Field<'a>,
    pub echo: Field<'a>,
    pub retcode: Field<'a>,
    pub wording: Field<'a>,
    pub data: Field<'a>,
}

/// What a [`Frame`] is.
#[derive(Debug, Eq, PartialEq)]
pub(crate) enum Meaning {
    Message,
    Reactions,
    Response,
    /// News of the QQ account itself. A heartbeat also promises the next one.
    Presence {
        online: Option<bool>,
        heartbeat: Option<Duration>,
    },
    Unused,
    Unknown(String),
    Malformed,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Author<'a> {
    user_id: Field<'a>,
    nickname: Field<'a>,
    card: Field<'a>,
}

#[derive(Deserialize)]
struct Like<'a> {
    #[serde(borrow)]
    emoji_id: Field<'a>,
}

#[derive(Deserialize)]
struct Status {
    online: Option<bool>,
}

impl<'a> Frame<'a> {
    /// The error says where the JSON breaks and quotes none of it, since it may be someone's words.
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        let text = str::from_utf8(bytes).map_err(|_| "a frame is not UTF-8")?;
        serde_json::from_str(text).map_err(|error| {
            format!(
                "a frame of {} bytes is no JSON object (column {})",
                bytes.len(),
                error.column()
            )
        })
    }

    pub(crate) fn meaning(&self) -> Meaning {
        let Some(post_type) = self.post_type.word() else {
            return if self.retcode.or(self.echo).0.is_some() {
                Meaning::Response
            } else if self.message_type.word().is_some() {
                Meaning::Message
            } else {
                Meaning::Malformed
            };
        };
        let kind = self.meta_event_type.or(self.notice_type).text().unwrap_or_default();
        match (&*post_type, &*kind) {
            ("message", _) => Meaning::Message,
            ("meta_event", "heartbeat") => Meaning::Presence {
                online: self.status.parse::<Status>().and_then(|status| status.online),
                heartbeat: self.interval.parse().filter(|&ms| ms > 0).map(Duration::from_millis),
            },
            ("meta_event", "lifecycle") => Meaning::Presence {
                online: Some(self.sub_type.text().as_deref() != Some("disable")),
                heartbeat: None,
            },
            ("notice", "group_msg_emoji_like") => Meaning::Reactions,
            ("notice", "bot_offline") => Meaning::Presence { online: Some(false), heartbeat: None },
            ("notice", "bot_online") => Meaning::Presence { online: Some(true), heartbeat: None },
            ("notice", kind) if UNUSED_NOTICES.contains(&kind) => Meaning::Unused,
            ("message_sent" | "request", _) => Meaning::Unused,
            (post_type, kind) => Meaning::Unknown(format!(
                "event {:?}",
                clip(format!("{post_type} {kind}").trim(), 60)
            )),
        }
    }

    /// Returns the chat of a message from someone else. A temporary chat is private, though it names a group.
    ///
    /// If `message_type` is missing or unknown, the other fields decide.
    pub(crate) fn chat(&self) -> Option<Chat> {
        let sub_type = self.sub_type.word();
        let is_group = match (self.message_type.word().as_deref(), sub_type.as_deref()) {
            (Some("group"), _) => true,
            (Some("private"), _) => false,
            // A guild's channel is neither, and no action here can answer in it.
            _ if self.guild_id.0.is_some() => return None,
            (_, Some("friend" | "group" | "other")) => false,
            (_, Some("normal" | "anonymous" | "notice")) => true,
            _ => self.group_id.qq_number().is_some(),
        };
        Some(if is_group {
            Chat::group(&*self.group_id.filled()?)
        } else {
            Chat::private(self.author()?.id.as_str())
        })
    }

    /// Returns whether the message, which may be the bot's own, is known to be of another chat than `chat`.
    pub(crate) fn is_outside(&self, chat: &Chat, bot: Option<i64>) -> bool {
        // A fetched message may leave out its group, so its chat is not guessed.
        let is_stated = matches!(self.message_type.word().as_deref(), Some("group" | "private"));
        match self.chat().filter(|_| is_stated) {
            Some(its) if its.is_private() && its.id.as_str().parse().ok() == bot => {
                !chat.is_private()
                    || self.target_id.filled().is_some_and(|peer| peer != chat.id.as_str())
            }
            its => its.is_some_and(|its| its != *chat),
        }
    }

    pub(crate) fn author(&self) -> Option<Sender> {
        let author = self.sender.object::<Author<'_>>().unwrap_or_default();
        let ids = [self.user_id, author.user_id, self.uin];
        let id = ids.into_iter().find_map(Field::qq_number).or_else(|| self.user_id.filled())?;
        Some(Sender::new(&*id, self.author_name(&author).unwrap_or_default()))
    }

    /// Returns the author's name, or else their id. A forwarded message may have only one of the two.
    pub(crate) fn author_label(&self) -> Option<String> {
        let name = self.author_name(&self.sender.object().unwrap_or_default());
        name.map(Into::into).or_else(|| Some(self.author()?.id.to_string()))
    }

    fn author_name(&self, author: &Author<'a>) -> Option<Cow<'a, str>> {
        [author.card, author.nickname, self.nickname, self.name].into_iter().find_map(Field::filled)
    }

    pub(crate) fn body(&self) -> Field<'a> {
        self.message.or(self.content)
    }

    /// Reads a live message of the chat at `address`. Only one without a sender is an error, which names that field.
    pub(crate) fn event(&self, address: Address) -> Result<Event, &'static str> {
        // A live message never comes twice, so an id that is made up costs only the ability to quote it.
        let made_up = || format!("{MADE_UP_ID}{:x}", fastrand::u64(..)).into();
        let id = self.message_id.filled().unwrap_or_else(made_up);
        self.event_with(address, &id, self.at().unwrap_or_else(|_| Timestamp::now()))
    }

    /// Like [`Self::event`], with an id and a time that the caller has settled.
    pub(crate) fn event_with(
        &self,
        address: Address,
        id: &str,
        at: Timestamp,
    ) -> Result<Event, &'static str> {
        let Body { segments, quote } = Body::of(self);
        let mut message = Message::new(id, segments);
        message.quote = quote.map(Quote::new);
        let mut event = Event::new(address, self.author().ok_or("user_id")?, at, message);
        // NapCat's ids are 31-bit hashes, which collide within a busy chat's lifetime.
        event.key = at.as_second().to_string();
        event.self_id = self.bot();
        Ok(event)
    }

    /// Reads a reaction notice as one event for each emoji, or names the field that it lacks.
    pub(crate) fn reactions(
        &self,
        account: &AccountId,
        gestures: &Gestures,
    ) -> Result<Vec<Event>, &'static str> {
        let chat = Chat::group(&*self.group_id.filled().ok_or("group_id")?);
        let address = Address { account: account.clone(), chat };
        let user = self.user_id.text().filter(|id| qq_number(id).is_some()).ok_or("user_id")?;
        let message = MessageId::from(&*self.message_id.filled().ok_or("message_id")?);
        let at = self.at()?;
        // Builds that report only adds leave it out. An odd value is no add, lest a removal approve something.
        let added = self.is_add.0.is_none() || self.is_add.parse().ok_or("is_add")?;
        let likes =
            self.likes.parse::<Vec<Like<'_>>>().filter(|likes| (1..=LIKES).contains(&likes.len()));
        let event = |like: &Like<'_>| {
            let id = like.emoji_id.text().and_then(|id| id.parse().ok()).ok_or("emoji_id")?;
            let mut reaction = gestures.reaction(message.clone(), id);
            reaction.removed = !added;
            let mut event = Event::new(address.clone(), Sender::new(&*user, ""), at, reaction);
            // A notice is never delivered again, yet add, remove and add within a second give two that are alike.
            event.key = format!("{}-{:x}", at.as_second(), fastrand::u64(..));
            event.self_id = self.bot();
            Ok(event)
        };
        likes.ok_or("likes")?.iter().map(event).collect()
    }

    pub(crate) fn at(&self) -> Result<Timestamp, &'static str> {
        self.time
            .int()
            .filter(|&time| time > 0)
            .and_then(|time| Timestamp::from_second(time).ok())
            .ok_or("time")
    }

    fn bot(&self) -> Option<UserId> {
        self.self_id.qq_number().map(|id| UserId::from(&*id))
    }
}
