//! `/drafts`, `/send` and `/drop`. They work only in private, since a draft must not show in any group.

use claw_store::{Batch, Cause, Id, Job, StoreError};

use super::{Commands, sender_of};
use crate::{
    config::Notice,
    drafts::{self, Decision, DraftError, OpenDraft},
    text::quoted,
};

/// The most drafts in one reply, and the most bytes of each.
const MAX_SHOWN: usize = 8;
const SHOWN_BYTES: usize = 120;

impl Commands {
    /// Lists the drafts of the chats in which the sender is an admin.
    pub(super) async fn list_drafts(&self, job: &Job) -> Result<String, StoreError> {
        if !job.event.address.chat.is_private() {
            return Ok(self.setup.say(Notice::OnlyInPrivate));
        }
        let mut all =
            self.journal.read(|store| Box::pin(drafts::list(store, self.journal.now()))).await?;
        all.retain(|draft| self.is_admin_at(job, &draft.address));
        if all.is_empty() {
            return Ok(self.setup.say(if self.is_from_admin(job) {
                Notice::NoDrafts
            } else {
                Notice::CommandIsForAdmins
            }));
        }
        let shown = all.iter().take(MAX_SHOWN);
        let mut lines: Vec<_> = shown
            .map(|draft| {
                format!("{} {} {}", draft.id, draft.address.chat, quoted(&draft.text, SHOWN_BYTES))
            })
            .collect();
        if all.len() > MAX_SHOWN {
            lines.push(self.setup.say(Notice::MoreDrafts(all.len() - MAX_SHOWN)));
        }
        Ok(lines.join("\n"))
    }

    /// Decides on the draft `id`, or else on the one whose notice the job's message quotes.
    pub(super) async fn decide_draft(
        &self,
        job: &Job,
        id: Option<Id>,
        decision: Decision,
        batch: &mut Batch,
    ) -> Result<String, StoreError> {
        if !job.event.address.chat.is_private() {
            return Ok(self.setup.say(Notice::OnlyInPrivate));
        }
        let id = match id {
            Some(id) => Some(id),
            None => self.quoted_draft(job).await?,
        };
        let open = match id {
            Some(id) => self.journal.read(|store| Box::pin(OpenDraft::read(store, id))).await?,
            None => None,
        };
        // Someone who is no admin there is not told whether the draft exists.
        let Some(open) = open.filter(|open| self.is_admin_at(job, &open.address)) else {
            return Ok(self.setup.say(Notice::NoSuchDraft));
        };
        let done =
            if decision == Decision::Drop { Notice::DraftIsDropped } else { Notice::DraftIsSent };
        match open
            .decide(&*self.journal.store, decision, &sender_of(job), self.journal.now(), batch)
            .await
        {
            Ok(()) => Ok(self.setup.say(done)),
            Err(DraftError::NotWaiting(_)) => Ok(self.setup.say(Notice::NoSuchDraft)),
            Err(DraftError::Store(error)) => Err(error),
            Err(refusal) => Ok(refusal.to_string()),
        }
    }

    async fn quoted_draft(&self, job: &Job) -> Result<Option<Id>, StoreError> {
        let Some(quote) = job.event.message().and_then(|message| message.quote.as_ref()) else {
            return Ok(None);
        };
        let message = job.event.address.message(quote.id.clone());
        let Some(part) = self.journal.read(|store| store.sent(&message)).await? else {
            return Ok(None);
        };
        let record = self.journal.read(|store| store.record(part.key.request)).await?;
        let followup = record.and_then(|record| record.job.followup);
        Ok(followup
            .filter(|followup| followup.cause == Cause::Notice)
            .map(|followup| followup.parent))
    }
}
