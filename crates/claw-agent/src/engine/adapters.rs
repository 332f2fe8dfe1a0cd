//! Runs each account's adapter, and starts it again if it panics.

use std::{collections::HashMap, sync::Arc, time::Duration};

use claw_protocol::{
    AccountId,
    adapter::{Inbox as _, Link},
};
use claw_store::Lease;
use futures::{FutureExt as _, future::join_all};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tracing::Instrument as _;

use super::Parts;
use crate::{
    inbound::AccountInbox,
    setup::{Account, Setup},
    workers::{Backoff, Supervisor},
};

/// How long an adapter has to close its connections.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// The adapters that run.
#[derive(Default)]
pub(super) struct Adapters(HashMap<AccountId, Running>);

/// The task of one adapter.
struct Running {
    account: Arc<Account>,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl Adapters {
    /// Starts the adapter of each configured account that has none running.
    pub(super) fn start_missing(&mut self, parts: &Parts) {
        for (id, account) in &parts.setup.get().accounts {
            self.0.entry(id.clone()).or_insert_with(|| Running::start(parts, Arc::clone(account)));
        }
    }

    /// Stops the adapters that `setup` no longer has, and waits for them.
    pub(super) async fn stop_replaced(&mut self, setup: &Setup) {
        let replaced = self.0.extract_if(|id, running| {
            let new = setup.accounts.get(id);
            new.is_none_or(|new| !Arc::ptr_eq(&new.adapter, &running.account.adapter))
        });
        let stops: Vec<_> = replaced.map(|(_, running)| running.stop()).collect();
        join_all(stops).await;
    }

    /// Stops all adapters, and waits for them.
    pub(super) async fn stop_all(&mut self) {
        let stops: Vec<_> = self.0.drain().map(|(_, running)| running.stop()).collect();
        join_all(stops).await;
    }
}

impl Running {
    fn start(parts: &Parts, account: Arc<Account>) -> Self {
        let inbox = Arc::new(AccountInbox {
            id: account.id.clone(),
            state: Arc::clone(&account.state),
            setup: Arc::clone(&parts.setup),
            journal: Arc::clone(&parts.journal),
            dispatch: Arc::clone(&parts.dispatch),
            door: Arc::clone(&parts.door),
        });
        let stop = CancellationToken::new();
        let span = tracing::info_span!("adapter", account = %account.id);
        let run = run(Arc::clone(&parts.supervisor), Arc::clone(&account), inbox, stop.clone());
        let task = parts.supervisor.spawn("an adapter", run.instrument(span));
        Self { account, stop, task }
    }

    async fn stop(mut self) {
        self.stop.cancel();
        if tokio::time::timeout(STOP_TIMEOUT, &mut self.task).await.is_err() {
            tracing::warn!(account = %self.account.id, "the adapter did not stop in time and was cut off");
            self.task.abort();
            _ = (&mut self.task).await;
        }
        self.account.state.set_running(false);
        self.account.state.set_link(&Link::Down("stopped".into()));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn run(
    supervisor: Arc<Supervisor>,
    account: Arc<Account>,
    inbox: Arc<AccountInbox>,
    stop: CancellationToken,
) {
    // An adapter that the platform calls may run on every node. Any other runs on one node at a time.
    let _lease;
    if !account.adapter.capabilities().listens {
        let lease = inbox.dispatch.lease(Lease::account(&account.id));
        let Some(held) = stop.run_until_cancelled(lease).await else { return };
        _lease = held;
    }
    account.state.set_running(true);

    let place = format!("the adapter of {}", account.id);
    let mut backoff = Backoff::new();
    loop {
        let run =
            account.adapter.run(Arc::clone(&inbox) as _, stop.clone().cancelled_owned().boxed());
        let ended = supervisor.catch(&place, run).await;
        if stop.is_cancelled() {
            return;
        }
        if ended.is_ok() {
            let why = "its adapter ended unasked, which is a bug; restart the gateway";
            return inbox.link(Link::Down(why.into()));
        }
        inbox.link(Link::Down("its adapter panicked, and is being started again".into()));
        if stop.run_until_cancelled(backoff.wait()).await.is_none() {
            return;
        }
    }
}
