//! The [`Adapter`] for one Feishu app.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use claw_adapter::{Disconnect, Failure, Reconnect, until};
use claw_protocol::{
    AccountId, AudioFormat, Chat, Draft, Emoji, Media, MediaKind, MediaSource, Message, MessageId,
    UserId,
    adapter::{
        Adapter, CallError, Capabilities, Cards, Inbox, Link, Previews, Reactions, SendError,
    },
    tool::Tool,
};
use claw_transport::http::Method;
use futures::future::BoxFuture;
use hashlink::LruCache;
use serde_json::json;

use crate::{
    api::{Api, missing},
    bots::{Bot, BotRegistry, Profile},
    connection, emoji,
    limits::MAX_MESSAGE_CHARS,
    names::Names,
    receive::Receiver,
    settings::IdKind,
    text,
    webhook::Webhook,
};

/// How long to wait before trying again after a refusal that only the operator can fix.
pub(crate) const RETRY_AFTER_REFUSAL: Duration = Duration::from_secs(60);

pub(crate) struct Account {
    pub app: Arc<App>,
    pub webhook: Option<Webhook>,
    pub stream: bool,
    pub platform_name: &'static str,
    pub tools: Vec<Arc<dyn Tool>>,
}

/// The state of one app that receiving and sending share.
pub(crate) struct App {
    pub id: AccountId,
    pub api: Arc<Api>,
    pub bot: Arc<Bot>,
    pub bots: Arc<BotRegistry>,
    pub id_kind: IdKind,
    pub names: Names,
    /// The chats of recent messages.
    pub message_chats: Mutex<LruCache<MessageId, Chat>>,
}

#[async_trait]
impl Adapter for Account {
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
            .with_max_chars(MAX_MESSAGE_CHARS)
            .with_listens(self.webhook.is_some())
            .with_idempotent_sends(Some(Duration::from_secs(3600))).with_platform_name(self.platform_name).with_formatting("It shows Markdown, with at most three tables in a message, but no HTML or inline images.").with_voice_format(AudioFormat::Opus)
    }

    async fn run(&self, inbox: Arc<dyn Inbox>, mut stop: BoxFuture<'static, ()>) {
        let receiver = Arc::new(Receiver::new(self.app.clone(), inbox.clone()));
        let receive = async {
            // The webhook starts first, so that the developer console's challenge is answered even while the app's
            // credentials are refused.
            let route = self.webhook.as_ref().map(|webhook| webhook.serve(receiver.clone()));
            if until(&mut stop, self.app.identify(&*inbox)).await.is_none() {
                return;
            }
            if route.is_some() {
                inbox.link(Link::Up);
                stop.await;
            } else {
                connection::stay_connected(&receiver, stop).await;
            }
        };
        tokio::select! {
            () = receiver.intake.run(receive) => {}
            never = self.app.names.run_lookups(&self.app.api) => { let _: Infallible = never; }
        }
    }

    async fn send(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<Option<MessageId>, SendError> {
        self.app.send(chat, draft, key).await.map(Some)
    }

    async fn complete(&self, _: &Chat, message: &mut Message) -> Result<(), CallError> {
        Ok(self.app.complete(message).await?)
    }

    async fn chat_name(&self, chat: &Chat) -> Result<Option<String>, CallError> {
        self.app.chat_name(chat).await
    }

    async fn member_name(&self, chat: &Chat, user: &UserId) -> Result<Option<String>, CallError> {
        self.app.member_name(chat, user.as_str()).await
    }

    async fn download(&self, _: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        let handle = match &media.source {
            MediaSource::Handle(handle) => handle.split_once('/'),
            _ => None,
        };
        let (message, key) = handle
            .ok_or_else(|| CallError::Failed("it is not an attachment from Feishu".into()))?;
        let kind = if media.kind == MediaKind::Image { "image" } else { "file" };
        let url =
            self.app.api.url("im/v1/messages/{}/resources/{}", &[message, key], &[("type", kind)]);
        Ok(self.app.api.download(&url, limit).await?)
    }

    fn reactions(&self, _: &Chat) -> Option<&dyn Reactions> {
        Some(self)
    }

    fn cards(&self, _: &Chat) -> Option<&dyn Cards> {
        Some(&*self.app)
    }

    fn previews(&self, _: &Chat) -> Option<&dyn Previews> {
        self.stream.then_some(&*self.app)
    }

    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.tools.clone()
    }
}

#[async_trait]
impl Reactions for Account {
    async fn react(&self, _: &Chat, message: &MessageId, emoji: &Emoji) -> Result<(), CallError> {
        let name = emoji::name(emoji)
            .ok_or_else(|| CallError::Failed(format!("Feishu has no reaction for {emoji}")))?;
        let url = self.app.api.url("im/v1/messages/{}/reactions", &[message.as_str()], &[]);
        let body = json!({ "reaction_type": { "emoji_type": name } });
        self.app.api.send(Method::POST, &url, &body).await?;
        Ok(())
    }
}

impl App {
    /// Fetches the bot's identity, and retries until that succeeds.
    async fn identify(&self, inbox: &dyn Inbox) {
        let mut reconnect = Reconnect::default();
        loop {
            let disconnect = match self.profile().await {
                Ok(profile) => {
                    inbox.identify(profile.open_id.as_str().into());
                    _ = self.bot.profile.set(profile);
                    return;
                }
                Err(error @ Failure::Refused { .. }) => {
                    Disconnect::new(error.to_string()).retry_after(RETRY_AFTER_REFUSAL)
                }
                Err(error) => error.into(),
            };
            reconnect.wait(inbox, disconnect).await;
        }
    }

    async fn profile(&self) -> Result<Profile, Failure> {
        let response = self.api.get("bot/v3/info", &[], &[]).await?;
        let open_id = text(&response["bot"]["open_id"])
            .ok_or_else(|| missing("bot: turn on the Bot feature in the developer console"))?;
        let name = text(&response["bot"]["app_name"]).unwrap_or_default();
        Ok(Profile { open_id: open_id.into(), name: name.into() })
    }
}
