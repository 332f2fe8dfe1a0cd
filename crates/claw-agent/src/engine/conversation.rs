//! An engine for a program that has no chat platform and wants to talk to its agent itself.

use std::{sync::Arc, time::Duration};

use claw_protocol::{AccountId, Address, Chat, Event, Message, Segment, Sender, adapter::Refused};
use claw_store::{Explanation, Store, StoreError};

use super::Engine;
use crate::{
    config::{AccountConfig, EngineConfig, FloodLimits, Policy},
    direct::Direct,
};

const USER: &str = "program";

/// One private chat between the program, as an admin, and an agent. Its messages go the same way as any other chat's.
pub struct Conversation {
    engine: Engine,
    address: Address,
}

impl Conversation {
    /// Starts an engine on `store`, with the account `direct:default` added to `config`.
    pub async fn start(
        store: Arc<dyn Store>,
        mut config: EngineConfig,
    ) -> Result<Self, StoreError> {
        let account = AccountId::new("direct", "default");
        let limits = FloodLimits { messages_per_minute: 0, sends_per_second: 0.0 };
        let mut policy = Policy { admins: vec![USER.into()], limits, ..Policy::default() };
        policy.reply.max_chars = usize::MAX;
        policy.reply.gap_ms = 0;
        config.accounts.push(AccountConfig::new(account.clone(), Arc::new(Direct), policy));
        let engine = Engine::builder(store).start(config).await?;
        Ok(Self { engine, address: Address { account, chat: Chat::private(USER) } })
    }

    /// Says `text`, waits until the engine is idle, and returns what came of it. The reply's parts are among the steps.
    pub async fn say(&self, text: &str) -> Result<Explanation, StoreError> {
        let parts = &self.engine.parts;
        // The suffix keeps the message's id from being read as a request id.
        let id = format!("{}m", parts.journal.next_id());
        let message = Message::new(id.as_str(), vec![Segment::text(text)]);
        let event =
            Event::new(self.address.clone(), Sender::new(USER, ""), parts.journal.now(), message);
        let unavailable = |refused: Refused| StoreError::Unavailable(refused.to_string());
        let stored = parts.door.submit(event, None).map_err(unavailable)?;
        stored.await.map_err(unavailable)?;
        self.engine.drain().await;
        let explained = claw_store::explain(&*parts.journal.store, &id).await?.pop();
        explained.ok_or_else(|| StoreError::Unreadable("the message is not in the journal".into()))
    }

    /// Stops as [`Engine::shutdown`] does.
    pub async fn shutdown(self, grace: Duration) {
        self.engine.shutdown(grace).await;
    }
}
