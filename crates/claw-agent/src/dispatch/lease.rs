//! The guard of a lease.

use std::sync::{Arc, Weak};

use tokio::sync::Notify;

/// A guard for a lease, which is freed when the guard is dropped.
#[must_use]
#[doc(alias = "LeaseGuard")]
pub struct Held(Option<(Arc<()>, Arc<Notify>)>);

impl Held {
    /// A guard in a process that has no other nodes, and so has every lease.
    pub(super) fn unshared() -> Self {
        Self(None)
    }

    /// Returns a guard that notifies `on_drop`, and a reference that shows whether the guard still exists.
    pub(super) fn watched(on_drop: Arc<Notify>) -> (Self, Weak<()>) {
        let alive = Arc::new(());
        let is_alive = Arc::downgrade(&alive);
        (Self(Some((alive, on_drop))), is_alive)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some((alive, on_drop)) = self.0.take() {
            drop(alive);
            on_drop.notify_one();
        }
    }
}
