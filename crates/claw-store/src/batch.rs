//! Changes that commit together or not at all.

use claw_memory::{Memory, Scope};
use claw_protocol::{Address, Draft, Message, transcript::Entry};
use jiff::{Timestamp, civil::Date};

use crate::{
    Document, Fate, Id, Inquiry, Job, Part, PartKey, SessionKey, SharedText, Step, Timer, Verdict,
    Wait,
};

/// Changes that commit together or not at all.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    changes: Vec<Change>,
}

/// One change in a [`Batch`]. The batch's method of the same name documents it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Change {
    /// See [`Batch::accept`].
    Accept(Job, Vec<Step>),
    /// See [`Batch::trace`].
    Trace(Id, Vec<Step>),
    /// See [`Batch::conclude`].
    Conclude(Id, Verdict, Vec<Step>),
    /// See [`Batch::count_crashes`].
    CountCrashes(Id, u32),
    /// See [`Batch::log`].
    Log(SessionKey, u64, Id, Entry),
    /// See [`Batch::advance`].
    Advance(SessionKey, u64, Id),
    /// See [`Batch::post`].
    Post(Part),
    /// See [`Batch::mark`].
    Mark(PartKey, Fate, Timestamp),
    /// See [`Batch::inquire`].
    Inquire(Inquiry),
    /// See [`Batch::set_timer`].
    SetTimer(Timer),
    /// See [`Batch::clear_timer`].
    ClearTimer(String),
    /// See [`Batch::take_timer`].
    TakeTimer(String),
    /// See [`Batch::stop`].
    Stop(SessionKey, Id),
    /// See [`Batch::erase_session`].
    EraseSession(SessionKey),
    /// See [`Batch::put`].
    Put(Document),
    /// See [`Batch::delete`].
    Delete(String),
    /// See [`Batch::count`].
    Count(Date, String, u64),
    /// See [`Batch::mark_noted`].
    MarkNoted(SessionKey, u64),
    /// See [`Batch::redact`].
    Redact(Address),
    /// See [`Batch::remember`].
    Remember(Scope, Memory),
    /// See [`Batch::forget`].
    Forget(Scope, Option<String>),
    /// See [`Batch::revise`].
    Revise(PartKey, Draft),
    /// See [`Batch::amend`].
    #[non_exhaustive]
    Amend {
        /// The record.
        request: Id,
        /// What its event holds from now on.
        message: Message,
    },
    /// See [`Batch::rewrite`].
    #[non_exhaustive]
    Rewrite {
        /// The session.
        session: SessionKey,
        /// The place in its log.
        position: u64,
        /// What stands there from now on.
        entry: Entry,
    },
    /// See [`Batch::unremember`].
    #[non_exhaustive]
    Unremember {
        /// Where the memory is.
        scope: Scope,
        /// Its id.
        id: String,
    },
    /// See [`Batch::suspend`].
    #[non_exhaustive]
    Suspend {
        /// The job, and what it waits for.
        wait: Wait,
        /// What to add to its record.
        steps: Vec<Step>,
    },
    /// See [`Batch::resume`].
    #[non_exhaustive]
    Resume {
        /// The job's session.
        session: SessionKey,
        /// The job.
        request: Id,
    },
    /// See [`Batch::retry`].
    #[non_exhaustive]
    Retry {
        /// The job.
        request: Id,
        /// What to add to its record.
        steps: Vec<Step>,
    },
    /// See [`Batch::keep_text`].
    #[non_exhaustive]
    KeepText {
        /// The text.
        text: SharedText,
    },
    /// See [`Batch::erase_texts`].
    #[non_exhaustive]
    EraseTexts {
        /// The chat.
        chat: Address,
        /// The job whose texts go.
        request: Id,
        /// What the other texts that go contain.
        mark: String,
    },
}

impl Batch {
    /// The limit on the bytes of one record's steps. Past it, only the steps given to [`conclude`](Self::conclude) are added.
    pub const MAX_TRACE_BYTES: usize = 1 << 20;

    /// Adds an event to the journal. It is a conflict if an event with the same message id, chat and key is already there.
    ///
    /// The chat is compared with its account and kind, but without its thread. A message is never the same as a
    /// reaction, and a job with a [`followup`](Job::followup) is never the same as any other.
    pub fn accept(&mut self, job: Job, steps: Vec<Step>) {
        self.changes.push(Change::Accept(job, steps));
    }

    /// Adds steps to a record.
    pub fn trace(&mut self, id: Id, steps: Vec<Step>) {
        if !steps.is_empty() {
            self.changes.push(Change::Trace(id, steps));
        }
    }

    /// Records how the handling of an event ended. The event is *settled* once none of its parts is waiting for delivery.
    pub fn conclude(&mut self, id: Id, verdict: Verdict, steps: Vec<Step>) {
        self.changes.push(Change::Conclude(id, verdict, steps));
    }

    /// Sets [`Job::crashes`].
    pub fn count_crashes(&mut self, id: Id, crashes: u32) {
        self.changes.push(Change::CountCrashes(id, crashes));
    }

    /// Writes an entry of a session's log. It is a conflict if `position` is taken, or would leave a gap.
    ///
    /// An input's images are not stored, or every later request would carry them again.
    pub fn log(&mut self, session: SessionKey, position: u64, request: Id, entry: Entry) {
        self.changes.push(Change::Log(session, position, request, entry));
    }

    /// Moves a session's [`start`](crate::Session::start) and [`heard`](crate::Session::heard). Neither moves back.
    pub fn advance(&mut self, session: SessionKey, start: u64, heard: Id) {
        self.changes.push(Change::Advance(session, start, heard));
    }

    /// Puts a part in the outbox. The event that it answers may be accepted later in the same batch.
    #[doc(alias = "enqueue")]
    pub fn post(&mut self, part: Part) {
        self.changes.push(Change::Post(part));
    }

