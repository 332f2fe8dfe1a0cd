//! One limit on the bytes of files that are in memory at once: downloads, uploads, and pictures on their way to a model.

use tokio::sync::{Semaphore, SemaphorePermit};

/// The limit. The largest request for a model takes about half of it.
const MAX_BYTES: u32 = 80 << 20;

/// Makes work wait until there is room for its bytes, in the order of arrival.
///
/// No work may wait for more room while it holds some, or two could wait for each other.
pub(crate) struct ByteBudget(Semaphore);

/// Gives its room back when it is dropped.
pub(crate) struct Reserved<'a> {
    _permit: Option<SemaphorePermit<'a>>,
}

impl ByteBudget {
    /// Waits for room for `bytes`. More than the whole budget waits for all of it, and zero never waits.
    pub(crate) async fn reserve(&self, bytes: u64) -> Reserved<'_> {
        let permit = match u32::try_from(bytes).unwrap_or(u32::MAX).min(MAX_BYTES) {
            0 => None,
            // This cannot fail, since the semaphore is never closed.
            bytes => self.0.acquire_many(bytes).await.ok(),
        };
        Reserved { _permit: permit }
    }
}

impl Default for ByteBudget {
    fn default() -> Self {
        Self(Semaphore::new(MAX_BYTES as usize))
    }
}
