//! Subagents. A task is a stored job in a session of its own, and its end is a job for the session that started it.

use std::sync::Arc;

use claw_store::{Batch, Cause, Followup, Job, SessionKey};

use crate::{
    core::Core,
    text::{defuse, quoted},
    turn::Scope,
};

/// The most rounds of tool calls in a task.
pub(crate) const MAX_ROUNDS: usize = 15;
/// The most tasks in work for one session, and in all.
const PER_SESSION: usize = 4;
const IN_ALL: usize = 32;
/// The most bytes of a report that the parent is shown.
const MAX_REPORT_BYTES: usize = 16 << 10;

/// Adds a task to `batch`, and returns what the model is told.
pub(crate) async fn start(
    scope: Scope<'_>,
    task: &str,
    batch: &mut Batch,
) -> Result<String, String> {
    let Scope { core, job, session, .. } = scope;
    let running =
        core.jobs_in(|key| key.parent().is_some()).await.map_err(|error| error.to_string())?;
    if running.len() >= IN_ALL
        || running.iter().filter(|(key, _)| key.parent() == Some(session.as_str())).count()
            >= PER_SESSION
    {
        return Err(format!(
            "at most {PER_SESSION} tasks run for one conversation, and {IN_ALL} in all; wait for a report"
        ));
    }
    let mut child = Job::new(core.next_id(), Arc::clone(&job.event));
    (child.agent, child.session) = (job.agent.clone(), Some(session.subagent(child.id)));
    child.followup = Some(Followup::new(job.id, Cause::Task, defuse(task), scope.rights.grant()));
    let started = format!(
        "Task {} has started. Its report will come as a message; do not wait for it.",
        child.id
    );
    batch.accept(child, Vec::new());
    Ok(started)
}

/// Adds to `batch` the turn in which the parent reviews how `task` ended.
pub(crate) fn report(core: &Core, task: &Job, result: Result<&str, &str>, batch: &mut Batch) {
    let Some((agent, followup)) = task.agent.as_ref().zip(task.followup.as_ref()) else { return };
    let (id, topic) = (task.id, quoted(&followup.text, 200));
    let text = match result {
        Ok(report) => {
            let report = quoted(report, MAX_REPORT_BYTES);
            format!(
                "Task {id}, {topic}, is done. Nobody else has seen its report; check it, and tell the chat what matters: {report}"
            )
        }
        Err(reason) => format!("Task {id}, {topic}, failed ({reason}). Tell the chat."),
    };
    let mut job = Job::new(core.next_id(), Arc::clone(&task.event));
    (job.agent, job.session) =
        (Some(agent.clone()), Some(SessionKey::new(agent, &task.event.address)));
    job.followup = Some(Followup::new(id, Cause::Report, text, followup.grant.clone()));
    batch.accept(job, Vec::new());
}
