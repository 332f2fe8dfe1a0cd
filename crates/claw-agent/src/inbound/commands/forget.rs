//! `/forget`: erases a private chat, with all its threads, for every agent.
//!
//! It first ends all other work in the chat, since a turn that is under way would write the words back. Then one commit
//! erases the logs, the memories, the questions, the scheduled jobs and the words in the journal.

use std::{collections::HashSet, time::Duration};

use claw_protocol::Address;
use claw_store::{Batch, Fate, Id, Job, OpenJob, Outcome, PartKey, StoreError, WaitFilter};
use tokio::time::{Instant, sleep};

use super::Commands;
use crate::{command::Command, config::Notice, cron, drafts, failure::Failure, windows};

/// How long the chat's other turns get to stop. Past this the command fails.
const STOP_TIMEOUT: Duration = Duration::from_secs(60);
/// How long its queued replies get to be sent. Past this they expire.
const SEND_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

impl Commands {
    /// Returns what the sender is told. Running it again after a crash finishes the work.
    pub(super) async fn forget(&self, job: &Job) -> Result<String, Failure> {
        let address = &job.event.address;
        if !address.chat.is_private() {
            return Ok(self.setup.say(Notice::ForgetInPrivate));
        }
        let mut stopped = self.stop_other_work(job).await?;
        self.wait_for_parts(address).await?;
        let mut is_in_shared_notes = self.erase(job).await?;
        // A reminder or the result of a question may have started just before the erase. None can start after it.
        let late = self.stop_other_work(job).await?;
        if late > 0 {
            stopped += late;
            is_in_shared_notes |= self.erase(job).await?;
        }

        let mut reply = self.setup.say(Notice::Forgotten);
        if is_in_shared_notes {
            reply.push_str(&self.setup.say(Notice::SharedNotesRemain));
        }
        if stopped > 0 {
            reply = format!("{}\n{reply}", self.setup.say(Notice::Stopped(stopped)));
        }
        Ok(reply)
    }

    /// Erases the chat of `job`, and returns whether notes that are shared between chats may still mention it.
    async fn erase(&self, job: &Job) -> Result<bool, Failure> {
        let address = &job.event.address;
        let _notebooks = self.memories.lock_notebooks().await;
        let mut batch = Batch::default();
        let is_in_shared_notes = self.memories.erase_chat(address, &mut batch).await?;
        for agent in self.setup.get().agents.values() {
            let erased = agent.workspace.erase_received(address).await;
            erased.map_err(|error| Failure::caused_by("workspace_error", &error))?;
        }
        for scheduled in cron::list(&*self.journal.store).await? {
            if scheduled.origin.address.is_same_chat(address) && !scheduled.is_the_operators() {
                batch.clear_timer(cron::timer_key(scheduled.id));
            }
        }
        for id in drafts::in_chat(&self.journal, address).await? {
            self.outbound.forget_draft(id, &mut batch).await?;
        }
        windows::end_waits(&self.journal, address, &Fate::Expired, &mut batch).await?;
        // Only a part that has a fate loses its words.
        for key in self.open_parts(address).await? {
            let part = self.journal.read(|store| store.part(key)).await?;
            if part.is_some_and(|part| part.fate == Fate::Queued) {
                batch.mark(key, Fate::Expired, self.journal.now());
            } else {
                let note = format!(
                    "a part of request {} was being sent, and keeps its words",
                    key.request
                );
                batch.trace(job.id, vec![self.journal.note(&note)]);
            }
        }
        batch.redact(address.clone());
        self.journal.commit(batch).await?;
        Ok(is_in_shared_notes)
    }

    /// Stops the chat's other jobs, waits until they have ended, and returns how many there were.
    async fn stop_other_work(&self, job: &Job) -> Result<usize, Failure> {
        let began = Instant::now();
        let mut stopped = HashSet::new();
        loop {
            let mut batch = Batch::default();
            let open = self.stop_open_jobs(job, &mut batch).await?;
            if open.is_empty() {
                return Ok(stopped.len());
            }
            if began.elapsed() >= STOP_TIMEOUT {
                let detail =
                    format!("{open:?} did not stop in time, so the chat is not wholly erased");
                return Err(Failure::new("internal_error", detail));
            }
            stopped.extend(open);
            if !batch.changes().is_empty() {
                self.journal.commit(batch).await?;
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Adds to `batch` the end of each job that stands in the way of the erase, and returns those jobs.
    async fn stop_open_jobs(&self, job: &Job, batch: &mut Batch) -> Result<Vec<Id>, StoreError> {
        let mut open = self.journal.read(|store| store.open_jobs()).await?;
        open.retain(|other| other.id != job.id && other.address.is_same_chat(&job.event.address));
        let mut in_the_way = Vec::new();
        // A stop makes a waiting job an open one, which the next look finds.
        let in_chat = WaitFilter::Chat(job.event.address.clone());
        for wait in self.journal.read(|store| store.waits(&in_chat, u32::MAX)).await? {
            batch.stop(wait.session, wait.request);
            in_the_way.push(wait.request);
        }
        // Another `/forget` sees to the jobs behind it in its own lane. Waiting for those could wait for ever.
        let mut lanes_with_forget = HashSet::new();
        for OpenJob { id, session, stopped, .. } in open {
            let Some(record) = self.journal.read(|store| store.record(id)).await? else { continue };
            let other = record.job;
            if record.verdict.is_some() || other.unknown.is_some() {
                continue;
            }
            if Some(&session) == job.session.as_ref() {
                // It waits behind this command. A later message is new, and may stay. The rest hold erased words.
                if other.followup.is_some() || id < job.id {
                    batch.stop(session, id);
                    batch.conclude(id, Outcome::Cancelled.into(), Vec::new());
                    in_the_way.push(id);
                }
            } else if Command::of(&other) == Some(Command::Forget) {
                lanes_with_forget.insert(session);
            } else if !lanes_with_forget.contains(&session) {
                if !stopped {
                    batch.stop(session, id);
                }
                in_the_way.push(id);
            }
        }
        Ok(in_the_way)
    }

    /// Gives the chat's queued parts some time to be sent.
    async fn wait_for_parts(&self, address: &Address) -> Result<(), StoreError> {
        let began = Instant::now();
        while began.elapsed() < SEND_TIMEOUT && !self.open_parts(address).await?.is_empty() {
            sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    async fn open_parts(&self, address: &Address) -> Result<Vec<PartKey>, StoreError> {
        let mut parts = self.journal.read(|store| store.open_parts()).await?;
        parts.retain(|(_, other)| other.is_same_chat(address));
        Ok(parts.into_iter().map(|(key, _)| key).collect())
    }
}
