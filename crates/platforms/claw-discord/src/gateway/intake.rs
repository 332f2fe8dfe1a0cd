//! Storing Gateway events in the journal, in order. An error ends the connection, and Discord replays the remaining
//! events when the session is resumed.

use claw_protocol::{
    Event,
    adapter::{Ack, Refused},
};
use claw_transport::Backoff;
use futures::{StreamExt as _, stream};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tokio::{
    sync::mpsc,
    time::{Duration, sleep},
};

use super::Gateway;
use crate::{
    api::{Call, Failure, id},
    limits::{CATCH_UP_CHATS, MAX_WAITING},
    lock,
    wire::Id,
};

/// How many button presses are acknowledged at once.
const PARALLEL_CALLBACKS: usize = 16;
/// How many times a chat's history is requested before the catch-up skips it.
const CATCH_UP_ATTEMPTS: u32 = 3;

/// A Gateway event that has not been parsed yet.
pub(super) struct Dispatch {
    pub sequence: u64,
    pub name: String,
    pub data: Option<Box<RawValue>>,
}

/// Why events could not be stored.
#[derive(Debug, thiserror::Error)]
pub(super) enum IntakeError {
    #[error("an event was not stored, and Discord will replay it: {0}")]
    NotStored(#[from] Refused),
    #[error(transparent)]
    Api(#[from] Failure),
}

impl Gateway<'_> {
    /// Stores the events from `dispatches`, and returns `Ok` once the channel has closed and all of them are stored.
    ///
    /// Three stages run side by side: one submits events, one records each in the session once it is stored, and one
    /// acknowledges button presses.
    pub(super) async fn store_dispatches(
        &self,
        bot: Id,
        mut dispatches: mpsc::Receiver<Dispatch>,
    ) -> Result<(), IntakeError> {
        let (submitted, mut storing) =
            mpsc::channel::<(u64, Option<Ack>, Option<Call>)>(MAX_WAITING);
        let (stored, mut callbacks) = mpsc::channel(PARALLEL_CALLBACKS);
        let submit = async move {
            while let Some(dispatch) = dispatches.recv().await {
                if lock(&self.state).session.as_ref().is_some_and(|session| session.has_gap) {
                    self.catch_up(bot).await?;
                }
                let (ack, callback) = match self.read_dispatch(bot, &dispatch).await {
                    Ok(Some((event, callback))) => (Some(self.submit(event).await?), callback),
                    Ok(None) => (None, None),
                    Err(failure) => return Err(IntakeError::Api(failure)),
                };
                _ = submitted.send((dispatch.sequence, ack, callback)).await;
            }
            Ok(())
        };
        let advance = async move {
            while let Some((sequence, ack, callback)) = storing.recv().await {
                if let Some(ack) = ack {
                    ack.await?;
                }
                if let Some(session) = &mut lock(&self.state).session {
                    session.last_stored = session.last_stored.max(sequence);
                }
                if let Some(callback) = callback {
                    _ = stored.send(callback).await;
                }
            }
            Ok(())
        };
        let acknowledge = async {
            let presses = stream::poll_fn(|cx| callbacks.poll_recv(cx));
            presses
                .for_each_concurrent(PARALLEL_CALLBACKS, |call| self.acknowledge_press(call))
                .await;
            Ok(())
        };
        tokio::try_join!(submit, advance, acknowledge).map(drop)
    }

    async fn acknowledge_press(&self, call: Call) {
        if let Err(failure) = self.account.api.call_once::<IgnoredAny>(&call).await {
            tracing::warn!(account = %self.account.id, "a button press counts, but Discord shows it as failed: {failure}");
        }
    }

    /// Submits `event`, and keeps trying while the inbox is full.
    async fn submit(&self, event: Event) -> Result<Ack, IntakeError> {
        let mut backoff = Backoff::new(Duration::from_millis(10), Duration::from_secs(1));
        loop {
            match self.inbox.submit(event.clone()) {
                Err(Refused::Full) => sleep(backoff.next_wait()).await,
                result => return result.map_err(IntakeError::NotStored),
            }
        }
    }

    /// Fetches the messages that recently active chats received before this session began. This must come before the
    /// session's own events, since storing one of those would hide the gap.
    async fn catch_up(&self, bot: Id) -> Result<(), IntakeError> {
        let account = self.account;
        let recent = self.inbox.recent_chats(CATCH_UP_CHATS + 1).await?;
        if recent.len() > CATCH_UP_CHATS {
            tracing::warn!(account = %account.id, "only the {CATCH_UP_CHATS} most recent chats are checked for missed messages");
        }
        for last in recent.into_iter().take(CATCH_UP_CHATS) {
            let after = id(last.message_id.as_str()).unwrap_or(Id::at(last.at));
            let chat = &last.chat;
            let mut fetched = account.messages_after(chat, after).await;
            for attempt in 1..CATCH_UP_ATTEMPTS {
                if !matches!(fetched, Ok(_) | Err(Failure::Refused { .. })) {
                    sleep(Duration::from_secs(attempt.into())).await;
                    fetched = account.messages_after(chat, after).await;
                }
            }
            let (messages, is_complete) = fetched.unwrap_or_else(|failure| {
                tracing::warn!(account = %account.id, %chat, "missed messages cannot be fetched: {failure}");
                (Vec::new(), true)
            });
            if !is_complete {
                tracing::warn!(account = %account.id, %chat, "only the first {} missed messages were fetched", messages.len());
            }
            let mut acks = Vec::new();
            for message in &messages {
                if let Some(event) = self.read_missed(chat, message, bot).await {
                    acks.push(self.submit(event).await?);
                }
            }
            for ack in acks {
                ack.await?;
            }
        }
        if let Some(session) = &mut lock(&self.state).session {
            session.has_gap = false;
        }
        self.save().await;
        Ok(())
    }
}
