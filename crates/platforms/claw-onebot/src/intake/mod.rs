//! From the socket to the inbox, in each chat's own order.
//!
//! OneBot never delivers a message twice, so one that was missed must be fetched from history. The store's last
//! message of a chat marks where that fetch starts. A live message therefore waits for its chat's backfill: were it
//! stored first, the answers would be out of order, and a crash would hide the gap for good.
//!
//! Reactions wait in the same line, but history has none, so they neither mark a gap nor open one.

mod gaps;
mod queue;

use std::time::Duration;

use claw_protocol::{
    Chat, Event,
    adapter::{BadInput, Inbox, LastSeen, Refused},
};
use futures::{StreamExt as _, future::BoxFuture, stream::FuturesUnordered};
use tokio::time::Instant;

use self::{
    gaps::{Gaps, RETRY},
    queue::{Queue, Unstored},
};
use crate::{
    account::Account,
    history::{End, Since, Stretch, read_back},
    limits::{BACKFILLS_AT_ONCE, HELD, HOLD_TIME, WAITING},
};

/// How long stopping waits for the inbox to take what is left.
const FINISH_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Intake<'a> {
    account: &'a Account,
    inbox: &'a dyn Inbox,
    queue: Queue<'a>,
    gaps: Gaps,
    /// The question to the store that tells which chats have gaps. Until it is answered, any chat may have one.
    survey: Option<BoxFuture<'a, Result<Vec<LastSeen>, Refused>>>,
    fetches: FuturesUnordered<BoxFuture<'a, (Chat, Since, Stretch)>>,
    /// Live messages that wait for a backfill, each with the time at which it stops waiting.
    held: Vec<(Event, Instant)>,
    connected: bool,
    told_unsupported: bool,
}

impl<'a> Intake<'a> {
    pub(crate) fn new(account: &'a Account, inbox: &'a dyn Inbox) -> Self {
        Self {
            account,
            inbox,
            queue: Queue::new(inbox),
            gaps: Gaps::default(),
            survey: None,
            fetches: FuturesUnordered::new(),
            held: Vec::new(),
            connected: false,
            told_unsupported: false,
        }
    }

    /// Returns whether another frame may be read.
    pub(crate) fn has_room(&self) -> bool {
        !self.queue.is_congested()
    }

    /// Says whether actions can be sent.
    pub(crate) fn set_connected(&mut self, connected: bool) {
        self.connected = connected;
    }

    /// Starts looking for whatever was said while nothing could be heard.
    pub(crate) fn catch_up(&mut self) {
        if self.account.backfill_chats > 0 {
            self.ask_store(Duration::ZERO);
        }
    }

    pub(crate) fn live(&mut self, event: Event) {
        if self.survey.is_none() && !self.gaps.holds(&event.address.chat) {
            return self.submit(event);
        }
        self.held.push((event, Instant::now() + HOLD_TIME));
        if self.held.len() > HELD {
            self.stop_holding();
        }
    }

