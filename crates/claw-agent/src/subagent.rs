//! Subagents. A task is a stored job in a session of its own. Its report is a job in the session that started it.

use std::sync::Arc;

use claw_protocol::tool::ToolError;
use claw_store::{Batch, Cause, Followup, Grant, Id, Job};

use crate::{
    context::TurnContext,
    dispatch::Dispatch,
    journal::Journal,
    text::{defuse, quoted},
};

/// The most tasks in work for one session.
const MAX_PER_SESSION: usize = 4;
/// The most tasks in work in all.
const MAX_TASKS: usize = 32;
/// The most bytes of a task, and of its report, that the parent is shown when it ends.
const MAX_TOPIC_BYTES: usize = 200;
const MAX_REPORT_BYTES: usize = 16 << 10;

/// Adds to `batch` a task that may do what `grant` allows, and returns its id.
pub(crate) async fn start(
    turn: TurnContext<'_>,
    dispatch: &dyn Dispatch,
    task: &str,
    grant: Grant,
    batch: &mut Batch,
) -> Result<Id, ToolError> {
    let tasks = dispatch.open_jobs(&|key| key.task().is_some()).await.map_err(ToolError::new)?;
    let own_tasks = tasks.iter().filter(|(key, _)| key.parent() == Some(turn.session.as_str()));
    if tasks.len() >= MAX_TASKS || own_tasks.count() >= MAX_PER_SESSION {
        return Err(ToolError::new(format!(
            "at most {MAX_PER_SESSION} tasks run for one conversation, and {MAX_TASKS} in all; wait for a report"
        )));
    }
    let followup = Followup::new(turn.job.id, Cause::Task, defuse(task), grant);
    let event = Arc::clone(&turn.job.event);
    let mut job = turn.journal.new_followup(&turn.agent.config.id, event, followup);
    let id = job.id;
    job.session = Some(turn.session.subagent(id));
    batch.accept(job, Vec::new());
    Ok(id)
}

/// Adds to `batch` the turn in which the parent reads the report of `task`, or the reason for which it failed.
pub(crate) fn report(journal: &Journal, task: &Job, result: Result<&str, &str>, batch: &mut Batch) {
    let Some((agent, followup)) = task.agent.as_ref().zip(task.followup.as_ref()) else { return };
    let id = task.id;
    let topic = quoted(&followup.text, MAX_TOPIC_BYTES);
    let text = match result {
        Ok(report) => {
            let report = quoted(report, MAX_REPORT_BYTES);
            format!(
                "Task {id}, {topic}, is done. Nobody else has seen its report; check it, and tell the chat what matters: {report}"
            )
        }
        Err(reason) => format!("Task {id}, {topic}, failed ({reason}). Tell the chat."),
    };
    let report = Followup::new(id, Cause::Report, text, followup.grant.clone());
    batch.accept(journal.new_followup(agent, Arc::clone(&task.event), report), Vec::new());
}
