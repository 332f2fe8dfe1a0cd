//! One answer's way through a slot: judged inside the store's update, then logged and acted on outside it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use claw_protocol::{MessageRef, Reaction, UserId};
use jiff::Timestamp;

use super::{Callback, CallbackError, Router, callback::panic_message, close};
use crate::{
    Cast, Decision, Ignored,
    ballot::after,
    store::slot::{Early, Slot, State},
};

/// What became of an event.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Outcome {
    /// It ended the question, and the callback has run.
    Decided {
        /// What the callback was told.
        decision: Decision,
        /// How the callback fared.
        callback: Result<(), CallbackError>,
    },
    /// It is now this person's vote.
    Counted,
    /// The reaction was taken back, and does not count.
    Withdrawn,
    /// It will decide if the same person gives it again.
    AwaitingConfirmation,
    /// The message has no binding. The reaction counts if one comes within [`Router::HOLD`].
    Held,
    /// It changed nothing.
    Ignored(Ignored),
}

pub(super) struct Answer<'a> {
    pub(super) user: &'a UserId,
    pub(super) given: Given<'a>,
    pub(super) at: Timestamp,
}

pub(super) enum Given<'a> {
    Reaction(&'a Reaction),
    Typed(String),
}

pub(super) enum Step {
    Consumed(Callback, Decision),
    Done(Outcome),
}

impl Router {
    pub(super) fn judge(
        &self,
        slot: &mut Option<Slot>,
        message: &MessageRef,
        answer: &Answer<'_>,
        now: Timestamp,
    ) -> Step {
        slot.take_if(|slot| !slot.is_open() && slot.due <= now);
        let (ballot, callback) = match slot.as_mut().map(|slot| &mut slot.state) {
            Some(State::Open { ballot, callback }) => (ballot, callback),
            Some(State::Closed) => return Ignored::Closed.into(),
            Some(State::Expired) => return Ignored::Expired.into(),
            Some(State::Held(_)) | None => return hold(slot, answer, now),
        };
        if !self.0.callbacks.contains_key(&callback.name) {
            return Ignored::UnknownCallback.into();
        }
        let reaction = match &answer.given {
            Given::Reaction(reaction) => *reaction,
            Given::Typed(text) => match ballot.question().typed(text) {
                Some(choice) => &Reaction::new(message.id.clone(), choice.emoji.clone()),
                None => return Ignored::NotAChoice.into(),
            },
        };
        let accepts = |name: &str| self.accepts(name, answer.user, message);
        match ballot.cast_with(answer.user, reaction, answer.at, now, accepts) {
            Ok(Cast::Decided(decision)) => match close(slot, State::Closed, now) {
                Some((_, callback)) => Step::Consumed(callback, decision),
                None => Ignored::Closed.into(),
            },
            Ok(Cast::Counted) => Step::Done(Outcome::Counted),
            Ok(Cast::Withdrawn) => Step::Done(Outcome::Withdrawn),
            Ok(Cast::AwaitingConfirmation) => Step::Done(Outcome::AwaitingConfirmation),
            Err(reason) => reason.into(),
        }
    }

    pub(super) async fn conclude(
        &self,
        step: Step,
        message: &MessageRef,
        answer: &Answer<'_>,
    ) -> Outcome {
        let user = answer.user.as_str();
        let (emoji, removed) = match answer.given {
            Given::Reaction(reaction) => (Some(reaction.emoji.as_str()), reaction.removed),
            Given::Typed(_) => (None, false),
        };
        let outcome = match step {
            Step::Done(outcome) => outcome,
            Step::Consumed(callback, decision) => {
                log!(info, message, user, emoji, outcome = "Decided", "answer matched");
                let callback = self.call(message, callback, decision.clone()).await;
                return Outcome::Decided { decision, callback };
            }
        };
        match &outcome {
            Outcome::Ignored(reason) => {
                log!(info, message, user, emoji, removed, %reason, "answer ignored");
            }
            Outcome::Held => {
                log!(info, message, user, emoji, removed, reason = %Ignored::NoBinding, "answer held");
            }
            outcome => log!(info, message, user, emoji, ?outcome, "answer matched"),
        }
        outcome
    }

    fn accepts(&self, name: &str, user: &UserId, message: &MessageRef) -> Option<bool> {
        let predicate = self.0.predicates.get(name)?;
        Some(catch_unwind(AssertUnwindSafe(|| predicate(user, message))).unwrap_or_else(|panic| {
            log!(error, message, name, panic = panic_message(&*panic), "predicate panicked");
            false
        }))
    }
}

/// A reaction can arrive before the receipt that tells the sender its own message's id.
fn hold(slot: &mut Option<Slot>, answer: &Answer<'_>, now: Timestamp) -> Step {
    let Given::Reaction(reaction) = answer.given else { return Ignored::NoBinding.into() };
    let mut held = match slot.take() {
        Some(Slot { state: State::Held(held), .. }) => held,
        _ => Vec::new(),
    };
    held.retain(|early| now < early.until);
    let (user, until) = (answer.user.clone(), after(now, Router::HOLD));
    let has_room = held.len() < Router::MAX_HELD;
    if has_room {
        held.push(Early { user, reaction: reaction.clone(), at: answer.at, until });
    }
    *slot = held
        .iter()
        .map(|early| early.until)
        .max()
        .map(|due| Slot { due, state: State::Held(held) });
    if has_room { Step::Done(Outcome::Held) } else { Ignored::TooManyHeld.into() }
}

impl From<Ignored> for Step {
    fn from(reason: Ignored) -> Self {
        Self::Done(Outcome::Ignored(reason))
    }
}

impl<'a> From<&'a Early> for Answer<'a> {
    fn from(early: &'a Early) -> Self {
        Self { user: &early.user, given: Given::Reaction(&early.reaction), at: early.at }
    }
}
