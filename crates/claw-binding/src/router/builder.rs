//! Setting a router up.

use std::{
    collections::{BTreeMap, HashMap},
    error::Error,
    fmt,
    sync::Arc,
};

use claw_protocol::{AccountId, MessageRef, UserId};
use jiff::Timestamp;

use super::{
    Call, Dispatcher, Router,
    callback::Handler,
    inline::{self, Waiters},
};
use crate::{
    anchor::{Anchors, Options},
    store::Store,
};

/// Registers callbacks and predicates, then starts a [`Router`].
///
/// Instances that share a store should register the same names.
#[must_use]
pub struct Builder(RouterState);

pub(super) struct RouterState {
    pub(super) store: Box<dyn Store>,
    pub(super) callbacks: BTreeMap<Arc<str>, Handler>,
    pub(super) predicates: BTreeMap<String, Predicate>,
    pub(super) bots: HashMap<AccountId, UserId>,
    pub(super) clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
    pub(super) anchor_options: Options,
    /// Used only to log and count resolutions. The recent lines themselves are in the store.
    pub(super) anchors: Anchors,
    pub(super) waiters: Waiters,
}

type Predicate = Box<dyn Fn(&UserId, &MessageRef) -> bool + Send + Sync>;

impl Builder {
    pub(super) fn new(store: impl Store) -> Self {
        let waiters = Waiters::new();
        let wake_name = Arc::clone(&waiters.callback_name);
        let state = RouterState {
            store: Box::new(store),
            callbacks: BTreeMap::new(),
            predicates: BTreeMap::new(),
            bots: HashMap::new(),
            clock: Box::new(Timestamp::now),
            anchor_options: Options::default(),
            anchors: Anchors::default(),
            waiters,
        };
        Self(state).on(&wake_name, inline::wake)
    }

    /// Registers `callback` as `name`, in place of any earlier one of that name.
    ///
    /// It is called when a question that names it is answered or times out, and never twice for one question.
    pub fn on<F, Done>(mut self, name: &str, callback: F) -> Self
    where
        F: Fn(Call) -> Done + Send + Sync + 'static,
        Done: Future<Output = Result<(), Box<dyn Error + Send + Sync>>> + Send + 'static,
    {
        self.0.callbacks.insert(name.into(), Box::new(move |call| Box::pin(callback(call))));
        self
    }

    /// Registers `accepts` as `name`, for [`Question::only_if`](crate::Question::only_if).
    ///
    /// It runs while the binding is locked, perhaps more than once for an answer, so it must be quick and only read.
    /// A panic counts as a refusal.
    pub fn predicate(
        mut self,
        name: &str,
        accepts: impl Fn(&UserId, &MessageRef) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.0.predicates.insert(name.into(), Box::new(accepts));
        self
    }

    /// Says who the bot is on `account`, so that it cannot answer its own questions.
    ///
    /// This is needed only where events have no `self_id` and do not mark bots.
    pub fn bot(mut self, account: AccountId, user: impl Into<UserId>) -> Self {
        self.0.bots.insert(account, user.into());
        self
    }

    /// Sets how anchors are resolved.
    pub fn anchors(mut self, options: Options) -> Self {
        self.0.anchor_options = options;
        self.0.anchors = Anchors::new(options);
        self
    }

    /// Reads the time from `now`, not from the system.
    pub fn clock(mut self, now: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        self.0.clock = Box::new(now);
        self
    }

    /// Returns the router, which asks questions, and the dispatcher, which takes answers. Starts checking for
    /// time-outs.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime that has timers.
    #[must_use = "time-outs fire only while the dispatcher is kept"]
    pub fn start(self) -> (Router, Dispatcher) {
        let router = Router(Arc::new(self.0));
        (router.clone(), Dispatcher::start(router))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Builder").field(&self.0).finish()
    }
}

impl fmt::Debug for RouterState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RouterState")
            .field("callbacks", &self.callbacks.keys())
            .field("predicates", &self.predicates.keys())
            .finish_non_exhaustive()
    }
}
