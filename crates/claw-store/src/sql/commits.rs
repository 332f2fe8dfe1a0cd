//! What both databases need in order to let several batches share one commit.

use std::{sync::Arc, time::Duration};

use tokio::sync::oneshot;

use super::db::Result;
use crate::{Batch, Settled, StoreError};

/// The most calls that may wait. Callers bound their own concurrency, so this is reached only if the database hangs.
pub(super) const MAX_WAITING: usize = 65_536;
const PAUSE_PER_BATCH: Duration = Duration::from_micros(500);
const MAX_PAUSE: Duration = Duration::from_millis(5);

/// A batch that waits to be committed, and the way to its caller.
pub(super) type Commit = (Arc<Batch>, oneshot::Sender<Result<Vec<Settled>>>);

/// Returns how long the next commit waits, after one that held this many `batches`.
///
/// Much of a commit's cost is the same whether it holds one batch or twenty, and a shared commit shows that more
/// batches are coming. A lone chat never waits.
pub(super) fn pause_after(batches: usize) -> Duration {
    MAX_PAUSE.min(PAUSE_PER_BATCH * batches.saturating_sub(1) as u32)
}

/// Tells each caller of a shared commit how it went.
pub(super) fn answer(commits: Vec<Commit>, result: Result<Vec<Vec<Settled>>>) {
    let mut result = result.map(Vec::into_iter);
    for (_, reply) in commits {
        let own = result.as_mut().map(|settled| settled.next().unwrap_or_default());
        // The caller may have stopped waiting.
        _ = reply.send(own.map_err(|error| error.clone()));
    }
}

pub(super) fn too_many_waiting() -> StoreError {
    StoreError::Unavailable(format!("{MAX_WAITING} calls are already waiting for the database"))
}

/// Returns the error for a caller whose work was dropped, by a panic or by the end of the runtime.
pub(super) fn stopped() -> StoreError {
    StoreError::Unavailable("its worker stopped".into())
}
