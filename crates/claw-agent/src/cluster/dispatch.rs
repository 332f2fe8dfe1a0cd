//! Takes leases on the work that the store holds, queues that work, and frees the leases when it is done.
//!
//! Only this task touches leases, and it says which to keep rather than which to free. So one that was taken by a call
//! whose answer was lost is freed by the next round.

use std::{
    collections::{HashMap, HashSet},
    hash::Hash,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use claw_protocol::{Address, AgentId};
use claw_store::{Lease, OpenJob, PartKey, SessionKey, Standing, StoreError};
use futures::future::try_join;
use tokio::time::{Instant, sleep};

use super::{Cluster, peers, relay};
use crate::{core::Core, lane, lock, outbox};

/// A round is followed by a pause of three times its length, up to this. Under load each then serves many messages.
const MAX_PAUSE: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_millis(250);
/// How often the timers that other nodes have set are looked at.
const TIMERS_EVERY: Duration = Duration::from_millis(500);

struct Dispatcher<'a> {
    core: &'a Arc<Core>,
    cluster: &'a Cluster,
    sessions: HashSet<SessionKey>,
    chats: HashSet<Address>,
    /// Whether the store may hold leases of this node that nothing here does.
    has_spare: bool,
}

/// Returns when the node has been evicted.
pub(crate) async fn serve(core: Arc<Core>) {
    let Some(cluster) = &core.cluster else { return };
    // A round may be waiting for a connection that a fenced task is first in line for.
    tokio::select! {
        () = cluster.node.gone() => {}
        () = dispatch(&core, cluster) => {}
    }
    core.evicted();
}

async fn dispatch(core: &Arc<Core>, cluster: &Cluster) {
    let (sessions, chats) = Default::default();
    let mut dispatcher = Dispatcher { core, cluster, sessions, chats, has_spare: false };
    let (mut timers_seen, mut has_failed) = (Instant::now(), false);
    loop {
        let (rung, began) = (lock(&cluster.rung).take(), Instant::now());
        let result = match cluster.node.standing() {
            Standing::Good => dispatcher.round().await,
            Standing::Unreachable(why) | Standing::Lapsed(why) => Err(StoreError::Unavailable(why)),
            _ => Err(StoreError::Evicted),
        };
        drop(rung);
        match &result {
            Ok(()) if has_failed => core.store_works(),
            Ok(()) => {}
            Err(StoreError::Evicted) => return,
            Err(error) => core.store_failed(error),
        }
        has_failed = result.is_err();
        if has_failed {
            dispatcher.has_spare = true;
            sleep(RETRY).await;
            continue;
        }
        if timers_seen.elapsed() >= TIMERS_EVERY {
            timers_seen = Instant::now();
            core.timers.ring(core, core.clock.now());
        }
        sleep(MAX_PAUSE.min(3 * began.elapsed())).await;
        tokio::select! {
            () = cluster.node.news() => {}
            () = cluster.wake.notified() => {}
        }
    }
}

