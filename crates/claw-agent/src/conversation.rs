//! An engine for a program that has no chat platform and wants to talk to its agent itself.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_protocol::{
    AccountId, Address, Chat, Draft, Event, Media, Message, MessageId, Segment, Sender,
    adapter::{Adapter, CallError, Capabilities, Inbox, Link, SendError},
};
use claw_store::{Explanation, Store, StoreError};
use futures::future::BoxFuture;

use crate::{AccountConfig, Engine, EngineConfig, FloodLimits, Policy};

const USER: &str = "program";

/// One private chat between the program, as an admin, and an agent. It goes the same way as any other chat.
pub struct Conversation {
    engine: Engine,
    address: Address,
}

/// A chat whose only copy is the outbox.
pub(crate) struct Direct;

impl Conversation {
    /// Starts an engine on `store`, with the account `direct:default` added to `config`.
    pub async fn start(
        store: Arc<dyn Store>,
        mut config: EngineConfig,
    ) -> Result<Self, StoreError> {
        let address =
            Address { account: AccountId::new("direct", "default"), chat: Chat::private(USER) };
        let limits = FloodLimits { messages_per_minute: 0, sends_per_second: 0.0 };
        let mut policy = Policy { admins: vec![USER.into()], limits, ..Policy::default() };
        (policy.reply.max_chars, policy.reply.gap_ms) = (usize::MAX, 0);
        config.accounts.push(AccountConfig::new(address.account.clone(), Arc::new(Direct), policy));
        Ok(Self { engine: Engine::builder(store).start(config).await?, address })
    }

    /// Says `text`, waits until the engine is idle, and returns what came of it. The reply's parts are among the steps.
    pub async fn say(&self, text: &str) -> Result<Explanation, StoreError> {
        let core = self.engine.core();
        let message = Message::new(core.next_id().to_string() + "m", vec![Segment::text(text)]);
        let id = message.id.clone();
        let event =
            Event::new(self.address.clone(), Sender::new(USER, ""), core.clock.now(), message);
        let refused =
            |refused: claw_protocol::adapter::Refused| StoreError::Unavailable(refused.to_string());
        core.door.submit(event, None, core.busy()).map_err(refused)?.await.map_err(refused)?;
        self.engine.drain().await;
        let explained = claw_store::explain(&*core.store, id.as_str()).await?.pop();
        explained.ok_or_else(|| StoreError::Unreadable("the message is not in the journal".into()))
    }

    /// Stops as [`Engine::shutdown`] does.
    pub async fn shutdown(self, grace: Duration) {
        self.engine.shutdown(grace).await;
    }
}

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
