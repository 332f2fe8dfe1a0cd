//! `/forget`: erases a private chat, with all its threads, for every agent.
//!
//! It first ends all other work in the chat, since a turn that is under way would write the words back. Then one commit
//! erases the logs, the memories, the questions, the scheduled jobs and the words in the journal.

use std::{collections::HashSet, time::Duration};

use claw_protocol::Address;
use claw_store::{Batch, Id, Job, OpenJob, Outcome, StoreError};
use tokio::time::{Instant, sleep};

use super::Commands;
use crate::{command::Command, config::Notice, cron, failure::Failure};

/// How long the chat's other turns get to stop. Past this the command fails, and nothing is erased.
const STOP_TIMEOUT: Duration = Duration::from_secs(60);
/// How long its queued replies get to be sent. A part keeps its words until it has a fate.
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
        let unsent = self.wait_for_parts(address).await?;
        // A reminder or another message may have started during that wait.
        stopped += self.stop_other_work(job).await?;

        let _notebooks = self.memories.lock_notebooks().await;
        let mut batch = Batch::default();
        let is_in_shared_notes = self.memories.erase_chat(address, &mut batch).await?;
        for agent in self.setup.get().agents.values() {
            let erased = agent.workspace.erase_received(address).await;
            erased.map_err(|error| Failure::caused_by("workspace_error", &error))?;
        }
        for scheduled in cron::list(&*self.journal.store).await? {
            if is_same_chat(&scheduled.origin.address, address) {
                batch.clear_timer(cron::timer_key(scheduled.id));
            }
        }
        batch.redact(address.clone());
        if unsent > 0 {
            let note =
                format!("{unsent} parts were still waiting to be sent, and keep their words");
            batch.trace(job.id, vec![self.journal.note(&note)]);
        }
        self.journal.commit(batch).await?;

        let mut reply = self.setup.say(Notice::Forgotten);
        if is_in_shared_notes {
            reply.push_str(&self.setup.say(Notice::SharedNotesRemain));
        }
        if stopped > 0 {
            reply = format!("{}\n{reply}", self.setup.say(Notice::Stopped(stopped)));
        }
        Ok(reply)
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
                let detail = format!("{open:?} did not stop in time, so nothing was erased");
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
        open.retain(|other| other.id != job.id && is_same_chat(&other.address, &job.event.address));
        let mut in_the_way = Vec::new();
        // Another `/forget` sees to the jobs behind it in its own lane. Waiting for those could wait for ever.
        let mut lanes_with_forget = HashSet::new();
        for OpenJob { id, session, stopped, .. } in open {
            let Some(record) = self.journal.read(|store| store.record(id)).await? else { continue };
            let other = record.job;
            if record.verdict.is_some() || other.unknown.is_some() {
                continue;
            }
            if Some(&session) == job.session.as_ref() {
                // It waits behind this command. A message is new, and may stay. A followup holds erased words.
                if other.followup.is_some() {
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

    /// Waits for the chat's queued parts to be sent, and returns how many were not in time.
    async fn wait_for_parts(&self, address: &Address) -> Result<usize, StoreError> {
        let began = Instant::now();
        loop {
            let parts = self.journal.read(|store| store.open_parts()).await?;
            let unsent = parts.iter().filter(|(_, other)| is_same_chat(other, address)).count();
            if unsent == 0 || began.elapsed() >= SEND_TIMEOUT {
                return Ok(unsent);
            }
            sleep(POLL_INTERVAL).await;
        }
    }
}

/// Returns whether two addresses are in one chat, whatever their threads.
fn is_same_chat(one: &Address, other: &Address) -> bool {
    one.account == other.account && one.chat.kind == other.chat.kind && one.chat.id == other.chat.id
}
