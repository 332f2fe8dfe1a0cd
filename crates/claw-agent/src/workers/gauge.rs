//! Counts work, so that others can wait for it to end.

use std::sync::Arc;

use tokio::sync::watch;

#[derive(Clone, Default)]
pub(crate) struct Gauge(Arc<watch::Sender<usize>>);

/// Counts as one until it is dropped.
pub(crate) struct Counted(Arc<watch::Sender<usize>>);

impl Gauge {
    pub(crate) fn count(&self) -> Counted {
        self.0.send_if_modified(|count| {
            *count += 1;
            false
        });
        Counted(Arc::clone(&self.0))
    }

    pub(crate) fn get(&self) -> usize {
        *self.0.borrow()
    }

    /// Waits until nothing is counted.
    pub(crate) async fn zero(&self) {
        // This fails only when the sender is gone, and `self` holds it.
        _ = self.0.subscribe().wait_for(|count| *count == 0).await;
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.send_if_modified(|count| {
            *count -= 1;
            *count == 0
        });
    }
}
