//! Finds the chat and the topic of a received message.
//!
//! An event nearly always names both. But a reply inside a topic may come with only `root_id`, which a plain quote has
//! too. Such a message is located by its root message, or by asking Feishu.

use claw_adapter::Failure;
use claw_protocol::{Chat, MessageId, adapter::Inbox};
use serde_json::Value;

use crate::{account::App, limits::LOCATE_TIMEOUT, lock, text};

/// What an event says about the chat and the topic of its message.
pub(crate) struct LocationHints {
    message: MessageId,
    /// The chat, which is taken for a group unless the event says otherwise.
    chat: Option<Chat>,
    is_kind_stated: bool,
    root: Option<MessageId>,
    has_parent: bool,
}

impl LocationHints {
    pub(crate) fn new(message: MessageId, wire: &Value) -> Self {
        let kind = text(&wire["chat_type"]).unwrap_or_default();
        let chat = text(&wire["chat_id"]).map(|id| {
            let mut chat = if kind == "p2p" { Chat::private(id) } else { Chat::group(id) };
            chat.thread = text(&wire["thread_id"]).map(Into::into);
            chat
        });
        Self {
            message,
            chat,
            is_kind_stated: matches!(kind, "p2p" | "group" | "topic_group"),
            root: text(&wire["root_id"]).map(Into::into),
            has_parent: text(&wire["parent_id"]).is_some(),
        }
    }

    /// Returns the chat and the topic, or `None` if nothing names the chat.
    pub(crate) async fn find(&self, app: &App, inbox: &dyn Inbox) -> Option<Chat> {
        match self.known(app) {
            Some(chat) => Some(chat),
            None => self.look_up(app, inbox).await,
        }
    }

    /// Returns the chat and the topic, if the event and the cache are enough to tell them.
    fn known(&self, app: &App) -> Option<Chat> {
        let chat = self.chat.as_ref().filter(|_| self.is_kind_stated)?;
        let Some(root) = self.root.as_ref().filter(|_| chat.thread.is_none()) else {
            return Some(chat.clone());
        };
        let mut message_chats = lock(&app.message_chats);
        // A redelivery must go where the first delivery went, or it would be answered twice.
        if let Some(location) = message_chats.get(&self.message) {
            return Some(location.clone());
        }
        self.inherit_from_root(message_chats.get(root)?.clone())
    }

    /// Asks the store and Feishu. If they do not say in time, it returns what the event alone suggests.
    async fn look_up(&self, app: &App, inbox: &dyn Inbox) -> Option<Chat> {
        let reason = match tokio::time::timeout(LOCATE_TIMEOUT, self.ask(app, inbox)).await {
            Ok(Ok(chat)) => return Some(chat),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "no answer came in time".into(),
        };
        tracing::warn!(account = %app.id, message = %self.message, "a message's chat or topic could not be confirmed: {reason}");
        let mut chat = self.chat.clone()?;
        if let Some(root) = self.root_of_topic().filter(|_| chat.thread.is_none()) {
            chat = chat.in_thread(root.as_str());
        }
        Some(chat)
    }

    async fn ask(&self, app: &App, inbox: &dyn Inbox) -> Result<Chat, Failure> {
        // If the store is down, submitting the message says so.
        if let Ok(Some(location)) = inbox.chat_of(&self.message).await {
            return Ok(location);
        }
        let stated_chat = self.chat.as_ref().filter(|_| self.is_kind_stated);
        let (Some(chat), Some(root)) = (stated_chat, &self.root) else {
            return app.locate(&self.message).await;
        };
        if let Ok(Some(location)) = inbox.chat_of(root).await
            && let Some(location) = self.inherit_from_root(location)
        {
            return Ok(location);
        }
        let mut thread = app.thread_of(&self.message).await?;
        if let Some(root) = self.root_of_topic().filter(|_| thread.is_none()) {
            thread = app.thread_of(root).await?.or_else(|| Some(root.to_string()));
        }
        Ok(thread.map_or_else(|| chat.clone(), |thread| chat.clone().in_thread(&*thread)))
    }

    /// Returns `root`, the location of the root message, if this message must be in the same place.
    fn inherit_from_root(&self, root: Chat) -> Option<Chat> {
        let is_same_chat = self.chat.as_ref().is_some_and(|chat| chat.id == root.id);
        (is_same_chat && (root.thread.is_some() || self.has_parent)).then_some(root)
    }

    /// Returns the root message if it starts a topic. A quote always has a parent, so a root without one starts a
    /// topic.
    fn root_of_topic(&self) -> Option<&MessageId> {
        self.root.as_ref().filter(|_| !self.has_parent)
    }
}
