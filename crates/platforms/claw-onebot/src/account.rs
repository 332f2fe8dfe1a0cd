//! The [`Adapter`] for one QQ account.

use std::{
    path::PathBuf,
    sync::{Arc, Once, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use claw_adapter::Intake;
use claw_protocol::{
    AccountId, Address, AudioFormat, Chat, Draft, Media, MediaSource, Message, MessageId, Secret,
    Segment, UserId,
    adapter::{Adapter, CallError, Capabilities, History, Inbox, Reactions, SendError},
};
use claw_transport::{http::Http, public::Resolve};
use futures::future::BoxFuture;

use crate::{
    catch_up::Backfill,
    compose::compose,
    connection::{Calls, Transport},
    download, lookup,
    mentions::MemberCache,
    names, send,
    session::Session,
    typing::{self, TypingSupport},
    wire::emoji::ApprovalEmoji,
};

/// One QQ account: its settings, and the state that receiving and sending share.
pub(crate) struct Account {
    pub id: AccountId,
    pub transport: Transport,
    pub token: Option<Secret>,
    /// The bot's QQ number, from the settings or else from the first connection. It never changes, so a reply always
    /// leaves through the QQ account that received the message.
    pub bot: Arc<OnceLock<i64>>,
    pub http: Http,
    pub resolver: Arc<dyn Resolve>,
    pub backfill_chats: usize,
    pub approval_emoji: ApprovalEmoji,
    pub calls: Calls,
    pub members: MemberCache,
    pub typing: TypingSupport,
}

impl Account {
    pub(crate) fn address(&self, chat: Chat) -> Address {
        Address { account: self.id.clone(), chat }
    }
}

#[async_trait]
impl Adapter for Account {
    fn capabilities(&self) -> Capabilities {
        // QQ does not publish a limit on the length of a message, so none is set.
        Capabilities::default()
            .with_listens(matches!(self.transport, Transport::Listen { .. }))
            .with_platform_name("QQ")
            .with_formatting("It shows plain text: Markdown is stripped, and code is kept. In a group, @name mentions a member.")
            .with_sends_forwards(true)
            .with_voice_format(AudioFormat::Mp3)
    }

    async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        let backfill = Backfill { account: self, inbox: &*inbox, no_history_warning: Once::new() };
        let intake = Intake::new(Arc::clone(&inbox)).with_history(&backfill);
        intake.run(Session::new(self, &intake).run(stop)).await;
    }

    async fn send(
        &self,
        chat: &Chat,
        draft: &Draft,
        _key: &str,
    ) -> Result<Option<MessageId>, SendError> {
        send::send(self, chat, draft).await
    }

    fn compose(&self, text: &str, attach: &dyn Fn(PathBuf) -> Option<MediaSource>) -> Vec<Segment> {
        compose(text, attach)
    }

    async fn complete(&self, chat: &Chat, message: &mut Message) -> Result<(), CallError> {
        lookup::complete(self, chat, message).await
    }

    async fn chat_name(&self, chat: &Chat) -> Result<Option<String>, CallError> {
        Ok(names::of_chat(self, chat).await?)
    }

    async fn member_name(&self, chat: &Chat, user: &UserId) -> Result<Option<String>, CallError> {
        Ok(names::of_member(self, chat, user).await?)
    }

    async fn download(&self, chat: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        download::download(self, chat, media, limit).await
    }

    fn history(&self) -> Option<&dyn History> {
        Some(self)
    }

    fn reactions(&self, chat: &Chat) -> Option<&dyn Reactions> {
        (!chat.is_private()).then_some(self)
    }

    async fn typing(&self, chat: &Chat) -> Result<Option<Duration>, CallError> {
        Ok(typing::show(self, chat).await)
    }
}
