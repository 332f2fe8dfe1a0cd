//! Claims make sure that a thing is done once, when it can arrive by several ways or on several nodes.
//!
//! A claim is a small document. Two commits that make the same one conflict, so only one of them does the work.

use std::time::Duration;

use claw_store::{Batch, Document, Id, StoreError};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::{clock::since, journal::Journal};

const PREFIX: &str = "claim:";
/// How long a claim is kept at least.
const LIFETIME: Duration = Duration::from_hours(24);
/// The most claims that one round of pruning looks at.
const MAX_PRUNED: u32 = 100_000;

/// Names one thing that is to be done once. It is a hash, so that it has a fixed length and holds nobody's words.
pub(crate) struct Claim(String);

/// This is stored, so its names must not change.
#[derive(Deserialize, Serialize)]
struct Claimed {
    request: Id,
    at: Timestamp,
}

impl Claim {
    pub(crate) fn new(parts: &[&str]) -> Self {
        let digest = Sha256::digest(serde_json::json!(parts).to_string());
        let hex: String = digest.iter().take(16).map(|byte| format!("{byte:02x}")).collect();
        Self(format!("{PREFIX}{hex}"))
    }

    /// Returns the request that has made this claim, if one has.
    pub(crate) async fn holder(&self, journal: &Journal) -> Result<Option<Id>, StoreError> {
        let document = journal.read(|store| store.document(&self.0)).await?;
        document.map(|document| Ok(document.parse::<Claimed>()?.request)).transpose()
    }

    /// Adds to `batch` that `request` makes this claim. The commit is a conflict if another has made it.
    pub(crate) fn make(&self, request: Id, now: Timestamp, batch: &mut Batch) {
        let value = serde_json::json!(Claimed { request, at: now });
        batch.put(Document { key: self.0.clone(), value, version: 0 });
    }
}

/// Deletes the claims whose time is over.
pub(crate) async fn prune(journal: &Journal) -> Result<(), StoreError> {
    let mut batch = Batch::default();
    for document in journal.store.documents(PREFIX, MAX_PRUNED).await? {
        if since(document.parse::<Claimed>()?.at, journal.now()) > LIFETIME {
            batch.delete(document.key);
        }
    }
    if batch.changes().is_empty() { Ok(()) } else { journal.commit(batch).await }
}
