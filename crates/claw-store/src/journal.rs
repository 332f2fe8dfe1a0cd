//! The journal: every event, and what was done about it.

use std::sync::Arc;

use claw_protocol::{Address, AgentId, Event, transcript::ToolCall};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Action, Id, Outcome, Part, Step, Task, Verdict};

/// Separates a subagent's task from its parent's key. An address escapes `%` as `%25`, so no other key contains this.
const SUBAGENT: &str = "%task:";

/// One entry of the journal: an event, and where it was routed.
///
/// This is not a scheduled job, which is stored as a [`Timer`](crate::Timer). A [`Record`] adds what was done about
/// the event.
#[doc(alias = "JournalEntry", alias = "request")]
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Job {
    /// The request id.
    pub id: Id,
    /// What happened. For a followup, this is the original message that led to it.
    pub event: Arc<Event>,
    /// Set if the gateway made this job itself.
    pub followup: Option<Followup>,
    /// The agent that it was routed to.
    pub agent: Option<AgentId>,
    /// The session in whose queue its turn runs. This is `None` for an event that gets no turn.
    pub session: Option<SessionKey>,
    /// Whether other sessions of its chat may be shown it as overheard talk.
    pub audible: bool,
    /// How many times the process has died while handling this event.
    pub crashes: u32,
    /// Whether someone has asked for its turn to be stopped.
    pub stopped: bool,
    /// The name of its cause or kind of event, if only a newer release knows that. Such a job must not be run.
    pub unknown: Option<String>,
    pub(crate) received_at: Timestamp,
}

/// The details of a [`Job`] that the gateway created as a result of an earlier one, rather than received from a platform.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Followup {
    /// The job that led to this one.
    pub parent: Id,
    /// Why it was created.
    pub cause: Cause,
    /// What the model is told.
    pub text: String,
    /// The limits that its turn inherits.
    pub grant: Grant,
    /// The task that it is part of.
    #[serde(default, skip_serializing_if = "Task::is_empty")]
    pub task: Task,
}

/// The permissions that a turn passes on to its followups, so that they can do no more than it could.
#[doc(alias = "permissions")]
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Grant {
    /// The names of the tools that the turn had. `*` stands for all tools.
    pub tools: Vec<String>,
    /// How many turns have followed one another since the last input from a person.
    pub depth: u32,
}

/// The reason for a [`Followup`].
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// A question has its result.
    Decision,
    /// An admin has allowed this call, which the turn begins by running.
    Approved(ToolCall),
    /// A subagent is to do a task.
    Task,
    /// Another agent is to do a task, as itself.
    Delegation,
    /// A webhook has been called.
    Webhook,
    /// A subagent or another agent has ended its task.
    Report,
    /// A scheduled job is due.
    Reminder,
    /// The agent acts by itself.
    Beat,
    /// There is a finished text to say in this chat, from the agent acting by itself or from a scheduled job.
    Remark,
    /// The operator, or a program of theirs, has given a text to say in this chat.
    Dictation,
    /// The gateway has something to say in its own words, which is no part of any reply.
    Notice,
    /// The draft of the job that is its [parent](Followup::parent) is to be sent or dropped.
    Review,
    /// The talk of a group has paused, and the agent may join in.
    ChimeIn,
    /// The message that is its [parent](Followup::parent) was withdrawn or edited, and a conversation must follow suit.
    Amendment,
    /// A cause that only a newer release knows.
    #[non_exhaustive]
    Unknown {
        /// What that release calls it.
        name: String,
    },
}

/// Names one conversation of one agent: `agent:channel:account:chat`.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
#[serde(transparent)]
pub struct SessionKey(Arc<str>);

/// All that is known about one event.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// The journal entry.
    pub job: Job,
    /// How its handling ended, before delivery is taken into account.
    pub verdict: Option<Verdict>,
    /// What was done, in order.
    pub steps: Vec<Step>,
    /// What was to be sent, in order.
    pub parts: Vec<Part>,
}

/// A [`Job`] whose turn is queued or running.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct OpenJob {
    /// The request id.
    pub id: Id,
    /// The session in whose queue it waits.
    pub session: SessionKey,
    /// Its chat.
    pub address: Address,
    /// The same as [`Job::stopped`].
    pub stopped: bool,
}

/// An event that a commit has just given its final outcome.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Settled {
    /// The request id.
    pub id: Id,
    /// The outcome.
    pub verdict: Verdict,
}

impl OpenJob {
    /// Returns an open job that nobody has asked to stop. A [`Store`](crate::Store) uses this when it lists them.
    pub fn new(id: Id, session: SessionKey, address: Address) -> Self {
        Self { id, session, address, stopped: false }
    }

    claw_protocol::setters! {
        set with_stopped(stopped: bool);
    }
}

impl Job {
    /// Returns the entry for an event that has not been routed.
    pub fn new(id: Id, event: impl Into<Arc<Event>>) -> Self {
        Self {
            id,
            event: event.into(),
            followup: None,
            agent: None,
            session: None,
            audible: false,
            crashes: 0,
            stopped: false,
            unknown: None,
            received_at: id.time(),
        }
    }

