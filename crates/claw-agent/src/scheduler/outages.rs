//! Watches the models that turns are waiting for, and resumes those turns when one is back.
//!
//! However many turns wait for the same models, there is one task for them, on one node, and it makes one call at a time.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use claw_llm::{Chain, ModelError};
use claw_store::{Batch, Change, Document, Lease, StoreError, Wait, WaitFilter};
use jiff::Timestamp;
use tokio::{sync::Notify, time::sleep};

use crate::{
    clock::{earlier, since},
    config::Notice,
    dispatch::Dispatch,
    failure::Failure,
    journal::{Journal, Subscriber},
    outage::{self, Needed, Outages},
    outbound::Outbound,
    setup::{CurrentSetup, Setup},
    sync::lock,
    workers::Supervisor,
};

/// The pause before each probe doubles from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(25);
/// The least time between two counts of the turns that wait.
const COUNT_INTERVAL: Duration = Duration::from_millis(200);
/// The admins are told once a turn has waited this long. A shorter outage needs nothing of them.
const TELL_AFTER: Duration = Duration::from_secs(10);
/// The record that they have been told is out of date if no probe has failed for this long.
const TOLD_FOR: Duration = Duration::from_secs(3600);
/// The most turns that one commit resumes or gives up.
const PAGE: u32 = 500;
/// Names these tasks in the record of a panic.
const PLACE: &str = "waiting for a model";

pub(crate) struct OutageWatch {
    setup: Arc<CurrentSetup>,
    supervisor: Arc<Supervisor>,
    journal: Arc<Journal>,
    dispatch: Arc<dyn Dispatch>,
    outbound: Arc<Outbound>,
    outages: Arc<Outages>,
    /// The causes that have a task on this node.
    watched: Mutex<HashSet<String>>,
    /// Has a lock for each model, so that agents which share it do not probe it at the same time.
    probing: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    wake: Notify,
}

/// Keeps a cause in [`OutageWatch::watched`] until it is dropped.
struct Watching(Arc<OutageWatch>, String);

impl Subscriber for OutageWatch {
    fn committed(self: Arc<Self>, change: &Change) {
        if matches!(change, Change::Suspend { .. } | Change::Resume { .. } | Change::Stop(..)) {
            self.look();
        }
    }
}

impl OutageWatch {
    pub(crate) fn new(outbound: Arc<Outbound>, outages: Arc<Outages>) -> Self {
        Self {
            setup: outbound.setup.clone(),
            supervisor: outbound.supervisor.clone(),
            journal: outbound.journal.clone(),
            dispatch: outbound.dispatch.clone(),
            outbound,
            outages,
            watched: Mutex::default(),
            probing: Mutex::default(),
            wake: Notify::new(),
        }
    }

    pub(crate) fn start(self: &Arc<Self>) {
        let watch = Arc::clone(self);
        self.supervisor.spawn_service(PLACE, move || Arc::clone(&watch).serve());
    }

    /// Has the waiting turns counted again.
    pub(crate) fn look(&self) {
        self.wake.notify_one();
    }