    /// Sets a part's delivery status. An [open](Fate::is_open) status makes its event pending again.
    pub fn mark(&mut self, part: PartKey, fate: Fate, at: Timestamp) {
        self.changes.push(Change::Mark(part, fate, at));
    }

    /// Changes what a part says. The part keeps its place in its chat's order.
    pub fn revise(&mut self, part: PartKey, draft: Draft) {
        self.changes.push(Change::Revise(part, draft));
    }

    /// Writes a question. It is a conflict if another batch has written it since it was read.
    #[doc(alias = "put_question")]
    pub fn inquire(&mut self, inquiry: Inquiry) {
        self.changes.push(Change::Inquire(inquiry));
    }

    /// Sets a timer.
    pub fn set_timer(&mut self, timer: Timer) {
        self.changes.push(Change::SetTimer(timer));
    }

    /// Removes a timer, if it is there.
    pub fn clear_timer(&mut self, key: String) {
        self.changes.push(Change::ClearTimer(key));
    }

    /// Removes a timer. It is a conflict if the timer is not there, so that only one batch can do the timer's work.
    pub fn take_timer(&mut self, key: String) {
        self.changes.push(Change::TakeTimer(key));
    }

    /// Sets [`Job::stopped`] on a job of `session`. A job that is suspended is also [resumed](Self::resume).
    pub fn stop(&mut self, session: SessionKey, id: Id) {
        self.changes.push(Change::Stop(session, id));
    }

    /// Deletes a session and its log.
    pub fn erase_session(&mut self, session: SessionKey) {
        self.changes.push(Change::EraseSession(session));
    }

    /// Writes a document. It is a conflict if another batch has written it since it was read.
    pub fn put(&mut self, document: Document) {
        self.changes.push(Change::Put(document));
    }

    /// Deletes a document, if it is there.
    pub fn delete(&mut self, key: String) {
        self.changes.push(Change::Delete(key));
    }

    /// Adds `amount` to one day's counter.
    pub fn count(&mut self, day: Date, key: String, amount: u64) {
        self.changes.push(Change::Count(day, key, amount));
    }

    /// Moves a session's [`noted`](crate::Session::noted).
    pub fn mark_noted(&mut self, session: SessionKey, position: u64) {
        self.changes.push(Change::MarkNoted(session, position));
    }

    /// Erases the text from the finished records and parts of one chat and its threads, and deletes its questions and
    /// its [texts](Self::keep_text). The ids and outcomes of the records stay.
    pub fn redact(&mut self, chat: Address) {
        self.changes.push(Change::Redact(chat));
    }

    /// Adds a memory whose id is new to its scope.
    pub fn remember(&mut self, scope: Scope, memory: Memory) {
        self.changes.push(Change::Remember(scope, memory));
    }

    /// Deletes the memories of one conversation in a scope, or all of the scope's, with their vectors.
    pub fn forget(&mut self, scope: Scope, conversation: Option<String>) {
        self.changes.push(Change::Forget(scope, conversation));
    }

    /// Replaces the message in the event of a record, if the record is there. Only a store that
    /// [can amend](crate::Store::can_amend) takes this.
    pub fn amend(&mut self, request: Id, message: Message) {
        self.changes.push(Change::Amend { request, message });
    }

    /// Replaces an entry of a session's log. It is a conflict if there is none at `position`. Only a store that
    /// [can amend](crate::Store::can_amend) takes this.
    pub fn rewrite(&mut self, session: SessionKey, position: u64, entry: Entry) {
        self.changes.push(Change::Rewrite { session, position, entry });
    }

    /// Deletes one memory with its vector, if it is there. Only a store that [can amend](crate::Store::can_amend) takes
    /// this.
    ///
    /// The scope's [revision](claw_memory::Page::revision) need not change, so that no index must be built again.
    pub fn unremember(&mut self, scope: Scope, id: String) {
        self.changes.push(Change::Unremember { scope, id });
    }

    /// Puts an open job aside. It is a conflict if the job has a verdict or has been stopped. Only a store that
    /// [can suspend](crate::Store::can_suspend) takes this.
    ///
    /// A job that has waited before keeps its first [`since`](Wait::since).
    pub fn suspend(&mut self, wait: Wait, steps: Vec<Step>) {
        self.changes.push(Change::Suspend { wait, steps });
    }

    /// Makes a suspended job open again, unless it has been concluded meanwhile. It is a conflict if it is not
    /// suspended.
    pub fn resume(&mut self, session: SessionKey, request: Id) {
        self.changes.push(Change::Resume { session, request });
    }

    /// Makes a failed job open again, with no crash and no wait counted against it. It is a conflict if its outcome is
    /// not `failed`. Only a store that [can suspend](crate::Store::can_suspend) takes this.
    pub fn retry(&mut self, request: Id, steps: Vec<Step>) {
        self.changes.push(Change::Retry { request, steps });
    }

    /// Stores `text`. If its key is there already, only the time of its last use changes. Only a store that
    /// [keeps texts](crate::Store::keeps_texts) takes this.
    pub fn keep_text(&mut self, text: SharedText) {
        self.changes.push(Change::KeepText { text });
    }

    /// Deletes the texts of `chat` and its threads that `request` stored first, or that contain `mark`. Only a store
    /// that [keeps texts](crate::Store::keeps_texts) takes this.
    pub fn erase_texts(&mut self, chat: Address, request: Id, mark: String) {
        self.changes.push(Change::EraseTexts { chat, request, mark });
    }

    /// Adds the changes of `other` after these.
    pub fn append(&mut self, other: Self) {
        self.changes.extend(other.changes);
    }

    /// Returns the changes, in the order in which they apply.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }
}
