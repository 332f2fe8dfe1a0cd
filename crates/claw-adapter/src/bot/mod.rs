//! Running one adapter without an agent or a store.

mod inbox;

use std::{sync::Arc, time::Duration};

use claw_protocol::{
    AccountId, Chat, Draft, Event, Message, MessageId, Reaction, Segment,
    adapter::{AccountSettings, Adapter, Link, Platform, SendError, SettingsError},
    reply::{ReplyRules, shape},
};
use futures::FutureExt as _;
use serde_json::Value;
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinHandle,
    time::sleep,
};

use self::inbox::{BotInbox, Delivery};

/// How long one message may wait, in all, for rate limits and for the connection.
const MAX_SEND_WAIT: Duration = Duration::from_secs(300);
/// How soon a message is tried again while there is no connection.
const OFFLINE_WAIT: Duration = Duration::from_secs(1);

/// One account of any platform, for a program that does its own answering. The crate's page has an example.
///
/// It stays connected, and drops an event that the platform delivers again. It stores nothing: an event is
/// acknowledged when [`next`](Self::next) returns it, and after a restart nothing is fetched from history. Dropping it
/// disconnects.
pub struct Bot {
    adapter: Arc<dyn Adapter>,
    deliveries: mpsc::Receiver<Delivery>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

/// What a [`Bot`] has learnt.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Update {
    /// Someone has written a message.
    #[non_exhaustive]
    Message {
        /// Who wrote it, where and when.
        event: Event,
        /// What they wrote.
        message: Message,
    },
    /// Someone has reacted to a message, or pressed a button.
    #[non_exhaustive]
    Reaction {
        /// Who reacted, where and when.
        event: Event,
        /// What they chose, and on which message.
        reaction: Reaction,
    },
    /// A message was withdrawn or edited, or there is a notice. The event's payload says which.
    Other(Event),
    /// The connection has come up or gone down. A wrong token shows here.
    Link(Link),
    /// The platform sent something that could not be used, and which the text describes.
    BadInput(String),
}

/// A reply was not sent whole.
#[derive(Debug, thiserror::Error)]
#[error("part {} of {parts} was not sent: {source}", sent.len() + 1)]
#[non_exhaustive]
pub struct ReplyError {
    /// The parts that were sent, each with its id where the platform gives one.
    pub sent: Vec<Option<MessageId>>,
    /// How many parts the reply has.
    pub parts: usize,
    /// Why the next part failed.
    pub source: SendError,
}

impl Bot {
    /// Starts receiving, in a task of its own. `settings` has the keys that the platform's section of the config has.
    ///
    /// # Errors
    ///
    /// Fails if a setting cannot work. Whether the platform accepts the account shows later, as an [`Update::Link`].
    pub async fn start(platform: impl Platform, settings: Value) -> Result<Self, SettingsError> {
        let account = AccountSettings::new(AccountId::new(platform.name(), "default"), settings);
        platform.check(std::slice::from_ref(&account))?;
        let adapter = platform.open(&account).await?;
        let (inbox, deliveries) = BotInbox::new();
        let (stop, stopped) = oneshot::channel();
        let receiver = Arc::clone(&adapter);
        let receive = async move { receiver.run(Arc::new(inbox), stopped.map(drop).boxed()).await };
        Ok(Self { adapter, deliveries, stop, task: tokio::spawn(receive) })
    }

    /// Waits for the next update. It is safe to cancel.
    ///
    /// Returns `None` only if the adapter has ended by itself, which it does when it panics.
    pub async fn next(&mut self) -> Option<Update> {
        let Delivery { update, taken } = tokio::select! {
            biased;
            delivery = self.deliveries.recv() => delivery?,
            () = self.stop.closed() => return None,
        };
        _ = taken.send(());
        Some(update)
    }

    /// Answers `event` with `text`, which stays text. A long one is split into as many messages as the platform needs,
    /// and a blank one is not sent. Returns each message's id, where the platform gives one.
    ///
    /// # Errors
    ///
    /// Stops at the first part that [`send`](Self::send) fails to send.
    pub async fn reply(
        &self,
        event: &Event,
        text: &str,
    ) -> Result<Vec<Option<MessageId>>, ReplyError> {
        let mut rules = ReplyRules::default();
        // A platform that states no limit gets the default one.
        rules.max_chars = self.adapter.capabilities().max_chars_of(text).unwrap_or(rules.max_chars);
        let parts = shape(text, &rules, None, &|text| vec![Segment::text(text)]);
        let mut draft = Draft::plain("");
        draft.origin = Some(event.message_id().clone());
        draft.answers = Some(event.sender.id.clone());
        let mut sent = Vec::new();
        for part in &parts {
            draft.segments.clone_from(part);
            match self.send(&event.address.chat, &draft).await {
                Ok(id) => sent.push(id),
                Err(source) => return Err(ReplyError { sent, parts: parts.len(), source }),
            }
        }
        Ok(sent)
    }

    /// Sends one message. It waits out rate limits and a lost connection, for five minutes in all.
    ///
    /// # Errors
    ///
    /// Fails if the platform refuses the message or does not confirm it, or if the wait would be longer.
    pub async fn send(&self, chat: &Chat, draft: &Draft) -> Result<Option<MessageId>, SendError> {
        let key = format!("{:016x}", fastrand::u64(..));
        let mut waited = Duration::ZERO;
        loop {
            let result = self.adapter.send(chat, draft, &key).await;
            let wait = match result {
                Err(SendError::RateLimited { retry_after }) => {
                    retry_after.max(Duration::from_millis(10))
                }
                Err(SendError::NotConnected) => OFFLINE_WAIT,
                _ => return result,
            };
            waited = waited.saturating_add(wait);
            if waited > MAX_SEND_WAIT {
                return result;
            }
            sleep(wait).await;
        }
    }

    /// Returns the adapter, which can also download attachments, react and show typing.
    pub fn adapter(&self) -> &dyn Adapter {
        &*self.adapter
    }

    /// Disconnects, and waits until that is done.
    pub async fn stop(self) {
        drop(self.stop);
        drop(self.deliveries);
        // A panic of the adapter has been printed when it happened.
        _ = self.task.await;
    }
}
