//! One bot, as the gateway sees it.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use claw_protocol::{
    AccountId, Chat, Draft, Media, MessageId,
    adapter::{Adapter, CallError, Capabilities, Inbox, Previews, SendError},
};
use claw_transport::http::Http;
use futures::future::BoxFuture;
use hashlink::LruCache;

use crate::{
    calls::{Calls, ReplyTo},
    limits::{CACHE_ENTRIES, TEXT_CHARS},
    lock,
    platform::Settings,
    stream::Stream,
};

/// The adapter for one WeCom bot.
pub(crate) struct Account {
    pub id: AccountId,
    pub settings: Settings,
    pub http: Http,
    pub calls: Calls,
    /// How to reply to each recent message. The key includes the chat, since a reply always goes to the chat of its
    /// message.
    pub reply_targets: Mutex<LruCache<(Chat, MessageId), ReplyTo>>,
    /// The recent previews, by their ids.
    pub streams: Mutex<LruCache<MessageId, Stream>>,
}

impl Account {
    pub(crate) fn new(id: AccountId, settings: Settings, http: Http) -> Self {
        Self {
            id,
            settings,
            http,
            calls: Calls::default(),
            reply_targets: Mutex::new(LruCache::new(CACHE_ENTRIES)),
            streams: Mutex::new(LruCache::new(CACHE_ENTRIES)),
        }
    }

    /// Returns how to reply to the message that `draft` answers, if that is a recent one in `chat`.
    pub(crate) fn reply_to(&self, chat: &Chat, draft: &Draft) -> Option<ReplyTo> {
        let key = (chat.clone(), draft.origin.clone()?);
        lock(&self.reply_targets).get(&key).cloned()
    }
}

#[async_trait]
impl Adapter for Account {
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
            .with_max_chars(TEXT_CHARS)
            .with_platform_name("WeCom")
            .with_formatting("It shows Markdown, but no HTML or inline images.")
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

    async fn download(&self, _: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        self.fetch(media, limit).await
    }

    fn previews(&self, _: &Chat) -> Option<&dyn Previews> {
        self.settings.stream.then_some(self)
    }
}
