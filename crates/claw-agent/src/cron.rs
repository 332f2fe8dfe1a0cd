//! Jobs whose prompt becomes a turn, once or again and again, in the chat that made them.

use std::{sync::Arc, time::Duration};

use claw_protocol::{Address, AgentId, Event, Sender};
use claw_store::{
    Batch, Cause, Followup, Grant, Id, Ids, Job, Outcome, SessionKey, Store, StoreError, Verdict,
};
use croner::parser::{CronParser, Seconds};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{clock::later, core::Core, errand, text::defuse, timers::Alarm};

/// The most jobs of one agent in one chat, and in all.
const PER_CHAT: usize = 20;
const IN_ALL: u32 = 2000;
const MAX_PROMPT_BYTES: usize = 4000;
/// An occurrence is skipped while this much waits in its chat, so that a job cannot pile up behind a dead connection.
const BACKLOG: usize = 50;
const PREFIX: &str = "job:";

/// A stored job.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CronJob {
    /// Its name.
    pub id: Id,
    /// The agent that takes its turns.
    pub agent: AgentId,
    /// What the agent is told.
    pub prompt: String,
    /// When it is next due.
    pub next: Timestamp,
    /// Its five cron fields, unless it is due only once.
    pub expr: Option<String>,
    /// The IANA time zone that `expr` is read in.
    pub timezone: String,
    /// The message that made it, which says in which chat it runs and with whose rights.
    pub origin: Arc<Event>,
    grant: Grant,
    /// Fields that only a newer release knows, which must survive each occurrence.
    #[serde(flatten)]
    unknown: serde_json::Map<String, serde_json::Value>,
}

/// When a job is due.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum When {
    /// Once, after this long.
    In(Duration),
    /// Once, at an ISO 8601 time. Without an offset it is in the job's time zone.
    At(String),
    /// Whenever these five cron fields match.
    Expr(String),
}

/// Why a job was not added.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum CronError {
    /// It cannot work as it is, or there are too many.
    #[error("{0}")]
    Invalid(String),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl CronJob {
    /// A job that the operator makes, which runs at `address` with the rights that `maker` has there at the time.
    pub fn new(
        agent: AgentId,
        address: Address,
        maker: Sender,
        prompt: &str,
        when: &When,
        timezone: &str,
        now: Timestamp,
    ) -> Result<Self, CronError> {
        let id = Ids::after(Id::default()).next(now);
        let mut origin = errand::own_event(&agent, address, id);
        origin.sender = maker;
        Self::made_by(id, agent, (origin.into(), Grant::unlimited()), prompt, when, timezone)
    }

    pub(crate) fn made_by(
        id: Id,
        agent: AgentId,
        (origin, grant): (Arc<Event>, Grant),
        prompt: &str,
        when: &When,
        timezone: &str,
    ) -> Result<Self, CronError> {
        let (invalid, now) = (CronError::Invalid, id.time());
        if prompt.trim().is_empty() || prompt.len() > MAX_PROMPT_BYTES {
            return Err(invalid(format!(
                "the prompt must have from 1 to {MAX_PROMPT_BYTES} bytes"
            )));
        }
        let zone = TimeZone::get(timezone)
            .map_err(|_| invalid(format!("`{timezone}` is not an IANA time zone")))?;
        let (next, expr) = match when {
            When::In(delay) => (later(now, *delay), None),
            When::At(text) => {
                let local = || zone.to_timestamp(text.parse::<DateTime>().ok()?).ok();
                (
                    text.parse().ok().or_else(local).ok_or_else(|| {
                        invalid(format!("`{text}` is not a time like 2027-01-04T08:30"))
                    })?,
                    None,
                )
            }
            When::Expr(expr) => {
                (occurrence(expr, &zone, now).map_err(invalid)?, Some(expr.clone()))
            }
        };
        if next < now || next == Timestamp::MAX {
            return Err(invalid(format!(
                "that time is past or too far off; it is now {}",
                zone.to_datetime(now).strftime("%Y-%m-%dT%H:%M")
            )));
        }
        Ok(Self {
            id,
            agent,
            prompt: prompt.into(),
            next,
            expr,
            timezone: timezone.into(),
            origin,
            grant,
            unknown: serde_json::Map::new(),
        })
    }

    /// Returns the job in one line: its id, when it is due, and its prompt.
    pub fn summary(&self) -> String {
        let time = TimeZone::get(&self.timezone)
            .unwrap_or(TimeZone::UTC)
            .to_datetime(self.next)
            .strftime("%Y-%m-%d %H:%M:%S");
        let repeats =
            self.expr.as_ref().map(|expr| format!(", then by `{expr}`")).unwrap_or_default();
        format!(
            "{} at {time} {}{repeats}: {}",
            self.id,
            self.timezone,
            crate::text::quoted(&self.prompt, 200)
        )
    }

    pub(crate) fn belongs_to(&self, agent: &AgentId, address: &Address) -> bool {
        self.agent == *agent && self.origin.address == *address
    }
}

/// Stores a job. A running engine takes it up at its next [`scan`](crate::Engine::scan).
pub async fn add(store: &dyn Store, job: CronJob) -> Result<(), CronError> {
    let mut batch = Batch::default();
    stage(store, job, &mut batch).await?;
    Ok(store.commit(batch.into()).await.map(drop)?)
}

