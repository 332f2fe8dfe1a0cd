//! One bot, as the gateway sees it.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use claw_adapter::{Failure, handed_link, lock};
use claw_protocol::{
    AccountId, Chat, Draft, Media, MediaSource, MessageId, SendWindow, UserId,
    adapter::{Adapter, CallError, Capabilities, Inbox, Previews, SendError},
};
use futures::future::BoxFuture;
use hashlink::LruCache;
use serde_json::json;

use crate::{
    api::Api,
    limits::{CACHE_ENTRIES, DIRECT_WINDOW, GROUP_WINDOW, MAX_CHARS, TRANSFER_TIMEOUT},
    stream::Stream,
};

/// How long QQ is asked to show that the bot is typing.
const TYPING_SECONDS: u64 = 60;

/// The adapter for one QQ bot.
pub(crate) struct Account {
    pub id: AccountId,
    /// The bot goes by its AppID, since a resumed session does not say who it is.
    pub bot: UserId,
    pub api: Api,
    pub uses_markdown: bool,
    pub streams: bool,
    pub recent: Mutex<Recent>,
}

/// What only improves a message, and so need not outlast a restart.
pub(crate) struct Recent {
    /// QQ quotes a message by an index, which is not its id. These lead from one to the other.
    pub index_of: LruCache<MessageId, String>,
    pub id_of: LruCache<String, MessageId>,
    /// The last message of each direct chat.
    pub last_message: LruCache<Chat, MessageId>,
    pub streams: LruCache<MessageId, Stream>,
}

impl Default for Recent {
    fn default() -> Self {
        Self {
            index_of: LruCache::new(CACHE_ENTRIES),
            id_of: LruCache::new(CACHE_ENTRIES),
            last_message: LruCache::new(CACHE_ENTRIES),
            streams: LruCache::new(CACHE_ENTRIES),
        }
    }
}

impl Recent {
    pub(crate) fn add_index(&mut self, id: &MessageId, index: &str) {
        self.index_of.insert(id.clone(), index.to_owned());
        self.id_of.insert(index.to_owned(), id.clone());
    }
}

/// Returns a `msg_seq` for something that is never repeated. It is clear of the numbers that slots have.
pub(crate) fn spare_sequence() -> u32 {
    fastrand::u32(1000..65_536)
}

#[async_trait]
impl Adapter for Account {
    fn capabilities(&self) -> Capabilities {
        let formatting = match self.uses_markdown {
            true => "It shows Markdown, but no HTML or inline images.",
            false => "It shows plain text only, so use no Markdown.",
        };
        Capabilities::default()
            .with_max_chars(MAX_CHARS)
            .with_platform_name("QQ")
            .with_formatting(formatting)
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
        self.deliver(chat, draft, key).await
    }

    fn window(&self, chat: &Chat) -> Option<SendWindow> {
        let (sends, lasts) = if chat.is_private() { DIRECT_WINDOW } else { GROUP_WINDOW };
        let window = SendWindow::new(sends, lasts);
        Some(window.with_is_per_message(true).with_allows_unprompted(true).with_drops_repeats(true))
    }

    async fn download(&self, _: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        let MediaSource::Handle(link) = &media.source else {
            return Err(CallError::Failed("the attachment did not come from QQ".into()));
        };
        let url = handed_link(link, &self.api.base).map_err(Failure::from)?;
        Ok(self
            .api
            .http
            .download(url.as_str(), limit, TRANSFER_TIMEOUT)
            .await
            .map_err(Failure::from)?)
    }

    fn previews(&self, chat: &Chat) -> Option<&dyn Previews> {
        (self.streams && chat.is_private()).then_some(self)
    }

    async fn typing(&self, chat: &Chat) -> Result<Option<Duration>, CallError> {
        let Some(message) = lock(&self.recent).last_message.get(chat).cloned() else {
            return Ok(None);
        };
        let notify = json!({ "input_type": 1, "input_second": TYPING_SECONDS });
        let body = json!({ "msg_type": 6, "input_notify": notify, "msg_id": message, "msg_seq": spare_sequence() });
        self.api.post(chat, "messages", &body).await?;
        Ok(Some(Duration::from_secs(TYPING_SECONDS - 5)))
    }
}