    /// Counts the turns that wait, and starts a task for each cause that has none.
    async fn serve(self: Arc<Self>) {
        loop {
            match self.journal.read(|store| store.wait_counts()).await {
                Ok(counts) => {
                    counts.iter().for_each(|(cause, _)| self.watch(cause));
                    self.outages.set_counts(counts);
                }
                Err(error) => {
                    tracing::error!(%error, "the turns that wait for a model cannot be counted")
                }
            }
            let poll = async {
                match self.dispatch.poll_interval() {
                    Some(interval) => sleep(interval).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                () = self.wake.notified() => sleep(COUNT_INTERVAL).await,
                () = poll => {}
            }
        }
    }

    fn watch(self: &Arc<Self>, cause: &str) {
        let is_ours =
            !self.setup.get().leave_other_accounts && !self.supervisor.draining.is_cancelled();
        if is_ours && lock(&self.watched).insert(cause.to_owned()) {
            let watching = Watching(Arc::clone(self), cause.to_owned());
            self.supervisor.spawn(PLACE, async move { watching.0.see_out(&watching.1).await });
        }
    }

    /// Probes until no turn waits for `cause`.
    async fn see_out(&self, cause: &str) {
        let draining = &self.supervisor.draining;
        let lease = self.dispatch.lease(Lease::named("outage", cause));
        let Some(_lease) = draining.run_until_cancelled(lease).await else { return };
        let mut pause = FIRST_PAUSE;
        // The pause goes on growing after a good probe, in case the turns fail again all the same.
        while draining.run_until_cancelled(sleep(pause)).await.is_some() {
            pause = (pause * 2).min(LONGEST_PAUSE);
            match self.round(cause).await {
                // After a conflict, someone has just stopped or resumed one of the turns.
                Ok(true) | Err(StoreError::Conflict(_)) => {}
                Ok(false) => return,
                Err(error) => {
                    tracing::error!(%error, "the turns that wait for a model could not be seen to")
                }
            }
        }
    }

    /// Probes once and acts on the result. It returns whether any turn was waiting.
    async fn round(&self, cause: &str) -> Result<bool, StoreError> {
        let setup = self.setup.get();
        let needed = Needed::of(cause);
        let agent = setup.agents.get(&needed.agent);
        let chosen = needed.chosen.as_ref().filter(|model| setup.model_names.contains(*model));
        let models = agent.and_then(|agent| agent.chain(&setup, chosen).ok());

        let mut batch = Batch::default();
        let all = WaitFilter::Cause(cause.to_owned());
        let Some(oldest) = self.journal.read(|store| store.waits(&all, 1)).await?.pop() else {
            models.iter().for_each(|models| batch.delete(told_key(models)));
            return self.journal.commit(batch).await.map(|()| false);
        };
        // If the agent or its models are gone from the config, its turns are resumed, and say so themselves.
        let Some((agent, models)) = agent.zip(models) else {
            return self.resume(&all).await.map(|()| true);
        };

        let turnstile =
            Arc::clone(lock(&self.probing).entry(models.names().take(1).collect()).or_default());
        let _alone = turnstile.lock().await;
        let probe = outage::probe(&self.journal, agent, &models, &mut batch);
        let Some(error) = self.supervisor.draining.run_until_cancelled(probe).await else {
            return Ok(false);
        };
        match error {
            None => {
                self.journal.commit(batch).await?;
                tracing::info!(agent = %needed.agent, "a model is back, so the turns that were waiting go on");
                self.resume(&all).await?;
            }
            Some(error) => {
                self.tell_admins(&setup, &oldest, &models, &error).await?;
                self.give_up_overdue(&setup, cause, &error).await?;
            }
        }
        Ok(true)
    }

    async fn resume(&self, filter: &WaitFilter) -> Result<(), StoreError> {
        let _busy = self.supervisor.busy();
        let mut newest = None;
        loop {
            let waits = self.journal.read(|store| store.waits(filter, PAGE)).await?;
            // A turn that was resumed has failed again, so the rest must go on waiting behind it.
            if waits.first().is_none_or(|first| Some(first.request) <= newest) {
                return Ok(());
            }
            let mut batch = Batch::default();
            for wait in waits {
                newest = Some(wait.request);
                batch.resume(wait.session, wait.request);
            }
            self.journal.commit(batch).await?;
        }
    }

    /// Fails the turns that have waited for `outage_wait`.
    async fn give_up_overdue(
        &self,
        setup: &Setup,
        cause: &str,
        error: &ModelError,
    ) -> Result<(), StoreError> {
        let _busy = self.supervisor.busy();
        let overdue =
            WaitFilter::Overdue(cause.to_owned(), earlier(self.journal.now(), setup.outage_wait));
        let seconds = setup.outage_wait.as_secs();
        let failure = Failure::new(
            "model_error",
            format!("no model was back within {seconds} s (outage_wait_s): {error}"),
        );
        loop {
            let waits = self.journal.read(|store| store.waits(&overdue, PAGE)).await?;
            if waits.is_empty() {
                return Ok(());
            }
            let mut batch = Batch::default();
            let mut told = HashSet::new();
            for Wait { request, session, address, .. } in waits {
                let record = self.journal.read(|store| store.record(request)).await?;
                batch.resume(session.clone(), request);
                let Some(record) = record.filter(|record| !record.is_concluded()) else { continue };
                // Of a chat's messages that are given up together, only the first gets an apology.
                let failure = if told.insert(address) {
                    failure.clone()
                } else {
                    failure.clone().without_notice()
                };
                self.outbound.fail(request, Some(&record.job), failure, Vec::new(), &mut batch);
                if session.task().is_some() {
                    batch.erase_session(session);
                }
            }
            self.journal.commit(batch).await?;
        }
    }

    /// Tells the admins of one connected account on each channel, unless they know of this outage.
    async fn tell_admins(
        &self,
        setup: &Setup,
        oldest: &Wait,
        models: &Chain,
        error: &ModelError,
    ) -> Result<(), StoreError> {
        let now = self.journal.now();
        let mut accounts: Vec<_> = setup.accounts.values().collect();
        accounts.retain(|account| !account.is_direct && !account.policy.admins.is_empty());
        accounts.retain(|account| account.is_up() || self.dispatch.is_elsewhere(account));
        if accounts.is_empty() || since(oldest.since, now) < TELL_AFTER {
            return Ok(());
        }

        let key = told_key(models);
        let told = self.journal.read(|store| store.document(&key)).await?;
        let last_failure: Option<Timestamp> = told.as_ref().map(Document::parse).transpose()?;
        let mut batch = Batch::default();
        batch.put(Document::new(key.clone(), &now, told.map_or(0, |told| told.version))?);
        if last_failure.is_none_or(|time| since(time, now) > TOLD_FOR) {
            let agent = oldest.session.agent();
            let text = setup.say(Notice::Outage {
                agent: agent.as_str(),
                models: &models.names().collect::<Vec<_>>().join(", "),
                class: error.kind.as_str(),
                waiting: self.outages.total(),
            });
            // Of each channel's accounts, the last in this order is kept.
            accounts.sort_by_key(|account| (account.id == oldest.address.account, &account.id));
            let by_channel: BTreeMap<_, _> =
                accounts.into_iter().map(|account| (account.id.channel(), account)).collect();
            for account in by_channel.values() {
                self.outbound.tell_admins(account, oldest.request, &text, &mut batch);
            }
        }
        self.journal.commit(batch).await
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        lock(&self.0.watched).remove(&self.1);
        // A turn may have begun to wait just as the task was ending.
        self.0.look();
    }
}

/// Returns the key of the document which says that the admins know that `models` are out.
fn told_key(models: &Chain) -> String {
    format!("outage:{}", models.names().collect::<Vec<_>>().join(","))
}
