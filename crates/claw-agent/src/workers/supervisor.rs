//! Starts the engine's tasks, counts their work, catches their panics and ends them.

use std::{any::Any, fmt, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use claw_store::Node;
use futures::FutureExt as _;
use tokio::{task::JoinHandle, time::Instant};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    fenced,
    gauge::{Counted, Gauge},
    incidents::Incidents,
};

/// The pause before a restart doubles from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(crate) struct Supervisor {
    node: Option<Arc<dyn Node>>,
    /// Counts each event that is being stored, each job in a lane and each part in the outbox.
    pub(crate) pending: Gauge,
    /// Counts each task that is making progress on those. A task that waits for a connection is not counted.
    pub(crate) active: Gauge,
    /// Is cancelled when a shutdown begins. From then on events are still stored, but wait for the next start.
    pub(crate) draining: CancellationToken,
    /// Is cancelled to end every task at its next wait. That is like a crash, and the store is safe from those.
    pub(crate) halted: CancellationToken,
    pub(crate) incidents: Incidents,
    tasks: TaskTracker,
}

/// Counts one piece of work as both pending and active, until it is dropped.
pub(crate) struct Busy {
    _pending: Counted,
    _active: Counted,
}

/// A panic that has been caught and recorded. Its text says where it happened, and has its message.
#[derive(Debug)]
pub(crate) struct Panic(String);

/// The pauses between the restarts of one task.
pub(crate) struct Backoff {
    pause: Duration,
    last_start: Instant,
}

impl Supervisor {
    /// A supervisor whose tasks run only while the leases of `node` hold, if there is a node.
    pub(crate) fn new(node: Option<Arc<dyn Node>>) -> Self {
        Self {
            node,
            pending: Gauge::default(),
            active: Gauge::default(),
            draining: CancellationToken::new(),
            halted: CancellationToken::new(),
            incidents: Incidents::default(),
            tasks: TaskTracker::new(),
        }
    }

    pub(crate) fn busy(&self) -> Busy {
        Busy { _pending: self.pending.count(), _active: self.active.count() }
    }

    /// Runs `task` until it ends, panics, or the engine halts. `place` names it in the record of a panic.
    pub(crate) fn spawn(
        self: &Arc<Self>,
        place: &'static str,
        task: impl Future<Output = ()> + Send + 'static,
    ) -> JoinHandle<()> {
        // The task is boxed, because a future that is moved into another is stored twice.
        self.spawn_unfenced(place, fenced(self.node.clone(), Box::pin(task)))
    }

    /// Does as [`spawn`](Self::spawn) does, for a task that must go on while the node's leases are in doubt.
    pub(crate) fn spawn_unfenced(
        self: &Arc<Self>,
        place: &'static str,
        task: impl Future<Output = ()> + Send + 'static,
    ) -> JoinHandle<()> {
        let supervisor = Arc::clone(self);
        self.tasks.spawn(async move {
            tokio::select! {
                biased;
                () = supervisor.halted.cancelled() => {}
                _ = supervisor.catch(place, task) => {}
            }
        })
    }

    /// Runs a task that lasts as long as the engine, and starts it again whenever it panics.
    pub(crate) fn spawn_service<F: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        place: &'static str,
        start: impl Fn() -> F + Send + 'static,
    ) {
        let supervisor = Arc::clone(self);
        self.spawn(place, async move {
            let mut backoff = Backoff::new();
            loop {
                let service = start();
                if supervisor.catch(place, service).await.is_ok() {
                    return;
                }
                backoff.wait().await;
            }
        });
    }

    /// Runs `work`. If it panics, that is logged, shown in the health report and returned.
    pub(crate) fn catch<T>(
        &self,
        place: &str,
        work: impl Future<Output = T>,
    ) -> impl Future<Output = Result<T, Panic>> {
        let caught = AssertUnwindSafe(work).catch_unwind();
        caught.map(move |result| result.map_err(|payload| self.record(place, &*payload)))
    }

    /// Does as [`catch`](Self::catch) does, for a plain function.
    pub(crate) fn catch_call<T>(&self, place: &str, call: impl FnOnce() -> T) -> Result<T, Panic> {
        let result = std::panic::catch_unwind(AssertUnwindSafe(call));
        result.map_err(|payload| self.record(place, &*payload))
    }

    /// Drives `work` only while the node's leases hold. It returns `None` if the node is evicted first.
    pub(crate) async fn fenced<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        match &self.node {
            Some(_) => self.halted.run_until_cancelled(fenced(self.node.clone(), work)).await,
            None => Some(work.await),
        }
    }

    /// Ends every task, and waits until all are gone.
    pub(crate) async fn halt(&self) {
        self.halted.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    fn record(&self, place: &str, payload: &(dyn Any + Send)) -> Panic {
        let literal = payload.downcast_ref::<&str>().copied();
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = literal.or(formatted).unwrap_or("no message");
        let description = format!("{place} panicked, which is a bug: {message}");
        // The message may hold anything. The panic hook has printed it, and the health report masks it.
        tracing::error!("{place} panicked, which is a bug; the rest of the gateway goes on");
        self.incidents.add(place, description.clone());
        Panic(description)
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Backoff {
    pub(crate) fn new() -> Self {
        Self { pause: FIRST_PAUSE, last_start: Instant::now() }
    }

    /// Waits before the next start. After a task that ran for long, the pauses begin afresh.
    pub(crate) async fn wait(&mut self) {
        if self.last_start.elapsed() > LONGEST_PAUSE {
            self.pause = FIRST_PAUSE;
        }
        tokio::time::sleep(self.pause).await;
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
        self.last_start = Instant::now();
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_service_that_panics_is_started_again_ever_more_slowly() {
        let supervisor = Arc::new(Supervisor::new(None));
        let began = Instant::now();
        let (starts, mut started) = mpsc::unbounded_channel();
        supervisor.spawn_service("the service", move || {
            starts.send(began.elapsed().as_secs()).unwrap();
            async { panic!("broken") }
        });
        for expected in [0, 1, 3, 7] {
            assert_eq!(started.recv().await, Some(expected));
        }
        assert_eq!(supervisor.incidents.recent(), ["the service panicked, which is a bug: broken"]);
    }
}
