//! The kinds of turn. All that differs between them is in this table, and the rest of the engine asks it.

use claw_protocol::Chat;
use claw_store::{Cause, Job};

use crate::config::Scenes;

/// The channel in the address of a turn that has no chat. No platform may have this name.
pub(crate) const NO_CHAT_CHANNEL: &str = "world";

/// Decides a turn's prompt, rights and limits, and where its answer goes.
pub(crate) struct TurnKind {
    pub(crate) opening: Opening,
    pub(crate) prompt: Prompt,
    /// Whether it is shown the group's talk since the last turn that was. Otherwise that talk waits.
    pub(crate) is_shown_talk: bool,
    /// Returns the name of the preset, given the chat and whether the sender is an admin.
    pub(crate) preset: for<'s> fn(&'s Scenes, &Chat, bool) -> &'s str,
    /// Whether it has the rights of its event's sender, who may be an admin. Otherwise it has nobody's.
    pub(crate) has_senders_rights: bool,
    /// Whether a further message from that sender joins it under `queue: steer`.
    pub(crate) can_be_steered: bool,
    /// The tools that it never has, whatever its preset says.
    pub(crate) denied_tools: &'static [&'static str],
    /// Whether it has the tools that need an admin's approval.
    pub(crate) may_ask_approval: bool,
    /// The most rounds of tool calls. The agent's `max_tool_iterations` holds too.
    pub(crate) max_rounds: usize,
    /// Whether its tokens count against the sender's daily budget as well as the agent's.
    pub(crate) has_sender_budget: bool,
    /// Whether it and its reply are given up once they have waited for `max_age`.
    pub(crate) expires: bool,
    /// Whether it waits for its models while they are down. Otherwise it fails, as it would soon be out of date.
    pub(crate) waits_for_model: bool,
    /// Whether it is silenced in a chat that is paused, and has its words held in one that is under review.
    pub(crate) is_supervised: bool,
    pub(crate) destination: Destination,
    /// Whether someone in the chat waits for it, and so is shown typing and previews, and told of a failure.
    pub(crate) is_awaited: bool,
}

/// What a turn begins with.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Opening {
    /// A person's message, with the talk and the memories around it.
    Message,
    /// The text of its followup. If that is an approved call, the call runs first.
    Followup,
    /// A sentence about its notice.
    Notice,
    /// The talk that it has overheard. Without any, no model is called.
    Talk,
    /// The text of its followup is the whole answer, so no model is called.
    FinishedText,
}

/// Which system prompt a turn has.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Prompt {
    /// The persona, its notebooks, and the rules of the chat.
    Chat,
    /// The persona, its notebooks, and the instructions of the turn's driver.
    Driven,
    /// The persona, its notebooks, and a short instruction to do another agent's task.
    Colleague,
    /// A short instruction to do a task. It has no persona and no notebooks.
    Subagent,
}

/// Where a turn's last words go.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Destination {
    Chat,
    /// They become a report for the session that started it.
    Parent,
    /// They go to the code that runs the turn. Such a turn is never queued, and never taken up after a restart.
    Driver,
}

/// A person has written.
static MESSAGE: TurnKind = TurnKind {
    opening: Opening::Message,
    prompt: Prompt::Chat,
    is_shown_talk: true,
    preset: Scenes::preset,
    has_senders_rights: true,
    can_be_steered: true,
    denied_tools: &[],
    may_ask_approval: true,
    max_rounds: usize::MAX,
    has_sender_budget: true,
    expires: true,
    waits_for_model: true,
    is_supervised: true,
    destination: Destination::Chat,
    is_awaited: true,
};

/// A question, an approval or a task has its result.
static RESULT: TurnKind =
    TurnKind { opening: Opening::Followup, is_shown_talk: false, expires: false, ..MESSAGE };

/// A scheduled job is due. It cannot schedule others, so jobs cannot multiply.
static REMINDER: TurnKind =
    TurnKind { is_shown_talk: true, can_be_steered: false, denied_tools: &["cron"], ..RESULT };

/// A program has called a webhook.
static WEBHOOK: TurnKind =
    TurnKind { has_senders_rights: false, has_sender_budget: false, ..REMINDER };

/// Someone has poked the agent, or has joined the group.
static NOTICE: TurnKind = TurnKind {
    opening: Opening::Notice,
    has_senders_rights: false,
    can_be_steered: false,
    denied_tools: &["cron", "spawn", "delegate"],
    may_ask_approval: false,
    waits_for_model: false,
    is_awaited: false,
    ..MESSAGE
};

/// The talk of a group has paused, and the agent may join in.
static CHIME_IN: TurnKind = TurnKind { opening: Opening::Talk, has_sender_budget: false, ..NOTICE };

/// A subagent does a task.
static TASK: TurnKind = TurnKind {
    prompt: Prompt::Subagent,
    can_be_steered: false,
    denied_tools: &["message", "ask", "react", "sticker", "cron", "spawn", "delegate"],
    max_rounds: 15,
    is_supervised: false,
    destination: Destination::Parent,
    is_awaited: false,
    ..RESULT
};

/// An agent does a task for another, and sees only what it was given.
static DELEGATION: TurnKind = TurnKind {
    prompt: Prompt::Colleague,
    denied_tools: &["message", "ask", "react", "sticker", "cron", "spawn", "chat_history"],
    max_rounds: usize::MAX,
    ..TASK
};

/// The agent acts by itself, in no chat.
static ERRAND: TurnKind = TurnKind {
    prompt: Prompt::Driven,
    preset: |scenes, _, _| &scenes.world,
    can_be_steered: false,
    denied_tools: &["ask", "react", "sticker", "cron", "spawn", "delegate", "chat_history"],
    may_ask_approval: false,
    has_sender_budget: false,
    waits_for_model: false,
    is_supervised: false,
    destination: Destination::Driver,
    is_awaited: false,
    ..RESULT
};

/// The agent says a finished text, which comes from an errand, another chat or a scheduled job.
static REMARK: TurnKind = TurnKind {
    opening: Opening::FinishedText,
    is_shown_talk: false,
    waits_for_model: false,
    is_awaited: false,
    ..MESSAGE
};

/// The operator or the gateway says a finished text.
static DICTATION: TurnKind = TurnKind { is_supervised: false, ..REMARK };

impl TurnKind {
    pub(crate) fn of(job: &Job) -> &'static Self {
        match job.cause() {
            None if job.event.notice().is_some() => &NOTICE,
            None => &MESSAGE,
            Some(Cause::ChimeIn) => &CHIME_IN,
            Some(Cause::Reminder) => &REMINDER,
            Some(Cause::Task) => &TASK,
            Some(Cause::Beat) => &ERRAND,
            Some(Cause::Remark) => &REMARK,
            Some(Cause::Dictation | Cause::Notice | Cause::Review) => &DICTATION,
            Some(Cause::Delegation) => &DELEGATION,
            Some(Cause::Webhook) => &WEBHOOK,
            // A subagent or a colleague that has waited for a result goes on as what it was.
            Some(_) => match job.followup.as_ref().and_then(|followup| followup.task.askers.last())
            {
                Some(asker) if Some(asker.session.agent()) == job.agent => &TASK,
                Some(_) => &DELEGATION,
                None => &RESULT,
            },
        }
    }

    /// Returns whether the code that made the job runs it too, so that it must stay out of the lanes.
    pub(crate) fn is_driven(&self) -> bool {
        self.destination == Destination::Driver
    }
}
