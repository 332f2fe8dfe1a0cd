//! Handles one answer. It is applied inside the store's update, and then logged and acted on outside it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use claw_protocol::{MessageRef, Reaction, UserId};
use jiff::Timestamp;

use super::{Callback, CallbackError, Router, callback::panic_message, close};
use crate::{
    Cast, Decision, Ignored,
    ballot::saturating_add,
    store::slot::{EarlyReaction, Slot, State},
};

/// What became of an event.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Outcome {
    /// It ended the question, and the callback has run.
    Decided {
        /// What the callback was told.
        decision: Decision,
        /// The callback's result.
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

/// Who answered, how and when.
pub(super) struct Answer<'a> {
    pub(super) user: &'a UserId,
    pub(super) kind: AnswerKind<'a>,
    pub(super) at: Timestamp,
}

pub(super) enum AnswerKind<'a> {
    Reaction(&'a Reaction),
    Typed(String),
}

/// What applying an answer did to the slot.
pub(super) enum Effect {
    /// The question ended, and its callback has yet to run.
    Consumed(Callback, Decision),
    /// Only the logging is left to do.
    Done(Outcome),
}

impl Router {
    /// Applies `answer` to `slot`. A store may call this again after a lost race, so it changes nothing else.
    pub(super) fn apply_answer(
        &self,
        slot: &mut Option<Slot>,
        message: &MessageRef,
        answer: &Answer<'_>,
        now: Timestamp,
    ) -> Effect {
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
        let reaction = match &answer.kind {
            AnswerKind::Reaction(reaction) => *reaction,
            AnswerKind::Typed(text) => match ballot.question().typed(text) {
                Some(choice) => &Reaction::new(message.id.clone(), choice.emoji.clone()),
                None => return Ignored::NotAChoice.into(),
            },
        };
        let accepts = |name: &str| self.accepts(name, answer.user, message);
        match ballot.cast_with(answer.user, reaction, answer.at, now, accepts) {
            Ok(Cast::Decided(decision)) => match close(slot, State::Closed, now) {
                Some((_, callback)) => Effect::Consumed(callback, decision),
                None => Ignored::Closed.into(),
            },
            Ok(Cast::Counted) => Effect::Done(Outcome::Counted),
            Ok(Cast::Withdrawn) => Effect::Done(Outcome::Withdrawn),
            Ok(Cast::AwaitingConfirmation) => Effect::Done(Outcome::AwaitingConfirmation),
            Err(reason) => reason.into(),
        }
    }

    /// Logs what the answer did, and runs the callback if it ended the question.
    pub(super) async fn finish(
        &self,
        effect: Effect,
        message: &MessageRef,
        answer: &Answer<'_>,
    ) -> Outcome {
        let user = answer.user.as_str();
        let (emoji, removed) = match answer.kind {
            AnswerKind::Reaction(reaction) => (Some(reaction.emoji.as_str()), reaction.removed),
            AnswerKind::Typed(_) => (None, false),
        };
        let outcome = match effect {
            Effect::Done(outcome) => outcome,
            Effect::Consumed(callback, decision) => {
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
        match catch_unwind(AssertUnwindSafe(|| predicate(user, message))) {
            Ok(is_accepted) => Some(is_accepted),
            Err(panic) => {
                log!(error, message, name, panic = panic_message(&*panic), "predicate panicked");
                Some(false)
            }
        }
    }
}

/// Keeps a reaction to a message that has no question yet.
///
/// A reaction can arrive before the receipt that tells the bot its own message's id.
fn hold(slot: &mut Option<Slot>, answer: &Answer<'_>, now: Timestamp) -> Effect {
    let AnswerKind::Reaction(reaction) = answer.kind else { return Ignored::NoBinding.into() };
    let mut held = match slot.take() {
        Some(Slot { state: State::Held(held), .. }) => held,
        _ => Vec::new(),
    };
    held.retain(|early| now < early.until);
    let user = answer.user.clone();
    let until = saturating_add(now, Router::HOLD);
    let has_room = held.len() < Router::MAX_HELD;
    if has_room {
        held.push(EarlyReaction { user, reaction: reaction.clone(), at: answer.at, until });
    }
    let last_expiry = held.iter().map(|early| early.until).max();
    *slot = last_expiry.map(|due| Slot { due, state: State::Held(held) });
    if has_room { Effect::Done(Outcome::Held) } else { Ignored::TooManyHeld.into() }
}

impl From<Ignored> for Effect {
    fn from(reason: Ignored) -> Self {
        Self::Done(Outcome::Ignored(reason))
    }
}

impl<'a> From<&'a EarlyReaction> for Answer<'a> {
    fn from(early: &'a EarlyReaction) -> Self {
        Self { user: &early.user, kind: AnswerKind::Reaction(&early.reaction), at: early.at }
    }
}