    /// Sets when the gateway received the event, to the millisecond. The default is the time in the job's id.
    #[must_use]
    pub fn with_received_at(self, time: Timestamp) -> Self {
        Self { received_at: Id::at(time).time(), ..self }
    }

    /// Returns why the gateway made this job, if it did.
    pub fn cause(&self) -> Option<&Cause> {
        self.followup.as_ref().map(|followup| &followup.cause)
    }

    /// Returns when the gateway received the event.
    pub fn received_at(&self) -> Timestamp {
        self.received_at
    }

    claw_protocol::setters! {
        some with_followup(followup: Followup);
        some_into with_agent(agent: AgentId);
        some_into with_session(session: SessionKey);
        set with_audible(audible: bool);
        set with_crashes(crashes: u32);
        set with_stopped(stopped: bool);
    }
}

impl Grant {
    /// Returns a grant that allows every tool, so that only the preset limits the turn.
    pub fn unlimited() -> Self {
        Self { tools: vec!["*".into()], depth: 0 }
    }

    /// Returns whether the tool `name` was granted.
    pub fn allows(&self, name: &str) -> bool {
        self.tools.iter().any(|granted| granted == name || granted == "*")
    }
}

impl Followup {
    /// Returns a followup of `parent`.
    pub fn new(parent: Id, cause: Cause, text: impl Into<String>, grant: Grant) -> Self {
        Self { parent, cause, text: text.into(), grant, task: Task::default() }
    }

    claw_protocol::setters! {
        set with_task(task: Task);
    }
}

impl Cause {
    /// Returns the word that `claw why` uses.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Decision | Self::Approved(_) => "decision",
            Self::Task => "task",
            Self::Delegation => "delegation",
            Self::Webhook => "webhook",
            Self::Report => "report",
            Self::Reminder => "reminder",
            Self::Beat => "beat",
            Self::Remark => "remark",
            Self::Dictation => "dictation",
            Self::Notice => "notice",
            Self::Review => "review",
            Self::ChimeIn => "chime_in",
            Self::Amendment => "amendment",
            Self::Unknown { .. } => "unknown",
        }
    }
}

impl SessionKey {
    /// Returns the key of the conversation that `agent` has at `address`.
    pub fn new(agent: &AgentId, address: &Address) -> Self {
        Self(format!("{agent}:{address}").into())
    }

    /// Returns the key of the subagent session that this session starts for the job `task`.
    #[must_use]
    pub fn subagent(&self, task: Id) -> Self {
        Self(format!("{self}{SUBAGENT}{task}").into())
    }

    /// Returns the agent whose conversation it is.
    pub fn agent(&self) -> AgentId {
        self.0.split(':').next().unwrap_or_default().into()
    }

    /// Returns the chat of the conversation. A subagent's session has the chat of the session that started it.
    ///
    /// It is `None` for a key that was made from arbitrary text.
    pub fn address(&self) -> Option<Address> {
        let (_, address) = self.parent().unwrap_or(&self.0).split_once(':')?;
        address.parse().ok()
    }

    /// Returns the task that the session is for, if it is a subagent's.
    pub fn task(&self) -> Option<Id> {
        let (_, task) = self.0.rsplit_once(SUBAGENT)?;
        task.parse().ok()
    }

    /// Returns the session that started this one, if it is a subagent's.
    pub fn parent(&self) -> Option<&str> {
        self.0.rsplit_once(SUBAGENT).map(|(parent, _)| parent)
    }

    /// Returns the key as it is written.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for SessionKey {
    fn from(key: &str) -> Self {
        Self(key.into())
    }
}

impl std::fmt::Display for SessionKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.0)
    }
}

impl Record {
    /// Assembles a record. A [`Store`](crate::Store) uses this when it reads one.
    pub fn new(job: Job, verdict: Option<Verdict>, steps: Vec<Step>, parts: Vec<Part>) -> Self {
        Self { job, verdict, steps, parts }
    }

    /// Returns whether its handling has ended. That of a [suspended](crate::Wait) job has not, though it has a verdict.
    pub fn is_concluded(&self) -> bool {
        self.verdict.as_ref().is_some_and(|verdict| verdict.outcome != Outcome::Pending)
    }

    /// Returns whether the job has been suspended or retried at any time.
    pub fn was_reopened(&self) -> bool {
        self.steps
            .iter()
            .any(|step| matches!(step.action, Action::Suspended { .. } | Action::Retried))
    }

    /// Returns the event's outcome so far, taking the delivery of its parts into account.
    pub fn outcome(&self) -> Verdict {
        let fates = self.parts.iter().map(|part| &part.fate);
        self.verdict.as_ref().map_or(Outcome::Pending.into(), |verdict| verdict.given(fates))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_key_gives_back_what_it_was_made_of() {
        let address: Address = "slack:lead:group:a:b%25#1700.1".parse().unwrap();
        let session = SessionKey::new(&"main".into(), &address);
        let task = Id::at(Timestamp::UNIX_EPOCH);
        for (key, expected_task) in [(session.subagent(task), Some(task)), (session, None)] {
            assert_eq!(key.agent(), "main".into());
            assert_eq!(key.address().as_ref(), Some(&address));
            assert_eq!(key.task(), expected_task);
        }
        assert_eq!(SessionKey::from("anything").address(), None);
    }
}
