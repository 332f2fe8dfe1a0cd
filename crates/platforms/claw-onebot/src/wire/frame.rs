//! What the implementation sends: events and responses.

use std::{
    borrow::Cow,
    hash::{DefaultHasher, Hash as _, Hasher as _},
    time::Duration,
};

use claw_protocol::{
    AccountId, Address, Chat, Event, MediaKind, Message, MessageId, Quote, Sender, UserId,
};
use jiff::Timestamp;
use serde::Deserialize;

use super::{
    Body, Field, Happening,
    emoji::ApprovalEmoji,
    kinds::{self, Params},
    qq_number, truncate,
};
use crate::limits::MAX_LIKES;

/// The prefix of the id that we generate for a message which came without one.
pub(crate) const GENERATED_ID_PREFIX: &str = "unknown-";

/// Notices of the standard, and of common implementations, that nothing here acts on.
///
/// `offline_file` is not among them: it may be the only sign of a file that someone sent, so it is logged and counted.
const UNUSED_NOTICES: [&str; 14] = [
    "client_status",
    "essence",
    "flash_file",
    "friend_add",
    "group_admin",
    "group_ban",
    "group_card",
    "group_decrease",
    "group_dismiss",
    "group_name_change",
    "notify",
    "online_file_receive",
    "online_file_send",
    "reaction",
];

/// One JSON object from the implementation. It has every field that is read from any kind of frame, so that one pass
/// over the JSON is enough.
///
/// A message in a history page, a `get_msg` answer or a merged forward has the same shape.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(crate) struct Frame<'a> {
    post_type: Field<'a>,
    meta_event_type: Field<'a>,
    notice_type: Field<'a>,
    request_type: Field<'a>,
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
    pub(super) group_id: Field<'a>,
    pub user_id: Field<'a>,
    pub(super) target_id: Field<'a>,
    /// Who has recalled a message in a group.
    pub(super) operator_id: Field<'a>,
    /// Who has poked in a private chat.
    pub(super) sender_id: Field<'a>,
    /// The pieces of the line that QQ shows for a poke.
    pub(super) raw_info: Field<'a>,
    /// The words that come with a friend request.
    pub(super) comment: Field<'a>,
    sender: Field<'a>,
    nickname: Field<'a>,
    /// go-cqhttp names the author of a forwarded message with this field and `name`.
    uin: Field<'a>,
    name: Field<'a>,
    pub raw_message: Field<'a>,
    /// The body of a message, and the reason in a response.
    pub message: Field<'a>,
    content: Field<'a>,
    /// The file of a `group_upload` notice.
    file: Field<'a>,
    likes: Field<'a>,
    is_add: Field<'a>,
    pub echo: Field<'a>,
    pub retcode: Field<'a>,
    pub wording: Field<'a>,
    pub data: Field<'a>,
}

/// What a [`Frame`] is.
#[derive(Debug, Eq, PartialEq)]
pub(crate) enum FrameKind {
    Message,
    Reactions,
    /// A notice that someone has posted a file to a group.
    Upload,
    Happening(Happening),
    Response,
    /// The state of the QQ account itself. A heartbeat also gives the interval until the next one.
    Presence {
        online: Option<bool>,
        heartbeat: Option<Duration>,
    },
    /// A known event that the adapter does not act on.
    Unused,
    /// An event of an unknown kind, with a description for the log.
    Unknown(String),
    /// Neither an event nor a response.
    Malformed,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Author<'a> {
    user_id: Field<'a>,
    nickname: Field<'a>,
    card: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct UploadedFile<'a> {
    id: Field<'a>,
    name: Field<'a>,
    size: Field<'a>,
    url: Field<'a>,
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
    /// Parses a frame. The error says where the JSON is broken but quotes none of it, since it may be someone's
    /// message.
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

