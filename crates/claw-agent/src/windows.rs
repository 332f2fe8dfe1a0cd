//! The state of a chat in which the bot may speak only in reply: the sends that are left, and the parts that wait.
//!
//! Each such chat has one document. Taking in a message and sending a part both write it, so one of two that race is
//! made again. A part can therefore never begin to wait just after the message that would have freed it.

use std::time::Duration;

use claw_protocol::{Address, Event, MessageId, ReplySlot, SendWindow};
use claw_store::{Batch, Document, Fate, PartKey, StoreError, Timer};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    clock::{earlier, later},
    journal::Journal,
};

/// The most parts that wait in one chat. One more is refused.
pub(crate) const MAX_WAITING: usize = 100;
/// The most messages of one chat whose windows are kept. The oldest is dropped.
const MAX_OPENINGS: usize = 20;
/// A window counts as shut this much earlier, since a send takes time.
const MARGIN: Duration = Duration::from_secs(5);
/// The most chats that one pruning looks at.
const MAX_PRUNED: u32 = 10_000;
const PREFIX: &str = "window:";

/// One chat's windows, as they were read.
pub(crate) struct Windows {
    address: Address,
    version: u64,
    state: State,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct State {
    /// The oldest comes first.
    openings: Vec<Opening>,
    waiting: Vec<PartKey>,
    /// When the first of those expires.
    first_expiry: Option<Timestamp>,
    /// The parts that the commit of this version has queued again. It is how the outbox hears of them.
    released: Vec<PartKey>,
}

/// The window of one event.
#[derive(Deserialize, Serialize)]
struct Opening {
    message: MessageId,
    handle: String,
    until: Timestamp,
    used: u32,
    left: u32,
}

/// The work of the timer that ends the wait of a part which has become too old.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WindowTimer {
    WindowWait(Address),
}

impl Windows {
    pub(crate) async fn read(journal: &Journal, address: &Address) -> Result<Self, StoreError> {
        let key = key(address);
        let document = journal.read(|store| store.document(&key)).await?;
        let mut state: State =
            document.as_ref().map(Document::parse).transpose()?.unwrap_or_default();
        let now = journal.now();
        state.openings.retain(|opening| now < opening.until);
        state.released.clear();
        Ok(Self { address: address.clone(), version: document.map_or(0, |it| it.version), state })
    }

    /// Adds the write to `batch`. It is a conflict if the chat's windows have changed since they were read.
    pub(crate) fn write(self, batch: &mut Batch) {
        batch.put(Document {
            key: key(&self.address),
            value: json!(self.state),
            version: self.version,
        });
    }

    /// Returns the next send for a reply to `origin`, and how many its window has left, that one included.
    ///
    /// It is in the window of `origin`, or else in the newest that has room. While parts wait, there is none.
    pub(crate) fn next_slot(&self, origin: Option<&MessageId>) -> Option<(ReplySlot, u32)> {
        let openings = self.state.openings.iter().filter(|it| it.left > 0 && !self.has_waiting());
        let opening = openings.max_by_key(|opening| Some(&opening.message) == origin)?;
        Some((ReplySlot::new(&opening.handle, opening.used + 1, opening.until), opening.left))
    }

    /// Counts `slot` as used.
    pub(crate) fn take(&mut self, slot: &ReplySlot) {
        if let Some(opening) = self.opening_of(slot) {
            opening.used = slot.number;
            opening.left = opening.left.saturating_sub(1);
        }
    }

    /// Gives up the window of `slot`, which the platform has shut early.
    pub(crate) fn shut(&mut self, slot: &ReplySlot) {
        if let Some(opening) = self.opening_of(slot) {
            opening.left = 0;
        }
    }

    pub(crate) fn has_waiting(&self) -> bool {
        !self.state.waiting.is_empty()
    }

    /// Adds a part to those that wait, until `deadline` at the latest. Returns `false` if there are too many.
    pub(crate) fn hold(&mut self, part: PartKey, deadline: Timestamp, batch: &mut Batch) -> bool {
        if self.state.waiting.len() >= MAX_WAITING {
            return false;
        }
        self.state.waiting.push(part);
        if deadline < self.state.first_expiry.unwrap_or(Timestamp::MAX) {
            self.state.first_expiry = Some(deadline);
            let due = later(deadline, Duration::from_secs(1));
            let data = json!(WindowTimer::WindowWait(self.address.clone()));
            batch.set_timer(Timer { key: key(&self.address), due, data });
        }
        true
    }