impl Dispatcher<'_> {
    async fn round(&mut self) -> Result<(), StoreError> {
        let core = self.core;
        peers::exchange(core, self.cluster);
        self.free().await?;
        // What is listed may be done by the time its lease is taken, so each queue reads its items again.
        let (mut jobs, mut parts) =
            try_join(core.store.open_jobs(), core.store.open_parts()).await?;
        core.left_for_newer.remove_from(&mut jobs, &mut parts);
        let mut backlog = HashMap::new();
        jobs.iter().for_each(|job| *backlog.entry(job.session.clone()).or_default() += 1);
        *lock(&self.cluster.backlog) = backlog;
        self.take_parts(parts).await?;
        if !core.draining.is_cancelled() {
            self.take_jobs(&jobs).await?;
        }
        for job in jobs.iter().filter(|job| job.stopped && self.sessions.contains(&job.session)) {
            lane::stop(core, &job.session, job.id);
        }
        self.grant_claims().await?;
        relay::take_calls(core).await
    }

    async fn free(&mut self) -> Result<(), StoreError> {
        let kept: Vec<_> = {
            let (core, mut claims) = (self.core, lock(&self.cluster.claims));
            let before = self.sessions.len() + self.chats.len() + claims.len();
            self.sessions.retain(|session| core.lanes.len(session) > 0);
            self.chats.retain(|chat| core.outbox.len(chat) > 0);
            claims.retain(|claim| claim.holder.strong_count() > 0);
            self.has_spare |= self.sessions.len() + self.chats.len() + claims.len() < before;
            let granted = claims
                .iter()
                .filter(|claim| claim.waiter.is_none())
                .map(|claim| claim.lease.clone());
            granted
                .chain(self.sessions.iter().map(Lease::session))
                .chain(self.chats.iter().map(Lease::chat))
                .collect()
        };
        if self.has_spare {
            self.cluster.node.keep_only(kept).await?;
            self.has_spare = false;
        }
        Ok(())
    }

    /// With no connection anywhere, any node takes a chat, so that its parts can expire.
    async fn take_parts(&mut self, mut parts: Vec<(PartKey, Address)>) -> Result<(), StoreError> {
        let (core, setup) = (self.core, self.core.setup());
        parts.retain(|(_, Address { account, .. })| {
            setup.answers_for(account)
                && !core.is_handing_over()
                && !core.is_elsewhere(account, setup.accounts.get(account).map(|it| &**it))
        });
        let wanted = parts.iter().map(|(_, chat)| chat).filter(|chat| !self.chats.contains(chat));
        let taken = self.acquire(wanted.cloned().collect(), Lease::chat, u32::MAX).await?;
        self.chats.extend(taken);
        let _queueing = lock(&self.cluster.queueing);
        for (key, chat) in parts.iter().filter(|(_, chat)| self.chats.contains(chat)) {
            outbox::push(core, chat, *key, None);
        }
        Ok(())
    }

    async fn take_jobs(&mut self, jobs: &[OpenJob]) -> Result<(), StoreError> {
        let core = self.core;
        let room = core.setup().slots.1.saturating_sub(self.sessions.len() as u32);
        let wanted = jobs.iter().filter(|job| self.wants(job));
        let taken = self
            .acquire(wanted.map(|job| job.session.clone()).collect(), Lease::session, room)
            .await?;
        if !taken.is_empty() {
            // This node's parts must come after the last holder's, whatever the two clocks say.
            core.ids.observe(core.store.newest_id().await?);
        }
        self.sessions.extend(taken.iter().cloned());
        let is_crowded = taken.len() >= room as usize && jobs.iter().any(|job| self.wants(job));
        self.cluster.is_crowded.store(is_crowded, Ordering::Relaxed);
        let _queueing = lock(&self.cluster.queueing);
        // A lane that has made way during this round is not started again.
        let goes_on =
            |session| !is_crowded || core.lanes.len(session) > 0 || taken.contains(session);
        for job in
            jobs.iter().filter(|job| self.sessions.contains(&job.session) && goes_on(&job.session))
        {
            lane::push(core, &job.session, job.id, None);
        }
        Ok(())
    }

    fn wants(&self, job: &OpenJob) -> bool {
        !self.sessions.contains(&job.session) && self.suits(job)
    }

    /// A turn is left to another node if that has its agent or account and this one lacks it, as during a change of
    /// config, or if the turn is to be shown as it is written and the connection is there.
    fn suits(&self, OpenJob { session, address, .. }: &OpenJob) -> bool {
        let setup = self.core.setup();
        let account = setup.accounts.get(&address.account).map(|it| &**it);
        let agent = AgentId::from(session.as_str().split(':').next().unwrap_or_default());
        let needs_connection =
            account.is_none_or(|it| it.adapter.previews(&address.chat).is_some());
        setup.answers_for(&address.account)
            && !(needs_connection && self.core.is_elsewhere(&address.account, account))
            && (setup.agents.contains_key(&agent)
                || !self.cluster.peers.borrow().agents.contains(&agent))
    }

    async fn grant_claims(&mut self) -> Result<(), StoreError> {
        let claims = &self.cluster.claims;
        let wanted = lock(claims)
            .iter()
            .filter(|it| it.waiter.is_some())
            .map(|it| it.lease.clone())
            .collect();
        for lease in self.acquire(wanted, Lease::clone, u32::MAX).await? {
            let mut claims = lock(claims);
            let waiter =
                claims.iter_mut().find(|it| it.lease == lease).and_then(|it| it.waiter.take());
            // If the task has stopped waiting, its claim goes in the next round.
            _ = waiter.map(|waiter| waiter.send(()));
        }
        Ok(())
    }

    /// Returns those of `wanted`, in which a name may repeat, whose leases were taken.
    async fn acquire<T: Clone + Eq + Hash>(
        &self,
        mut wanted: Vec<T>,
        lease: fn(&T) -> Lease,
        limit: u32,
    ) -> Result<Vec<T>, StoreError> {
        let mut seen = HashSet::new();
        wanted.retain(|it| limit > 0 && seen.insert(it.clone()));
        if !wanted.is_empty() {
            let taken =
                self.cluster.node.acquire(wanted.iter().map(lease).collect(), limit).await?;
            let taken: HashSet<_> = taken.into_iter().collect();
            wanted.retain(|it| taken.contains(&lease(it)));
        }
        Ok(wanted)
    }
}
