//! Which chat and topic a received message is in.
//!
//! An event nearly always says. But a reply inside a topic may come with only `root_id`, and a plain quote has one
//! too, so such a message is placed by its root or by asking Feishu.

use claw_protocol::{Chat, MessageId, adapter::Inbox};
use serde_json::Value;

use crate::{account::App, api::Failure, limits::PLACE_TIMEOUT, lock, text};

/// What an event says of its message's place.
pub(crate) struct Clues {
    message: MessageId,
    /// The chat, which is taken for a group unless the event says otherwise.
    chat: Option<Chat>,
    is_kind_stated: bool,
    root: Option<MessageId>,
    has_parent: bool,
}

impl Clues {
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

    /// Returns the place if it can be told without a call.
    pub(crate) fn known(&self, app: &App) -> Option<Chat> {
        let chat = self.chat.as_ref().filter(|_| self.is_kind_stated)?;
        let Some(root) = self.root.as_ref().filter(|_| chat.thread.is_none()) else {
            return Some(chat.clone());
        };
        let mut places = lock(&app.places);
        // A redelivery must go where the first delivery went, or it would be answered twice.
        if let Some(place) = places.get(&self.message) {
            return Some(place.clone());
        }
        self.beside(places.get(root)?.clone())
    }

    /// Asks the store and Feishu. If they do not say in time, it returns what the event alone suggests.
    pub(crate) async fn look_up(&self, app: &App, inbox: &dyn Inbox) -> Option<Chat> {
        let why = match tokio::time::timeout(PLACE_TIMEOUT, self.ask(app, inbox)).await {
            Ok(Ok(chat)) => return Some(chat),
            Ok(Err(failure)) => failure.to_string(),
            Err(_) => "no answer came in time".into(),
        };
        tracing::warn!(account = %app.id, message = %self.message, "a message's chat or topic could not be confirmed: {why}");
        let mut chat = self.chat.clone()?;
        if let Some(root) = self.root_of_topic().filter(|_| chat.thread.is_none()) {
            chat = chat.in_thread(root.as_str());
        }
        Some(chat)
    }

    async fn ask(&self, app: &App, inbox: &dyn Inbox) -> Result<Chat, Failure> {
        // If the store is down, submitting the message says so.
        if let Ok(Some(place)) = inbox.chat_of(&self.message).await {
            return Ok(place);
        }
        let (Some(chat), Some(root), true) = (&self.chat, &self.root, self.is_kind_stated) else {
            return app.locate(&self.message).await;
        };
        if let Ok(Some(place)) = inbox.chat_of(root).await
            && let Some(place) = self.beside(place)
        {
            return Ok(place);
        }
        let mut thread = app.thread_of(&self.message).await?;
        if let Some(root) = self.root_of_topic().filter(|_| thread.is_none()) {
            thread = app.thread_of(root).await?.or_else(|| Some(root.to_string()));
        }
        Ok(thread.map_or_else(|| chat.clone(), |thread| chat.clone().in_thread(&*thread)))
    }

    /// Returns the place of this message, if that of its root settles it.
    fn beside(&self, root: Chat) -> Option<Chat> {
        let is_same_chat = self.chat.as_ref().is_some_and(|chat| chat.id == root.id);
        (is_same_chat && (root.thread.is_some() || self.has_parent)).then_some(root)
    }

    /// A quote always has a parent, so a root without one is that of a topic.
    fn root_of_topic(&self) -> Option<&MessageId> {
        self.root.as_ref().filter(|_| !self.has_parent)
    }
}
