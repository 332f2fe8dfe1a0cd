//! Takes leases on the work that the store holds, queues that work, and frees the leases when it is done.
//!
//! Only this task touches leases, and it tells the store which to keep rather than which to free. So if the answer to a
//! call that took a lease is lost, the next round frees that lease.

use std::{
    collections::{HashMap, HashSet},
    hash::Hash,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use claw_protocol::Address;
use claw_store::{Lease, OpenJob, PartKey, SessionKey, Standing, StoreError};
use futures::future::try_join;
use tokio::time::{Instant, sleep};

use super::{Cluster, peers, relay};
use crate::{dispatch::Dispatch as _, setup::Account, sync::lock, workers::Item};

/// Names this task in the record of a panic.
pub(super) const PLACE: &str = "sharing work between nodes";

/// A round is followed by a pause of three times its length, up to this. Under load, one round then serves many messages.
const MAX_PAUSE: Duration = Duration::from_millis(100);
/// The pause after a round that failed.
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// How many of the oldest open jobs a round reads. It reads more only if those leave the node with room.
const FIRST_PAGE: u32 = 512;
/// How often all open jobs are read in any case, to count each session's backlog and to find stopped ones.
const FULL_READ_EVERY: Duration = Duration::from_secs(1);

/// The leases that this node holds for its queues.
struct Rounds<'a> {
    cluster: &'a Cluster,
    sessions: HashSet<SessionKey>,
    chats: HashSet<Address>,
    /// Whether the store may have leases for this node that nothing here uses.
    has_unused_leases: bool,
    next_full_read: Instant,
}

/// Runs rounds until the node is evicted, and then halts the engine.
pub(super) async fn serve(cluster: Arc<Cluster>) {
    let rounds = Rounds {
        cluster: &cluster,
        sessions: HashSet::new(),
        chats: HashSet::new(),
        has_unused_leases: false,
        next_full_read: Instant::now(),
    };
    // A round cannot be relied on to notice. It may be waiting for a database connection that a fenced task is first
    // in line for.
    tokio::select! {
        () = cluster.node.gone() => {}
        () = rounds.repeat() => {}
    }
    cluster.journal.evicted();
}

