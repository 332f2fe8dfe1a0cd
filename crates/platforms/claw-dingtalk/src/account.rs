//! One robot, as the gateway sees it.

use std::sync::Arc;

use async_trait::async_trait;
use claw_protocol::{
    AccountId, Chat, Draft, Media, MessageId, UserId,
    adapter::{Adapter, CallError, Capabilities, Inbox, SendError},
};
use futures::future::BoxFuture;

use crate::{api::Api, intake, limits::MESSAGE_CHARS, media, send, stream, webhook::Webhooks};

/// The adapter for one DingTalk robot.
pub(crate) struct Account {
    pub id: AccountId,
    /// The bot's id for claw, which is the Client ID. DingTalk gives the robot's own user id only inside messages, so
    /// that id is mapped to this one, which is known from the start.
    pub bot: UserId,
    pub api: Api,
    pub webhooks: Webhooks,
}

#[async_trait]
impl Adapter for Account {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.max_chars = Some(MESSAGE_CHARS);
        capabilities
    }

    async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        inbox.identify(self.bot.clone());
        let (intake, mut backlog) = intake::new(self, &*inbox);
        tokio::select! {
            () = stream::keep_connected(&intake, stop) => {}
            () = backlog.store() => {}
        }
        backlog.finish();
    }

    async fn send(
        &self,
        chat: &Chat,
        draft: &Draft,
        _: &str,
    ) -> Result<Option<MessageId>, SendError> {
        send::send(self, chat, draft).await.map_err(|failure| failure.into_send_error(&self.id))
    }

    async fn download(&self, _: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        media::download(&self.api, media, limit).await
    }
}