    /// Ends every wait, and gives those parts `fate`. They keep their times, so one that is too old still expires.
    async fn end_waits(
        &mut self,
        journal: &Journal,
        fate: &Fate,
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        for key in std::mem::take(&mut self.state.waiting) {
            let part = journal.read(|store| store.part(key)).await?;
            if let Some(part) = part.filter(|part| part.fate == Fate::Waiting) {
                batch.mark(key, fate.clone(), part.since);
                self.state.released.extend(fate.is_open().then_some(key));
            }
        }
        if self.state.first_expiry.take().is_some() {
            batch.clear_timer(key(&self.address));
        }
        Ok(())
    }

    fn opening_of(&mut self, slot: &ReplySlot) -> Option<&mut Opening> {
        self.state.openings.iter_mut().find(|it| it.handle == slot.handle && it.until == slot.until)
    }
}

/// Adds to `batch` the window that `event` opens, if it does, and queues the parts that have waited for one.
pub(crate) async fn open(
    journal: &Journal,
    event: &Event,
    rule: SendWindow,
    batch: &mut Batch,
) -> Result<(), StoreError> {
    let Some(handle) = event.reply_handle.clone() else { return Ok(()) };
    let mut windows = Windows::read(journal, &event.address).await?;
    let openings = &mut windows.state.openings;
    let kept = if rule.is_per_message { MAX_OPENINGS - 1 } else { 0 };
    openings.drain(..openings.len().saturating_sub(kept));
    let until = earlier(later(event.at.min(journal.now()), rule.lasts), MARGIN);
    openings.push(Opening {
        message: event.message_id().clone(),
        handle,
        until,
        used: 0,
        left: rule.sends,
    });
    windows.end_waits(journal, &Fate::Queued, batch).await?;
    windows.write(batch);
    Ok(())
}

/// Adds to `batch` that the parts which wait at `address` get `fate`.
pub(crate) async fn end_waits(
    journal: &Journal,
    address: &Address,
    fate: &Fate,
    batch: &mut Batch,
) -> Result<(), StoreError> {
    let mut windows = Windows::read(journal, address).await?;
    if windows.has_waiting() {
        windows.end_waits(journal, fate, batch).await?;
        windows.write(batch);
    }
    Ok(())
}

/// Hands the chat's waiting parts back to the outbox. Those that are too old expire there, and the others wait again.
pub(crate) async fn fire(journal: &Journal, timer: WindowTimer) -> Result<(), StoreError> {
    let WindowTimer::WindowWait(address) = timer;
    let mut batch = Batch::default();
    batch.take_timer(key(&address));
    end_waits(journal, &address, &Fate::Queued, &mut batch).await?;
    journal.commit(batch).await
}

/// Returns the chat and the parts that writing `document` has queued again, if it is one of this module's.
pub(crate) fn released_by(document: &Document) -> Option<(Address, Vec<PartKey>)> {
    let address = document.key.strip_prefix(PREFIX)?.parse().ok()?;
    Some((address, document.parse::<State>().ok()?.released))
}

/// Deletes the documents of chats in which no window is open and no part waits.
pub(crate) async fn prune(journal: &Journal) -> Result<(), StoreError> {
    let now = journal.now();
    for document in journal.store.documents(PREFIX, MAX_PRUNED).await? {
        let state: State = document.parse()?;
        if state.waiting.is_empty() && state.openings.iter().all(|opening| opening.until <= now) {
            // Writing it first makes this a conflict if someone has just written in the chat.
            let mut batch = Batch::default();
            batch.put(Document { value: json!({}), ..document.clone() });
            batch.delete(document.key);
            match journal.commit(batch).await {
                Ok(()) | Err(StoreError::Conflict(_)) => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}

fn key(address: &Address) -> String {
    format!("{PREFIX}{address}")
}
