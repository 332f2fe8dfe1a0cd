//! Passes events from the socket to the inbox, in order within each chat.
//!
//! OneBot never delivers a message twice, so a missed one must be fetched from history. That fetch is called a
//! backfill, and it goes back to the chat's last stored message. A live message therefore waits for the backfill of its
//! chat. If it were stored first, the answers would be out of order, and a crash would hide the gap for good.
//!
//! Reactions wait in the same queue. History has no reactions, so they never mark where a gap starts and never open
//! one.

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
    gaps::{Gaps, RETRY_DELAY},
    queue::{Queue, Unstored},
};
use crate::{
    account::Account,
    history::{HistoryRead, Since, StopReason, read_back},
    limits::{HOLD_TIMEOUT, MAX_CONCURRENT_BACKFILLS, MAX_HELD_EVENTS, MAX_QUEUED_EVENTS},
};

/// How long stopping waits for the inbox to take what is left.
const FINISH_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Intake<'a> {
    account: &'a Account,
    inbox: &'a dyn Inbox,
    queue: Queue<'a>,
    gaps: Gaps,
    /// The pending query for recently active chats, which are the ones that may have gaps. Until the store answers
    /// it, any chat may have one.
    recent_chats: Option<BoxFuture<'a, Result<Vec<LastSeen>, Refused>>>,
    fetches: FuturesUnordered<BoxFuture<'a, (Chat, Since, HistoryRead)>>,
    /// Live messages that wait for a backfill, each with the time at which it stops waiting.
    held: Vec<(Event, Instant)>,
    connected: bool,
    warned_unsupported: bool,
}

impl<'a> Intake<'a> {
    pub(crate) fn new(account: &'a Account, inbox: &'a dyn Inbox) -> Self {
        Self {
            account,
            inbox,
            queue: Queue::new(inbox),
            gaps: Gaps::default(),
            recent_chats: None,
            fetches: FuturesUnordered::new(),
            held: Vec::new(),
            connected: false,
            warned_unsupported: false,
        }
    }

    /// Returns whether another frame may be read.
    pub(crate) fn has_room(&self) -> bool {
        !self.queue.is_congested()
    }

    /// Records whether actions can be sent. Backfills start only while they can.
    pub(crate) fn set_connected(&mut self, connected: bool) {
        self.connected = connected;
    }

    /// Starts looking for the messages that were sent while the account was not receiving.
    pub(crate) fn catch_up(&mut self) {
        if self.account.backfill_chats > 0 {
            self.query_recent_chats(Duration::ZERO);
        }
    }

    /// Takes an event that has just arrived, and holds it back if its chat awaits a backfill.
    pub(crate) fn receive(&mut self, event: Event) {
        if self.recent_chats.is_none() && !self.gaps.holds(&event.address.chat) {
            return self.submit(event);
        }
        self.held.push((event, Instant::now() + HOLD_TIMEOUT));
        if self.held.len() > MAX_HELD_EVENTS {
            self.stop_holding();
        }
    }

