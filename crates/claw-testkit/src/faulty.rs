//! A store that fails on demand.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use claw_memory::{Archive, IndexBlock, Memory, MemoryError, Merged, Page, Scope, Tally};
use claw_protocol::{AccountId, Address, Event, MessageId, MessageRef, adapter::LastSeen};
use claw_store::{
    Batch, Document, Filter, Id, Inquiry, Job, Listing, Logged, OpenJob, Part, PartKey, Record,
    Session, SessionKey, Settled, Store, StoreError, Timer, Wait, WaitFilter,
};
use jiff::{Timestamp, civil::Date};

/// Passes every call to another store, except those that it has been told to fail.
pub struct FaultyStore {
    inner: Arc<dyn Store>,
    fault: Mutex<Option<(&'static str, StoreError)>>,
    one_fault: Mutex<Option<(&'static str, StoreError)>>,
    panic: Mutex<Option<&'static str>>,
}

impl FaultyStore {
    /// Wraps `inner`.
    pub fn new(inner: Arc<dyn Store>) -> Self {
        Self {
            inner,
            fault: Mutex::default(),
            one_fault: Mutex::default(),
            panic: Mutex::default(),
        }
    }

    /// Makes the [`Store`] or [`Archive`] method called `method` return `error`, until [`mend`](Self::mend) is called.
    pub fn fail(&self, method: &'static str, error: StoreError) {
        *self.fault.lock().unwrap() = Some((method, error));
    }

    /// Makes only the next call of the method called `method` return `error`.
    pub fn fail_once(&self, method: &'static str, error: StoreError) {
        *self.one_fault.lock().unwrap() = Some((method, error));
    }

    /// Makes the next call of the method called `method` panic.
    pub fn panic_once(&self, method: &'static str) {
        *self.panic.lock().unwrap() = Some(method);
    }

    /// Cancels [`fail`](Self::fail), so that every call is passed on again.
    #[doc(alias = "reset")]
    pub fn mend(&self) {
        *self.fault.lock().unwrap() = None;
    }

    fn check(&self, called: &str) -> Result<(), StoreError> {
        let must_panic = self.panic.lock().unwrap().take_if(|method| *method == called).is_some();
        assert!(!must_panic, "the store was told to panic in {called}");
        let one_fault = self.one_fault.lock().unwrap().take_if(|(method, _)| *method == called);
        if let Some((_, error)) = one_fault {
            return Err(error);
        }
        match &*self.fault.lock().unwrap() {
            Some((method, error)) if *method == called => Err(error.clone()),
            _ => Ok(()),
        }
    }
}

/// Implements a trait with methods that check for a planned fault and then call the inner store.
macro_rules! delegate {
    ($trait:ident, $error:ty, { $($others:tt)* }; $($method:ident($($name:ident: $type:ty),*) -> $result:ty;)*) => {
        #[async_trait]
        impl $trait for FaultyStore {
            $(async fn $method(&self, $($name: $type),*) -> Result<$result, $error> {
                self.check(stringify!($method))?;
                self.inner.$method($($name),*).await
            })*
            $($others)*
        }
    };
}

delegate! {
    Store, StoreError, {
        fn can_amend(&self) -> bool {
            self.inner.can_amend()
        }

        fn can_suspend(&self) -> bool {
            self.inner.can_suspend()
        }

        fn keeps_texts(&self) -> bool {
            self.inner.keeps_texts()
        }

        fn damage(&self) -> Option<String> {
            self.inner.damage()
        }
    };
    commit(batch: Arc<Batch>) -> Vec<Settled>;
    find_events(events: Vec<Arc<Event>>) -> Vec<Option<Id>>;
    record(id: Id) -> Option<Record>;
    records_of(id: &MessageId) -> Vec<Record>;
    received(message: &MessageRef) -> Option<Job>;
    journal(filter: &Filter, limit: u32) -> Listing;
    open_inquiries(limit: u32) -> Vec<Inquiry>;
    counters(day: Date, prefix: &str) -> Vec<(String, u64)>;
    heard_elsewhere(slot: u8, after: Id, limit: u32) -> Vec<Job>;
    open_jobs() -> Vec<OpenJob>;
    oldest_open_jobs(limit: u32) -> Vec<OpenJob>;
    overheard(address: &Address, session: &SessionKey, between: (Id, Id), limit: u32) -> Vec<Job>;
    recent_chats(account: &AccountId, since: Timestamp, limit: usize) -> Vec<LastSeen>;
    session(key: &SessionKey) -> Session;
    part(key: PartKey) -> Option<Part>;
    parts_sent_as(id: &MessageId) -> Vec<Part>;
    sent(message: &MessageRef) -> Option<Part>;
    open_parts() -> Vec<(PartKey, Address)>;
    inquiry(id: Id) -> Option<Inquiry>;
    inquiries(chats: Vec<Address>, since: Timestamp) -> Vec<Inquiry>;
    timers(prefix: &str, limit: u32) -> Vec<Timer>;
    last_message(address: &Address) -> Option<MessageId>;
    document(key: &str) -> Option<Document>;
    documents(prefix: &str, limit: u32) -> Vec<Document>;
    counts(day: Date, keys: Vec<String>) -> Vec<u64>;
    log(key: &SessionKey, start: u64, limit: u32) -> Vec<Logged>;
    sessions(prefix: &str) -> Vec<SessionKey>;
    waits(filter: &WaitFilter, limit: u32) -> Vec<Wait>;
    wait_ahead(wait: &Wait) -> Option<Wait>;
    wait_counts() -> Vec<(String, u64)>;
    text(key: i64) -> Option<String>;
    newest_id() -> Id;
    prune(before: Timestamp, limit: u32) -> u32;
    changed_elsewhere() -> bool;
}

delegate! {
    Archive, MemoryError, {};
    memories(scope: &Scope, after: u64, limit: u32) -> Page;
    memories_at(scope: &Scope, numbers: Vec<u64>) -> Vec<Option<Memory>>;
    merge_memories(scope: &Scope, conversation: Option<&str>, memories: Vec<Memory>) -> Merged;
    unembedded(scope: &Scope, model: &str, limit: u32) -> Vec<(u64, Memory)>;
    put_vectors(scope: &Scope, model: &str, vectors: Vec<(u64, Vec<i8>)>) -> ();
    vectors(scope: &Scope, model: &str, after: u64, limit: u32) -> Vec<(u64, Vec<i8>)>;
    scopes(prefix: &str) -> Vec<Tally>;
    index_block(scope: &Scope, number: u64) -> Option<IndexBlock>;
    put_index_block(scope: &Scope, block: IndexBlock) -> ();
}
