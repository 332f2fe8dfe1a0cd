//! Reactions. Telegram allows only a fixed set of emoji.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard},
};

use async_trait::async_trait;
use claw_protocol::{
    Chat, ChatId, Emoji, MessageId,
    adapter::{CallError, Reactions},
};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::{account::Account, api::Method, limits::MAX_BUTTON_MESSAGES};

/// Telegram has no ✅ or ❌ reaction. Each pair is the thumb that is used instead, and the mark that it stands for.
const THUMBS: [(&str, &str); 2] = [("👍", "✅"), ("👎", "❌")];

/// The latest messages that the bot sent with buttons.
#[derive(Default)]
pub(crate) struct ButtonMessages(Mutex<VecDeque<(ChatId, MessageId)>>);

/// Returns the emoji that a received one stands for.
pub(crate) fn meaning(emoji: &Emoji) -> Option<Emoji> {
    THUMBS.into_iter().find(|&(thumb, _)| *emoji == thumb.into()).map(|(_, mark)| mark.into())
}

impl ButtonMessages {
    pub(crate) fn add(&self, chat: &Chat, message: &MessageId) {
        let mut latest = self.latest();
        latest.truncate(MAX_BUTTON_MESSAGES - 1);
        latest.push_front((chat.id.clone(), message.clone()));
    }

    fn contains(&self, chat: &Chat, message: &MessageId) -> bool {
        self.latest()
            .iter()
            .any(|(chat_id, message_id)| *chat_id == chat.id && message_id == message)
    }

    fn latest(&self) -> MutexGuard<'_, VecDeque<(ChatId, MessageId)>> {
        claw_adapter::lock(&self.0)
    }
}

#[async_trait]
impl Reactions for Account {
    async fn react(
        &self,
        chat: &Chat,
        message: &MessageId,
        emoji: &Emoji,
    ) -> Result<(), CallError> {
        // The buttons already offer the choices. A bot can have only one reaction on a message, so reactions would show
        // only the last choice.
        if self.button_messages.contains(chat, message) {
            return Ok(());
        }
        let target = self.chats.target(chat)?;
        let number = target
            .number(message)
            .ok_or_else(|| CallError::Failed(format!("the chat has no message {message}")))?;
        let base: String = emoji.base().collect();
        let emoji = THUMBS
            .into_iter()
            .find(|&(_, mark)| mark == base)
            .map_or(base.as_str(), |(thumb, _)| thumb);
        let arguments = json!({
            "chat_id": target.chat_id,
            "message_id": number,
            "reaction": [{ "type": "emoji", "emoji": emoji }],
        });
        self.api.call::<IgnoredAny>(Method::SetMessageReaction, &arguments).await?;
        Ok(())
    }
}
