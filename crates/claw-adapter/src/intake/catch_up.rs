//! Fetching the messages that were written while an account was not receiving.
//!
//! The store knows each chat's last message, and whatever came after it may have been missed. Storing one live message
//! would hide that gap, so the gaps are stored first. Each is removed only when its messages are stored too.

use std::{convert::Infallible, time::Duration};

use async_trait::async_trait;
use claw_protocol::{
    Event,
    adapter::{Gap, Refused},
};
use futures::future::join_all;
use tokio::{sync::oneshot, time::sleep};

use super::{
    Intake,
    queue::{Entry, Job, Queue},
};
use crate::{Failure, lock, retry};

/// How many chats are fetched at a time.
const PARALLEL_FETCHES: usize = 4;
/// The least time between two saves that only record progress.
const SAVE_INTERVAL: Duration = Duration::from_secs(1);

/// A platform's history, from which an [`Intake`] fetches missed messages.
#[async_trait]
pub trait CatchUp: Sync {
    /// Returns how many of the most recently active chats are checked after a connect.
    fn chats(&self) -> usize;

    /// Returns how long a live event waits for the missed messages of its chat, before it goes ahead of them.
    fn hold_for(&self) -> Duration {
        Duration::from_secs(20)
    }

    /// Adds the messages from `gap` on to `missed`, oldest first and without the bot's own.
    ///
    /// # Errors
    ///
    /// An error means that `missed` is not complete. After a rate limit or a lost connection, the fetch is repeated for
    /// as long as it takes, and after an unclear answer twice. Otherwise the error is logged, and `missed` is stored as
    /// it is.
    async fn fetch_missed(&self, gap: &Gap, missed: &mut Vec<Event>) -> Result<(), Failure>;
}

impl Intake<'_> {
    /// Starts fetching what was missed. Call it after each connect, before giving the intake any event from there.
    ///
    /// It also takes up the catch-up that an earlier run left unfinished.
    pub fn catch_up(&self) {
        self.change(|queue| {
            if !matches!(queue.unread.back(), Some(Job::FindGaps)) {
                queue.unread.push_back(Job::FindGaps);
            }
        });
    }

    /// Opens a gap after the last stored message of each recently active chat, and stores the gaps.
    pub(super) async fn find_gaps(&self) {
        let Some(history) = self.history else { return };
        let limit = history.chats();
        let what = "the chats that may have missed messages could not be read";
        let stored = retry(what, || self.inbox.gaps()).await;
        // Asking for one chat too many shows whether the limit leaves any out.
        let recent = retry(what, || self.inbox.recent_chats(limit.saturating_add(1))).await;
        if recent.len() > limit && limit > 0 {
            tracing::warn!("only the {limit} most recent chats are checked for missed messages");
        }
        let recent = recent.into_iter().take(limit).map(Gap::from);
        self.change(|queue| queue.gaps.load(stored.into_iter().chain(recent)));
        retry("the chats that may have missed messages could not be stored", || self.save_gaps())
            .await;
    }

    /// Fetches the open gaps, ends holds that last too long, and saves the progress.
    pub(super) async fn fill_gaps(&self) -> Infallible {
        let Some(history) = self.history else { return std::future::pending().await };
        let fetch = || async {
            loop {
                self.fill(history, self.wait_for(Queue::start_fetch).await).await;
            }
        };
        let end_holds = async {
            loop {
                self.wait_for(|queue| queue.check_hold()).await;
                self.change(Queue::stop_holding);
            }
        };
        let save = async {
            loop {
                self.wait_until(|queue| queue.gaps.needs_saving()).await;
                retry("the progress of a catch-up could not be stored", || self.save_gaps()).await;
                sleep(SAVE_INTERVAL).await;
            }
        };
        tokio::join!(join_all((0..PARALLEL_FETCHES).map(|_| fetch())), end_holds, save).1
    }

    pub(super) async fn save_gaps(&self) -> Result<(), Refused> {
        let _guard = self.save_lock.lock().await;
        let Some(gaps) = lock(&self.queue).gaps.take_unsaved() else { return Ok(()) };
        let saved = self.inbox.save_gaps(gaps).await;
        saved.inspect_err(|_| self.change(|queue| queue.gaps.saving_failed()))
    }

    /// Fetches one gap, and closes it once its messages are stored.
    async fn fill(&self, history: &dyn CatchUp, gap: Gap) {
        let chat = &gap.chat;
        let mut missed = Vec::new();
        if let Err(failure) = history.fetch_missed(&gap, &mut missed).await {
            if self.change(|queue| queue.gaps.retry(chat, &failure)) {
                return tracing::info!(%chat, "missed messages will be fetched later: {failure}");
            }
            tracing::warn!(%chat, "a gap could not be closed: {failure}");
        }
        if !missed.is_empty() {
            tracing::info!(%chat, messages = missed.len(), "fetched missed messages");
        }
        let (stored, all_stored) = oneshot::channel();
        self.change(|queue| {
            queue.add_fetched(&gap, missed);
            queue.waiting.push_back(Entry::new(None, || _ = stored.send(())));
        });
        _ = all_stored.await;
        self.change(|queue| queue.gaps.close(chat));
    }
}
