//! Shows an answer while it is written. The outbox then turns the preview into the answer's first part.

use std::sync::Mutex;

use claw_llm::Partial;
use claw_protocol::{Draft, MessageId, Segment, adapter::Previews, reply::visible_so_far};
use claw_store::{Action, Batch, StoreError};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::Scope;
use crate::{lock, outbox};

/// At most one preview at a time. It is a courtesy: if it fails, the answer still goes out as usual.
pub(super) struct Preview<'a> {
    scope: Scope<'a>,
    platform: &'a dyn Previews,
    pub(super) partial: Partial,
    state: Mutex<State>,
}

#[derive(Clone, Default)]
struct State {
    shown: Option<(MessageId, String)>,
    has_ended: bool,
    /// How many of the turn's previews have become messages.
    handed_over: usize,
}

impl<'a> Preview<'a> {
    /// Returns `None` unless the turn's answer goes to a chat that shows previews.
    pub(super) async fn of(scope: Scope<'a>) -> Result<Option<Self>, StoreError> {
        let Scope { core, job, account, .. } = scope;
        let Some(platform) =
            account.adapter.previews(&job.event.address.chat).filter(|_| scope.is_watched())
        else {
            return Ok(None);
        };
        let mut state = State::default();
        if (job.id <= core.first_id || core.cluster.is_some())
            && let Some(record) = core.retrying(|store| store.record(job.id)).await?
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
        Ok(Some(Self { scope, platform, partial: Partial::default(), state: state.into() }))
    }

    /// Runs `call`, and shows what it writes to [`Self::partial`] meanwhile. An update under way is finished, since
    /// it must neither be left without its id nor land after the answer.
    pub(super) async fn during<T>(&self, call: impl Future<Output = T>) -> T {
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
        tokio::join!(call, follow).0
    }

    /// Makes `first` replace the preview, if it can.
    pub(super) fn hand_over(&self, first: Option<&mut Draft>) {
        if let Some(first) = first.filter(|draft| is_words(draft)) {
            let mut state = lock(&self.state);
            first.replaces = state.shown.take().map(|(id, _)| id);
            state.handed_over += usize::from(first.replaces.is_some());
        }
    }

    /// Takes away a preview that was not handed over, and shows no other. Returns what went wrong.
    pub(super) async fn retract(&self) -> Option<String> {
        let (id, _) = std::mem::replace(
            &mut *lock(&self.state),
            State { has_ended: true, ..State::default() },
        )
        .shown?;
        let error = self.platform.retract(&self.scope.job.event.address.chat, &id).await.err()?;
        Some(format!("the preview {id} could not be taken away: {error}"))
    }

    async fn update(&self) {
        let Scope { core, job, .. } = self.scope;
        let State { shown, has_ended, handed_over } = lock(&self.state).clone();
        let address = &job.event.address;
        // A preview that began before an earlier answer is out would stand above it.
        if has_ended || shown.is_none() && core.outbox.len(address) > 0 {
            return;
        }
        let draft = self
            .scope
            .drafts(&visible_so_far(&self.partial.get()))
            .into_iter()
            .next()
            .filter(is_words);
        let Some(mut draft) =
            draft.filter(|draft| shown.as_ref().is_none_or(|(_, text)| *text != draft.text()))
        else {
            return;
        };
        (draft.origin, draft.replaces) = (outbox::origin(job), shown.map(|(id, _)| id));
        let key = match handed_over {
            0 => job.id.to_string(),
            number => format!("{}-{number}", job.id),
        };
        let step = match self.platform.show(&address.chat, &draft, &key).await {
            Ok(id) => {
                lock(&self.state).shown = Some((id.clone(), draft.text()));
                draft
                    .replaces
                    .is_none()
                    .then(|| core.step(Action::Previewed { message_id: id.to_string() }))
            }
            Err(error) => {
                lock(&self.state).has_ended = true;
                Some(core.note(&format!("the answer is no longer shown as it is written: {error}")))
            }
        };
        if let Some(step) = step {
            let mut batch = Batch::default();
            batch.trace(job.id, vec![step]);
            // A failure of the store is logged where it happens, and fails the turn's own next commit.
            _ = core.commit(batch).await;
        }
    }
}

fn is_words(draft: &Draft) -> bool {
    !draft.segments.iter().any(|segment| matches!(segment, Segment::Media(_)))
}
