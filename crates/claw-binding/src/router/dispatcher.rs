//! Receives answers, and owns the task that fires time-outs.

use claw_protocol::{Emoji, Event, MessageId, MessageRef, Payload, Reaction, Segment, UserId};
use tokio::{sync::oneshot, task::JoinHandle};

use super::{
    Outcome, Router,
    answer::{Answer, AnswerKind},
    sweep::Sweeper,
};
use crate::{Ignored, store::StoreError};

/// Takes answers. Keep it where the platform's events come in: it cannot be cloned or obtained from a [`Router`], so
/// other code cannot consume a binding by accident.
///
/// Time-outs fire in the background for as long as it is kept.
#[derive(Debug)]
pub struct Dispatcher {
    router: Router,
    sweeper: Sweeper,
    background: JoinHandle<()>,
    /// Dropping this ends the background task between two sweeps, so never between a consume and its callback.
    stop_on_drop: oneshot::Sender<()>,
}

impl Dispatcher {
    /// How often the store is asked for questions whose time has run out.
    pub const SWEEP_INTERVAL: std::time::Duration = std::time::Duration::from_secs(1);
    /// The most time-out callbacks that run at once. Further questions wait in the store.
    pub const MAX_TIME_OUTS: u32 = 256;

    pub(super) fn start(router: Router) -> Self {
        let sweeper = Sweeper::new(router.clone());
        let (stop_on_drop, stopped) = oneshot::channel();
        let background = tokio::spawn(sweeper.clone().run(stopped));
        Self { router, sweeper, background, stop_on_drop }
    }

    /// Gives `event` to the question that it answers and, if that ends it, runs the callback.
    ///
    /// An answer is a reaction, a button press, or a reply to the question that [types](crate::Question::typed) a
    /// choice. Any other event is ignored as [`NoBinding`](Ignored::NoBinding). Several dispatches may run at once.
    ///
    /// Let it finish: dropping it drops a running callback, whose question is closed already.
    ///
    /// # Errors
    ///
    /// Fails if the store does. The answer may then not have been counted. A callback that fails is no error here, and
    /// shows in the [`Outcome`].
    pub async fn dispatch(&self, event: &Event) -> Result<Outcome, StoreError> {
        let Some((id, kind)) = answer_in(event) else {
            return Ok(Outcome::Ignored(Ignored::NoBinding));
        };
        let user = &event.sender.id;
        let message = event.address.message(id.clone());
        let answer = Answer { user, kind, at: event.at };
        let refusal = if event.self_id.as_ref() == Some(user) {
            Some(Ignored::OwnReaction)
        } else {
            event.sender.is_bot.then_some(Ignored::FromBot)
        };
        self.take(&message, &answer, refusal).await
    }

    /// Like [`dispatch`](Self::dispatch) for a program that has no [`Event`]: `user` has just put `emoji` on `message`.
    ///
    /// It cannot tell bots from people, so name the bot with [`Builder::bot`](super::Builder::bot).
    ///
    /// # Errors
    ///
    /// Fails if the store does. The answer may then not have been counted.
    pub async fn react(
        &self,
        message: &MessageRef,
        user: impl Into<UserId>,
        emoji: impl Into<Emoji>,
    ) -> Result<Outcome, StoreError> {
        let reaction = Reaction::new(message.id.clone(), emoji);
        let kind = AnswerKind::Reaction(&reaction);
        let answer = Answer { user: &user.into(), kind, at: self.router.now() };
        self.take(message, &answer, None).await
    }

    /// Times out what is due without waiting for the next sweep, and waits for all running time-out callbacks.
    ///
    /// # Errors
    ///
    /// Fails if the store is unavailable, or if a record cannot be changed. The next sweep tries again.
    pub async fn sweep(&self) -> Result<(), StoreError> {
        let swept = self.sweeper.sweep().await;
        self.sweeper.idle().await;
        swept
    }

    /// Stops sweeping, and waits for running time-out callbacks. Open questions stay in the store.
    pub async fn shutdown(self) {
        drop(self.stop_on_drop);
        if let Err(error) = self.background.await {
            tracing::error!(%error, "the sweep for time-outs had stopped");
        }
        self.sweeper.idle().await;
    }

    /// Applies `answer`, unless it is the bot's own or the caller has a `refusal` for it.
    async fn take(
        &self,
        message: &MessageRef,
        answer: &Answer<'_>,
        refusal: Option<Ignored>,
    ) -> Result<Outcome, StoreError> {
        let router = &self.router;
        let now = router.now();
        let effect = if router.0.bots.get(&message.account) == Some(answer.user) {
            Ignored::OwnReaction.into()
        } else if let Some(reason) = refusal {
            reason.into()
        } else {
            let apply = |slot: &mut _| router.apply_answer(slot, message, answer, now);
            match router.update(message, now, apply).await {
                Ok(effect) => effect,
                Err(StoreError::Full) => Ignored::TooManyHeld.into(),
                Err(error) => {
                    log!(error, message, user = answer.user.as_str(), %error, "answer not stored");
                    return Err(error);
                }
            }
        };
        Ok(router.finish(effect, message, answer).await)
    }
}

/// Returns the message that `event` may answer, and the answer that it gives.
fn answer_in(event: &Event) -> Option<(&MessageId, AnswerKind<'_>)> {
    match &event.payload {
        Payload::Reaction(reaction) => Some((&reaction.message, AnswerKind::Reaction(reaction))),
        Payload::Message(message) => {
            let quote = message.quote.as_ref()?;
            // Chat clients add a mention to a reply by themselves, so mentions are skipped. A reply with any other kind
            // of segment is not a choice.
            let text = message.segments.iter().map(|segment| match segment {
                Segment::Text(text) => Some(text.as_str()),
                Segment::Mention { .. } => Some(""),
                _ => None,
            });
            Some((&quote.id, AnswerKind::Typed(text.collect::<Option<_>>().unwrap_or_default())))
        }
        _ => None,
    }
}
