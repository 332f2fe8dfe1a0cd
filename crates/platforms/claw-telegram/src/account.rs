//! The [`Adapter`] for one Telegram bot.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_adapter::{Intake, until};
use claw_protocol::{
    AccountId, AudioFormat, Chat, Draft, Media, MessageId, UserId,
    adapter::{Adapter, CallError, Capabilities, Cards, Inbox, Previews, Reactions, SendError},
};
use futures::future::BoxFuture;
use serde::{Serialize, de::IgnoredAny};

use crate::{
    api::{Api, Method},
    chats::{Chats, Target},
    limits::MAX_CHARS,
    poll,
    reaction::ButtonMessages,
};

/// How often the typing indicator is renewed. Telegram shows it for five seconds.
const TYPING_INTERVAL: Duration = Duration::from_secs(4);

pub(crate) struct Account {
    pub id: AccountId,
    pub api: Api,
    pub chats: Chats,
    pub button_messages: ButtonMessages,
    pub streams: bool,
}

#[derive(Serialize)]
struct ChatAction {
    #[serde(flatten)]
    target: Target,
    action: &'static str,
}

#[async_trait]
impl Adapter for Account {
    fn capabilities(&self) -> Capabilities {
        // Telegram counts UTF-16 units, and `MAX_CHARS` allows two for each code point.
        Capabilities::default()
            .with_max_utf16_units(2 * MAX_CHARS)
            .with_platform_name("Telegram")
            .with_formatting(
                "It shows bold, italics, code, quotes and links from Markdown, but no tables.",
            )
            .with_voice_format(AudioFormat::Opus)
    }

    async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        let intake = Intake::new(Arc::clone(&inbox));
        intake.run(until(stop, poll::run(self, &inbox, &intake))).await;
    }

    async fn send(
        &self,
        chat: &Chat,
        draft: &Draft,
        _: &str,
    ) -> Result<Option<MessageId>, SendError> {
        let id = self.deliver(chat, draft).await?;
        if !draft.choices.is_empty() {
            self.button_messages.add(chat, &id);
        }
        Ok(Some(id))
    }

    async fn chat_name(&self, chat: &Chat) -> Result<Option<String>, CallError> {
        Ok(self.group_name(chat).await?)
    }

    async fn member_name(&self, chat: &Chat, user: &UserId) -> Result<Option<String>, CallError> {
        Ok(self.person_name(chat, user).await?)
    }

    async fn download(&self, _: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        self.fetch(media, limit).await
    }

    fn reactions(&self, _: &Chat) -> Option<&dyn Reactions> {
        Some(self)
    }

    fn cards(&self, _: &Chat) -> Option<&dyn Cards> {
        Some(self)
    }

    fn previews(&self, _: &Chat) -> Option<&dyn Previews> {
        self.streams.then_some(self)
    }

    async fn typing(&self, chat: &Chat) -> Result<Option<Duration>, CallError> {
        let action = ChatAction { target: self.chats.target(chat)?, action: "typing" };
        self.api.call::<IgnoredAny>(Method::SendChatAction, &action).await?;
        Ok(Some(TYPING_INTERVAL))
    }
}
