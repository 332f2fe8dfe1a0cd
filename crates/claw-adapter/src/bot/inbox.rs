//! The inbox of a [`Bot`](super::Bot), which remembers a little and stores nothing.

use std::sync::Mutex;

use async_trait::async_trait;
use claw_protocol::{
    Chat, Event, MessageId, UserId,
    adapter::{Ack, BadInput, Inbox, LastSeen, Link, Refused},
};
use futures::FutureExt as _;
use hashlink::LruCache;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::Update;
use crate::lock;

/// The most updates that wait for the program. A further event waits in the adapter, and a further report is logged.
const MAX_UPDATES: usize = 1024;
/// How many events are remembered, so that a repeat is dropped, and how many chats, so that they can be caught up on.
const REMEMBERED: usize = 4096;

pub(super) struct BotInbox {
    deliveries: mpsc::Sender<Delivery>,
    memory: Mutex<Memory>,
}

pub(super) struct Delivery {
    pub update: Update,
    /// Told when the program has taken the update.
    pub taken: oneshot::Sender<()>,
}

struct Memory {
    bot: Option<UserId>,
    link: Option<Link>,
    /// The chat, message id and key of each recent event.
    events: LruCache<(Chat, MessageId, String), ()>,
    chats: LruCache<Chat, LastSeen>,
    saved: Value,
}

impl BotInbox {
    pub(super) fn new() -> (Self, mpsc::Receiver<Delivery>) {
        let (deliveries, receiver) = mpsc::channel(MAX_UPDATES);
        let memory = Memory {
            bot: None,
            link: None,
            events: LruCache::new(REMEMBERED),
            chats: LruCache::new(REMEMBERED),
            saved: Value::Null,
        };
        (Self { deliveries, memory: Mutex::new(memory) }, receiver)
    }

    fn deliver(&self, update: Update) -> Result<Ack, Refused> {
        let (taken, was_taken) = oneshot::channel();
        match self.deliveries.try_send(Delivery { update, taken }) {
            Ok(()) => Ok(was_taken.map(|taken| taken.map_err(|_| Refused::Closed)).boxed()),
            Err(mpsc::error::TrySendError::Full(_)) => Err(Refused::Full),
            Err(mpsc::error::TrySendError::Closed(_)) => Err(Refused::Closed),
        }
    }

    fn report(&self, update: Update) {
        if matches!(self.deliver(update.clone()), Err(Refused::Full)) {
            tracing::warn!(
                ?update,
                "{MAX_UPDATES} updates wait for the program, so it does not get this one"
            );
        }
    }
}

#[async_trait]
impl Inbox for BotInbox {
    fn submit(&self, mut event: Event) -> Result<Ack, Refused> {
        let mut memory = lock(&self.memory);
        let chat = event.address.chat.clone();
        let identity = (chat.clone(), event.message_id().clone(), event.key.clone());
        // Answering the bot's own message would start a loop.
        let is_own = memory.bot.as_ref() == Some(&event.sender.id);
        if is_own || memory.events.contains_key(&identity) {
            return Ok(async { Ok(()) }.boxed());
        }
        event.self_id = event.self_id.or_else(|| memory.bot.clone());
        let ack = if let Some(reaction) = event.reaction().cloned() {
            self.deliver(Update::Reaction { event, reaction })?
        } else if let Some(message) = event.message().cloned() {
            let last = LastSeen::new(chat.clone(), message.id.clone(), event.at);
            let ack = self.deliver(Update::Message { event, message })?;
            memory.chats.insert(chat, last);
            ack
        } else {
            self.deliver(Update::Other(event))?
        };
        memory.events.insert(identity, ());
        Ok(ack)
    }

    fn identify(&self, bot: UserId) {
        lock(&self.memory).bot = Some(bot);
    }

    fn link(&self, link: Link) {
        if lock(&self.memory).link.replace(link.clone()).as_ref() != Some(&link) {
            self.report(Update::Link(link));
        }
    }

    fn bad_input(&self, kind: BadInput, detail: &str) {
        self.report(Update::BadInput(format!("{}: {detail}", kind.as_str())));
    }

    async fn recent_chats(&self, limit: usize) -> Result<Vec<LastSeen>, Refused> {
        Ok(lock(&self.memory)
            .chats
            .iter()
            .rev()
            .take(limit)
            .map(|(_, last)| last.clone())
            .collect())
    }

    async fn saved(&self) -> Result<Value, Refused> {
        Ok(lock(&self.memory).saved.clone())
    }

    async fn save(&self, state: Value) -> Result<(), Refused> {
        lock(&self.memory).saved = state;
        Ok(())
    }
}
