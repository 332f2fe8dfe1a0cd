//! Finds the other messages that a turn answers together with its own: the rest of an album, and those that wait.

use std::{collections::HashSet, time::Duration};

use claw_protocol::{
    Message,
    transcript::{Entry, Input},
};
use claw_store::{Batch, Filter, Id, Job, Outcome, Record, Session};
use tokio::time::sleep;

use super::{Turn, marks::ends_failed_turn};
use crate::{
    attachments::MAX_PER_MESSAGE,
    clock::{later, since},
    context::{Steps, TurnContext},
    failure::Failure,
};

/// An album is taken to be whole once no more of it has come for this long.
const ALBUM_PAUSE: Duration = Duration::from_secs(1);
/// How many of the chat's records are looked through for an album, from how long after the turn's own message back.
const ALBUM_RECORDS: u32 = 50;
const ALBUM_SPAN: Duration = Duration::from_secs(15);
/// The reasons for which a part of an album may have been ignored, although the whole was meant for the agent.
const NOT_BY_ITSELF: [&str; 3] = ["not_mentioned", "rate_limited", "loop"];

/// What a turn has taken from its lane.
///
/// Its messages stay open until the turn ends. If it is stopped or lost before that, they still get turns of their own.
#[derive(Default)]
pub(super) struct Taken {
    /// The messages that it answers together with its own.
    pub(super) messages: Vec<Id>,
    /// The messages that it knows to have been withdrawn.
    pub(super) withdrawn: Vec<Id>,
    /// The amended messages that it has found in the lane, and has yet to rewrite in its window.
    pub(super) amended: Vec<Id>,
    /// The waiting jobs that it has looked at.
    pub(super) seen: HashSet<Id>,
}

impl Taken {
    /// Returns what the turn of `request` had logged as taken, if a restart has cut it off.
    pub(super) fn before_restart(stored: &Session, request: Id) -> Self {
        let own = stored
            .window
            .iter()
            .rev()
            .take_while(|logged| logged.request == request && !ends_failed_turn(&logged.entry));
        let ids = own.flat_map(|logged| match &logged.entry {
            Entry::User(input) => input.merged.as_slice(),
            _ => &[],
        });
        let messages: Vec<Id> =
            ids.filter_map(|id| id.parse().ok()).filter(|id| *id != request).collect();
        Self { seen: messages.iter().copied().collect(), messages, ..Self::default() }
    }
}

impl Turn<'_> {
    /// Returns the messages that the turn begins with besides its own `message`, as the hooks have left them.
    pub(super) async fn find_merged(&mut self, message: &Message) -> Result<Vec<Job>, Failure> {
        let mut others = match &message.album {
            Some(album) => self.stop.interrupt(self.rest_of_album(album)).await??,
            None => Vec::new(),
        };
        self.taken.seen.extend(others.iter().map(|other| other.id));
        if self.context.account.policy.collects() {
            others.extend(self.look_at_lane().await?);
        }
        others.sort_by_key(|other| other.id);
        self.screen_others(&others).await
    }

    /// Returns the sender's messages that have come to wait since the last look, and notes new amendments.
    pub(super) async fn look_at_lane(&mut self) -> Result<Vec<Job>, Failure> {
        let waiting = self.services.waiting_behind(self.context.job, &mut self.taken.seen).await?;
        self.taken.amended.extend(waiting.amended);
        Ok(waiting.messages)
    }

    /// Returns `others` as the hooks have left them. One that a hook stops or answers gets its verdict here.
    pub(super) async fn screen_others(&mut self, others: &[Job]) -> Result<Vec<Job>, Failure> {
        let context = self.context;
        let mut passed = Vec::new();
        for other in others {
            let steps = Steps::default();
            let own_context = TurnContext { job: other, steps: &steps, ..context };
            let mut batch = Batch::default();
            let Some(screened) = self.services.screen(own_context, &mut batch).await else {
                context.journal.commit(batch).await?;
                self.services.queues.lanes.uncache(context.session);
                continue;
            };
            passed.push(screened.into_owned());
            self.unsaved.batch.trace(other.id, steps.take());
        }
        Ok(passed)
    }

    /// Makes the messages `ids`, which `input` holds, part of the turn.
    pub(super) fn take_messages(&mut self, ids: &[Id], input: &mut Input) {
        let own = self.context.job.id;
        if ids == [own] {
            return;
        }
        input.merged.extend(ids.iter().map(ToString::to_string));
        let others: Vec<Id> = ids.iter().copied().filter(|id| *id != own).collect();
        let names: Vec<_> = others.iter().map(ToString::to_string).collect();
        self.context
            .note(&format!("these requests became part of this turn: {}", names.join(", ")));
        self.taken.messages.extend(others);
    }

    /// Has the messages that the turn has taken end with its next commit. `is_paused` says that it answers none of them.
    pub(super) fn conclude_merged(&mut self, is_paused: bool) {
        let TurnContext { journal, job, .. } = self.context;
        for id in &self.taken.messages {
            let steps =
                vec![journal.note(&format!("it became part of the turn of request {}", job.id))];
            let verdict = match self.taken.withdrawn.contains(id) {
                true => Failure::recalled().verdict,
                false if is_paused => Failure::paused().verdict,
                false => Outcome::Merged.into(),
            };
            self.unsaved.batch.conclude(*id, verdict, steps);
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
            let quiet = since(newest, journal.now());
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
}
