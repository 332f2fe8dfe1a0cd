//! What the turns of one task hand on to each other.

use claw_protocol::AgentId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Grant, Id, SessionKey};

/// The state of a *task*: one message or webhook, and the chain of decisions and reports that follows from it.
///
/// Each [`Followup`](crate::Followup) and each question carries a copy, so it ends when the chain does.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Task {
    /// The request that began it.
    pub first: Option<Id>,
    /// The name of a preset that limits each of its turns, besides the turn's own.
    pub cap: Option<String>,
    /// The conversations that wait for a report. The last one is given the next.
    pub askers: Vec<Asker>,
    /// The tools that an admin has approved for the rest of it.
    pub approvals: Vec<StandingApproval>,
}

/// A conversation that has given work to a subagent or a colleague.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Asker {
    /// Where the report goes.
    pub session: SessionKey,
    /// The start of what was asked for.
    pub topic: String,
    /// The limits on the turn that reads the report.
    pub grant: Grant,
}

/// An approval that covers further calls of one tool by one agent.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StandingApproval {
    /// Who may call it.
    pub agent: AgentId,
    /// The tool's name.
    pub tool: String,
    /// Whether it also covers [escalated](claw_protocol::tool::Reach::Escalated) calls.
    pub is_escalated: bool,
    /// When it ends, even if the task goes on.
    pub until: Timestamp,
}

impl Task {
    /// Returns whether nothing is known of it.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    claw_protocol::setters! {
        some with_first(first: Id);
        some_into with_cap(cap: String);
        list with_askers(askers: Asker);
        list with_approvals(approvals: StandingApproval);
    }
}

impl Asker {
    /// Returns the conversation `session`, which has asked for `topic`.
    pub fn new(session: SessionKey, topic: impl Into<String>, grant: Grant) -> Self {
        Self { session, topic: topic.into(), grant }
    }
}

impl StandingApproval {
    /// Returns an approval for calls that are not escalated.
    pub fn new(agent: AgentId, tool: impl Into<String>, until: Timestamp) -> Self {
        Self { agent, tool: tool.into(), is_escalated: false, until }
    }

    claw_protocol::setters! {
        set with_is_escalated(is_escalated: bool);
    }
}
