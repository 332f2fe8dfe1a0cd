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
    limits::{REMEMBERED, TEXT_CHARS},
    lock,
    platform::Settings,
    stream::Stream,
};

pub(crate) struct Account {
    pub id: AccountId,
    pub settings: Settings,
    pub http: Http,
    pub calls: Calls,
    /// The way to reply to each recent message. The chat is in the key, since a reply goes where its message was.
    pub origins: Mutex<LruCache<(Chat, MessageId), ReplyTo>>,
    pub streams: Mutex<LruCache<MessageId, Stream>>,
}

impl Account {
    pub(crate) fn new(id: AccountId, settings: Settings, http: Http) -> Self {
        Self {
            id,
            settings,
            http,
            calls: Calls::default(),
            origins: Mutex::new(LruCache::new(REMEMBERED)),
            streams: Mutex::new(LruCache::new(REMEMBERED)),
        }
    }

    pub(crate) fn reply_to(&self, chat: &Chat, draft: &Draft) -> Option<ReplyTo> {
        lock(&self.origins).get(&(chat.clone(), draft.origin.clone()?)).cloned()
    }
}

#[async_trait]
impl Adapter for Account {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.max_chars = Some(TEXT_CHARS);
        capabilities
    }

    async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        self.serve(&*inbox, stop).await;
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
