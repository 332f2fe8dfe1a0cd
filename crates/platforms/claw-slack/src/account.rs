//! One account's adapter.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use claw_adapter::Failure;
use claw_protocol::{
    AccountId, Chat, Draft, Emoji, Media, Message, MessageId, UserId,
    adapter::{
        Adapter, CallError, Capabilities, Cards, History, Inbox, Previews, Reactions, SendError,
    },
};
use futures::future::BoxFuture;
use serde_json::json;

use crate::{
    api::{Api, required},
    emoji,
    limits::MESSAGE_CHARS,
    receive::Receiver,
};

/// The adapter for one Slack app.
pub(crate) struct Account {
    pub id: AccountId,
    pub api: Api,
    /// The bot's own ids, once Slack has been asked for them.
    pub identity: OnceLock<Identity>,
}

/// The two ids under which the bot's own messages come back.
pub(crate) struct Identity {
    pub user: UserId,
    pub bot: Option<String>,
}

impl Account {
    /// Returns the bot's own ids. Only the first successful call asks Slack.
    pub(crate) async fn identity(&self) -> Result<&Identity, Failure> {
        if let Some(identity) = self.identity.get() {
            return Ok(identity);
        }
        let answer = self.api.call("auth.test", &json!({})).await?;
        let user = required(&answer, "user_id")?.into();
        let bot = answer["bot_id"].as_str().map(Into::into);
        Ok(self.identity.get_or_init(|| Identity { user, bot }))
    }
}

#[async_trait]
impl Adapter for Account {
    fn capabilities(&self) -> Capabilities {
        Capabilities::default().with_max_chars(MESSAGE_CHARS).with_platform_name("Slack").with_formatting("It shows basic Markdown. Headings become bold text, and tables become plain lines.")
    }

    async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        Receiver::new(self, &*inbox).run(Arc::clone(&inbox), stop).await;
    }

    async fn send(
        &self,
        chat: &Chat,
        draft: &Draft,
        _: &str,
    ) -> Result<Option<MessageId>, SendError> {
        self.deliver(chat, draft).await
    }

    async fn complete(&self, chat: &Chat, message: &mut Message) -> Result<(), CallError> {
        let outcome = match &mut message.quote {
            Some(quote) if quote.segments.is_empty() => self.fill_thread_root(chat, quote).await,
            _ => Ok(()),
        };
        self.name_mentions(chat, message).await;
        outcome
    }

    async fn chat_name(&self, chat: &Chat) -> Result<Option<String>, CallError> {
        Ok(self.channel_name(chat).await?)
    }

    async fn member_name(&self, _: &Chat, user: &UserId) -> Result<Option<String>, CallError> {
        Ok(self.person_name(user).await?)
    }

    async fn download(&self, _: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        self.fetch(media, limit).await
    }

    fn history(&self) -> Option<&dyn History> {
        Some(self)
    }

    fn reactions(&self, _: &Chat) -> Option<&dyn Reactions> {
        Some(self)
    }

    fn cards(&self, _: &Chat) -> Option<&dyn Cards> {
        Some(self)
    }

    fn previews(&self, _: &Chat) -> Option<&dyn Previews> {
        self.api.app.stream.then_some(self)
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
        let name = emoji::name(emoji)
            .ok_or_else(|| CallError::Failed(format!("Slack has no reaction {emoji:.40}")))?;
        let arguments = json!({ "channel": chat.id, "timestamp": message, "name": name });
        match self.api.call("reactions.add", &arguments).await {
            Err(failure) if failure.code() != "already_reacted" => Err(failure.into()),
            _ => Ok(()),
        }
    }
}
