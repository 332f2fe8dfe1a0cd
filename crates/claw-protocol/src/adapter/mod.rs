//! What a platform implements, and what the gateway offers it.
//!
//! A [`Platform`] is registered once. It opens one [`Adapter`] for each account, which reports to an [`Inbox`].

mod inbox;
pub mod json;
mod login;
mod platform;
mod setup;

use std::{path::PathBuf, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::future::BoxFuture;
use jiff::Timestamp;

pub use self::{
    inbox::{Ack, BadInput, Gap, Inbox, LastSeen, Link, Refused},
    login::{Credentials, Login, LoginStep},
    platform::{AccountSettings, Conventions, IdForm, IdKind, Platform, SettingsError},
    setup::{Setup, SetupQuestion},
};
use crate::{
    AudioFormat, Chat, Draft, Emoji, Media, MediaSource, Message, MessageId, Segment, SendWindow,
    UserId, tool::Tool,
};

/// One account's connection to its platform.
#[async_trait]
pub trait Adapter: Send + Sync {
    /// Returns the platform's limits.
    fn capabilities(&self) -> Capabilities;

    /// Receives events until `stop` resolves, and then closes its connections and returns.
    ///
    /// It reconnects by itself, and says how it is doing through [`Inbox::link`]. It is called once, unless it panics:
    /// the engine then calls it again after a pause.
    async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>);

    /// Sends one message, and returns its id where the platform gives one.
    ///
    /// `key` is the same each time that one message is tried, for platforms that can drop a repeat.
    ///
    /// # Errors
    ///
    /// The [`SendError`] says whether the message may have been posted, and so whether it may be sent again.
    async fn send(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<Option<MessageId>, SendError>;

    /// Returns the rule by which the bot may speak in `chat`, or `None` if it may do so at any time.
    fn window(&self, chat: &Chat) -> Option<SendWindow> {
        _ = chat;
        None
    }

    /// Turns a model's text into segments. By default all of it stays text.
    ///
    /// `attach` returns the source for a path that may be attached, and `None` for any other.
    fn compose(&self, text: &str, attach: &dyn Fn(PathBuf) -> Option<MediaSource>) -> Vec<Segment> {
        _ = attach;
        vec![Segment::text(text)]
    }

    /// Fills in what takes further calls to learn, such as a quote's text, a forward's lines or a recording's transcript.
    ///
    /// It is called only for a message that a model is to be shown. On an error, what was filled in is kept.
    async fn complete(&self, chat: &Chat, message: &mut Message) -> Result<(), CallError> {
        _ = (chat, message);
        Ok(())
    }

    /// Returns the name of a group as its members see it, or `None` if the platform does not tell.
    ///
    /// The engine remembers the answer for some minutes, so an adapter need not.
    async fn chat_name(&self, chat: &Chat) -> Result<Option<String>, CallError> {
        _ = chat;
        Ok(None)
    }

    /// Returns the name that `user` has in `chat`, or `None` if the platform does not tell.
    ///
    /// It is asked only about someone whom a message leaves without a name, and its answer is remembered too.
    async fn member_name(&self, chat: &Chat, user: &UserId) -> Result<Option<String>, CallError> {
        _ = (chat, user);
        Ok(None)
    }

    /// Fetches a received attachment, and refuses one of more than `limit` bytes.
    async fn download(&self, chat: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError>;

    /// Returns `None` on platforms where a bot cannot read back what it sent.
    fn history(&self) -> Option<&dyn History> {
        None
    }

    /// Returns `None` where a bot cannot react in `chat`.
    fn reactions(&self, chat: &Chat) -> Option<&dyn Reactions> {
        _ = chat;
        None
    }

    /// Returns `None` unless answers in `chat` are to be shown while they are written.
    fn previews(&self, chat: &Chat) -> Option<&dyn Previews> {
        _ = chat;
        None
    }

    /// Returns `None` if a question in `chat` cannot be changed once it is posted.
    fn cards(&self, chat: &Chat) -> Option<&dyn Cards> {
        _ = chat;
        None
    }

    /// Shows a typing indicator in `chat`, and returns how soon it must be shown again.
    ///
    /// Returns `None` where the platform has no such indicator.
    async fn typing(&self, chat: &Chat) -> Result<Option<Duration>, CallError> {
        _ = chat;
        Ok(None)
    }

    /// Returns the platform's own tools, which are offered in this account's chats.
    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        Vec::new()
    }
}

/// Showing an answer while it is written.
///
/// The final text comes through [`Adapter::send`], as a draft that [`replaces`](Draft::replaces) the preview. The
/// adapter then edits the preview and returns its id. If the preview cannot be edited, it posts a new message.
#[async_trait]
pub trait Previews: Send + Sync {
    /// Returns the least time between two calls of [`show`](Self::show) for one preview.
    fn interval(&self) -> Duration;

    /// Posts `draft` as a preview under `key`, or rewrites the one that it replaces, and returns the preview's id.
    async fn show(&self, chat: &Chat, draft: &Draft, key: &str) -> Result<MessageId, CallError>;

    /// Deletes a preview that no answer followed.
    async fn retract(&self, chat: &Chat, preview: &MessageId) -> Result<(), CallError>;
}

/// Changing a question that has been posted.
#[async_trait]
pub trait Cards: Send + Sync {
    /// Takes the buttons off `message`, which was sent as `draft`, and shows `result` under its text.
    ///
    /// `result` is a line of plain text, such as who has decided. Doing this twice must do no harm.
    async fn close(
        &self,
        chat: &Chat,
        message: &MessageId,
        draft: &Draft,
        result: &str,
    ) -> Result<(), CallError>;
}

/// Putting reactions on messages.
#[async_trait]
pub trait Reactions: Send + Sync {
    /// Reacts to `message` with `emoji`, or with the platform's equivalent. Having no equivalent is an error.
    async fn react(&self, chat: &Chat, message: &MessageId, emoji: &Emoji)
    -> Result<(), CallError>;
}

/// Reading back a chat, to learn whether a send without a receipt arrived.
#[async_trait]
pub trait History: Send + Sync {
    /// Returns the bot's own messages that match `draft` and are no older than `since`, oldest first.
    /// The caller has allowed for clock skew in `since`.
    ///
    /// An empty list means that none arrived, and the draft is then sent again. If that cannot be told, it is an error.
    async fn find_sent(
        &self,
        chat: &Chat,
        draft: &Draft,
        since: Timestamp,
    ) -> Result<Vec<MessageId>, CallError>;
}

/// A platform's limits and guarantees.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct Capabilities {
    /// The most code points in one message, if the platform has a limit.
    pub max_chars: Option<usize>,
    /// The most UTF-16 units in one message, on a platform that counts those. `max_chars` then assumes that every
    /// character takes two units.
    pub max_utf16_units: Option<usize>,
    /// Whether a second send with the same key is dropped.
    pub idempotent_sends: bool,
    /// How long the platform remembers a send's key. `None` means for ever.
    pub idempotent_for: Option<Duration>,
    /// Whether the platform calls the gateway, so that every node of a deployment may run the account at once.
    /// Otherwise one node at a time does.
    pub listens: bool,
    /// What people call the platform, such as `QQ`. Without it, a model is told the channel's name.
    pub platform_name: Option<&'static str>,
    /// A short sentence that tells a model what a message can show here, such as "It shows Markdown, but no tables."
    pub formatting: Option<&'static str>,
    /// The format in which a bot can send a voice message. Without one, speech is sent as a file.
    pub voice_format: Option<AudioFormat>,
    /// Whether a draft that is one [`Segment::Forward`] is sent as a merged forward, which a reader taps to open.
    pub sends_forwards: bool,
}

