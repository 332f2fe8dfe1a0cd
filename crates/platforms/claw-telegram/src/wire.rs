//! What Telegram sends, as far as it is used.

use serde::{Deserialize, de::IgnoredAny};

#[derive(Deserialize)]
pub(crate) struct Update {
    pub update_id: i64,
    pub message: Option<Box<Message>>,
    pub message_reaction: Option<Box<ReactionChange>>,
    pub callback_query: Option<Box<Press>>,
}

#[derive(Deserialize)]
pub(crate) struct Message {
    #[serde(rename = "message_id")]
    pub id: i64,
    pub date: i64,
    pub chat: Chat,
    pub from: Option<User>,
    pub sender_chat: Option<Chat>,
    message_thread_id: Option<i64>,
    #[serde(default)]
    is_topic_message: bool,
    #[serde(default, alias = "caption")]
    pub text: String,
    #[serde(default, alias = "caption_entities")]
    pub entities: Vec<Entity>,
    pub reply_to_message: Option<Box<Message>>,
    pub quote: Option<Excerpt>,
    #[serde(default)]
    pub photo: Vec<File>,
    pub document: Option<Box<File>>,
    #[serde(alias = "voice")]
    pub audio: Option<Box<File>>,
    #[serde(alias = "video_note")]
    pub video: Option<Box<File>>,
    pub sticker: Option<Sticker>,
    pub location: Option<Location>,
    pub contact: Option<Contact>,
    pub poll: Option<Poll>,
    pub migrate_to_chat_id: Option<i64>,
    pub migrate_from_chat_id: Option<i64>,
    pub forum_topic_created: Option<IgnoredAny>,
    /// The common notices about the chat itself. A message has at most one.
    #[serde(
        rename = "new_chat_members",
        alias = "left_chat_member",
        alias = "new_chat_title",
        alias = "new_chat_photo",
        alias = "delete_chat_photo",
        alias = "group_chat_created",
        alias = "pinned_message",
        alias = "forum_topic_edited",
        alias = "forum_topic_closed",
        alias = "forum_topic_reopened"
    )]
    pub notice: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(crate) struct Chat {
    pub id: i64,
    #[serde(rename = "type")]
    pub kind: ChatKind,
    pub title: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ChatKind {
    Private,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(crate) struct User {
    pub id: i64,
    #[serde(default)]
    pub is_bot: bool,
    #[serde(default)]
    pub first_name: String,
    pub last_name: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Me {
    pub id: i64,
    pub username: String,
    #[serde(default)]
    pub can_read_all_group_messages: bool,
}

/// A span of a text, in UTF-16 units.
#[derive(Deserialize)]
pub(crate) struct Entity {
    #[serde(rename = "type")]
    pub kind: EntityKind,
    pub offset: usize,
    pub length: usize,
    pub url: Option<String>,
    pub user: Option<User>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum EntityKind {
    Mention,
    TextMention,
    TextLink,
    BotCommand,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(crate) struct Excerpt {
    pub text: String,
}

#[derive(Deserialize)]
pub(crate) struct File {
    pub file_id: String,
    pub file_name: Option<String>,
    pub file_size: Option<u64>,
    pub mime_type: Option<String>,
    #[serde(default)]
    pub width: u32,
}

#[derive(Deserialize)]
pub(crate) struct Sticker {
    pub emoji: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Location {
    pub latitude: f64,
    pub longitude: f64,
}

#[derive(Deserialize)]
pub(crate) struct Contact {
    pub first_name: String,
    pub phone_number: String,
}

#[derive(Deserialize)]
pub(crate) struct Poll {
    pub question: String,
}

#[derive(Deserialize)]
pub(crate) struct ReactionChange {
    pub chat: Chat,
    pub message_id: i64,
    pub date: i64,
    pub user: Option<User>,
    pub actor_chat: Option<Chat>,
    pub old_reaction: Vec<Reaction>,
    pub new_reaction: Vec<Reaction>,
}

#[derive(Deserialize, PartialEq)]
pub(crate) struct Reaction {
    /// A custom emoji has only a number, and a paid reaction has nothing.
    #[serde(alias = "custom_emoji_id")]
    pub emoji: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Press {
    pub id: String,
    pub from: User,
    pub message: Option<Message>,
    pub data: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Sent {
    pub message_id: i64,
}

impl Message {
    /// Returns its forum topic. Reply chains have a thread id too, and are no topic.
    pub(crate) fn topic(&self) -> Option<i64> {
        self.message_thread_id.filter(|_| self.is_topic_message)
    }
}