impl Rounds<'_> {
    async fn repeat(mut self) {
        let cluster = self.cluster;
        let mut has_failed = false;
        loop {
            let unseen_work = lock(&cluster.unseen_work).take();
            let began = Instant::now();
            let result = cluster.supervisor.catch(PLACE, self.round()).await;
            drop(unseen_work);
            match &result {
                Ok(Ok(())) if has_failed => cluster.journal.store_works(),
                Ok(Err(StoreError::Evicted)) => return,
                Ok(Err(error)) => cluster.journal.store_failed(error),
                Ok(Ok(())) | Err(_) => {}
            }
            has_failed = !matches!(result, Ok(Ok(())));
            if has_failed {
                self.has_unused_leases = true;
                sleep(RETRY_PAUSE).await;
                continue;
            }
            sleep(MAX_PAUSE.min(3 * began.elapsed())).await;
            tokio::select! {
                () = cluster.node.news() => {}
                () = cluster.wake.notified() => {}
                () = cluster.queues.lanes.any_ended() => {}
                () = cluster.queues.outbox.any_ended() => {}
            }
        }
    }

    async fn round(&mut self) -> Result<(), StoreError> {
        let cluster = self.cluster;
        match cluster.node.standing() {
            Standing::Good => {}
            Standing::Unreachable(why) | Standing::Lapsed(why) => {
                return Err(StoreError::Unavailable(why));
            }
            _ => return Err(StoreError::Evicted),
        }
        peers::exchange(cluster);
        self.free_unused_leases().await?;

        // What is listed here may be done by the time its lease is taken, so the queues read each item again.
        let store = &cluster.journal.store;
        let mut limit = if Instant::now() < self.next_full_read { FIRST_PAGE } else { u32::MAX };
        loop {
            let (mut jobs, mut parts) =
                try_join(store.oldest_open_jobs(limit), store.open_parts()).await?;
            let is_whole = jobs.len() < limit as usize;
            cluster.queues.left_for_newer.remove_from(&mut jobs, &mut parts);
            if is_whole {
                self.count_backlog(&jobs);
            }
            self.take_parts(parts).await?;
            if !cluster.supervisor.draining.is_cancelled() {
                self.take_jobs(&jobs).await?;
            }
            for job in jobs.iter().filter(|job| job.stopped && self.sessions.contains(&job.session))
            {
                cluster.queues.stop(&job.session, job.id);
            }
            if is_whole || cluster.is_crowded.load(Ordering::Relaxed) {
                break;
            }
            // The longer list starts from the oldest job again. Pages that were read at different moments could miss a
            // job, and its session would then be answered out of order.
            limit = limit.saturating_mul(4);
        }
        self.grant_claims().await?;
        relay::take_calls(cluster).await
    }

    /// Records how many jobs each session has. `jobs` are all that are open.
    fn count_backlog(&mut self, jobs: &[OpenJob]) {
        let mut backlog = HashMap::new();
        for job in jobs {
            *backlog.entry(job.session.clone()).or_default() += 1;
        }
        *lock(&self.cluster.backlog) = backlog;
        self.next_full_read = Instant::now() + FULL_READ_EVERY;
    }

    async fn free_unused_leases(&mut self) -> Result<(), StoreError> {
        let in_use = self.leases_in_use();
        if self.has_unused_leases {
            self.cluster.node.keep_only(in_use).await?;
            self.has_unused_leases = false;
        }
        Ok(())
    }

    /// Forgets the leases whose queues have ended or whose guards are gone, and returns the rest.
    fn leases_in_use(&mut self) -> Vec<Lease> {
        let queues = &self.cluster.queues;
        let mut claims = lock(&self.cluster.claims);
        let before = self.sessions.len() + self.chats.len() + claims.len();
        self.sessions.retain(|session| queues.lanes.len(session) > 0);
        self.chats.retain(|chat| queues.outbox.len(chat) > 0);
        claims.retain(|claim| claim.holder.strong_count() > 0);
        self.has_unused_leases |= self.sessions.len() + self.chats.len() + claims.len() < before;

        let granted = claims.iter().filter(|claim| claim.waiter.is_none());
        granted
            .map(|claim| claim.lease.clone())
            .chain(self.sessions.iter().map(Lease::session))
            .chain(self.chats.iter().map(Lease::chat))
            .collect()
    }

    /// If no node has an account's connection, any node takes its chats, so that their parts can expire.
    async fn take_parts(&mut self, mut parts: Vec<(PartKey, Address)>) -> Result<(), StoreError> {
        let cluster = self.cluster;
        let setup = cluster.setup.get();
        parts.retain(|(_, Address { account, .. })| {
            let here = setup.accounts.get(account).map(Arc::as_ref);
            setup.is_responsible_for(account)
                && !cluster.is_handing_over()
                && !cluster.has_connection_elsewhere(account, here)
        });
        let wanted = parts.iter().map(|(_, chat)| chat).filter(|chat| !self.chats.contains(chat));
        let taken = self.acquire(wanted.cloned().collect(), Lease::chat, u32::MAX).await?;
        self.chats.extend(taken);

        let _refilling = cluster.queues.outbox.refilling();
        for (key, chat) in parts.iter().filter(|(_, chat)| self.chats.contains(chat)) {
            cluster.queues.outbox.push(chat, *key, Item::Stored);
        }
        Ok(())
    }

    async fn take_jobs(&mut self, jobs: &[OpenJob]) -> Result<(), StoreError> {
        let cluster = self.cluster;
        let lanes = &cluster.queues.lanes;
        let room = cluster.setup.get().max_turns.saturating_sub(self.sessions.len() as u32);
        let wanted = jobs.iter().filter(|job| self.wants(job)).map(|job| job.session.clone());
        let mut taken = self.acquire(wanted.collect(), Lease::session, room).await?;
        // A stopped job needs no room. `/forget` may be waiting for it in the lane that fills this node.
        let stopped = jobs
            .iter()
            .filter(|job| job.stopped && !taken.contains(&job.session) && self.wants(job));
        let stopped = stopped.map(|job| job.session.clone()).collect();
        taken.extend(self.acquire(stopped, Lease::session, u32::MAX).await?);
        if !taken.is_empty() {
            // This node's parts must sort after those of the last holder, whatever the two clocks say.
            cluster.journal.observe_id(cluster.journal.store.newest_id().await?);
        }
        self.sessions.extend(taken.iter().cloned());
        let is_crowded = taken.len() >= room as usize && jobs.iter().any(|job| self.wants(job));
        cluster.is_crowded.store(is_crowded, Ordering::Relaxed);

        let _refilling = lanes.refilling();
        for OpenJob { session, id, .. } in jobs {
            // A lane that was given up during this round is not started again.
            let goes_on = !is_crowded || lanes.len(session) > 0 || taken.contains(session);
            if self.sessions.contains(session) && goes_on {
                lanes.push(session, *id, Item::Stored);
            }
        }
        Ok(())
    }

    /// Returns whether this node should try for the lease of the job's session.
    ///
    /// It leaves a turn to another node if only that one has the agent or the account, as during a change of config.
    /// It also does so if the answer is to be shown as it is written, and the connection is there.
    fn wants(&self, job: &OpenJob) -> bool {
        if self.sessions.contains(&job.session) {
            return false;
        }
        let Address { account: id, chat } = &job.address;
        let setup = self.cluster.setup.get();
        let account = setup.accounts.get(id).map(Arc::as_ref);
        // If the adapter panics here, the turn is taken and fails by itself, and the round goes on.
        let has_previews = |here: &Account| {
            let ask = || here.adapter.previews(chat).is_some();
            self.cluster.supervisor.catch_call(PLACE, ask).unwrap_or(false)
        };
        let needs_connection = account.is_none_or(has_previews);
        let lacks_connection =
            needs_connection && self.cluster.has_connection_elsewhere(id, account);
        let agent = job.session.agent();
        let lacks_agent = !setup.agents.contains_key(&agent)
            && self.cluster.peers.borrow().agents.contains(&agent);
        setup.is_responsible_for(id) && !lacks_connection && !lacks_agent
    }

    async fn grant_claims(&mut self) -> Result<(), StoreError> {
        let claims = &self.cluster.claims;
        let wanted = lock(claims)
            .iter()
            .filter(|claim| claim.waiter.is_some())
            .map(|claim| claim.lease.clone())
            .collect();
        for lease in self.acquire(wanted, Lease::clone, u32::MAX).await? {
            let mut claims = lock(claims);
            let claim = claims.iter_mut().find(|claim| claim.lease == lease);
            if let Some(waiter) = claim.and_then(|claim| claim.waiter.take()) {
                // If the task has stopped waiting, the next round drops its claim.
                _ = waiter.send(());
            }
        }
        Ok(())
    }

    /// Takes the leases of up to `limit` of `wanted`, in which a name may repeat, and returns the names that it got.
    async fn acquire<T: Clone + Eq + Hash>(
        &self,
        mut wanted: Vec<T>,
        lease: fn(&T) -> Lease,
        limit: u32,
    ) -> Result<Vec<T>, StoreError> {
        if wanted.is_empty() || limit == 0 {
            return Ok(Vec::new());
        }
        let mut seen = HashSet::new();
        wanted.retain(|name| seen.insert(name.clone()));
        let taken = self.cluster.node.acquire(wanted.iter().map(lease).collect(), limit).await?;
        let taken: HashSet<_> = taken.into_iter().collect();
        wanted.retain(|name| taken.contains(&lease(name)));
        Ok(wanted)
    }
}
