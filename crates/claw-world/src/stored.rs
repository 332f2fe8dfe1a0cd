//! A world's state as documents in the store.

use claw_agent::Handle;
use claw_protocol::AgentId;
use claw_store::{Batch, Document, Store, StoreError};
use serde::{Serialize, de::DeserializeOwned};

/// One of an agent's documents. Until it is first written, it is the default.
pub(crate) trait Stored: Default + DeserializeOwned + Serialize {
    const NAME: &str;
}

/// A document and the version that it was read at.
pub(crate) struct Versioned<T> {
    pub(crate) value: T,
    key: String,
    version: u64,
}

pub(crate) async fn read<T: Stored>(
    store: &dyn Store,
    agent: &AgentId,
) -> Result<Versioned<T>, StoreError> {
    let key = format!("world:{agent}:{}", T::NAME);
    let document = store.document(&key).await?;
    let value = document.as_ref().map(Document::parse).transpose()?.unwrap_or_default();
    Ok(Versioned { value, key, version: document.map_or(0, |document| document.version) })
}

impl<T: Stored> Versioned<T> {
    pub(crate) fn write(self, batch: &mut Batch) -> Result<(), StoreError> {
        batch.put(Document::new(self.key, &self.value, self.version)?);
        Ok(())
    }
}

/// Applies `change` and commits it with what it adds to the batch, again from a fresh read if another writer got in.
/// If `change` fails, nothing is written.
pub(crate) async fn update<T: Stored, R, E: From<StoreError>>(
    engine: &Handle,
    agent: &AgentId,
    change: impl Fn(&mut T, &mut Batch) -> Result<R, E>,
) -> Result<R, E> {
    loop {
        let (mut document, mut batch) = (read::<T>(engine.store(), agent).await?, Batch::default());
        let result = change(&mut document.value, &mut batch)?;
        document.write(&mut batch)?;
        match engine.commit(batch).await {
            Err(StoreError::Conflict(_)) => {}
            committed => return Ok(committed.map(|()| result)?),
        }
    }
}
