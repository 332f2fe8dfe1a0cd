//! Questions that wait for a person.

use std::sync::Arc;

use claw_binding::Ballot;
use claw_protocol::{AgentId, Event, UserId, transcript::ToolCall};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Grant, Id, PartKey, SessionKey, Task};

/// A stored question that an agent has asked in a chat: a choice, a poll or a request for approval.
///
/// It wraps the [`Ballot`], which holds the options and votes, with who asked and who may answer. Its id is that of
/// the part that shows it, because some platforms return no message id.
#[doc(alias = "question")]
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Inquiry {
    /// The part that shows it.
    pub part: PartKey,
    /// What people type to name it.
    pub code: String,
    /// The agent that is told the result.
    pub agent: AgentId,
    /// The message whose turn asked. It also says in which chat the question is.
    pub origin: Arc<Event>,
    /// Who may answer.
    pub audience: Audience,
    /// The call that a yes allows, if this asks for an approval.
    pub call: Option<ToolCall>,
    /// Whether that call is [escalated](claw_protocol::tool::Reach::Escalated).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_escalated: bool,
    /// Whether the result of a poll says who voted for what.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub names_voters: bool,
    /// The session of the subagent or colleague that waits for the result. Without one, the chat's own gets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<SessionKey>,
    /// The task that it is part of.
    #[serde(default, skip_serializing_if = "Task::is_empty")]
    pub task: Task,
    /// The limits on the turn that receives the result.
    pub grant: Grant,
    /// The options and the votes. Once the question is delivered, it also holds the deadline.
    pub ballot: Ballot,
    /// When and how it ended.
    pub closed: Option<(Timestamp, Closure)>,
    /// Who has been told that their answer did not count.
    pub told: Vec<UserId>,
    /// How often it has been written; zero for one that is new.
    #[serde(skip)]
    pub version: u32,
}

/// Who may answer an [`Inquiry`]. Each answer is checked against the config that is in force when it arrives.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Audience {
    /// Anyone whom the account listens to.
    Anyone,
    /// The account's admins.
    Admins,
    /// Whoever started the turn that asked.
    Asker,
    /// An audience that only a newer release knows. This release accepts no answer to such a question.
    Unknown,
}

/// How an [`Inquiry`] ended.
#[doc(alias = "CloseReason")]
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Closure {
    /// An answer decided it.
    Answered,
    /// Its deadline passed.
    Expired,
    /// The chat never saw it.
    Undelivered,
    /// Its task was stopped.
    Stopped,
    /// An end that only a newer release knows.
    Unknown,
}

impl Inquiry {
    /// Returns a new, open question that anyone may answer.
    pub fn new(part: PartKey, agent: AgentId, origin: Arc<Event>, ballot: Ballot) -> Self {
        Self {
            part,
            code: String::new(),
            agent,
            origin,
            audience: Audience::Anyone,
            call: None,
            is_escalated: false,
            names_voters: false,
            worker: None,
            task: Task::default(),
            grant: Grant::default(),
            ballot,
            closed: None,
            told: Vec::new(),
            version: 0,
        }
    }

    /// Returns its id.
    pub fn id(&self) -> Id {
        self.part.id
    }

    claw_protocol::setters! {
        into with_code(code: String);
        set with_audience(audience: Audience);
        some with_call(call: ToolCall);
        set with_is_escalated(is_escalated: bool);
        set with_names_voters(names_voters: bool);
        some with_worker(worker: SessionKey);
        set with_task(task: Task);
        set with_grant(grant: Grant);
        some with_closed(closed: (Timestamp, Closure));
        list with_told(told: UserId);
        set with_version(version: u32);
    }
}
