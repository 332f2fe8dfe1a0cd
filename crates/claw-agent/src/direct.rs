//! An adapter for a chat that is on no platform.

use std::sync::Arc;

use async_trait::async_trait;
use claw_protocol::{
    Chat, Draft, Media, MessageId,
    adapter::{Adapter, CallError, Capabilities, Inbox, Link, SendError},
};
use futures::future::BoxFuture;

/// It is always connected and takes every part, so the outbox is the only copy of its chats.
pub(crate) struct Direct;

#[async_trait]
impl Adapter for Direct {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.idempotent_sends = true;
        capabilities
    }

    async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        inbox.link(Link::Up);
        stop.await;
    }

    async fn send(&self, _: &Chat, _: &Draft, key: &str) -> Result<Option<MessageId>, SendError> {
        Ok(Some(key.into()))
    }

    async fn download(&self, _: &Chat, _: &Media, _: u64) -> Result<Vec<u8>, CallError> {
        Err(CallError::Failed("this chat has no files".into()))
    }
}
