//! A scheduled job, and the timer that holds it.

use std::sync::Arc;

use claw_protocol::{Address, AgentId, Event, Sender};
use claw_store::{Grant, Id, Ids, Timer};
use jiff::{Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};

use super::{
    CronError, When,
    schedule::{next_in_step, occurrence},
};
use crate::{journal::placeholder_event, text::quoted};

/// The keys of all the jobs' timers start with this.
pub(super) const PREFIX: &str = "job:";
const MAX_PROMPT_BYTES: usize = 4000;

/// A stored job.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CronJob {
    /// Its name.
    pub id: Id,
    /// The agent that takes its turns.
    pub agent: AgentId,
    /// What the agent is told, or the text to post.
    pub prompt: String,
    /// Whether `prompt` is posted as it is, without a model.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_text: bool,
    /// When it is next due.
    pub next: Timestamp,
    /// Its five cron fields, if those say when it is due again.
    pub expr: Option<String>,
    /// The seconds between its occurrences, if it has a fixed interval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub every_s: Option<u64>,
    /// The IANA time zone that `expr` is read in.
    pub timezone: String,
    /// The message that made it, which says in which chat it runs and with whose rights.
    pub origin: Arc<Event>,
    /// The most that its turns may do.
    pub(super) grant: Grant,
    /// Fields that only a newer release knows, which must survive each occurrence.
    #[serde(flatten)]
    unknown: serde_json::Map<String, serde_json::Value>,
}

/// Who makes a job, and with which rights.
pub(crate) struct Maker {
    pub(crate) agent: AgentId,
    pub(crate) origin: Arc<Event>,
    pub(crate) grant: Grant,
}

/// What a timer of this module holds. This is stored, so its names must not change.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CronTimer {
    /// The next occurrence of a job.
    Job(Box<CronJob>),
    /// The same for a job with an interval or a text. A release that knows neither leaves it alone, under this name.
    ExtendedJob(Box<CronJob>),
}

impl CronTimer {
    pub(crate) fn into_job(self) -> CronJob {
        let (Self::Job(job) | Self::ExtendedJob(job)) = self;
        *job
    }
}

impl CronJob {
    /// Returns whose rights a job has that the operator makes for the chat `to`: in a private chat that person's, and in
    /// a group those of an ordinary member.
    pub fn default_creator(to: &Address) -> Sender {
        Sender::new(if to.chat.is_private() { to.chat.id.as_str() } else { "operator" }, "")
    }

    /// A job that the operator makes, which runs at `address` with the rights that `maker` has there at the time.
    ///
    /// # Errors
    ///
    /// Fails with [`CronError::Invalid`] if the prompt, the time or the time zone cannot be used.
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
        let mut origin = placeholder_event(&agent, address, id, now);
        origin.sender = maker;
        let maker = Maker { agent, origin: origin.into(), grant: Grant::unlimited() };
        Self::made_by(maker, id, prompt, when, timezone, now)
    }

    pub(crate) fn made_by(
        maker: Maker,
        id: Id,
        prompt: &str,
        when: &When,
        timezone: &str,
        now: Timestamp,
    ) -> Result<Self, CronError> {
        check_prompt(prompt)?;
        let zone = TimeZone::get(timezone)
            .map_err(|_| CronError::Invalid(format!("`{timezone}` is not an IANA time zone")))?;
        let (expr, every_s) = match when {
            When::Expr(expr) => (Some(expr.clone()), None),
            When::Every(interval) => (None, Some(interval.as_secs())),
            When::In(_) | When::At(_) => (None, None),
        };
        Ok(Self {
            id,
            agent: maker.agent,
            prompt: prompt.into(),
            next: when.first_time(&zone, now).map_err(CronError::Invalid)?,
            expr,
            every_s,
            is_text: false,
            timezone: timezone.into(),
            origin: maker.origin,
            grant: maker.grant,
            unknown: serde_json::Map::new(),
        })
    }

    /// Returns the job with another prompt. Its chat and its rights stay.
    ///
    /// # Errors
    ///
    /// Fails with [`CronError::Invalid`] if the prompt cannot be used.
    pub fn reworded(self, prompt: &str) -> Result<Self, CronError> {
        check_prompt(prompt)?;
        Ok(Self { prompt: prompt.into(), ..self })
    }

    /// Returns the job with another schedule. Its chat and its rights stay.
    ///
    /// # Errors
    ///
    /// Fails with [`CronError::Invalid`] if the time or the time zone cannot be used.
    pub fn rescheduled(
        self,
        when: &When,
        timezone: &str,
        now: Timestamp,
    ) -> Result<Self, CronError> {
        let maker = Maker { agent: self.agent, origin: self.origin, grant: self.grant };
        let job = Self::made_by(maker, self.id, &self.prompt, when, timezone, now)?;
        Ok(Self { is_text: self.is_text, unknown: self.unknown, ..job })
    }

    /// Returns the job in one line: its id, when it is due, and its prompt.
    pub fn summary(&self) -> String {
        let zone = TimeZone::get(&self.timezone).unwrap_or(TimeZone::UTC);
        let time = zone.to_datetime(self.next).strftime("%Y-%m-%d %H:%M:%S");
        let repeats = self.expr.as_ref().map(|expr| format!(", then by `{expr}`"));
        let interval = self.every_s.map(|seconds| format!(", then every {seconds} s"));
        let repeats = repeats.or(interval).unwrap_or_default();
        let posts = if self.is_text { " posts" } else { "" };
        let prompt = quoted(&self.prompt, 200);
        format!("{} at {time} {}{repeats}:{posts} {prompt}", self.id, self.timezone)
    }

    claw_protocol::setters! {
        set with_is_text(is_text: bool);
    }

    /// Returns when the job is first due after `time`, or `None` if it is due only once.
    pub(super) fn due_after(
        &self,
        zone: &TimeZone,
        time: Timestamp,
    ) -> Option<Result<Timestamp, String>> {
        let by_fields = self.expr.as_ref().map(|expr| occurrence(expr, zone, time));
        by_fields.or_else(|| self.every_s.map(|seconds| Ok(next_in_step(self.next, seconds, time))))
    }

    /// Returns whether the operator made the job, so that it goes back to nobody's message.
    pub(crate) fn is_the_operators(&self) -> bool {
        self.origin.message().is_some_and(|message| message.segments.is_empty())
    }

    pub(crate) fn belongs_to(&self, agent: &AgentId, address: &Address) -> bool {
        self.agent == *agent && self.origin.address == *address
    }

    /// Returns the timer for the job's next occurrence. A job is stored in no other way.
    pub(super) fn into_timer(self) -> Timer {
        let key = timer_key(self.id);
        let due = self.next;
        let timer = match self.is_text || self.every_s.is_some() {
            true => CronTimer::ExtendedJob(self.into()),
            false => CronTimer::Job(self.into()),
        };
        Timer { key, due, data: serde_json::json!(timer) }
    }
}

fn check_prompt(prompt: &str) -> Result<(), CronError> {
    if prompt.trim().is_empty() || prompt.len() > MAX_PROMPT_BYTES {
        return Err(CronError::Invalid(format!(
            "the prompt must have from 1 to {MAX_PROMPT_BYTES} bytes"
        )));
    }
    Ok(())
}

pub(crate) fn timer_key(job: Id) -> String {
    format!("{PREFIX}{job}")
}
