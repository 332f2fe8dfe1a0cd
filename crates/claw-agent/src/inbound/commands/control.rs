//! `/new` and `/stop`.

use claw_store::{Batch, Job, SessionKey, StoreError, WaitFilter};

use super::Commands;
use crate::{
    config::Notice,
    journal::is_upkeep,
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
        let stored = self.journal.read(|store| store.session(&session)).await?;
        let end = stored.end();
        let mut reply = self.setup.say(Notice::NewConversation);
        // A waiting turn that has made calls cannot go on without them, and to begin again would repeat them.
        if let Some(last) = stored.window.last()
            && self
                .journal
                .read(|store| store.record(last.request))
                .await?
                .is_some_and(|record| !record.is_concluded())
        {
            batch.stop(session.clone(), last.request);
            reply = format!("{}\n{reply}", self.setup.say(Notice::Stopped(1)));
        }
        take_notes_now(&self.journal, &session, batch);
        start_summary_afresh(&session, end, batch)?;
        batch.advance(session, end, job.id);
        Ok(reply)
    }

    /// `/stop`. It stops the sender's turns, tasks and approvals in this chat, running or waiting. An admin
    /// stops everyone's.
    pub(super) async fn stop(&self, job: &Job, batch: &mut Batch) -> Result<String, StoreError> {
        let event = &job.event;
        let is_admin = self.is_from_admin(job);
        let is_here = |session: &SessionKey| session.address().as_ref() == Some(&event.address);
        let mut stopped = self.questions.stop(event, is_admin, batch).await?;
        let mut jobs = self.dispatch.open_jobs(&is_here).await?;
        let here = WaitFilter::Address(event.address.clone());
        let waits = self.journal.read(|store| store.waits(&here, u32::MAX)).await?;
        jobs.extend(waits.into_iter().map(|wait| (wait.session, wait.request)));
        jobs.sort();
        jobs.dedup();
        for (session, id) in jobs {
            if let Some(record) = self.journal.read(|store| store.record(id)).await?
                && !record.is_concluded()
                && !is_upkeep(&record.job)
                && (is_admin || record.job.event.sender.id == event.sender.id)
                && self.setup.get().is_same_conversation(&record.job.event, event)
            {
                batch.stop(session, id);
                stopped += 1;
            }
        }
        Ok(self.setup.say(Notice::Stopped(stopped)))
    }
}
