//! Reactions, of which Telegram allows a fixed few.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use claw_protocol::{
    Chat, ChatId, Emoji, MessageId,
    adapter::{CallError, Reactions},
};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::{account::Account, api::Method, limits::MAX_QUESTIONS};

/// What Telegram has, and what it lacks that this stands for.
const THUMBS: [(&str, &str); 2] = [("👍", "✅"), ("👎", "❌")];

/// The latest messages with buttons.
#[derive(Default)]
pub(crate) struct Questions(Mutex<VecDeque<(ChatId, MessageId)>>);

/// Returns the emoji that a received one stands for.
pub(crate) fn meaning(emoji: &Emoji) -> Option<Emoji> {
    THUMBS.into_iter().find(|&(thumb, _)| *emoji == thumb.into()).map(|(_, mark)| mark.into())
}

impl Questions {
    pub(crate) fn add(&self, chat: &Chat, message: &MessageId) {
        let mut latest = self.latest();
        latest.truncate(MAX_QUESTIONS - 1);
        latest.push_front((chat.id.clone(), message.clone()));
    }

    fn contains(&self, chat: &Chat, message: &MessageId) -> bool {
        self.latest().iter().any(|(id, question)| (id, question) == (&chat.id, message))
    }

    fn latest(&self) -> MutexGuard<'_, VecDeque<(ChatId, MessageId)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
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
        // The buttons already offer the choices. A bot holds one reaction a message, so it would show only the last.
        if self.questions.contains(chat, message) {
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
