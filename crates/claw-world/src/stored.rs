//! A world's state as documents in the store.

use claw_agent::Handle;
use claw_protocol::AgentId;
use claw_store::{Batch, Document, Store, StoreError};
use serde::{Serialize, de::DeserializeOwned};

/// A type that is stored as one document for each agent. A document that was never written reads as the default.
pub(crate) trait Stored: Default + DeserializeOwned + Serialize {
    /// The last part of the document's key. It is part of the stored format.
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

/// Applies `change` to a document, and commits the result with whatever `change` added to the batch.
///
/// If another writer commits first, the document is read and changed again. If `change` fails, nothing is written.
pub(crate) async fn update<T: Stored, R, E: From<StoreError>>(
    engine: &Handle,
    agent: &AgentId,
    change: impl Fn(&mut T, &mut Batch) -> Result<R, E>,
) -> Result<R, E> {
    loop {
        let mut document = read::<T>(engine.store(), agent).await?;
        let mut batch = Batch::default();
        let result = change(&mut document.value, &mut batch)?;
        document.write(&mut batch)?;
        match engine.commit(batch).await {
            Err(StoreError::Conflict(_)) => {}
            committed => return Ok(committed.map(|()| result)?),
        }
    }
}
