//! The life of a draft outside its conversation: telling the admins, handing it to its lane, and closing it.

use std::{sync::Arc, time::Duration};

use claw_protocol::Draft;
use claw_store::{Batch, Cause, Fate, Followup, Grant, Id, Outcome, Record, StoreError, Verdict};

use super::Outbound;
use crate::{
    clock::later,
    config::Notice,
    drafts::{self, DraftTimer, HeldDraft, OpenDraft},
    text::{cut, quoted, without_header},
    wording::NAME_BYTES,
};

/// How soon a draft is looked at again while its turn is still running.
const WHILE_RUNNING: Duration = Duration::from_secs(2);
/// The same while its turn is suspended, or its decision has not been carried out.
const WHILE_WAITING: Duration = Duration::from_secs(60);
/// The most bytes of a draft, and of what it answers, that an admin is shown in the chat.
const DRAFT_BYTES: usize = 1200;
const ASKED_BYTES: usize = 300;

impl Outbound {
    /// Takes a draft one step further.
    pub(crate) async fn fire_draft(
        &self,
        DraftTimer { draft: id }: DraftTimer,
    ) -> Result<(), StoreError> {
        let journal = &self.journal;
        let open = journal.read(|store| Box::pin(OpenDraft::read(store, id))).await?;
        let record = journal.read(|store| store.record(id)).await?;
        let mut batch = Batch::default();
        let Some((mut open, record)) = open.zip(record) else {
            drafts::remove(id, &mut batch);
            return journal.commit(batch).await;
        };

        let now = journal.now();
        let due = if !record.is_concluded() {
            later(now, if record.verdict.is_none() { WHILE_RUNNING } else { WHILE_WAITING })
        } else if open.decision.is_some() || now >= open.expires_at {
            // The job removes the draft. Should it fail to, the timer makes another.
            let followup = Followup::new(id, Cause::Review, "", Grant::default());
            let mut job = journal.new_job(Arc::clone(&record.job.event)).with_followup(followup);
            job.agent = record.job.agent;
            job.session = record.job.session;
            batch.accept(job, Vec::new());
            later(now, WHILE_WAITING)
        } else {
            if !open.is_announced {
                self.announce_draft(&open.show(&record), &mut batch);
                open.is_announced = true;
            }
            open.expires_at
        };
        open.save(due, &mut batch);
        journal.commit(batch).await
    }

    /// Adds to `batch` the end of the draft of `record`, with its held parts given `fate`.
    pub(crate) async fn close_draft(
        &self,
        record: &Record,
        fate: &Fate,
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        let id = record.job.id;
        drafts::remove(id, batch);
        for part in drafts::held_parts(record) {
            batch.mark(part.key, fate.clone(), self.journal.now());
        }
        // The admins' notices quote this chat, and erasing the chat would not reach them.
        let about = id.to_string().into();
        for notice in self.journal.read(|store| store.records_of(&about)).await? {
            for part in notice.parts.iter().filter(|_| notice.job.cause() == Some(&Cause::Notice)) {
                batch.revise(part.key, Draft::plain(self.setup.say(Notice::DraftIsClosed(id))));
            }
        }
        Ok(())
    }

    /// Adds to `batch` that the draft of `record` is not sent. Unless the turn had failed, `verdict` is its outcome.
    pub(crate) async fn discard_draft(
        &self,
        record: &Record,
        verdict: Verdict,
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        let own = record.verdict.as_ref().map(|verdict| verdict.outcome);
        if matches!(own, Some(Outcome::Replied | Outcome::Silent)) {
            batch.conclude(record.job.id, verdict, Vec::new());
        }
        self.close_draft(record, &Fate::Withdrawn, batch).await
    }

    /// Discards the draft `id`, in a chat that is about to be erased.
    pub(crate) async fn forget_draft(&self, id: Id, batch: &mut Batch) -> Result<(), StoreError> {
        match self.journal.read(|store| store.record(id)).await? {
            Some(record) => self.discard_draft(&record, Outcome::Cancelled.into(), batch).await,
            None => {
                drafts::remove(id, batch);
                Ok(())
            }
        }
    }

    fn announce_draft(&self, draft: &HeldDraft, batch: &mut Batch) {
        let HeldDraft { id, address, sender, .. } = draft;
        tracing::info!(request = %id, chat = %address, "a reply waits for review; see `claw drafts`");
        let Some(account) = self.setup.account_at(address) else { return };
        let asked = format!(
            "{} ({}): {}",
            quoted(&sender.name, NAME_BYTES),
            sender.id,
            quoted(&draft.asked, ASKED_BYTES)
        );
        let files: String = draft.files.iter().map(|name| format!("\n[{name}]")).collect();
        let text = format!("{}{files}", draft.text);
        let notice = Notice::NewDraft {
            id: *id,
            chat: address,
            asked: &asked,
            text: &cut(&text, DRAFT_BYTES),
        };
        self.tell_admins(&account, *id, &without_header(&self.setup.say(notice)), batch);
    }
}
