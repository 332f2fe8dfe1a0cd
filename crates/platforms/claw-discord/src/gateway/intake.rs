//! From Gateway events to the journal, in order. An error ends the connection, and the resume replays the rest.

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

/// How many button presses are answered at once.
const PARALLEL_ANSWERS: usize = 16;
/// How often a chat's history is asked for while Discord is failing.
const CATCH_UP_ATTEMPTS: u32 = 3;

pub(super) struct Dispatch {
    pub sequence: u64,
    pub name: String,
    pub data: Option<Box<RawValue>>,
}

impl Gateway<'_> {
    /// Returns `Ok` when `dispatches` has ended and all of it is stored.
    pub(super) async fn take_in(
        &self,
        bot: Id,
        mut dispatches: mpsc::Receiver<Dispatch>,
    ) -> Result<(), String> {
        let (submitted, mut storing) =
            mpsc::channel::<(u64, Option<Ack>, Option<Call>)>(MAX_WAITING);
        let (stored, mut to_answer) = mpsc::channel(PARALLEL_ANSWERS);
        let submit = async move {
            while let Some(dispatch) = dispatches.recv().await {
                if lock(&self.state).session.as_ref().is_some_and(|session| session.has_gap) {
                    self.catch_up(bot).await?;
                }
                let (ack, answer) = match self.hear(bot, &dispatch).await {
                    Ok(Some((event, answer))) => (Some(self.submit(event).await?), answer),
                    Ok(None) => (None, None),
                    Err(failure) => return Err(failure.to_string()),
                };
                _ = submitted.send((dispatch.sequence, ack, answer)).await;
            }
            Ok(())
        };
        let advance = async move {
            while let Some((sequence, ack, answer)) = storing.recv().await {
                if let Some(ack) = ack {
                    ack.await.map_err(not_stored)?;
                }
                if let Some(session) = &mut lock(&self.state).session {
                    session.taken = session.taken.max(sequence);
                }
                if let Some(answer) = answer {
                    _ = stored.send(answer).await;
                }
            }
            Ok(())
        };
        let answer = async {
            let presses = stream::poll_fn(|cx| to_answer.poll_recv(cx));
            presses.for_each_concurrent(PARALLEL_ANSWERS, |call| self.answer(call)).await;
            Ok(())
        };
        tokio::try_join!(submit, advance, answer).map(drop)
    }

    async fn answer(&self, call: Call) {
        if let Err(failure) = self.account.api.once::<IgnoredAny>(&call).await {
            tracing::warn!(account = %self.account.id, "a button press counts, but Discord shows it as failed: {failure}");
        }
    }

    async fn submit(&self, event: Event) -> Result<Ack, String> {
        let mut backoff = Backoff::new(Duration::from_millis(10), Duration::from_secs(1));
        loop {
            match self.inbox.submit(event.clone()) {
                Err(Refused::Full) => sleep(backoff.next_wait()).await,
                result => return result.map_err(not_stored),
            }
        }
    }

    /// Fetches what recently active chats said before this session. It comes before the session's own events, which
    /// would move the journal's mark past the gap.
    async fn catch_up(&self, bot: Id) -> Result<(), String> {
        let account = self.account;
        let recent = self.inbox.recent_chats(CATCH_UP_CHATS + 1).await.map_err(not_stored)?;
        if recent.len() > CATCH_UP_CHATS {
            tracing::warn!(account = %account.id, "only the {CATCH_UP_CHATS} most recent chats are checked for missed messages");
        }
        for last in recent.into_iter().take(CATCH_UP_CHATS) {
            let (after, chat) =
                (id(last.message_id.as_str()).unwrap_or(Id::at(last.at)), &last.chat);
            let mut fetched = account.messages_after(chat, after).await;
            for attempt in 1..CATCH_UP_ATTEMPTS {
                if !matches!(fetched, Ok(_) | Err(Failure::Refused { .. })) {
                    sleep(Duration::from_secs(attempt.into())).await;
                    fetched = account.messages_after(chat, after).await;
                }
            }
            let (messages, is_all) = fetched.unwrap_or_else(|failure| {
                tracing::warn!(account = %account.id, %chat, "missed messages cannot be fetched: {failure}");
                (Vec::new(), true)
            });
            if !is_all {
                tracing::warn!(account = %account.id, %chat, "only the first {} missed messages were fetched", messages.len());
            }
            let mut acks = Vec::new();
            for message in &messages {
                if let Some(event) = self.missed(chat, message, bot).await {
                    acks.push(self.submit(event).await?);
                }
            }
            for ack in acks {
                ack.await.map_err(not_stored)?;
            }
        }
        if let Some(session) = &mut lock(&self.state).session {
            session.has_gap = false;
        }
        self.save().await;
        Ok(())
    }
}

fn not_stored(refused: Refused) -> String {
    format!("an event was not stored, and Discord will replay it: {refused}")
}
