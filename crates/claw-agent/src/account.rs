//! One bot: its connection, and the inbox that its adapter reports to.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use claw_protocol::{
    AccountId, Chat, Event, MessageId, UserId,
    adapter::{Ack, Adapter, BadInput, Inbox, LastSeen, Link, Refused},
};
use claw_store::{Batch, Document, Lease};
use futures::{FutureExt as _, future::try_join};
use serde_json::Value;
use tokio::{sync::watch, task::JoinHandle, time::Instant};
use tokio_util::sync::CancellationToken;
use tracing::Instrument as _;

use crate::{Policy, Report, clock::earlier, cluster, core::Core, lock};

/// How far back a chat counts as recently active, and so has its history fetched after a connect.
const RECENT: Duration = Duration::from_secs(7 * 86_400);
/// The most bytes that an adapter may save.
const MAX_SAVED_BYTES: usize = 256 << 10;
/// How long an adapter has to close its connections.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// An account under one config.
pub(crate) struct Account {
    pub(crate) id: AccountId,
    pub(crate) policy: Policy,
    pub(crate) adapter: Arc<dyn Adapter>,
    pub(crate) state: Arc<AccountState>,
}

/// What outlasts reloads and changes of adapter.
pub(crate) struct AccountState {
    pub(crate) link: watch::Sender<Link>,
    pub(crate) bot: Mutex<Option<UserId>>,
    /// Whether its adapter runs on this node.
    pub(crate) is_running: Mutex<bool>,
    /// The earliest time for the next send.
    pub(crate) next_send: Mutex<Instant>,
}

/// An adapter's task.
pub(crate) struct Running {
    pub(crate) account: Arc<Account>,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

struct AccountInbox {
    core: Arc<Core>,
    id: AccountId,
    state: Arc<AccountState>,
}

impl Account {
    pub(crate) fn bot(&self) -> Option<UserId> {
        lock(&self.state.bot).clone()
    }

    pub(crate) fn is_up(&self) -> bool {
        *self.state.link.borrow() == Link::Up
    }

    pub(crate) async fn up(&self) {
        // This fails only when the sender is gone, and `self` holds it.
        _ = self.state.link.subscribe().wait_for(|link| *link == Link::Up).await;
    }
}

impl Default for AccountState {
    fn default() -> Self {
        let link = watch::Sender::new(Link::Down("not connected yet".into()));
        Self {
            link,
            bot: Mutex::default(),
            is_running: false.into(),
            next_send: Mutex::new(Instant::now()),
        }
    }
}

impl Running {
    pub(crate) fn start(core: &Arc<Core>, account: Arc<Account>) -> Self {
        let inbox = Arc::new(AccountInbox {
            core: Arc::clone(core),
            id: account.id.clone(),
            state: Arc::clone(&account.state),
        });
        let (stop, adapter) = (CancellationToken::new(), Arc::clone(&account.adapter));
        let stopped = stop.clone();
        let run = async move {
            let lease = async {
                match adapter.capabilities().listens {
                    true => None,
                    false => Some(inbox.core.lease(Lease::account(&inbox.id)).await),
                }
            };
            let Some(_lease) = stopped.run_until_cancelled(lease).await else { return };
            *lock(&inbox.state.is_running) = true;
            let run =
                adapter.run(Arc::clone(&inbox) as _, stopped.clone().cancelled_owned().boxed());
            _ = std::panic::AssertUnwindSafe(run).catch_unwind().await;
            if !stopped.is_cancelled() {
                inbox.link(Link::Down(
                    "its adapter ended unasked, which is a bug; restart the gateway".into(),
                ));
            }
        };
        let run = core
            .halted
            .clone()
            .run_until_cancelled_owned(cluster::fenced(core.store.node(), run))
            .map(drop);
        let task =
            tokio::spawn(run.instrument(tracing::info_span!("adapter", account = %account.id)));
        Self { account, stop, task }
    }

    pub(crate) async fn stop(mut self) {
        self.stop.cancel();
        if tokio::time::timeout(STOP_TIMEOUT, &mut self.task).await.is_err() {
            tracing::warn!(account = %self.account.id, "the adapter did not stop in time and was cut off");
            self.task.abort();
            _ = (&mut self.task).await;
        }
        *lock(&self.account.state.is_running) = false;
        self.account.state.link.send_replace(Link::Down("stopped".into()));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

#[async_trait]
impl Inbox for AccountInbox {
    fn submit(&self, mut event: Event) -> Result<Ack, Refused> {
        // An adapter speaks for its own account and no other.
        event.address.account = self.id.clone();
        self.core.door.submit(event, lock(&self.state.bot).clone(), self.core.busy())
    }

    fn identify(&self, bot: UserId) {
        *lock(&self.state.bot) = Some(bot);
    }

    fn link(&self, link: Link) {
        let link = match link {
            Link::Down(why) => Link::Down(self.core.setup().masker.mask(&why).into_owned()),
            link => link,
        };
        if self.state.link.send_replace(link.clone()) != link {
            self.core.nudge();
            match link {
                Link::Down(why) if why.is_empty() => {
                    tracing::debug!(account = %self.id, "not connected")
                }
                Link::Down(why) => tracing::warn!(account = %self.id, "not connected: {why}"),
                _ => tracing::info!(account = %self.id, "connected"),
            }
        }
    }

    fn bad_input(&self, kind: BadInput, detail: &str) {
        tracing::warn!(account = %self.id, kind = kind.as_str(), detail, "input was dropped");
        (self.core.observer)(Report::BadInput(&self.id, kind));
    }

    async fn saved(&self) -> Result<Value, Refused> {
        let key = format!("adapter:{}", self.id);
        let document =
            self.core.retrying(|store| store.document(&key)).await.map_err(|_| Refused::Store)?;
        Ok(document.map(|document| document.value).unwrap_or_default())
    }

    async fn save(&self, state: Value) -> Result<(), Refused> {
        if state.to_string().len() > MAX_SAVED_BYTES {
            tracing::error!(account = %self.id, "the adapter has more than {MAX_SAVED_BYTES} bytes to save, and none were");
            return Err(Refused::Store);
        }
        let (key, mut batch) = (format!("adapter:{}", self.id), Batch::default());
        batch.delete(key.clone());
        batch.put(Document { key, value: state, version: 0 });
        self.core.commit(batch).await.map_err(|_| Refused::Store)
    }

    async fn chat_of(&self, message: &MessageId) -> Result<Option<Chat>, Refused> {
        let store = &self.core.store;
        let (parts, records) = try_join(store.parts_sent_as(message), store.records_of(message))
            .await
            .map_err(|_| Refused::Store)?;
        let mut addresses = parts
            .iter()
            .map(|part| &part.address)
            .chain(records.iter().map(|record| &record.job.event.address));
        Ok(addresses.find(|address| address.account == self.id).map(|address| address.chat.clone()))
    }

    async fn recent_chats(&self, limit: usize) -> Result<Vec<LastSeen>, Refused> {
        self.core.door.flush().await?;
        let since = earlier(self.core.clock.now(), RECENT);
        self.core
            .retrying(|store| store.recent_chats(&self.id, since, limit))
            .await
            .map_err(|_| Refused::Store)
    }
}
