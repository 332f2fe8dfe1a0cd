//! One account, as the gateway sees it.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use claw_adapter::Failure;
use claw_protocol::{
    AccountId, AudioFormat, Chat, Draft, Media, Message, MessageId, Sender, UserId,
    adapter::{
        Adapter, CallError, Capabilities, Cards, Inbox, Previews, Reactions, SendError,
        json::Lenient as _,
    },
};
use claw_transport::http::Method;
use futures::future::BoxFuture;
use serde_json::json;
use tokio::sync::OnceCell;

use crate::{
    api::Api,
    content,
    limits::{MAX_CHARS, TRANSACTION_MEMORY},
    rooms::Known,
};

/// How long one sign of typing lasts. It is short, since the homeserver does not end it when a message comes.
const TYPING_LASTS: Duration = Duration::from_secs(6);
const TYPING_INTERVAL: Duration = Duration::from_secs(4);

/// The adapter for one Matrix account.
pub(crate) struct Account {
    pub id: AccountId,
    pub api: Api,
    /// The setting `accept_invites_from`.
    pub inviters: Option<Vec<String>>,
    pub streams: bool,
    pub bot: OnceCell<UserId>,
    pub known: Mutex<Known>,
}

impl Account {
    /// Returns whose token the account has.
    pub(crate) async fn bot(&self) -> Result<UserId, Failure> {
        let ask = async || {
            let answer = self.api.get(&self.api.url("account/whoami", &[])).await?;
            answer["user_id"]
                .as_str()
                .map(UserId::from)
                .ok_or_else(|| Failure::refused("the homeserver does not say who the bot is"))
        };
        self.bot.get_or_try_init(ask).await.cloned()
    }
}

#[async_trait]
impl Adapter for Account {
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
            .with_max_chars(MAX_CHARS)
            .with_idempotent_sends(Some(TRANSACTION_MEMORY))
            .with_platform_name("Matrix")
            .with_formatting("It shows Markdown with tables, but no HTML or inline images.")
            .with_voice_format(AudioFormat::Opus)
    }

    async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        self.serve(inbox, stop).await;
    }

    async fn send(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<Option<MessageId>, SendError> {
        Ok(Some(self.deliver(chat, draft, key).await?))
    }

    async fn complete(&self, chat: &Chat, message: &mut Message) -> Result<(), CallError> {
        let Some(quote) = message.quote.as_mut().filter(|quote| quote.segments.is_empty()) else {
            return Ok(());
        };
        if !quote.id.as_str().starts_with('$') {
            return Err(CallError::Failed("the quote names no event".into()));
        }
        let room = chat.id.as_str();
        let event =
            self.api.get(&self.api.url("rooms/{}/event/{}", &[room, quote.id.as_str()])).await?;
        let user = UserId::from(&*event["sender"].text());
        quote.segments = content::read(&event["content"], &self.bot().await?);
        let name = self.name_in(room, &user).await?;
        quote.sender = Some(Sender::new(user, name.unwrap_or_default()));
        Ok(())
    }

    async fn chat_name(&self, chat: &Chat) -> Result<Option<String>, CallError> {
        Ok(if chat.is_private() { None } else { self.room(chat.id.as_str()).await?.name })
    }

    async fn member_name(&self, chat: &Chat, user: &UserId) -> Result<Option<String>, CallError> {
        Ok(self.name_in(chat.id.as_str(), user).await?)
    }

    async fn download(&self, _: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        Ok(self.api.download(media, limit).await?)
    }

    fn reactions(&self, _: &Chat) -> Option<&dyn Reactions> {
        Some(self)
    }

    fn previews(&self, _: &Chat) -> Option<&dyn Previews> {
        self.streams.then_some(self)
    }

    fn cards(&self, _: &Chat) -> Option<&dyn Cards> {
        Some(self)
    }

    async fn typing(&self, chat: &Chat) -> Result<Option<Duration>, CallError> {
        let url =
            self.api.url("rooms/{}/typing/{}", &[chat.id.as_str(), self.bot().await?.as_str()]);
        self.api
            .call(
                Method::PUT,
                &url,
                &json!({ "typing": true, "timeout": TYPING_LASTS.as_millis() }),
            )
            .await?;
        Ok(Some(TYPING_INTERVAL))
    }
}
