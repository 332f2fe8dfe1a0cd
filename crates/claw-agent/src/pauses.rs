//! Chats that a person has taken over. The agent says nothing there, and reads afterwards what was said meanwhile.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use claw_protocol::Address;
use claw_store::{Batch, Change, Document, Store, StoreError};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    journal::{Journal, Subscriber},
    outage,
    sync::lock,
};

const PREFIX: &str = "paused:";

/// A chat that is paused, with all its threads. This is stored, so its names must not change.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Pause {
    /// The chat.
    pub address: Address,
    /// Who paused it.
    pub by: String,
    /// When.
    pub since: Timestamp,
}

/// Tells a turn whether its chat is paused.
pub(crate) struct Pauses {
    journal: Arc<Journal>,
    /// The keys of the paused chats. It is `None` where other nodes may pause one at any moment.
    known: Option<Mutex<HashSet<String>>>,
}

/// Returns the chats that are paused.
///
/// # Errors
///
/// Fails if the store cannot be read.
pub async fn list(store: &dyn Store) -> Result<Vec<Pause>, StoreError> {
    store.documents(PREFIX, u32::MAX).await?.iter().map(Document::parse).collect()
}

/// Pauses the chat at `address`, unless it is paused. A running engine notices at its next
/// [`scan`](crate::Engine::scan).
///
/// # Errors
///
/// Fails if the store cannot be read or written.
pub async fn pause(
    store: &dyn Store,
    address: &Address,
    by: &str,
    now: Timestamp,
) -> Result<(), StoreError> {
    let mut batch = Batch::default();
    add_pause(store, address, by, now, &mut batch).await?;
    store.commit(batch.into()).await.map(drop)
}

/// Hands the chat at `address` back to the agent, and returns whether it was paused.
///
/// # Errors
///
/// Fails if the store cannot be read or written.
pub async fn resume(store: &dyn Store, address: &Address) -> Result<bool, StoreError> {
    let mut batch = Batch::default();
    let was_paused = add_resume(store, address, &mut batch).await?;
    store.commit(batch.into()).await.map(|_| was_paused)
}

pub(crate) async fn add_pause(
    store: &dyn Store,
    address: &Address,
    by: &str,
    now: Timestamp,
    batch: &mut Batch,
) -> Result<(), StoreError> {
    if store.document(&key(address)).await?.is_none() {
        let pause = Pause { address: whole_chat(address), by: by.to_owned(), since: now };
        batch.put(Document::new(key(address), &pause, 0)?);
    }
    // The person answers the messages that were waiting for a model.
    outage::resume_chat(store, address, batch).await
}

pub(crate) async fn add_resume(
    store: &dyn Store,
    address: &Address,
    batch: &mut Batch,
) -> Result<bool, StoreError> {
    batch.delete(key(address));
    Ok(store.document(&key(address)).await?.is_some())
}

impl Pauses {
    /// `is_shared` says whether other nodes use the store.
    pub(crate) fn new(journal: Arc<Journal>, is_shared: bool) -> Self {
        Self { journal, known: (!is_shared).then(Mutex::default) }
    }

    /// Learns of the pauses that earlier runs and other processes have stored.
    pub(crate) async fn refresh(&self) -> Result<(), StoreError> {
        let Some(known) = &self.known else { return Ok(()) };
        let _paused = self.journal.pause_commits().await;
        let documents = self.journal.store.documents(PREFIX, u32::MAX).await?;
        *lock(known) = documents.into_iter().map(|document| document.key).collect();
        Ok(())
    }

    pub(crate) async fn covers(&self, address: &Address) -> Result<bool, StoreError> {
        if let Some(known) = &self.known {
            let known = lock(known);
            return Ok(!known.is_empty() && known.contains(&key(address)));
        }
        let key = key(address);
        Ok(self.journal.read(|store| store.document(&key)).await?.is_some())
    }
}

impl Subscriber for Pauses {
    fn committed(self: Arc<Self>, change: &Change) {
        let Some(known) = &self.known else { return };
        match change {
            Change::Put(Document { key, .. }) if key.starts_with(PREFIX) => {
                _ = lock(known).insert(key.clone())
            }
            Change::Delete(key) if key.starts_with(PREFIX) => _ = lock(known).remove(key),
            _ => {}
        }
    }
}

fn key(address: &Address) -> String {
    format!("{PREFIX}{}", whole_chat(address))
}

fn whole_chat(address: &Address) -> Address {
    let mut whole = address.clone();
    whole.chat.thread = None;
    whole
}
