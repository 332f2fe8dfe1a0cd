//! The router, which runs the rules of [`Ballot`] with a store, a clock, callbacks and the log.

/// Logs one line about a message. Ids are logged as quoted strings, since platforms choose them.
macro_rules! log {
    ($level:ident, $message:expr, $($rest:tt)+) => {
        tracing::$level!(
            account = %$message.account,
            chat = $message.chat.as_str(),
            message_id = $message.id.as_str(),
            $($rest)+
        )
    };
}

mod answer;
mod builder;
mod callback;
mod dispatcher;
mod inline;
mod sweep;

use std::{fmt::Display, sync::Arc, time::Duration};

use claw_protocol::{Address, MessageRef};
use jiff::Timestamp;

use self::answer::Answer;
pub use self::{
    answer::Outcome,
    builder::Builder,
    callback::{Call, Callback, CallbackError},
    dispatcher::Dispatcher,
    inline::AskError,
};
use crate::{
    Audience, Ballot, Decision, Question,
    anchor::{Anchor, Counters, Line},
    ballot::saturating_add,
    store::{Slot, Store, StoreError, slot::State},
};

/// Binds messages to questions, and resolves anchors. It is cheap to clone, and safe to hand to any code:
/// only the [`Dispatcher`] can give an answer.
///
/// [`ask`](Self::ask) waits for a decision. [`bind`](Self::bind) names a callback, which any instance that shares the
/// store can run, even after a restart:
///
/// ```
/// use claw_binding::{Outcome, Question, Router, protocol::Address, store::MemoryStore};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let (router, dispatcher) = Router::builder(MemoryStore::new())
///     .on("deploy", async |call| {
///         println!("{}", call.decision); // "approve by 200001", or "timed_out"
///         Ok(())
///     })
///     .start();
///
/// // Once you have sent message 42:
/// let chat: Address = "onebot:default:group:300001".parse()?;
/// let question = Question::new([("✅", "approve"), ("❌", "reject")])?.only(["200001"]);
/// router.bind(&chat.message("42"), question, "deploy").await?;
///
/// // Where the platform's events come in:
/// let outcome = dispatcher.react(&chat.message("42"), "200001", "✅").await?;
/// assert!(matches!(outcome, Outcome::Decided { .. }));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Router(Arc<builder::RouterState>);