    pub(crate) fn kind(&self) -> FrameKind {
        let Some(post_type) = self.post_type.non_empty_string() else {
            return if self.retcode.or(self.echo).0.is_some() {
                FrameKind::Response
            } else if self.message_type.non_empty_string().is_some() {
                FrameKind::Message
            } else {
                FrameKind::Malformed
            };
        };
        let kind = self
            .meta_event_type
            .or(self.notice_type)
            .or(self.request_type)
            .text()
            .unwrap_or_default();
        match (&*post_type, &*kind) {
            ("message", _) => FrameKind::Message,
            ("meta_event", "heartbeat") => FrameKind::Presence {
                online: self.status.parse::<Status>().and_then(|status| status.online),
                heartbeat: self.interval.parse().filter(|&ms| ms > 0).map(Duration::from_millis),
            },
            ("meta_event", "lifecycle") => FrameKind::Presence {
                online: Some(self.sub_type.text().as_deref() != Some("disable")),
                heartbeat: None,
            },
            ("notice", "group_msg_emoji_like") => FrameKind::Reactions,
            ("notice", "group_upload") => FrameKind::Upload,
            ("notice", "group_recall") => FrameKind::Happening(Happening::GroupRecall),
            ("notice", "friend_recall") => FrameKind::Happening(Happening::FriendRecall),
            ("notice", "group_increase") => FrameKind::Happening(Happening::Join),
            ("notice", "notify") if self.sub_type.text().as_deref() == Some("poke") => {
                FrameKind::Happening(Happening::Poke)
            }
            ("request", "friend") => FrameKind::Happening(Happening::FriendRequest),
            ("notice", "bot_offline") => {
                FrameKind::Presence { online: Some(false), heartbeat: None }
            }
            ("notice", "bot_online") => FrameKind::Presence { online: Some(true), heartbeat: None },
            ("notice", kind) if UNUSED_NOTICES.contains(&kind) => FrameKind::Unused,
            ("message_sent" | "request", _) => FrameKind::Unused,
            (post_type, kind) => FrameKind::Unknown(format!(
                "event {:?}",
                truncate(format!("{post_type} {kind}").trim(), 60)
            )),
        }
    }

    /// Returns the chat of a message from someone else. A temporary chat is private, though it names a group.
    ///
    /// If `message_type` is missing or unknown, the other fields decide.
    pub(crate) fn chat(&self) -> Option<Chat> {
        let sub_type = self.sub_type.non_empty_string();
        let message_type = self.message_type.non_empty_string();
        let is_group = match (message_type.as_deref(), sub_type.as_deref()) {
            (Some("group"), _) => true,
            (Some("private"), _) => false,
            // A guild's channel is neither a group nor a private chat, and no action here can answer in it.
            _ if self.guild_id.0.is_some() => return None,
            (_, Some("friend" | "group" | "other")) => false,
            (_, Some("normal" | "anonymous" | "notice")) => true,
            _ => self.group_id.qq_number().is_some(),
        };
        Some(if is_group {
            Chat::group(&*self.group_id.non_empty()?)
        } else {
            Chat::private(self.author()?.id.as_str())
        })
    }

    /// Returns whether the message is known to belong to a chat other than `chat`. The message may be the bot's own.
    pub(crate) fn is_outside(&self, chat: &Chat, bot: Option<i64>) -> bool {
        // A fetched message may leave out its group, so its chat is not guessed.
        let is_stated =
            matches!(self.message_type.non_empty_string().as_deref(), Some("group" | "private"));
        let Some(actual) = self.chat().filter(|_| is_stated) else { return false };
        let is_own_private = actual.is_private() && actual.id.as_str().parse().ok() == bot;
        if !is_own_private {
            return actual != *chat;
        }
        // The bot's own private message names the other person in `target_id`.
        let recipient = self.target_id.non_empty();
        !chat.is_private() || recipient.is_some_and(|user| user != chat.id.as_str())
    }

    pub(crate) fn author(&self) -> Option<Sender> {
        let author = self.sender.object::<Author<'_>>().unwrap_or_default();
        let ids = [self.user_id, author.user_id, self.uin];
        let id = ids.into_iter().find_map(Field::qq_number).or_else(|| self.user_id.non_empty())?;
        Some(Sender::new(&*id, self.author_name(&author).unwrap_or_default()))
    }

    /// Returns the author's name, or else their id. A forwarded message may have only one of the two.
    pub(crate) fn author_label(&self) -> Option<String> {
        let name = self.author_name(&self.sender.object().unwrap_or_default());
        name.map(Into::into).or_else(|| Some(self.author()?.id.to_string()))
    }

    fn author_name(&self, author: &Author<'a>) -> Option<Cow<'a, str>> {
        [author.card, author.nickname, self.nickname, self.name]
            .into_iter()
            .find_map(Field::non_empty)
    }

    pub(crate) fn body(&self) -> Field<'a> {
        self.message.or(self.content)
    }

