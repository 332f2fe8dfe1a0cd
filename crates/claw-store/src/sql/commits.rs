//! What both databases need in order to let several batches share one commit.

use std::{sync::Arc, time::Duration};

use tokio::sync::oneshot;

use super::db::Result;
use crate::{Batch, Settled, StoreError};

/// The most calls that may wait. Callers bound their own concurrency, so this is reached only if the database hangs.
pub(super) const MAX_WAITING: usize = 65_536;
/// After a commit that held this many batches or more, the pause is at its longest.
const MANY_BATCHES: usize = 11;

/// A batch that waits to be committed, and the way to its caller.
pub(super) type Commit = (Arc<Batch>, oneshot::Sender<Result<Vec<Settled>>>);

/// Returns how long the next commit waits, after one that held this many `batches`.
///
/// Much of a commit's cost is the same whether it holds one batch or twenty, and a shared commit shows that more
/// batches are coming. A lone chat never waits.
pub(super) fn pause_after(batches: usize, longest: Duration) -> Duration {
    let others = batches.clamp(1, MANY_BATCHES) - 1;
    longest * others as u32 / (MANY_BATCHES as u32 - 1)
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