    /// Waits for one thing to happen, and deals with it. It is safe to cancel.
    pub(crate) async fn work(&mut self) {
        let can_fetch = self.connected
            && self.survey.is_none()
            && self.fetches.len() < BACKFILLS_AT_ONCE
            && self.queue.len() < WAITING / 2;
        let survey = async {
            match &mut self.survey {
                Some(survey) => survey.await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            unstored = self.queue.work() => unstored.into_iter().for_each(|unstored| self.fetch_later(unstored)),
            chats = survey => self.surveyed(chats),
            Some((chat, since, stretch)) = self.fetches.next() => self.fetched(&chat, &since, stretch),
            () = until(can_fetch.then(|| self.gaps.next_due()).flatten()) => self.start_fetch(),
            () = until(self.held.first().map(|(_, deadline)| *deadline)) => self.stop_holding(),
        }
    }

    /// Hands over what it can. A message that is behind a gap is left out, so that the next connect fetches both.
    pub(crate) async fn finish(mut self) {
        self.connected = false;
        self.fetches.clear();
        let drain = async {
            while self.queue.len() > 0 || (self.survey.is_some() && !self.held.is_empty()) {
                self.work().await;
            }
            // No later connect can fetch a reaction, so those go ahead of the gap.
            let reactions: Vec<_> =
                self.held.extract_if(.., |(event, _)| event.message().is_none()).collect();
            reactions.into_iter().for_each(|(event, _)| self.submit(event));
            while self.queue.len() > 0 {
                self.work().await;
            }
        };
        _ = tokio::time::timeout(FINISH_TIMEOUT, drain).await;
        let left = self.queue.len() + self.held.len();
        if left > 0 {
            tracing::warn!(
                events = left,
                "stopped with events unstored; the next connect looks for the messages in history"
            );
        }
        for chat in self.gaps.into_overtaken() {
            tracing::warn!(%chat, "a gap could not be closed: the account was stopped");
        }
    }

    fn submit(&mut self, event: Event) {
        if let Err(unstored) = self.queue.push(event) {
            self.fetch_later(unstored);
        }
    }

    fn fetch_later(&mut self, Unstored { chat, at, in_history }: Unstored) {
        if !in_history {
            return tracing::warn!(%chat, "a reaction could not be stored, and is lost");
        }
        if !self.gaps.holds(&chat) {
            tracing::warn!(%chat, "a message could not be stored, and will be fetched from history");
        }
        self.open_gap(chat, Since { message: None, at }, Instant::now() + RETRY);
    }

    fn open_gap(&mut self, chat: Chat, since: Since, due: Instant) {
        if !self.gaps.open(chat.clone(), since, due) {
            tracing::warn!(%chat, "a gap could not be closed: too many chats await a backfill");
        }
    }

    fn ask_store(&mut self, wait: Duration) {
        let (inbox, limit) = (self.inbox, self.account.backfill_chats);
        self.survey = Some(Box::pin(async move {
            if !wait.is_zero() {
                tokio::time::sleep(wait).await;
            }
            // One more than is wanted shows whether any chat is left out.
            inbox.recent_chats(limit + 1).await
        }));
    }

    fn surveyed(&mut self, chats: Result<Vec<LastSeen>, Refused>) {
        let Ok(chats) = chats else { return self.ask_store(RETRY) };
        self.survey = None;
        let (limit, now) = (self.account.backfill_chats, Instant::now());
        if chats.len() > limit {
            tracing::warn!(
                "only the {limit} most recent chats are checked for missed messages; see backfill_chats"
            );
        }
        for LastSeen { chat, message_id, at, .. } in chats.into_iter().take(limit) {
            self.open_gap(chat, Since { message: Some(message_id), at }, now);
        }
        self.release();
    }

    fn start_fetch(&mut self) {
        let urgent = self.held.iter().map(|(event, _)| &event.address.chat);
        if let Some((chat, since)) = self.gaps.start(urgent, Instant::now()) {
            let account = self.account;
            self.fetches.push(Box::pin(async move {
                let stretch = read_back(account, &chat, &since).await;
                (chat, since, stretch)
            }));
        }
    }

    fn fetched(
        &mut self,
        chat: &Chat,
        since: &Since,
        Stretch { mut messages, unreadable, end }: Stretch,
    ) {
        match end {
            End::Reached => {}
            // A message that failed to be stored can be the first of its chat.
            End::Exhausted if since.message.is_none() && !messages.is_empty() => {}
            End::Exhausted => {
                tracing::warn!(%chat, "a gap could not be closed: history does not reach the last stored message")
            }
            End::PageLimit => {
                tracing::warn!(%chat, "a gap could not be closed: only the newest {} messages were fetched", messages.len())
            }
            End::Failed(failure) if failure.is_unsupported() => {
                if !std::mem::replace(&mut self.told_unsupported, true) || since.message.is_none() {
                    tracing::warn!(
                        "a gap could not be closed: this implementation has no history, so missed messages are lost"
                    );
                }
            }
            End::Failed(_) if self.gaps.retry(chat, Instant::now()) => return,
            End::Failed(failure) => tracing::warn!(%chat, "a gap could not be closed: {failure}"),
        }
        self.gaps.close(chat);
        if unreadable > 0 {
            self.inbox.bad_input(
                BadInput::Malformed,
                &format!("{unreadable} messages in the history of {chat} cannot be read"),
            );
        }
        let bot = self.account.bot.get().map(i64::to_string);
        messages.retain(|event| Some(event.sender.id.as_str()) != bot.as_deref());
        self.held.retain(|(live, _)| {
            live.address.chat != *chat
                || live.message().is_none()
                || !messages
                    .iter()
                    .any(|old| old.at == live.at && old.message_id() == live.message_id())
        });
        if !messages.is_empty() {
            tracing::info!(%chat, messages = messages.len(), "fetched missed messages");
        }
        messages.into_iter().for_each(|event| self.submit(event));
        self.release();
    }

    /// Submits the held messages that have nothing left to wait for.
    fn release(&mut self) {
        if self.survey.is_none() {
            let free: Vec<_> = self
                .held
                .extract_if(.., |(event, _)| !self.gaps.holds(&event.address.chat))
                .collect();
            free.into_iter().for_each(|(event, _)| self.submit(event));
        }
    }

    fn stop_holding(&mut self) {
        if self.survey.is_some() {
            tracing::warn!(
                "a gap could not be closed: the store did not say in time which chats were active"
            );
        } else {
            tracing::warn!(
                messages = self.held.len(),
                "live messages could wait no longer, and go ahead of missed ones"
            );
        }
        for (event, _) in std::mem::take(&mut self.held) {
            if event.message().is_some() {
                self.gaps.overtake(&event.address.chat);
            }
            self.submit(event);
        }
    }
}

/// Waits for `deadline`, or for ever if there is none. One that has passed does not wait for the timer's next tick.
async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) if deadline <= Instant::now() => {}
        Some(deadline) => tokio::time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