/// Why a message was not bound.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BindError {
    /// It has an open question already.
    #[error("the message has an open question; cancel that first")]
    AlreadyBound,
    /// Nothing was given to [`Builder::on`] under this name.
    #[error("no callback is registered as `{0}`")]
    UnknownCallback(String),
    /// Nothing was given to [`Builder::predicate`] under this name.
    #[error("no predicate is registered as `{0}`")]
    UnknownPredicate(String),
    /// The callback's context is too long.
    #[error("the context is longer than {} bytes", Callback::MAX_CONTEXT_BYTES)]
    ContextTooLong,
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Router {
    /// How long a reaction waits for its message to be bound.
    pub const HOLD: Duration = Duration::from_secs(5);
    /// The most early reactions held for one message.
    pub const MAX_HELD: usize = 64;
    /// How long after a question's end a late answer is told `closed` or `expired`.
    pub const REMEMBER: Duration = Duration::from_secs(60);

    /// Sets up a router over `store`.
    pub fn builder(store: impl Store) -> Builder {
        Builder::new(store)
    }

    /// Binds `question` to `message`. `callback` is called when the question ends.
    ///
    /// Reactions that came in the last [`HOLD`](Self::HOLD) count, so the callback may run before this returns.
    /// The result has what became of each of those; it is usually empty.
    ///
    /// # Errors
    ///
    /// Fails if the message has an open question, if the callback or the predicate is not registered, if the context is
    /// too long, or if the store fails.
    pub async fn bind(
        &self,
        message: &MessageRef,
        question: Question,
        callback: impl Into<Callback>,
    ) -> Result<Vec<Outcome>, BindError> {
        let now = self.now();
        let callback = self.check(&question, callback.into())?;
        let due = saturating_add(now, question.time_to_live());
        let mut ballot = Ballot::new(question);
        ballot.start(now);

        let bound = self.update(message, now, |slot| {
            let early = match slot.take_if(|slot| !slot.is_open()) {
                Some(Slot { state: State::Held(early), .. }) => early,
                None if slot.is_some() => return None,
                _ => Vec::new(),
            };
            let state = State::Open { ballot: ballot.clone(), callback: callback.clone() };
            *slot = Some(Slot { due, state });
            let mut effects = Vec::new();
            for reaction in early.into_iter().filter(|reaction| now < reaction.until) {
                let effect = self.apply_answer(slot, message, &Answer::from(&reaction), now);
                effects.push((effect, reaction));
            }
            Some(effects)
        });
        let effects = bound.await?.ok_or(BindError::AlreadyBound)?;
        log!(info, message, callback = &*callback.name, deadline = %due, "binding bound");

        let mut outcomes = Vec::new();
        for (effect, early) in effects {
            outcomes.push(self.finish(effect, message, &Answer::from(&early)).await);
        }
        Ok(outcomes)
    }

    /// Closes the question of `message` without a callback. Returns whether one was open.
    ///
    /// # Errors
    ///
    /// Fails if the store does. The question may then still be open.
    pub async fn cancel(&self, message: &MessageRef) -> Result<bool, StoreError> {
        let now = self.now();
        let cancel = |slot: &mut _| close(slot, State::Closed, now);
        let Some((_, callback)) = self.update(message, now, cancel).await? else {
            return Ok(false);
        };
        log!(info, message, "binding cancelled");
        self.0.waiters.cancel(&callback);
        Ok(true)
    }

    /// Returns a copy of the open question of `message`, with its votes so far.
    ///
    /// # Errors
    ///
    /// Fails if the store cannot be read.
    pub async fn ballot(&self, message: &MessageRef) -> Result<Option<Ballot>, StoreError> {
        let read = |slot: &mut Option<Slot>| match &slot.as_ref()?.state {
            State::Open { ballot, .. } => Some(ballot.clone()),
            _ => None,
        };
        self.update(message, self.now(), read).await
    }

    /// Remembers `line` for [`resolve`](Self::resolve). Pass it every message in order, the bot's own included.
    ///
    /// # Errors
    ///
    /// Fails if the store cannot be written.
    pub async fn observe(&self, address: &Address, line: &Line) -> Result<(), StoreError> {
        self.0.store.observe(address, line, &self.0.anchor_options).await
    }

    /// Returns what `line` is about, as [`Anchors::resolve`](crate::anchor::Anchors::resolve) does.
    ///
    /// # Errors
    ///
    /// Fails if the store cannot be read.
    pub async fn resolve(
        &self,
        address: &Address,
        line: &Line,
        request: impl Display,
    ) -> Result<Option<Anchor>, StoreError> {
        let recent = self.0.store.recent(address).await?;
        Ok(self.0.anchors.resolve_in(&recent, line, &request))
    }

    /// Returns how this instance's resolutions have ended.
    pub fn anchor_counters(&self) -> Counters {
        self.0.anchors.counters()
    }

    fn now(&self) -> Timestamp {
        (self.0.clock)()
    }

    /// Checks the names of the predicate and the callback, so that a typo fails when binding and not when someone
    /// answers.
    ///
    /// The returned callback shares the registered name's memory.
    fn check(&self, question: &Question, callback: Callback) -> Result<Callback, BindError> {
        if let Audience::Predicate(name) = question.audience()
            && !self.0.predicates.contains_key(name)
        {
            return Err(BindError::UnknownPredicate(name.clone()));
        }
        if callback
            .context
            .as_ref()
            .is_some_and(|context| context.len() > Callback::MAX_CONTEXT_BYTES)
        {
            return Err(BindError::ContextTooLong);
        }
        match self.0.callbacks.get_key_value(&callback.name) {
            Some((name, _)) => Ok(Callback { name: name.clone(), ..callback }),
            None => Err(BindError::UnknownCallback(callback.name.to_string())),
        }
    }

    /// Changes the slot of `message` in the store, and returns the result of the call to `change` that took effect.
    async fn update<T: Send>(
        &self,
        message: &MessageRef,
        now: Timestamp,
        mut change: impl FnMut(&mut Option<Slot>) -> T + Send,
    ) -> Result<T, StoreError> {
        let mut result = None;
        self.0.store.update(message, now, &mut |slot| result = Some(change(slot))).await?;
        result.ok_or_else(|| StoreError::Unavailable("it did not apply the change".into()))
    }

    /// Runs the callback of a binding that this instance has just consumed.
    async fn call(
        &self,
        message: &MessageRef,
        Callback { name, context }: Callback,
        decision: Decision,
    ) -> Result<(), CallbackError> {
        log!(info, message, callback = &*name, decision = decision.to_string(), "binding consumed");
        let call = Call { message: message.clone(), decision, context, router: self.clone() };
        let result = match self.0.callbacks.get(&name) {
            Some(handler) => callback::run(handler, call).await,
            None => Err(CallbackError::Unknown),
        };
        result.inspect_err(|error| {
            log!(error, message, callback = &*name, error = error.to_string(), "callback failed");
        })
    }
}

/// Consumes the open question of `slot`, if it has one.
///
/// The slot keeps `state` for a while, so that late reactions are not held as early ones for the message's next
/// question.
fn close(slot: &mut Option<Slot>, state: State, now: Timestamp) -> Option<(Ballot, Callback)> {
    let open = slot.as_mut().filter(|slot| slot.is_open())?;
    let closed = Slot { due: saturating_add(now, Router::REMEMBER), state };
    match std::mem::replace(open, closed).state {
        State::Open { ballot, callback } => Some((ballot, callback)),
        _ => None,
    }
}
