//! Keeps a node from acting on leases that it may have lost.

use std::{
    future::{pending, poll_fn},
    pin::pin,
    sync::Arc,
    task::Poll,
};

use claw_store::{Node, Standing};

/// Drives `work` only while the leases of `node` hold. Without a node, it simply runs `work`.
///
/// A process that wakes from a freeze therefore takes no further step, such as starting a send, until it has heard that
/// its leases still hold.
pub(crate) async fn fenced<T>(node: Option<Arc<dyn Node>>, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    let Some(node) = node else { return work.await };
    loop {
        let step = poll_fn(|cx| match node.standing() {
            Standing::Good | Standing::Unreachable(_) => work.as_mut().poll(cx).map(Ok),
            standing => Poll::Ready(Err(standing)),
        });
        match step.await {
            Ok(value) => return value,
            Err(Standing::Gone) => return pending().await,
            Err(_) => node.renewed().await,
        }
    }
}