/// Returns all jobs, the one that is due first first.
pub async fn list(store: &dyn Store) -> Result<Vec<CronJob>, StoreError> {
    let mut jobs = Vec::new();
    for timer in store.timers(PREFIX, IN_ALL).await? {
        match Alarm::deserialize(timer.data) {
            Ok(Alarm::Job(job)) => jobs.push(*job),
            _ => tracing::warn!(
                timer = timer.key,
                "this job is from a newer release, and is not listed"
            ),
        }
    }
    Ok(jobs)
}

/// Removes a job, and returns whether it was there.
pub async fn remove(store: &dyn Store, id: Id) -> Result<bool, StoreError> {
    let mut batch = Batch::default();
    batch.take_timer(key(id));
    match store.commit(batch.into()).await {
        Err(StoreError::Conflict(_)) => Ok(false),
        result => result.map(|_| true),
    }
}

pub(crate) async fn stage(
    store: &dyn Store,
    job: CronJob,
    batch: &mut Batch,
) -> Result<(), CronError> {
    let jobs = list(store).await?;
    if jobs.len() >= IN_ALL as usize
        || jobs.iter().filter(|other| other.belongs_to(&job.agent, &job.origin.address)).count()
            >= PER_CHAT
    {
        return Err(CronError::Invalid(format!(
            "a chat has at most {PER_CHAT} jobs, and all chats {IN_ALL}; remove one first"
        )));
    }
    let due = job.next;
    batch.set_timer(Alarm::Job(job.into()).at(due));
    Ok(())
}

/// Queues the job's turn and moves its timer on, in one commit. Occurrences that were missed are this one.
pub(crate) async fn fire(core: &Arc<Core>, mut job: CronJob) -> Result<(), StoreError> {
    let (now, session, mut batch) =
        (core.clock.now(), SessionKey::new(&job.agent, &job.origin.address), Batch::default());
    let zone =
        TimeZone::get(&job.timezone).map_err(|error| StoreError::Unreadable(error.to_string()))?;
    let local = |time| zone.to_datetime(time).strftime("%Y-%m-%d %a %H:%M");
    let late = if now > later(job.next, Duration::from_secs(120)) {
        format!(" It was due at {}.", local(job.next))
    } else {
        String::new()
    };
    let text = format!(
        "It is {}, and the job {} is due.{late} Do this now: {}",
        local(now),
        job.id,
        defuse(&job.prompt)
    );
    let mut turn = Job::new(core.next_id(), Arc::clone(&job.origin));
    turn.followup =
        Some(Followup::new(job.id, Cause::Reminder, text, Grant { depth: 1, ..job.grant.clone() }));
    let (id, is_stuck) = (
        turn.id,
        core.backlog(&session) + core.outbox.len(&job.origin.address) >= BACKLOG
            && job.expr.is_some(),
    );
    (turn.agent, turn.session) = (Some(job.agent.clone()), Some(session).filter(|_| !is_stuck));
    batch.take_timer(key(job.id));
    batch.accept(turn, Vec::new());
    if is_stuck {
        batch.conclude(id, Verdict::because(Outcome::Ignored, "backlog_full"), Vec::new());
    }
    match job.expr.as_ref().map(|expr| occurrence(expr, &zone, now.max(job.next))) {
        Some(Ok(next)) => {
            job.next = next;
            batch.set_timer(Alarm::Job(job.into()).at(next));
        }
        Some(Err(why)) => tracing::warn!(job = %job.id, "the job ends here: {why}"),
        None => {}
    }
    core.commit(batch).await
}

pub(crate) fn key(id: Id) -> String {
    format!("{PREFIX}{id}")
}

/// Returns the first occurrence after `after`. A time that the clocks pass twice occurs once, and one that they skip
/// occurs when they have jumped.
fn occurrence(expr: &str, zone: &TimeZone, after: Timestamp) -> Result<Timestamp, String> {
    let parser = CronParser::builder().seconds(Seconds::Disallowed).build();
    let cron = parser.parse(expr).map_err(|error| {
        format!("`{expr}` is not five cron fields, such as `30 8 * * *`: {error}")
    })?;
    let after = Timestamp::from_second(after.as_second())
        .map_err(|error| error.to_string())?
        .to_zoned_datetime(zone.clone());
    cron.find_next_occurrence(&after, false)
        .map(|next| next.timestamp())
        .map_err(|_| format!("`{expr}` never occurs"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(expr: &str, zone: &str, after: &str) -> String {
        occurrence(expr, &TimeZone::get(zone).unwrap(), after.parse().unwrap()).unwrap().to_string()
    }

    #[test]
    fn a_job_keeps_to_its_own_zone_and_its_changes_of_clock() {
        assert_eq!(
            next("30 8 * * *", "Asia/Shanghai", "2027-01-04T00:00:00Z"),
            "2027-01-04T00:30:00Z"
        );
        assert_eq!(
            next("30 1 * * *", "America/New_York", "2027-11-07T04:00:00Z"),
            "2027-11-07T05:30:00Z"
        );
        for after in ["2027-11-07T05:30:00.004Z", "2027-11-07T06:10:00Z"] {
            assert_eq!(next("30 1 * * *", "America/New_York", after), "2027-11-08T06:30:00Z");
        }
        assert_eq!(
            next("30 2 * * *", "America/New_York", "2027-03-14T05:00:00Z"),
            "2027-03-14T07:00:00Z"
        );
    }

    #[test]
    fn what_is_no_schedule_is_refused() {
        for expr in ["", "daily", "* * * * * *", "61 * * * *", "0 0 30 2 *"] {
            assert!(occurrence(expr, &TimeZone::UTC, Timestamp::UNIX_EPOCH).is_err(), "{expr}");
        }
    }
}
