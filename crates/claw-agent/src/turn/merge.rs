//! Finds the other messages that a turn answers together with its own: the rest of an album, and those that wait.

use std::time::Duration;

use claw_protocol::Message;
use claw_store::{Batch, Filter, Id, Job, Outcome, Record, Step};
use tokio::time::sleep;

use super::Turn;
use crate::{
    attachments::MAX_PER_MESSAGE,
    clock::later,
    command::Command,
    config::QueueMode,
    context::{Steps, TurnContext},
    failure::Failure,
};

/// The most waiting messages that join one turn under `queue: collect`.
const MAX_COLLECTED: usize = 20;
/// The most waiting jobs that are looked through for those.
const MAX_LOOKED_AT: usize = 10 * MAX_COLLECTED;
/// An album is taken to be whole once no more of it has come for this long.
const ALBUM_PAUSE: Duration = Duration::from_secs(1);
/// How many of the chat's records are looked through for an album, from how long after the turn's own message back.
const ALBUM_RECORDS: u32 = 50;
const ALBUM_SPAN: Duration = Duration::from_secs(15);
/// The reasons for which a part of an album may have been ignored, although the whole was meant for the agent.
const NOT_BY_ITSELF: [&str; 3] = ["not_mentioned", "rate_limited", "loop"];

/// A message that becomes part of the turn.
pub(super) struct Merged {
    /// It is as the hooks have left it.
    pub(super) job: Job,
    steps: Vec<Step>,
}

impl Turn<'_> {
    /// Returns the messages that join the turn's own `message`. One that a hook stops or answers gets its verdict here.
    pub(super) async fn find_merged(&self, message: &Message) -> Result<Vec<Merged>, Failure> {
        let context = self.context;
        let mut others = match &message.album {
            Some(album) => self.stop.interrupt(self.rest_of_album(album)).await??,
            None => Vec::new(),
        };
        if context.account.policy.queue == QueueMode::Collect {
            others.extend(self.waiting().await?);
        }
        others.sort_by_key(|other| other.id);
        others.dedup_by_key(|other| other.id);

        let mut merged = Vec::new();
        for other in &others {
            let steps = Steps::default();
            let own_context = TurnContext { job: other, steps: &steps, ..context };
            let mut batch = Batch::default();
            let Some(screened) = self.services.screen(own_context, &mut batch).await else {
                context.journal.commit(batch).await?;
                self.services.queues.lanes.uncache(context.session);
                continue;
            };
            own_context.note(&format!("it became part of the turn of request {}", context.job.id));
            merged.push(Merged { job: screened.into_owned(), steps: steps.take() });
        }
        Ok(merged)
    }

    /// Has the messages end as `merged` with the turn's next commit.
    pub(super) fn conclude_merged(&mut self, merged: Vec<Merged>) {
        for Merged { job, steps } in merged {
            self.unsaved.batch.conclude(job.id, Outcome::Merged.into(), steps);
            self.has_merged = true;
        }
    }

    /// Waits until the album has come, and returns its other messages.
    async fn rest_of_album(&self, album: &str) -> Result<Vec<Job>, Failure> {
        let TurnContext { journal, job, .. } = self.context;
        let before = Id::at(later(job.id.time(), ALBUM_SPAN));
        let filter = Filter::default().with_chat(job.event.address.clone()).with_before(before);
        let mut rest = Vec::new();
        // Each round but the last brings at least one more message.
        for _ in 0..=MAX_PER_MESSAGE {
            let records =
                journal.read(|store| store.journal(&filter, ALBUM_RECORDS)).await?.records;
            let parts = records.into_iter().filter(|record| self.is_in_album(record, album));
            rest = parts.map(|record| record.job).collect();
            let newest = rest.iter().map(Job::received_at).fold(job.received_at(), Ord::max);
            let quiet =
                Duration::try_from(journal.now().duration_since(newest)).unwrap_or_default();
            if quiet >= ALBUM_PAUSE {
                break;
            }
            sleep(ALBUM_PAUSE - quiet).await;
        }
        Ok(rest)
    }

    fn is_in_album(&self, Record { job: other, verdict, .. }: &Record, album: &str) -> bool {
        let job = self.context.job;
        let is_free = match verdict {
            None => other.session == job.session && !other.stopped,
            Some(verdict) => {
                verdict.reason.as_deref().is_some_and(|why| NOT_BY_ITSELF.contains(&why))
            }
        };
        is_free
            && other.id != job.id
            && other.followup.is_none()
            && other.event.address == job.event.address
            && other.event.sender.id == job.event.sender.id
            && other.event.message().is_some_and(|message| message.album.as_deref() == Some(album))
    }

    /// Returns the sender's messages that wait in the lane, up to the first command.
    async fn waiting(&self) -> Result<Vec<Job>, Failure> {
        let TurnContext { journal, job, session, .. } = self.context;
        let mut collected = Vec::new();
        // Their cached copies are dropped, so that the lane sees it if they have got a verdict.
        for id in self.services.queues.lanes.uncache(session).into_iter().take(MAX_LOOKED_AT) {
            let Some(record) = journal.read(|store| store.record(id)).await? else { continue };
            let other = record.job;
            if other.followup.is_some() || other.event.message().is_none() {
                continue;
            }
            if collected.len() == MAX_COLLECTED || Command::of(&other).is_some() {
                break;
            }
            let is_open = record.verdict.is_none() && !other.stopped;
            if is_open && other.event.sender.id == job.event.sender.id {
                collected.push(other);
            }
        }
        Ok(collected)
    }
}
