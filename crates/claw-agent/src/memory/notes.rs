//! When notes are taken. What has none is a cursor into the stored log, so a crash or a failure loses nothing.

use std::{sync::Arc, time::Duration};

use claw_memory::Scope;
use claw_protocol::{Address, AgentId, transcript::Entry};
use claw_store::{Batch, Logged, Session, SessionKey, StoreError};
use jiff::Timestamp;

use super::scribe::Scribe;
use crate::{agent::Agent, clock::later, core::Core, setup::Setup, timers::Alarm};

/// After this long without a word, what has no notes gets them.
const SILENCE: Duration = Duration::from_secs(1800);

/// What a turn needs to know about its session's notes.
#[derive(Clone, Copy)]
pub(crate) struct Backlog {
    noted: u64,
    rounds: usize,
    last: Option<Timestamp>,
}

impl Backlog {
    pub(crate) fn of(session: &Session) -> Self {
        let unnoted =
            session.window.iter().skip(session.noted.saturating_sub(session.start) as usize);
        let (rounds, last) =
            (unnoted.clone().filter(|logged| ends_round(logged)).count(), unnoted.last());
        Self { noted: session.noted, rounds, last: last.map(|logged| logged.request.time()) }
    }

    /// Adds to `batch` the timer that one more round calls for. `start` is where the window begins now.
    pub(crate) fn add_round(
        self,
        core: &Core,
        agent: &Agent,
        session: &SessionKey,
        start: u64,
        batch: &mut Batch,
    ) {
        let now = core.clock.now();
        if self.rounds + 1 >= agent.config.settings.memory.batch_rounds as usize
            || self.noted < start
        {
            take_now(core, session, batch);
        } else if self.last.is_none_or(|last| later(last, SILENCE) <= now) {
            batch.set_timer(
                Alarm::Notes { session: session.clone(), is_due: false }.at(later(now, SILENCE)),
            );
        }
    }
}

pub(crate) fn take_now(core: &Core, session: &SessionKey, batch: &mut Batch) {
    batch.set_timer(Alarm::Notes { session: session.clone(), is_due: true }.at(core.clock.now()));
}

/// Returns the agent of a session, and the scope that takes its notes.
pub(crate) fn scope_of<'a>(setup: &'a Setup, session: &SessionKey) -> Option<(&'a Agent, Scope)> {
    let (agent, address) = session.as_str().split_once(':')?;
    let agent = setup.agents.get(&AgentId::from(agent))?;
    Some((
        agent,
        agent
            .config
            .settings
            .memory
            .isolation
            .writes(&agent.config.id, &address.parse::<Address>().ok()?),
    ))
}

/// Adds to `batch` the deletion of all that is kept about a session's notes.
pub(super) fn abandon(session: &SessionKey, batch: &mut Batch) {
    batch.delete(progress_key(session));
    batch.clear_timer(Alarm::Notes { session: session.clone(), is_due: false }.key());
}

/// Takes notes while any are due and all goes well, and leaves a timer for the rest.
pub(super) async fn catch_up(core: &Arc<Core>, session: &SessionKey) -> Result<(), StoreError> {
    let (setup, alarm) = (core.setup(), Alarm::Notes { session: session.clone(), is_due: false });
    let Some((agent, scope)) = scope_of(&setup, session) else { return Ok(()) };
    let scribe = Scribe::new(core, &setup, agent, session, scope);
    let mut settled_at = None;
    while !core.draining.is_cancelled() {
        let stored = core.retrying(|store| store.session(session)).await?;
        // A round that ended while the timer was being set may have had its own timer overwritten, hence the second look.
        if settled_at.replace(stored.end()) == Some(stored.end()) {
            break;
        }
        let (Backlog { noted, rounds, last }, now) = (Backlog::of(&stored), core.clock.now());
        let quiet_from = last.map(|last| later(last, SILENCE));
        let is_due = rounds >= agent.config.settings.memory.batch_rounds as usize
            || noted < stored.start
            || rounds > 0 && quiet_from.is_some_and(|time| time <= now);
        if is_due && scribe.take_batch(&stored).await? {
            settled_at = None;
            continue;
        }
        let mut batch = Batch::default();
        match quiet_from.filter(|time| *time > now) {
            _ if is_due => batch.set_timer(alarm.at(later(core.clock.now(), SILENCE))),
            Some(time) => batch.set_timer(alarm.at(time)),
            None => batch.clear_timer(alarm.key()),
        }
        core.commit(batch).await?;
    }
    Ok(())
}

pub(super) fn ends_round(logged: &Logged) -> bool {
    matches!(&logged.entry, Entry::Assistant(answer) if answer.calls.is_empty())
}

pub(super) fn progress_key(session: &SessionKey) -> String {
    format!("notes:{session}")
}
