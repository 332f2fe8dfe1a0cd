//! The worker of the outbox. It takes up each part, has it delivered, and records its fate.

use std::sync::Arc;

use async_trait::async_trait;
use claw_binding::anchor::{Anchors, Line};
use claw_protocol::MessageId;
use claw_store::{Batch, Fate, Outcome, Part, PartKey, StoreError};
use tracing::Instrument as _;

use super::{Outbound, delivery::Delivery};
use crate::{
    failure::Failure,
    workers::{Activity, Next, Panic, Worker},
};

pub(crate) struct Courier {
    pub(crate) outbound: Arc<Outbound>,
    pub(crate) anchors: Arc<Anchors>,
    pub(crate) questions: Arc<dyn QuestionTracker>,
}

/// Is told what becomes of each part that offers choices.
#[async_trait]
pub(crate) trait QuestionTracker: Send + Sync {
    /// Adds to `batch`, which records `fate`, what that fate means for the part's question.
    async fn on_fate(&self, part: &Part, fate: &Fate, batch: &mut Batch) -> Result<(), StoreError>;

    /// Is called once it is stored that the part has become `message`.
    async fn on_receipt(&self, part: &Part, message: &MessageId) -> Result<(), StoreError>;
}

#[async_trait]
impl Worker<PartKey, Part> for Courier {
    async fn work(&self, key: PartKey, fresh: Option<Part>, activity: &mut Activity) -> Next {
        let span = tracing::info_span!(parent: None, "send", request = %key.request);
        let next = self.deliver(key, fresh, activity).instrument(span).await;
        let next = next.unwrap_or_else(|error| {
            log_undelivered(key, &error);
            Next::Continue
        });
        if self.outbound.dispatch.is_handing_over() { Next::GiveUp } else { next }
    }

    async fn after_panic(&self, key: PartKey, panic: Panic) {
        let give_up = async {
            let Some(part) = self.outbound.journal.read(|store| store.part(key)).await? else {
                return Ok(());
            };
            let reason = self.outbound.setup.mask(&panic.to_string());
            match part.fate {
                Fate::Queued => self.record(&part, &Fate::Refused { reason }).await,
                Fate::Sending => self.record(&part, &Fate::Unconfirmed { reason }).await,
                _ => Ok(()),
            }
        };
        if let Err(error) = give_up.await {
            log_undelivered(key, &error);
        }
    }
}

impl Courier {
    /// Delivers one part. `fresh` is the part as this process committed it; without that, it is read from the store.
    async fn deliver(
        &self,
        key: PartKey,
        fresh: Option<Part>,
        activity: &mut Activity,
    ) -> Result<Next, StoreError> {
        let outbound = &*self.outbound;
        let mut delivery = match fresh {
            Some(part) => Delivery::fresh(outbound, part),
            None => match outbound.journal.read(|store| store.part(key)).await? {
                Some(
                    Part { unknown: Some(name), fate: Fate::Queued | Fate::Sending, .. }
                    | Part { fate: Fate::Unknown { name, is_open: true, .. }, .. },
                ) => {
                    outbound.queues.left_for_newer.add(key.id, key.request, &name);
                    return Ok(Next::Continue);
                }
                Some(part) if part.fate.is_open() => Delivery::recovered(outbound, part),
                _ => return Ok(Next::Continue),
            },
        };
        let Some(fate) = delivery.run(activity).await? else { return Ok(Next::GiveUp) };
        // A wait is stored together with the chat's windows.
        for part in delivery.parts().filter(|_| fate != Fate::Waiting) {
            self.record(part, &fate).await?;
        }
        Ok(Next::Continue)
    }

    async fn record(&self, part: &Part, fate: &Fate) -> Result<(), StoreError> {
        if !matches!(fate, Fate::Sent { .. } | Fate::DryRun) {
            tracing::warn!(chat = %part.address, "part {}/{} {fate}", part.number, part.of);
        }
        self.add_to_anchors(part, fate);
        let is_question = !part.draft.choices.is_empty();
        loop {
            let mut batch = Batch::default();
            if matches!(fate, Fate::Refused { .. }) {
                self.notify_if_nothing_arrived(part.key, &mut batch).await?;
            }
            if is_question {
                self.questions.on_fate(part, fate, &mut batch).await?;
            }
            batch.mark(part.key, fate.clone(), self.outbound.journal.now());
            match self.outbound.journal.commit(batch).await {
                // An answer to the part's question got in between. Nothing else can conflict.
                Err(StoreError::Conflict(_)) if is_question => {}
                result => break result?,
            }
        }
        match fate.message_id() {
            Some(message) if is_question => self.questions.on_receipt(part, message).await,
            _ => Ok(()),
        }
    }

    /// Lets later messages in the chat be recognised as being about this one.
    fn add_to_anchors(&self, part: &Part, fate: &Fate) {
        if let Some(message) = fate.message_id()
            && let Some(answered) = part.draft.answers.clone()
            && let Some(account) = self.outbound.setup.account_at(&part.address)
            && let Some(bot) = account.bot()
        {
            let line = Line::reply(message.clone(), bot, answered, self.outbound.journal.now());
            self.anchors.observe(&part.address, &line);
        }
    }

    /// If the refusal of this part means that the chat saw none of the answer, adds a notice, which may get through.
    async fn notify_if_nothing_arrived(
        &self,
        key: PartKey,
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        // After a resend, the chat may have had the notice already. Parts go in order, so nothing else is both later and sent.
        let is_notice = |part: &Part| {
            let is_sent_later = part.key.id > key.id && matches!(part.fate, Fate::Sent { .. });
            is_sent_later && part.of == 1 && part.draft.is_literal && part.draft.choices.is_empty()
        };
        let is_unseen = |part: &Part| {
            part.key == key
                || is_notice(part)
                || matches!(part.fate, Fate::Refused { .. } | Fate::Withdrawn)
        };
        if let Some(record) = self.outbound.journal.read(|store| store.record(key.request)).await?
            && record.verdict.is_some_and(|verdict| verdict.outcome == Outcome::Replied)
            && record.parts.iter().all(is_unseen)
        {
            let failure =
                Failure::new("send_failed", "the platform refused every part of the answer");
            let failure =
                if record.parts.iter().any(is_notice) { failure.without_notice() } else { failure };
            self.outbound.fail(key.request, Some(&record.job), failure, Vec::new(), batch);
        }
        Ok(())
    }
}

fn log_undelivered(key: PartKey, error: &StoreError) {
    tracing::error!(
        request = %key.request,
        %error,
        "a part could not be delivered; it stays in the outbox until the next start"
    );
}
