//! Decides when notes are taken. A cursor in the stored log marks what has none, so a crash or a failure loses nothing.

use std::time::Duration;

use claw_memory::Scope;
use claw_protocol::transcript::Entry;
use claw_store::{Batch, Id, Logged, Session, SessionKey, StoreError};

use super::{Memories, MemoryTimer, summariser::Summariser, summary};
use crate::{
    clock::later,
    context::TurnContext,
    journal::Journal,
    setup::{Agent, Setup},
};

/// After a conversation has been silent for this long, the part of it that has no notes gets them.
const SILENCE: Duration = Duration::from_secs(1800);

/// The part of a session that has no notes yet.
#[derive(Clone, Copy)]
pub(crate) struct Unnoted {
    /// The position in the log at which it starts.
    start: u64,
    rounds: usize,
    /// The request that wrote its last entry, if it has any.
    last_request: Option<Id>,
}

impl Unnoted {
    pub(crate) fn of(session: &Session) -> Self {
        let noted_in_window = session.noted.saturating_sub(session.start) as usize;
        let entries = session.window.get(noted_in_window..).unwrap_or_default();
        Self {
            start: session.noted,
            rounds: entries.iter().filter(|logged| ends_round(logged)).count(),
            last_request: entries.last().map(|logged| logged.request),
        }
    }

    /// Adds to `batch` the timer that the round of `turn` calls for. `window_start` is where the window begins now.
    pub(crate) fn add_round(self, turn: TurnContext<'_>, window_start: u64, batch: &mut Batch) {
        let now = turn.journal.now();
        // A recent round has left a timer that is still to fire. If its id is ahead of the clock, that is true as well.
        let has_timer = self.last_request.is_some_and(|last| later(last.time(), SILENCE) > now);
        if self.rounds + 1 >= batch_rounds(turn.agent) || self.start < window_start {
            take_notes_now(turn.journal, turn.session, batch);
        } else if !has_timer {
            batch.set_timer(check_timer(turn.session).at(later(now, SILENCE)));
        }
    }
}

/// Adds to `batch` a timer that has the session's due notes taken at once.
pub(crate) fn take_notes_now(journal: &Journal, session: &SessionKey, batch: &mut Batch) {
    let timer = MemoryTimer::Notes { session: session.clone(), is_due: true };
    batch.set_timer(timer.at(journal.now()));
}

impl Memories {
    /// Takes notes while any are due and all goes well, and leaves a timer for the rest.
    pub(super) async fn take_due_notes(&self, session: &SessionKey) -> Result<(), StoreError> {
        let setup = self.setup.get();
        let Some((agent, scope)) = owner(&setup, session) else { return Ok(()) };
        let summariser = Summariser::new(self, &setup, agent, session, scope);
        // The end of the log when the timer was last set.
        let mut timer_set_at = None;
        while !self.supervisor.draining.is_cancelled() {
            let stored = self.journal.read(|store| store.session(session)).await?;
            // A round that ended while the timer was being set may have had its own timer overwritten. So the log is
            // read once more after that, and the work ends only if it has not grown.
            if timer_set_at.replace(stored.end()) == Some(stored.end()) {
                break;
            }
            let unnoted = Unnoted::of(&stored);
            let silent_from = match unnoted.last_request {
                Some(request) => Some(later(self.journal.received_at(request).await?, SILENCE)),
                None => None,
            };
            let now = self.journal.now();
            let is_silent = silent_from.is_some_and(|time| time <= now);
            let is_due = unnoted.rounds >= batch_rounds(agent)
                || unnoted.start < stored.start
                || (unnoted.rounds > 0 && is_silent);
            if is_due && summariser.take_batch(&stored).await? {
                timer_set_at = None;
                continue;
            }
            let timer = check_timer(session);
            let mut batch = Batch::default();
            match silent_from.filter(|_| !is_silent) {
                _ if is_due => batch.set_timer(timer.at(later(self.journal.now(), SILENCE))),
                Some(time) => batch.set_timer(timer.at(time)),
                None => batch.clear_timer(timer.key()),
            }
            self.journal.commit(batch).await?;
        }
        Ok(())
    }
}

/// Returns the agent of a session, and the scope that takes its notes.
pub(super) fn owner<'a>(setup: &'a Setup, session: &SessionKey) -> Option<(&'a Agent, Scope)> {
    let agent = setup.agents.get(&session.agent())?;
    Some((agent, agent.write_scope(&session.address()?)))
}

/// Adds to `batch` the deletion of all that is kept about a session's notes.
pub(super) fn abandon(session: &SessionKey, batch: &mut Batch) {
    batch.delete(progress_key(session));
    summary::erase(session, batch);
    batch.clear_timer(check_timer(session).key());
}

pub(super) fn ends_round(logged: &Logged) -> bool {
    matches!(&logged.entry, Entry::Assistant(answer) if answer.calls.is_empty())
}

/// Returns the key of the document that says how far a batch of notes has got.
pub(super) fn progress_key(session: &SessionKey) -> String {
    format!("notes:{session}")
}

/// Returns the timer for a later look at whether the session needs notes.
fn check_timer(session: &SessionKey) -> MemoryTimer {
    MemoryTimer::Notes { session: session.clone(), is_due: false }
}

fn batch_rounds(agent: &Agent) -> usize {
    agent.config.settings.memory.batch_rounds as usize
}
