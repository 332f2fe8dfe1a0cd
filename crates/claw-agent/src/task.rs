//! What a turn knows of the task that it is part of.

use std::time::Duration;

use claw_protocol::{AgentId, tool::Reach};
use claw_store::{Batch, Job, SessionKey, StandingApproval, Task};
use jiff::Timestamp;

use crate::clock::later;

/// How long an approval for the rest of a task lasts at most.
const STANDING: Duration = Duration::from_secs(3600);

/// Returns the task of `job`. A job that goes on with no other begins one.
pub(crate) fn of(job: &Job) -> Task {
    let mut task = job.followup.as_ref().map(|followup| followup.task.clone()).unwrap_or_default();
    task.first.get_or_insert(job.id);
    task
}

/// Lets `agent` call `tool` without asking again for the rest of `task`.
pub(crate) fn approve(
    task: &mut Task,
    agent: &AgentId,
    tool: &str,
    is_escalated: bool,
    now: Timestamp,
) {
    task.approvals.retain(|approval| now < approval.until);
    let approval = StandingApproval::new(agent.clone(), tool, later(now, STANDING));
    task.approvals.push(approval.with_is_escalated(is_escalated));
}

/// Returns whether an admin has approved such a call for the rest of `task`.
pub(crate) fn is_approved(
    task: &Task,
    agent: &AgentId,
    tool: &str,
    reach: Reach,
    now: Timestamp,
) -> bool {
    let is_escalated = !matches!(reach, Reach::Confined | Reach::Unconfined);
    task.approvals.iter().any(|approval| {
        // If the clock has gone back, an end that is too far off counts as past.
        let is_in_time = now < approval.until && approval.until <= later(now, STANDING);
        is_in_time
            && approval.agent == *agent
            && approval.tool == tool
            && (approval.is_escalated || !is_escalated)
    })
}

/// Adds to `batch` the end of the sessions of `worker`, and of each colleague that waits for it.
pub(crate) fn abandon(task: &Task, worker: Option<&SessionKey>, batch: &mut Batch) {
    let sessions = task.askers.iter().map(|asker| &asker.session).chain(worker);
    for session in sessions.filter(|session| session.task().is_some()) {
        batch.erase_session(session.clone());
    }
}