    /// Waits for one thing to happen, and deals with it. It is safe to cancel.
    pub(crate) async fn work(&mut self) {
        let can_fetch = self.connected
            && self.recent_chats.is_none()
            && self.fetches.len() < MAX_CONCURRENT_BACKFILLS
            && self.queue.len() < MAX_QUEUED_EVENTS / 2;
        let next_fetch = if can_fetch { self.gaps.next_due() } else { None };
        let hold_deadline = self.held.first().map(|(_, deadline)| *deadline);
        let recent_chats = async {
            match &mut self.recent_chats {
                Some(recent_chats) => recent_chats.await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            unstored = self.queue.work() => {
                if let Some(unstored) = unstored {
                    self.fetch_later(unstored);
                }
            }
            chats = recent_chats => self.on_recent_chats(chats),
            Some((chat, since, history)) = self.fetches.next() => {
                self.on_backfill(&chat, &since, history);
            }
            () = sleep_until_deadline(next_fetch) => self.start_fetch(),
            () = sleep_until_deadline(hold_deadline) => self.stop_holding(),
        }
    }

    /// Submits what it can before the account stops. A message that waits behind a gap is left out, so that the next
    /// connection fetches both the gap and the message.
    pub(crate) async fn finish(mut self) {
        self.connected = false;
        self.fetches.clear();
        let drain = async {
            while self.queue.len() > 0 || (self.recent_chats.is_some() && !self.held.is_empty()) {
                self.work().await;
            }
            // A reaction cannot be fetched later, so held reactions go ahead of the gap.
            let reactions: Vec<_> =
                self.held.extract_if(.., |(event, _)| event.message().is_none()).collect();
            for (event, _) in reactions {
                self.submit(event);
            }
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
        for chat in self.gaps.into_bypassed() {
            tracing::warn!(%chat, "a gap could not be closed: the account was stopped");
        }
    }

    fn submit(&mut self, event: Event) {
        if let Err(unstored) = self.queue.push(event) {
            self.fetch_later(unstored);
        }
    }

    /// Opens a gap for an event that was not stored, so that a backfill fetches it again.
    fn fetch_later(&mut self, Unstored { chat, at, in_history }: Unstored) {
        if !in_history {
            return tracing::warn!(%chat, "a reaction could not be stored, and is lost");
        }
        if !self.gaps.holds(&chat) {
            tracing::warn!(%chat, "a message could not be stored, and will be fetched from history");
        }
        self.open_gap(chat, Since { message: None, at }, Instant::now() + RETRY_DELAY);
    }

    fn open_gap(&mut self, chat: Chat, since: Since, due: Instant) {
        if !self.gaps.open(chat.clone(), since, due) {
            tracing::warn!(%chat, "a gap could not be closed: too many chats await a backfill");
        }
    }

    fn query_recent_chats(&mut self, wait: Duration) {
        let inbox = self.inbox;
        let limit = self.account.backfill_chats;
        self.recent_chats = Some(Box::pin(async move {
            if !wait.is_zero() {
                tokio::time::sleep(wait).await;
            }
            // Asking for one chat too many shows whether the limit leaves any out.
            inbox.recent_chats(limit + 1).await
        }));
    }

    /// Opens a gap after the last stored message of each recently active chat.
    fn on_recent_chats(&mut self, chats: Result<Vec<LastSeen>, Refused>) {
        let Ok(chats) = chats else { return self.query_recent_chats(RETRY_DELAY) };
        self.recent_chats = None;
        let limit = self.account.backfill_chats;
        let now = Instant::now();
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
                let history = read_back(account, &chat, &since).await;
                (chat, since, history)
            }));
        }
    }

    /// Submits the messages that a backfill found, or schedules another try if it failed.
    fn on_backfill(
        &mut self,
        chat: &Chat,
        since: &Since,
        HistoryRead { mut messages, unreadable, end }: HistoryRead,
    ) {
        match end {
            StopReason::Reached => {}
            // A message that could not be stored may be the first of its chat, so having nothing older is fine.
            StopReason::Exhausted if since.message.is_none() && !messages.is_empty() => {}
            StopReason::Exhausted => {
                tracing::warn!(%chat, "a gap could not be closed: history does not reach the last stored message")
            }
            StopReason::PageLimit => {
                tracing::warn!(%chat, "a gap could not be closed: only the newest {} messages were fetched", messages.len())
            }
            StopReason::Failed(error) if error.is_unsupported() => {
                let has_warned = std::mem::replace(&mut self.warned_unsupported, true);
                if !has_warned || since.message.is_none() {
                    tracing::warn!(
                        "a gap could not be closed: this implementation has no history, so missed messages are lost"
                    );
                }
            }
            StopReason::Failed(_) if self.gaps.retry(chat, Instant::now()) => return,
            StopReason::Failed(error) => {
                tracing::warn!(%chat, "a gap could not be closed: {error}")
            }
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
        // History may include messages that also arrived live. Drop the held copies.
        let was_fetched = |live: &Event| {
            let is_same = |old: &Event| old.at == live.at && old.message_id() == live.message_id();
            live.address.chat == *chat && live.message().is_some() && messages.iter().any(is_same)
        };
        self.held.retain(|(live, _)| !was_fetched(live));
        if !messages.is_empty() {
            tracing::info!(%chat, messages = messages.len(), "fetched missed messages");
        }
        for event in messages {
            self.submit(event);
        }
        self.release();
    }

    /// Submits the held messages that have nothing left to wait for.
    fn release(&mut self) {
        if self.recent_chats.is_none() {
            let released: Vec<_> = self
                .held
                .extract_if(.., |(event, _)| !self.gaps.holds(&event.address.chat))
                .collect();
            for (event, _) in released {
                self.submit(event);
            }
        }
    }

    /// Submits every held event without waiting for backfills, because too many are held or they have waited too long.
    fn stop_holding(&mut self) {
        if self.recent_chats.is_some() {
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
                self.gaps.bypass(&event.address.chat);
            }
            self.submit(event);
        }
    }
}

/// Waits for `deadline`, or for ever if there is none. If it has passed, this returns at once instead of at the timer's
/// next tick.
async fn sleep_until_deadline(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) if deadline <= Instant::now() => {}
        Some(deadline) => tokio::time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
