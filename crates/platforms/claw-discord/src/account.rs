//! One bot, as the engine sees it.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use claw_adapter::Failure;
use claw_protocol::{
    AccountId, AudioFormat, Chat, Draft, Emoji, Media, MediaSource, Message, MessageId, Segment,
    UserId,
    adapter::{
        Adapter, CallError, Capabilities, Cards, History, Inbox, Previews, Reactions, SendError,
    },
};
use claw_transport::http::Method;
use futures::future::BoxFuture;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::{
    api::{Api, Call, id},
    channels::Channels,
    download::download,
    gateway,
    limits::MAX_CHARS,
    message,
    settings::Settings,
    wire::Id,
};

/// The adapter for one Discord bot.
pub(crate) struct Account {
    pub id: AccountId,
    pub settings: Settings,
    pub api: Api,
    pub channels: Channels,
    /// The bot's user id, once Discord has been asked for it.
    pub bot: OnceLock<Id>,
}

impl Account {
    /// Returns the channel that holds the messages of `chat`.
    pub(crate) async fn channel(&self, chat: &Chat) -> Result<Id, Failure> {
        self.channels.channel(&self.api, chat).await
    }

    async fn fetch_message(&self, channel: Id, message: Id) -> Result<Value, Failure> {
        let path = format!("/messages/{message}");
        self.api.call(Call::channel(Method::GET, "message", channel, &path)).await
    }

    /// Fills in who wrote a forwarded message. Discord gives the author only in the original, which has to be fetched.
    async fn fill_forward_author(&self, segment: &mut Segment) -> Result<(), Failure> {
        if let Segment::Forward { id, lines } = segment
            && let Some((channel, original)) = message::original(id)
            && let Some(line) = lines.first_mut()
        {
            match self.fetch_message(channel, original).await {
                Ok(original) => {
                    if let Some(author) = message::author(&original) {
                        line.sender = author.name;
                    }
                }
                // Many forwards come from a chat that the bot is not in.
                Err(Failure::Refused { reason: why, .. }) => {
                    tracing::debug!(account = %self.id, "the author of a forward stays unknown: {why}");
                }
                Err(failure) => return Err(failure),
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Adapter for Account {
    fn capabilities(&self) -> Capabilities {
        // Discord promises to remember a send for "a few minutes".
        let remembered_for = Some(Duration::from_secs(120));
        Capabilities::default()
            .with_max_chars(MAX_CHARS)
            .with_idempotent_sends(remembered_for)
            .with_platform_name("Discord")
            .with_formatting("It shows Markdown, but no inline images. Tables become code blocks.")
            .with_voice_format(AudioFormat::Opus)
    }

    async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        gateway::run(self, inbox, stop).await;
    }

    async fn send(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<Option<MessageId>, SendError> {
        Ok(Some(self.post(chat, draft, key).await?))
    }

    async fn complete(&self, chat: &Chat, message: &mut Message) -> Result<(), CallError> {
        if let Some(quote) = message.quote.as_mut().filter(|quote| quote.sender.is_none()) {
            let id = id(quote.id.as_str())?;
            let channel = self.channel(chat).await?;
            let quoted = self.fetch_message(channel, id).await?;
            *quote = message::quote(id, &quoted);
        }
        self.name_mentions(chat, message).await;
        let quoted = message.quote.iter_mut().flat_map(|quote| &mut quote.segments);
        for segment in message.segments.iter_mut().chain(quoted) {
            self.fill_forward_author(segment).await?;
        }
        Ok(())
    }

    async fn chat_name(&self, chat: &Chat) -> Result<Option<String>, CallError> {
        Ok(self.channel_name(chat).await?)
    }

    async fn member_name(&self, chat: &Chat, user: &UserId) -> Result<Option<String>, CallError> {
        Ok(self.person_name(chat, user).await?)
    }

    async fn download(&self, _: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        let MediaSource::Handle(url) = &media.source else {
            return Err(CallError::Failed("the attachment did not come from Discord".into()));
        };
        Ok(download(&self.api, url, limit).await?)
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
        self.settings.stream.then_some(self)
    }

    async fn typing(&self, chat: &Chat) -> Result<Option<Duration>, CallError> {
        let call = Call::channel(Method::POST, "typing", self.channel(chat).await?, "/typing");
        self.api.call_once::<IgnoredAny>(&call).await?;
        Ok(Some(Duration::from_secs(8)))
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
        // A URL parser treats these as path navigation, even when they are escaped.
        if matches!(emoji.as_str(), "" | "." | "..") {
            return Err(CallError::Failed("that is not an emoji".into()));
        }
        let emoji: String = emoji.as_str().bytes().map(|byte| format!("%{byte:02X}")).collect();
        let path = format!("/messages/{}/reactions/{emoji}/@me", id(message.as_str())?);
        let channel = self.channel(chat).await?;
        self.api.call::<IgnoredAny>(Call::channel(Method::PUT, "react", channel, &path)).await?;
        Ok(())
    }
}

#[async_trait]
impl Previews for Account {
    fn interval(&self) -> Duration {
        Duration::from_millis(1500)
    }

    async fn show(&self, chat: &Chat, draft: &Draft, key: &str) -> Result<MessageId, CallError> {
        // The answer may be sent with the same key, and Discord must not drop it as a duplicate of its preview.
        Ok(self.post(chat, draft, &format!("preview {key}")).await?)
    }

    async fn retract(&self, chat: &Chat, preview: &MessageId) -> Result<(), CallError> {
        let path = format!("/messages/{}", id(preview.as_str())?);
        let channel = self.channel(chat).await?;
        self.api
            .call::<IgnoredAny>(Call::channel(Method::DELETE, "delete", channel, &path))
            .await?;
        Ok(())
    }
}
