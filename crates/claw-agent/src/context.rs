//! Whose turn it is, in which chat and under which config, and the steps that it has taken.

use std::sync::Mutex;

use claw_memory::Scope;
use claw_protocol::{Address, UserId, tool::Caller};
use claw_store::{Action, Job, SessionKey, Step};

use crate::{
    journal::Journal,
    kind::TurnKind,
    setup::{Account, Agent, Setup},
    sync::lock,
};

/// What every part of a turn may need to know about it.
#[derive(Clone, Copy)]
pub(crate) struct TurnContext<'a> {
    pub(crate) journal: &'a Journal,
    pub(crate) setup: &'a Setup,
    pub(crate) account: &'a Account,
    pub(crate) agent: &'a Agent,
    pub(crate) job: &'a Job,
    pub(crate) session: &'a SessionKey,
    pub(crate) kind: &'static TurnKind,
    pub(crate) steps: &'a Steps,
}

/// The steps that a turn has taken since its last commit.
#[derive(Default)]
pub(crate) struct Steps(Mutex<Vec<Step>>);

impl<'a> TurnContext<'a> {
    pub(crate) fn address(self) -> &'a Address {
        &self.job.event.address
    }

    /// Returns who the bot is, or was when the event came.
    pub(crate) fn bot(self) -> Option<UserId> {
        self.account.bot().or_else(|| self.job.event.self_id.clone())
    }

    pub(crate) fn is_from_admin(self) -> bool {
        self.kind.has_senders_rights && self.account.policy.is_admin(&self.job.event.sender.id)
    }

    /// Returns whether the turn is for an admin, in their private chat.
    pub(crate) fn is_admin_scene(self) -> bool {
        self.address().chat.is_private() && self.is_from_admin()
    }

    /// Returns whether the chat is to be shown that the turn is at work.
    pub(crate) fn is_watched(self) -> bool {
        self.kind.is_awaited && !self.account.policy.dry_run && !self.is_reviewed()
    }

    /// Returns whether what the turn says is held until a person has reviewed it.
    pub(crate) fn is_reviewed(self) -> bool {
        self.kind.is_supervised && self.account.policy.review
    }

    /// Returns whether the agent is told what others say in the chat without addressing it.
    pub(crate) fn overhears(self) -> bool {
        !self.address().chat.is_private() && self.account.policy.context_messages > 0
    }

    /// Returns the memories that the turn may search.
    pub(crate) fn search_scopes(self) -> Vec<Scope> {
        let mut scopes = self.agent.read_scopes(self.address());
        scopes.extend(
            self.overhears().then(|| Scope::overheard(&self.agent.config.id, self.address())),
        );
        scopes
    }

    /// Returns what tools and hooks are told about the turn.
    pub(crate) fn caller(self) -> Caller {
        let config = &self.agent.config;
        let sender = self.job.event.sender.clone();
        Caller::new(config.id.clone(), self.address().clone(), sender, config.workspace.clone())
            .with_request(self.job.id.to_string())
    }

    /// Adds a step to the turn's record.
    pub(crate) fn record(self, action: Action) {
        lock(&self.steps.0).push(self.journal.step(action));
    }

    /// Adds a note for the operator to the turn's record.
    pub(crate) fn note(self, text: &str) {
        lock(&self.steps.0).push(self.journal.note(text));
    }

    /// Adds a note to the turn's record, and logs it as a warning.
    pub(crate) fn warn(self, text: &str) {
        tracing::warn!("{}", self.setup.masker.mask(text));
        self.note(text);
    }
}

impl Steps {
    pub(crate) fn take(&self) -> Vec<Step> {
        std::mem::take(&mut lock(&self.0))
    }
}