impl Capabilities {
    /// Sets [`max_chars`](Self::max_chars).
    #[must_use]
    pub fn with_max_chars(self, max_chars: usize) -> Self {
        Self { max_chars: Some(max_chars), ..self }
    }

    /// Sets [`max_utf16_units`](Self::max_utf16_units), and the [`max_chars`](Self::max_chars) that follows from it.
    #[must_use]
    pub fn with_max_utf16_units(self, units: usize) -> Self {
        Self { max_utf16_units: Some(units), max_chars: Some(units / 2), ..self }
    }

    /// Says that the platform drops a second send with the same key: for `remembered_for`, or for ever with `None`.
    #[must_use]
    pub fn with_idempotent_sends(self, remembered_for: Option<Duration>) -> Self {
        Self { idempotent_sends: true, idempotent_for: remembered_for, ..self }
    }

    /// Sets [`listens`](Self::listens).
    #[must_use]
    pub fn with_listens(self, listens: bool) -> Self {
        Self { listens, ..self }
    }

    crate::setters! {
        some with_platform_name(platform_name: &'static str);
        some with_formatting(formatting: &'static str);
        some with_voice_format(voice_format: AudioFormat);
        set with_sends_forwards(sends_forwards: bool);
    }

    /// Returns the most code points of `text` that are sure to fit in one message.
    pub fn max_chars_of(&self, text: &str) -> Option<usize> {
        let Some(units) = self.max_utf16_units else { return self.max_chars };
        // At worst, all the characters that take two units fall in one part.
        let two_unit_chars = text.chars().filter(|c| c.len_utf16() == 2).count();
        Some(units.saturating_sub(two_unit_chars).max(units / 2))
    }
}

/// Why a message was not sent, which tells the caller what to do next.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// Nothing left this process. Wait for the connection and send again.
    #[error("not connected")]
    NotConnected,
    /// The platform did not post it. Wait and send again.
    #[error("rate limited for {retry_after:?}")]
    RateLimited {
        /// How long to wait.
        retry_after: Duration,
    },
    /// The platform did not post it, and would not if asked again.
    #[error("refused: {0}")]
    Refused(String),
    /// The platform may have posted it, so sending it again could show it twice.
    #[error("delivery was not confirmed: {0}")]
    Unconfirmed(String),
    /// The platform did not post it, because the draft's [slot](Draft::slot) is no longer good, or because it needs one.
    #[error("the platform takes no message until someone writes: {0}")]
    WindowShut(String),
}

/// Why a call other than a send failed.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// There is no connection, or it was lost during the call.
    #[error("not connected")]
    NotConnected,
    /// The answer is larger than the caller allows.
    #[error("larger than the limit of {limit} bytes")]
    TooLarge {
        /// The limit, in bytes.
        limit: u64,
    },
    /// The platform refused, or did not answer.
    #[error("{0}")]
    Failed(String),
}
