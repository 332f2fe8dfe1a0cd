//! Work that an agent hands to a *worker*: a subagent, or a colleague.
//!
//! The work is a stored job in a session of its own. Its report is a job in the session that asked. A worker that waits
//! for an approval or for another colleague keeps its session, and goes on in it.

use std::sync::Arc;

use claw_protocol::{AgentId, tool::ToolError};
use claw_store::{Asker, Batch, Cause, Followup, Grant, Id, Job, SessionKey};

use crate::{
    context::TurnContext,
    dispatch::Dispatch,
    journal::Journal,
    task,
    text::{cut, defuse_lines, quoted},
};

/// The most subagents in work for one session.
const MAX_PER_SESSION: usize = 4;
/// A colleague with this many tasks in work is busy.
const MAX_PER_COLLEAGUE: usize = 4;
/// The most tasks in work in all.
const MAX_TASKS: usize = 32;
/// The most bytes of a task, and of its report, that the asker is shown when it ends.
const MAX_TOPIC_BYTES: usize = 200;
const MAX_REPORT_BYTES: usize = 16 << 10;

/// Adds to `batch` a task for a subagent that may do what `grant` allows, and returns its id.
pub(crate) async fn spawn(
    turn: TurnContext<'_>,
    dispatch: &dyn Dispatch,
    text: &str,
    grant: Grant,
    batch: &mut Batch,
) -> Result<Id, ToolError> {
    let workers = workers(dispatch).await?;
    let own = workers.iter().filter(|key| key.parent() == Some(turn.session.as_str()));
    if own.count() >= MAX_PER_SESSION {
        return Err(ToolError::new(format!(
            "at most {MAX_PER_SESSION} tasks run for one conversation; wait for a report"
        )));
    }
    let followup = Followup::new(turn.job.id, Cause::Task, defuse_lines(text), grant.clone());
    Ok(start(turn, &turn.agent.config.id, followup, grant, batch))
}

/// Adds to `batch` a task for `colleague`, and returns its id. The turn that reads the report has `grant`.
pub(crate) async fn delegate(
    turn: TurnContext<'_>,
    dispatch: &dyn Dispatch,
    colleague: &AgentId,
    text: &str,
    grant: Grant,
    batch: &mut Batch,
) -> Result<Id, ToolError> {
    let workers = workers(dispatch).await?;
    if workers.iter().filter(|key| key.agent() == *colleague).count() >= MAX_PER_COLLEAGUE {
        return Err(ToolError::new(format!(
            "{colleague} is busy with {MAX_PER_COLLEAGUE} tasks; try again later, or say so"
        )));
    }
    // A colleague has the rights of its own preset, whatever those of the asker are.
    let own_grant = Grant { depth: grant.depth, ..Grant::unlimited() };
    let followup = Followup::new(turn.job.id, Cause::Delegation, defuse_lines(text), own_grant);
    Ok(start(turn, colleague, followup, grant, batch))
}

/// Adds to `batch` the turn in which the asker reads the report of the worker's `job`, or why it failed.
pub(crate) fn report(journal: &Journal, job: &Job, result: Result<&str, &str>, batch: &mut Batch) {
    let Some((agent, followup)) = job.agent.as_ref().zip(job.followup.as_ref()) else { return };
    let mut task = followup.task.clone();
    // A task that an earlier release has stored names no asker.
    let asker = task.askers.pop().unwrap_or_else(|| {
        let session = SessionKey::new(agent, &job.event.address);
        Asker::new(session, cut(&followup.text, MAX_TOPIC_BYTES), followup.grant.clone())
    });
    let id = job.session.as_ref().and_then(SessionKey::task).unwrap_or(job.id);
    let subject = format!("Task {id}, {}", quoted(&asker.topic, usize::MAX));
    let listener = if task.askers.is_empty() { "the chat" } else { "whoever gave you your task" };
    let by = if asker.session.agent() == *agent { String::new() } else { format!(" by {agent}") };
    let text = match result {
        Ok(report) => {
            let report = quoted(report, MAX_REPORT_BYTES);
            format!(
                "{subject}, is done{by}. Nobody else has seen its report; check it, and tell {listener} what matters: {report}"
            )
        }
        Err(reason) => format!("{subject}, failed ({reason}). Tell {listener}."),
    };
    let grant = Grant { depth: followup.grant.depth, ..asker.grant };
    let report = Followup::new(job.id, Cause::Report, text, grant).with_task(task);
    let next = journal.new_followup(&asker.session.agent(), Arc::clone(&job.event), report);
    batch.accept(next.with_session(asker.session), Vec::new());
}

/// Returns the session of each task that is in work, or fails if there may be no more.
async fn workers(dispatch: &dyn Dispatch) -> Result<Vec<SessionKey>, ToolError> {
    let jobs = dispatch.open_jobs(&|key| key.task().is_some()).await.map_err(ToolError::new)?;
    if jobs.len() >= MAX_TASKS {
        return Err(ToolError::new(format!(
            "at most {MAX_TASKS} tasks run in all; try again later"
        )));
    }
    Ok(jobs.into_iter().map(|(session, _)| session).collect())
}

/// Adds to `batch` the job in which `worker` takes up `followup`, and returns its id.
fn start(
    turn: TurnContext<'_>,
    worker: &AgentId,
    followup: Followup,
    askers_grant: Grant,
    batch: &mut Batch,
) -> Id {
    let mut task = task::of(turn.job);
    let topic = cut(&followup.text, MAX_TOPIC_BYTES);
    task.askers.push(Asker::new(turn.session.clone(), topic, askers_grant));
    let event = Arc::clone(&turn.job.event);
    let job = turn.journal.new_followup(worker, event, followup.with_task(task));
    let id = job.id;
    let session = SessionKey::new(worker, turn.address()).subagent(id);
    batch.accept(job.with_session(session), Vec::new());
    id
}