    /// Reads a live message of the chat at `address`. It fails only if there is no sender, and the error is the name of
    /// that field.
    pub(crate) fn event(&self, address: Address) -> Result<Event, &'static str> {
        // A live message is never delivered twice, so the only drawback of a generated id is that it cannot be quoted.
        let generate_id = || format!("{GENERATED_ID_PREFIX}{:x}", fastrand::u64(..)).into();
        let id = self.message_id.non_empty().unwrap_or_else(generate_id);
        self.event_with(address, &id, self.at().unwrap_or_else(|_| Timestamp::now()))
    }

    /// Like [`Self::event`], with an id and a time that the caller supplies.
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
        // NapCat's ids are 31-bit hashes, which collide in a busy chat, so the time is part of the key too.
        event.key = at.as_second().to_string();
        event.self_id = self.bot();
        Ok(event)
    }

    /// Reads a `group_upload` notice as a message with the file. The error is the name of a missing or unusable field.
    pub(crate) fn upload(&self, account: &AccountId) -> Result<Event, &'static str> {
        let chat = Chat::group(&*self.group_id.non_empty().ok_or("group_id")?);
        let file: UploadedFile<'_> = self.file.object().ok_or("file")?;
        let get = |key: &str| match key {
            "file_id" => file.id.text(),
            "name" => file.name.text(),
            "file_size" => file.size.text(),
            "url" => file.url.text(),
            _ => None,
        };
        let segment = kinds::media(MediaKind::File, Params(&get)).ok_or("file")?;
        // A notice has no id. One that comes on two connections must get the same id twice.
        let mut hasher = DefaultHasher::new();
        [file.id.text(), file.name.text()].hash(&mut hasher);
        let id = format!("{GENERATED_ID_PREFIX}{:x}", hasher.finish());
        let address = Address { account: account.clone(), chat };
        let at = self.at().unwrap_or_else(|_| Timestamp::now());
        let sender = self.author().ok_or("user_id")?;
        let mut event = Event::new(address, sender, at, Message::new(id, vec![segment]));
        event.key = at.as_second().to_string();
        event.self_id = self.bot();
        Ok(event)
    }

    /// Reads a reaction notice as one event for each emoji. The error is the name of a missing or unusable field.
    pub(crate) fn reactions(
        &self,
        account: &AccountId,
        approval_emoji: &ApprovalEmoji,
    ) -> Result<Vec<Event>, &'static str> {
        let chat = Chat::group(&*self.group_id.non_empty().ok_or("group_id")?);
        let address = Address { account: account.clone(), chat };
        let user = self.user_id.text().filter(|id| qq_number(id).is_some()).ok_or("user_id")?;
        let message = MessageId::from(&*self.message_id.non_empty().ok_or("message_id")?);
        let at = self.at()?;
        // Builds that report only added reactions leave `is_add` out. An odd value is an error, because a removal that
        // is taken for an addition could approve something.
        let added = self.is_add.0.is_none() || self.is_add.parse().ok_or("is_add")?;
        let likes = self
            .likes
            .parse::<Vec<Like<'_>>>()
            .filter(|likes| (1..=MAX_LIKES).contains(&likes.len()));
        let event = |like: &Like<'_>| {
            let id = like.emoji_id.text().and_then(|id| id.parse().ok()).ok_or("emoji_id")?;
            let mut reaction = approval_emoji.reaction(message.clone(), id);
            reaction.removed = !added;
            let mut event = Event::new(address.clone(), Sender::new(&*user, ""), at, reaction);
            // A notice is never delivered twice, but adding, removing and adding again within a second gives two
            // identical ones. The random part keeps the second from being dropped as a repeat.
            event.key = format!("{}-{:x}", at.as_second(), fastrand::u64(..));
            event.self_id = self.bot();
            Ok(event)
        };
        likes.ok_or("likes")?.iter().map(event).collect()
    }

    pub(crate) fn at(&self) -> Result<Timestamp, &'static str> {
        let seconds = self.time.int().filter(|&seconds| seconds > 0);
        seconds.and_then(|seconds| Timestamp::from_second(seconds).ok()).ok_or("time")
    }

    pub(super) fn bot(&self) -> Option<UserId> {
        self.self_id.qq_number().map(|id| UserId::from(&*id))
    }
}
