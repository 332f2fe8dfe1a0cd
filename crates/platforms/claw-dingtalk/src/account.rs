//! One robot, as the gateway sees it.

use std::sync::Arc;

use async_trait::async_trait;
use claw_adapter::{Intake, stay_connected};
use claw_protocol::{
    AccountId, AudioFormat, Chat, Draft, Media, MessageId, UserId,
    adapter::{Adapter, CallError, Capabilities, Inbox, SendError},
};
use claw_transport::ws::Sender;
use futures::future::BoxFuture;

use crate::{
    api::Api, limits::MESSAGE_CHARS, media, names::Names, send, stream, webhook::Webhooks,
};

/// The adapter for one DingTalk robot.
pub(crate) struct Account {
    pub id: AccountId,
    /// The bot's id for claw, which is the Client ID. DingTalk gives the robot's own user id only inside messages, so
    /// that id is mapped to this one, which is known from the start.
    pub bot: UserId,
    pub api: Api,
    pub names: Names,
    pub webhooks: Webhooks,
}

#[async_trait]
impl Adapter for Account {
    fn capabilities(&self) -> Capabilities {
        Capabilities::default().with_max_chars(MESSAGE_CHARS).with_platform_name("DingTalk").with_formatting("It shows basic Markdown, but no HTML or inline images, and tables may not line up.").with_voice_format(AudioFormat::Opus)
    }

    async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        inbox.identify(self.bot.clone());
        let intake = Intake::new(inbox);
        let connect = || stream::connect(&self.api);
        let handle = |frame: &[u8], socket: &Sender| self.handle_frame(&intake, frame, socket);
        intake.run(stay_connected(intake.inbox(), stop, connect, handle)).await;
    }

    async fn send(
        &self,
        chat: &Chat,
        draft: &Draft,
        _: &str,
    ) -> Result<Option<MessageId>, SendError> {
        Ok(send::send(self, chat, draft).await?)
    }

    async fn chat_name(&self, chat: &Chat) -> Result<Option<String>, CallError> {
        Ok(self.names.of_chat(chat))
    }

    async fn member_name(&self, _: &Chat, user: &UserId) -> Result<Option<String>, CallError> {
        Ok(self.names.of_person(user))
    }

    async fn download(&self, _: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        Ok(media::download(&self.api, media, limit).await?)
    }
}
