//! `cron`: reminders and recurring jobs for this chat.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use async_trait::async_trait;
use claw_protocol::tool::{Caller, Tool, ToolError, ToolSpec, arguments};
use claw_store::{Batch, Id};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::ToolContext;
use crate::cron::{self, CronJob, Maker, When};

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    ToolSpec::of::<Arguments>("cron", "Schedule a reminder or a recurring job in this chat.")
});

pub(super) struct Cron<'a>(pub(super) &'a ToolContext<'a>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    action: Action,
    /// What you will be told to do
    prompt: Option<String>,
    /// Instead of a prompt: a text to post as it is
    text: Option<String>,
    /// Once, in this many seconds
    in_s: Option<u64>,
    /// Once, as 2027-01-04T08:30
    at: Option<String>,
    /// Again and again, as 30 8 * * *
    expr: Option<String>,
    /// Again and again, every this many seconds
    every_s: Option<u64>,
    timezone: Option<String>,
    /// The job to remove
    id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Add,
    List,
    Remove,
}

#[async_trait]
impl Tool for Cron<'_> {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    async fn call(&self, given: Value, _: &Caller) -> Result<String, ToolError> {
        let given: Arguments = arguments(given)?;
        match given.action {
            Action::Add => self.add(given).await,
            Action::List => self.list().await,
            Action::Remove => self.remove(given.id.and_then(|id| id.parse().ok())).await,
        }
    }
}

impl Cron<'_> {
    async fn add(&self, given: Arguments) -> Result<String, ToolError> {
        // A model that fills in every field writes 0 for a number that it does not mean.
        let every_s = given.every_s.filter(|seconds| *seconds > 0);
        let when = match (given.in_s, given.at, given.expr, every_s) {
            (Some(seconds), None, None, None) => When::In(Duration::from_secs(seconds)),
            (None | Some(0), Some(time), None, None) => When::At(time),
            (None | Some(0), None, Some(expr), None) => When::Expr(expr),
            (None | Some(0), None, None, Some(seconds)) => {
                When::Every(Duration::from_secs(seconds))
            }
            _ => return Err(ToolError::new("give exactly one of in_s, at, expr and every_s")),
        };
        if given.prompt.is_some() && given.text.is_some() {
            return Err(ToolError::new("give a prompt or a text, and not both"));
        }
        self.check_allowance(&when).await?;
        let turn = self.0.turn;
        let journal = turn.journal;
        let maker = Maker {
            agent: turn.agent.config.id.clone(),
            origin: Arc::clone(&turn.job.event),
            grant: self.0.rights.grant(),
        };
        let is_text = given.text.is_some();
        let prompt = given.prompt.or(given.text).unwrap_or_default();
        let zone = given.timezone.as_ref().unwrap_or(&turn.agent.config.settings.timezone);
        let job = CronJob::made_by(maker, journal.next_id(), &prompt, &when, zone, journal.now())
            .map_err(ToolError::new)?
            .with_is_text(is_text);
        let result = format!("Added {}", job.summary());
        let mut batch = Batch::default();
        cron::add_to_batch(&*journal.store, job, &mut batch).await.map_err(ToolError::new)?;
        self.0.commit_with_result(batch);
        Ok(result)
    }

    /// Fails if the sender may have only a few reminders, and this would be too many or too frequent.
    async fn check_allowance(&self, when: &When) -> Result<(), ToolError> {
        let Some(limit) = self.0.rights.reminder_limit else { return Ok(()) };
        if self.jobs_of_chat().await?.iter().filter(|job| self.is_own(job)).count() >= limit {
            return Err(ToolError::new(format!(
                "each person has at most {limit} here; remove one first"
            )));
        }
        let is_number = |field: &str| field.parse::<u8>().is_ok();
        match when {
            When::Expr(expr) if !expr.split_whitespace().take(2).all(is_number) => {
                Err(ToolError::new(
                    "a reminder here repeats at most once a day, so give one minute and one hour",
                ))
            }
            When::Every(interval) if *interval < Duration::from_hours(24) => {
                Err(ToolError::new("a reminder here repeats at most once a day"))
            }
            _ => Ok(()),
        }
    }

    fn is_own(&self, job: &CronJob) -> bool {
        job.origin.sender.id == self.0.turn.job.event.sender.id
    }

    async fn list(&self) -> Result<String, ToolError> {
        let jobs = self.jobs_of_chat().await?;
        if jobs.is_empty() {
            return Ok("This chat has no jobs.".into());
        }
        Ok(jobs.iter().map(|job| job.summary() + "\n").collect())
    }

    async fn remove(&self, id: Option<Id>) -> Result<String, ToolError> {
        let turn = self.0.turn;
        let jobs = self.jobs_of_chat().await?;
        let Some(job) = jobs.iter().find(|job| Some(job.id) == id) else {
            return Err(ToolError::new("this chat has no job with that id; list them first"));
        };
        if !turn.is_from_admin() && !self.is_own(job) {
            return Err(ToolError::new("only its maker or an admin can remove that job"));
        }
        let mut batch = Batch::default();
        batch.clear_timer(cron::timer_key(job.id));
        self.0.commit_with_result(batch);
        Ok("Removed.".into())
    }

    /// Returns the chat's jobs. Someone who may only set reminders sees only their own.
    async fn jobs_of_chat(&self) -> Result<Vec<CronJob>, ToolError> {
        let turn = self.0.turn;
        let mut jobs = cron::list(&*turn.journal.store).await.map_err(ToolError::new)?;
        jobs.retain(|job| job.belongs_to(&turn.agent.config.id, turn.address()));
        if self.0.rights.reminder_limit.is_some() && !turn.is_from_admin() {
            jobs.retain(|job| self.is_own(job));
        }
        Ok(jobs)
    }
}
