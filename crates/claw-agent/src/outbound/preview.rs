//! Shows an answer while it is written. The outbox then turns the preview into the answer's first part.

use std::sync::Mutex;

use claw_llm::Partial;
use claw_protocol::{Draft, MessageId, Segment, adapter::Previews, reply::visible_so_far};
use claw_store::{Action, Batch, Step, StoreError};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{Outbound, sanitise, shape::Shaper};
use crate::{journal::source_message, sync::lock};

/// A preview shows only the first part of an answer, so no more than this many bytes are cut into parts for it.
const MAX_SHAPED_BYTES: usize = 64 << 10;

/// Shows at most one preview at a time. It is a courtesy: if it fails, the answer still goes out as usual.
pub(crate) struct Preview<'a> {
    outbound: &'a Outbound,
    shaper: Shaper<'a>,
    platform: &'a dyn Previews,
    /// What the model has written so far.
    pub(crate) partial: Partial,
    state: Mutex<State>,
}

#[derive(Clone, Default)]
struct State {
    /// The message that is the preview, and what it says.
    shown: Option<(MessageId, String)>,
    has_ended: bool,
    /// How many of the turn's previews have become messages.
    handed_over: usize,
}

impl<'a> Preview<'a> {
    /// Returns `None` unless the turn's answer goes to a chat that shows previews.
    pub(super) async fn of(
        outbound: &'a Outbound,
        shaper: Shaper<'a>,
    ) -> Result<Option<Self>, StoreError> {
        let turn = shaper.turn;
        let platform = turn.account.adapter.previews(&turn.address().chat);
        let Some(platform) = platform.filter(|_| turn.is_watched()) else { return Ok(None) };

        // A preview that was cut off by a crash is written on, so that the chat is not left with two.
        let mut state = State::default();
        if outbound.dispatch.may_have_begun(turn.job.id)
            && let Some(record) = turn.journal.read(|store| store.record(turn.job.id)).await?
        {
            let replaced: Vec<_> =
                record.parts.into_iter().filter_map(|part| part.draft.replaces).collect();
            let mut previews = record.steps.into_iter().filter_map(|step| match step.action {
                Action::Previewed { message_id } => Some(MessageId::from(message_id)),
                _ => None,
            });
            state.shown = previews.find(|id| !replaced.contains(id)).map(|id| (id, String::new()));
            state.handed_over = replaced.len();
        }
        let partial = Partial::default();
        Ok(Some(Self { outbound, shaper, platform, partial, state: state.into() }))
    }

    /// Runs `call`, and meanwhile shows what it writes to [`Self::partial`].
    ///
    /// An update that is under way when the call ends is finished. Otherwise its message id would be lost, or it could
    /// land after the answer.
    pub(crate) async fn during<T>(&self, call: impl Future<Output = T>) -> T {
        self.partial.set(String::new());
        let done = CancellationToken::new();
        let follow = async {
            while done.run_until_cancelled(sleep(self.platform.interval())).await.is_some() {
                self.update().await;
            }
        };
        let call = async {
            let _done = done.drop_guard_ref();
            call.await
        };
        let (result, ()) = tokio::join!(call, follow);
        result
    }

    /// Makes `first` replace the preview, if it can.
    pub(super) fn hand_over(&self, first: &mut Draft) {
        if has_no_media(first) {
            let mut state = lock(&self.state);
            first.replaces = state.shown.take().map(|(id, _)| id);
            state.handed_over += usize::from(first.replaces.is_some());
        }
    }

    /// Takes away a preview that was not handed over, and shows no other.
    pub(super) async fn retract(&self) {
        let ended = State { has_ended: true, ..State::default() };
        let Some((id, _)) = std::mem::replace(&mut *lock(&self.state), ended).shown else { return };
        let turn = self.shaper.turn;
        if let Err(error) = self.platform.retract(&turn.address().chat, &id).await {
            turn.warn(&format!("the preview {id} could not be taken away: {error}"));
        }
    }

    async fn update(&self) {
        let turn = self.shaper.turn;
        let State { shown, has_ended, handed_over } = lock(&self.state).clone();
        // A preview that began before an earlier answer is out would stand above it.
        let must_wait = shown.is_none() && self.outbound.queues.outbox.len(turn.address()) > 0;
        if has_ended || must_wait {
            return;
        }
        let Some(mut draft) = self.first_part() else { return };
        if shown.as_ref().is_some_and(|(_, text)| *text == draft.text()) {
            return;
        }
        draft.origin = source_message(turn.job);
        draft.replaces = shown.map(|(id, _)| id);
        let key = match handed_over {
            0 => turn.job.id.to_string(),
            number => format!("{}-{number}", turn.job.id),
        };
        match self.platform.show(&turn.address().chat, &draft, &key).await {
            Ok(id) => {
                lock(&self.state).shown = Some((id.clone(), draft.text()));
                if draft.replaces.is_none() {
                    let action = Action::Previewed { message_id: id.to_string() };
                    self.store(turn.journal.step(action)).await;
                }
            }
            Err(error) => {
                lock(&self.state).has_ended = true;
                let note = format!("the answer is no longer shown as it is written: {error}");
                self.store(turn.journal.note(&note)).await;
            }
        }
    }

    fn first_part(&self) -> Option<Draft> {
        let mut text = sanitise(self.shaper.turn.setup, &visible_so_far(&self.partial.get()));
        text.truncate(text.floor_char_boundary(MAX_SHAPED_BYTES));
        self.shaper.drafts(&text).into_iter().next().filter(has_no_media)
    }

    /// Commits `step` at once, so that the preview is known after a crash.
    async fn store(&self, step: Step) {
        let turn = self.shaper.turn;
        let mut batch = Batch::default();
        batch.trace(turn.job.id, vec![step]);
        // A failure of the store is logged where it happens, and fails the turn's own next commit.
        _ = turn.journal.commit(batch).await;
    }
}

fn has_no_media(draft: &Draft) -> bool {
    !draft.segments.iter().any(|segment| matches!(segment, Segment::Media(_)))
}
