//! Shows the result on the message of a question that has ended, where the platform can edit it.
//!
//! A timer holds the work until it is done, so that a restart or a lost connection does not leave live buttons behind.

use std::{sync::Arc, time::Duration};

use claw_binding::Decision;
use claw_protocol::Sender;
use claw_store::{Batch, Closure, Id, Inquiry, StoreError};
use serde::{Deserialize, Serialize};

use super::{QuestionTimer, Questions};
use crate::{
    clock::later, config::Notice, dispatch::Call, outbound::sanitise, setup::Account, text::cut,
    wording::NAME_BYTES,
};

/// The pause after the first try. It doubles with each.
const FIRST_PAUSE: Duration = Duration::from_secs(15);
const MAX_TRIES: u32 = 5;

/// This is stored, so its names must not change.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct CardUpdate {
    pub(super) question: Id,
    /// Who has answered or stopped the question.
    by: Option<Sender>,
    /// How many tries have been begun.
    tries: u32,
}

impl Questions {
    /// Adds to `batch` the timer that shows the result of `inquiry`, if its platform can.
    pub(super) fn update_card_soon(
        &self,
        inquiry: &Inquiry,
        by: Option<Sender>,
        batch: &mut Batch,
    ) {
        let address = &inquiry.origin.address;
        if let Some(account) = self.setup.account_at(address)
            && account.adapter.cards(&address.chat).is_some()
            && !account.policy.dry_run
        {
            let update = CardUpdate { question: inquiry.id(), by, tries: 0 };
            batch.set_timer(QuestionTimer::Card(update.into()).at(self.journal.now()));
        }
    }

    /// Puts the timer off, and makes one try in the background, so that a slow platform holds up no other timer.
    pub(super) async fn update_card(
        self: &Arc<Self>,
        mut update: CardUpdate,
    ) -> Result<(), StoreError> {
        let due = later(self.journal.now(), FIRST_PAUSE * (1 << update.tries.min(MAX_TRIES)));
        update.tries += 1;
        let timer = QuestionTimer::Card(update.clone().into()).at(due);
        let key = timer.key.clone();
        let mut batch = Batch::default();
        batch.take_timer(key.clone());
        if update.tries < MAX_TRIES {
            batch.set_timer(timer);
        }
        self.journal.commit(batch).await?;

        let questions = Arc::clone(self);
        let supervisor = &self.outbound.supervisor;
        let busy = supervisor.busy();
        supervisor.spawn("showing the result of a question", async move {
            let _busy = busy;
            if let Err(error) = questions.try_update(&update, key).await {
                tracing::warn!(%error, "the result of a question could not be shown on it");
            }
        });
        Ok(())
    }

    /// Edits the question's message, and removes the timer `key` if no other try is needed.
    async fn try_update(&self, update: &CardUpdate, key: String) -> Result<(), StoreError> {
        let mut batch = Batch::default();
        let inquiry = self.journal.read(|store| store.inquiry(update.question)).await?;
        let problem = match &inquiry {
            Some(inquiry) => self.edit(inquiry, update.by.as_ref()).await?,
            None => None,
        };
        match inquiry.zip(problem) {
            Some((inquiry, problem)) => {
                let request = inquiry.part.request;
                let note = format!(
                    "question {} does not show its result, after try {} of {MAX_TRIES}: {problem}",
                    inquiry.code, update.tries
                );
                tracing::warn!(%request, "{}", self.setup.mask(&note));
                batch.trace(request, vec![self.journal.note(&note)]);
            }
            None => batch.clear_timer(key),
        }
        self.journal.commit(batch).await
    }

    /// Shows the result on the question's message, and returns what stands in the way, if anything does.
    async fn edit(
        &self,
        inquiry: &Inquiry,
        by: Option<&Sender>,
    ) -> Result<Option<String>, StoreError> {
        let address = &inquiry.origin.address;
        let part = self.journal.read(|store| store.part(inquiry.part)).await?;
        let Some((account, part)) = self.setup.account_at(address).zip(part) else {
            return Ok(None);
        };
        let Some(message) = part.fate.message_id().cloned() else {
            return Ok(part.fate.is_open().then(|| "it has yet to be delivered".into()));
        };
        let result = self.result_line(&account, inquiry, by).await;
        let call = Call::CloseCard(message, part.draft, result);
        Ok(self.outbound.dispatch.call(&account, &address.chat, call).await.error)
    }

    /// Returns the line that says how the question has ended, and who has ended it.
    async fn result_line(
        &self,
        account: &Account,
        inquiry: &Inquiry,
        by: Option<&Sender>,
    ) -> String {
        let setup = self.setup.get();
        let name = match by {
            Some(by) => self.names.shown(account, &inquiry.origin.address.chat, by).await,
            None => String::new(),
        };
        let name = &cut(&name, NAME_BYTES).replace(char::is_control, " ");
        let is_stopped = matches!(inquiry.closed, Some((_, Closure::Stopped)));
        // The emoji stands for a choice of the agent's, since a hook may have kept its words from the chat.
        let line = match inquiry.ballot.close() {
            _ if is_stopped => setup.say(Notice::StoppedBy(name)),
            Decision::Chosen { choice, .. } if inquiry.call.is_some() => {
                setup.say(Notice::ChosenBy {
                    choice: &format!("{} {}", choice.emoji, choice.value),
                    name,
                })
            }
            Decision::Chosen { choice, .. } => {
                setup.say(Notice::ChosenBy { choice: choice.emoji.as_str(), name })
            }
            Decision::Tally(tally) => {
                let counts =
                    tally.iter().map(|(choice, votes)| format!("{} {votes}", choice.emoji));
                setup.say(Notice::PollEnded(&counts.collect::<Vec<_>>().join("  ")))
            }
            _ => setup.say(Notice::NoAnswer),
        };
        sanitise(&setup, &line)
    }
}
