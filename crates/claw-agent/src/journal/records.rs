//! Makes the jobs, parts and steps that go into the journal. Each gets its time from the clock, and never from its id.

use std::sync::Arc;

use claw_protocol::{Address, AgentId, Draft, Event, Message, MessageId, Sender};
use claw_store::{
    Action, Cause, Followup, Grant, Id, Job, Logged, Part, PartKey, SessionKey, Step, StoreError,
};
use jiff::Timestamp;

use super::Journal;

/// A log is read backwards in pages of this many entries, and for no more than so many pages.
const LOG_PAGE: u32 = 200;
const MAX_LOG_PAGES: usize = 100;

impl Journal {
    /// Returns a job for `event`, with a new id and no route yet.
    pub(crate) fn new_job(&self, event: impl Into<Arc<Event>>) -> Job {
        let now = self.now();
        Job::new(self.ids.next(now), event).with_received_at(now)
    }

    /// Returns a job in which `agent` takes up `followup`, in its conversation in the chat of `event`.
    pub(crate) fn new_followup(
        &self,
        agent: &AgentId,
        event: Arc<Event>,
        followup: Followup,
    ) -> Job {
        let mut job = self.new_job(event);
        job.agent = Some(agent.clone());
        job.session = Some(SessionKey::new(agent, &job.event.address));
        job.followup = Some(followup);
        job
    }

    /// Returns a job in which `agent` says `text` at `address`. `origin` is the id of whatever has made the text.
    pub(crate) fn new_remark(
        &self,
        agent: &AgentId,
        address: &Address,
        origin: Id,
        text: String,
    ) -> Job {
        let event = placeholder_event(agent, address.clone(), origin, self.now());
        let remark = Followup::new(origin, Cause::Remark, text, Grant::default());
        self.new_followup(agent, event.into(), remark)
    }

    /// Returns a queued part of the reply to `request`.
    pub(crate) fn new_part(&self, request: Id, address: &Address, draft: Draft) -> Part {
        let key = PartKey { id: self.next_id(), request };
        let mut part = Part::new(key, address.clone(), draft);
        part.since = self.now();
        part
    }

    pub(crate) fn step(&self, action: Action) -> Step {
        Step::new(self.now(), action)
    }

    /// Returns a step that shows `text` to the operator, with secrets masked.
    pub(crate) fn note(&self, text: &str) -> Step {
        self.step(Action::Note { text: self.setup.mask(text) })
    }

    /// Returns when the event `request` was received. For a record that has been pruned, its id must do.
    pub(crate) async fn received_at(&self, request: Id) -> Result<Timestamp, StoreError> {
        let record = self.read(|store| store.record(request)).await?;
        let time = record.map_or(request.time(), |record| record.job.received_at());
        Ok(time.min(self.now()))
    }

    /// Returns the entries of a log that pass `test`, each with its position, oldest first.
    ///
    /// The log has `end` entries, and is read back to the turn that was under way when the event `since` came.
    pub(crate) async fn search_log(
        &self,
        session: &SessionKey,
        mut end: u64,
        since: Id,
        test: impl Fn(&Logged) -> bool,
    ) -> Result<Vec<(u64, Logged)>, StoreError> {
        let mut found = Vec::new();
        let mut turn_under_way = None;
        for _ in 0..MAX_LOG_PAGES {
            let start = end.saturating_sub(LOG_PAGE.into());
            let page = self.read(|store| store.log(session, start, (end - start) as u32)).await?;
            let mut has_passed = start == 0;
            for (index, logged) in page.into_iter().enumerate().rev() {
                if logged.request < since {
                    has_passed |= *turn_under_way.get_or_insert(logged.request) != logged.request;
                }
                if test(&logged) {
                    found.push((start + index as u64, logged));
                }
            }
            if has_passed {
                break;
            }
            end = start;
        }
        found.reverse();
        Ok(found)
    }
}

/// Returns an empty message for a job that goes back to no real one. `origin` is the id of whatever made the job.
pub(crate) fn placeholder_event(
    agent: &AgentId,
    address: Address,
    origin: Id,
    now: Timestamp,
) -> Event {
    let message = Message::new(origin.to_string(), Vec::new());
    Event::new(address, Sender::new(agent.as_str(), ""), now, message)
}

/// Returns the platform's message that `job` goes back to, or `None` if its event is a notice or a
/// [placeholder](placeholder_event).
pub(crate) fn source_message(job: &Job) -> Option<MessageId> {
    let is_empty = job.event.message().is_some_and(|message| message.segments.is_empty());
    let is_placeholder = job.followup.is_some() && is_empty;
    let is_notice = job.event.notice().is_some();
    (!is_placeholder && !is_notice).then(|| job.event.message_id().clone())
}

/// Returns whether `job` is a message that has been withdrawn.
pub(crate) fn is_withdrawn(job: &Job) -> bool {
    job.followup.is_none() && job.event.message().is_some_and(|message| message.is_withdrawn)
}

/// Returns the message whose withdrawal or edit `job` is to carry into its conversation, if it is such a job.
pub(crate) fn amended_request(job: &Job) -> Option<Id> {
    let followup = job.followup.as_ref()?;
    (followup.cause == Cause::Amendment).then_some(followup.parent)
}

/// Returns the request whose draft `job` is to send or drop, if it is such a job.
pub(crate) fn reviewed_request(job: &Job) -> Option<Id> {
    let followup = job.followup.as_ref()?;
    (followup.cause == Cause::Review).then_some(followup.parent)
}

/// Returns whether `job` only brings a conversation up to date. It is no turn, and `/stop` leaves it alone.
pub(crate) fn is_upkeep(job: &Job) -> bool {
    matches!(job.cause(), Some(Cause::Amendment | Cause::Review))
}
