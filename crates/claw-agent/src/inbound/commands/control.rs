//! `/new` and `/stop`.

use claw_store::{Batch, Job, SessionKey, StoreError};

use super::Commands;
use crate::{
    config::Notice,
    journal::amended_request,
    memory::{start_summary_afresh, take_notes_now},
};

impl Commands {
    /// `/new`. The log stays, and the window moves past all of it, which makes notes due.
    pub(super) async fn start_afresh(
        &self,
        job: &Job,
        session: SessionKey,
        batch: &mut Batch,
    ) -> Result<String, StoreError> {
        let end = self.journal.read(|store| store.session(&session)).await?.end();
        take_notes_now(&self.journal, &session, batch);
        start_summary_afresh(&session, end, batch)?;
        batch.advance(session, end, job.id);
        Ok(self.setup.say(Notice::NewConversation))
    }

    /// `/stop`. It stops the sender's turns, tasks and approvals in this chat, running or waiting. An admin
    /// stops everyone's.
    pub(super) async fn stop(&self, job: &Job, batch: &mut Batch) -> Result<String, StoreError> {
        let event = &job.event;
        let is_admin = self.is_from_admin(job);
        let is_here = |session: &SessionKey| session.address().as_ref() == Some(&event.address);
        let mut stopped = self.questions.stop(event, is_admin, batch).await?;
        for (session, id) in self.dispatch.open_jobs(&is_here).await? {
            if let Some(record) = self.journal.read(|store| store.record(id)).await?
                && record.verdict.is_none()
                && amended_request(&record.job).is_none()
                && (is_admin || record.job.event.sender.id == event.sender.id)
            {
                batch.stop(session, id);
                stopped += 1;
            }
        }
        Ok(self.setup.say(Notice::Stopped(stopped)))
    }
}
