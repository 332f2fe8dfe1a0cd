//! Takes one part to its fate.

use std::{borrow::Cow, ops::ControlFlow, sync::Arc, time::Duration};

use claw_binding::anchor::Line;
use claw_protocol::{
    Draft, MediaSource, MessageId, Segment,
    adapter::{CallError, SendError},
};
use claw_store::{Batch, Fate, Outcome, Part, PartKey, StoreError};
use jiff::Timestamp;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{
    search::{SETTLE, look_for},
    simplify::simplify,
};
use crate::{
    account::Account, clock::later, core::Core, failure::Failure, gauge::Counted, lock, questions,
    turn::attachments::MAX_BYTES, workspace,
};

/// How often a part is sent without getting a receipt before it is given up.
const ATTEMPTS: u32 = 3;
/// A guard against an adapter that never returns; adapters have shorter time-outs of their own.
const SEND_TIMEOUT: Duration = Duration::from_secs(900);

pub(super) struct Courier<'a> {
    core: &'a Arc<Core>,
    active: Option<Counted>,
    /// Whether the chat is another node's to send to.
    has_yielded: bool,
}

/// A send that may have arrived.
struct Doubt {
    since: Timestamp,
    why: String,
}

impl<'a> Courier<'a> {
    pub(super) fn new(core: &'a Arc<Core>, active: Counted) -> Self {
        Self { core, active: Some(active), has_yielded: false }
    }

    /// Breaks if this part, and so those behind it, are left to another node.
    pub(super) async fn deliver(&mut self, key: PartKey, fresh: Option<Part>) -> ControlFlow<()> {
        if let Err(error) = self.try_deliver(key, fresh).await {
            tracing::error!(%error, "a part could not be delivered; it stays in the outbox until the next start");
        }
        if self.has_yielded { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    async fn try_deliver(&mut self, key: PartKey, fresh: Option<Part>) -> Result<(), StoreError> {
        let (mut part, doubt) = match fresh {
            Some(part) => (part, None),
            None => match self.core.retrying(|store| store.part(key)).await? {
                Some(
                    Part { unknown: Some(name), fate: Fate::Queued | Fate::Sending, .. }
                    | Part { fate: Fate::Unknown { name, is_open: true, .. }, .. },
                ) => {
                    self.core.left_for_newer.add(key.id, key.request, &name);
                    return Ok(());
                }
                Some(part) if part.fate == Fate::Queued => (part, None),
                Some(part) if part.fate == Fate::Sending => {
                    let doubt = Doubt {
                        since: part.since,
                        why: "the gateway stopped before the receipt came".into(),
                    };
                    (part, Some(doubt))
                }
                _ => return Ok(()),
            },
        };
        let fate = self.send(&mut part, doubt).await?;
        if self.has_yielded {
            return Ok(());
        }
        if !matches!(fate, Fate::Sent { .. } | Fate::DryRun) {
            tracing::warn!(chat = %part.address, "part {}/{} {fate}", part.number, part.of);
        }
        while let Err(error) = self.record(&part, &fate).await {
            // An answer to the part's question can get in between; nothing else can conflict.
            if part.draft.choices.is_empty() || !matches!(error, StoreError::Conflict(_)) {
                return Err(error);
            }
        }
        match fate.message_id() {
            Some(message) if !part.draft.choices.is_empty() => {
                questions::on_receipt(self.core, &part, message).await
            }
            _ => Ok(()),
        }
    }

    async fn record(&self, part: &Part, fate: &Fate) -> Result<(), StoreError> {
        let (mut batch, now) = (Batch::default(), self.core.clock.now());
        if matches!(fate, Fate::Refused { .. }) {
            self.notify_if_nothing_arrived(part.key, &mut batch).await?;
        }
        if !part.draft.choices.is_empty() {
            questions::on_fate(self.core, part, fate, &mut batch).await?;
        }
        if let Some((message, to)) = fate.message_id().zip(part.draft.answers.clone())
            && let Some(bot) = self
                .core
                .setup()
                .accounts
                .get(&part.address.account)
                .and_then(|account| account.bot())
        {
            self.core.anchors.observe(&part.address, &Line::reply(message.clone(), bot, to, now));
        }
        batch.mark(part.key, fate.clone(), now);
        self.core.commit(batch).await
    }

    async fn send(
        &mut self,
        part: &mut Part,
        mut doubt: Option<Doubt>,
    ) -> Result<Fate, StoreError> {
        let (core, queued) = (self.core, part.since);
        let deadline =
            if part.lasting { Timestamp::MAX } else { later(queued, core.setup().max_age) };
        let mut attempts = 0;
        loop {
            if doubt.is_none()
                && core
                    .setup()
                    .accounts
                    .get(&part.address.account)
                    .is_some_and(|it| it.policy.dry_run)
            {
                tracing::info!(chat = %part.address, text = part.draft.text(), "would send {}/{}", part.number, part.of);
                return Ok(Fate::DryRun);
            }
            let Some(account) = self.connection(part, deadline).await else {
                return Ok(
                    doubt.map_or(Fate::Expired, |doubt| Fate::Unconfirmed { reason: doubt.why })
                );
            };
            if let Some(Doubt { since, why }) = &doubt {
                let (can, now) = (account.adapter.capabilities(), core.clock.now());
                let is_harmless = can.idempotent_sends
                    && can.idempotent_for.is_none_or(|span| now < later(part.since, span));
                let may_repeat = is_harmless && attempts < ATTEMPTS && now <= deadline;
                match account.adapter.history() {
                    _ if may_repeat => sleep(SETTLE * attempts).await,
                    None => return Ok(Fate::Unconfirmed { reason: why.clone() }),
                    Some(history) => match look_for(core, history, part, *since).await? {
                        Ok(Some(id)) => return Ok(Fate::Sent { message_id: Some(id) }),
                        Ok(None) if attempts >= ATTEMPTS => {
                            return Ok(Fate::Refused {
                                reason: format!("{why}; {attempts} tries never showed in the chat"),
                            });
                        }
                        Ok(None) => doubt = None,
                        Err(CallError::NotConnected) if core.clock.now() <= deadline => {
                            sleep(Duration::from_millis(200)).await;
                            continue;
                        }
                        Err(error) => {
                            let reason = self.masked(&format!(
                                "{why}, and the chat's history could not be read: {error}"
                            ));
                            return Ok(Fate::Unconfirmed { reason });
                        }
                    },
                }
            }
            if doubt.is_none() && core.clock.now() > deadline {
                return Ok(Fate::Expired);
            }
            pace(&account, part.number).await;
            if part.fate != Fate::Sending {
                self.mark(part, Fate::Sending, core.clock.now()).await?;
            }
            let pause = match transmit(&account, part).await {
                Ok(message_id) => return Ok(Fate::Sent { message_id }),
                Err(SendError::NotConnected) => Duration::from_millis(200),
                Err(SendError::RateLimited { retry_after }) => {
                    retry_after.clamp(Duration::from_millis(100), SEND_TIMEOUT)
                }
                Err(SendError::Unconfirmed(why)) => {
                    attempts += 1;
                    doubt = Some(Doubt { since: core.clock.now(), why: self.masked(&why) });
                    continue;
                }
                Err(SendError::Refused(why)) => {
                    let reason = self.masked(&why);
                    // After a send that may have arrived, another form of it could show the words twice.
                    if doubt.is_some() || !self.queue_plainer(part, &reason, queued).await {
                        return Ok(Fate::Refused { reason });
                    }
                    continue;
                }
                Err(error) => {
                    return Ok(Fate::Unconfirmed { reason: self.masked(&error.to_string()) });
                }
            };
            match &doubt {
                None => self.mark(part, Fate::Queued, queued).await?,
                Some(doubt) if core.clock.now() > deadline => {
                    return Ok(Fate::Unconfirmed { reason: doubt.why.clone() });
                }
                Some(_) => {}
            }
            sleep(pause).await;
        }
    }

    /// Stores a plainer form of a refused part as queued, and returns whether there is one.
    async fn queue_plainer(&self, part: &mut Part, reason: &str, queued: Timestamp) -> bool {
        let mut batch = Batch::default();
        let Some(draft) = simplify(self.core, part, reason, &mut batch) else { return false };
        batch.mark(part.key, Fate::Queued, queued);
        if let Err(error) = self.core.commit(batch).await {
            tracing::error!(%error, "the plainer form of a refused part could not be stored");
            return false;
        }
        part.draft = draft;
        part.fate = Fate::Queued;
        part.since = queued;
        true
    }

    /// Waits until `deadline` for the part's account to be configured and connected, or until it is known
    /// that another node is to send it.
    async fn connection(&mut self, part: &Part, deadline: Timestamp) -> Option<Arc<Account>> {
        let mut setups = self.core.setup.subscribe();
        loop {
            let account = setups.borrow_and_update().accounts.get(&part.address.account).cloned();
            if account.as_ref().is_some_and(|account| account.is_up()) {
                return account;
            }
            self.active = None;
            let up = async {
                match &account {
                    Some(account) => account.up().await,
                    None => std::future::pending().await,
                }
            };
            let expired = tokio::select! {
                () = up => false,
                _ = setups.changed() => false,
                () = self.core.connected_elsewhere(&part.address.account) => {
                    self.has_yielded = true;
                    true
                }
                () = self.core.draining.cancelled(), if self.core.cluster.is_some() => {
                    self.has_yielded = true;
                    true
                }
                () = self.core.clock.sleep_until(deadline) => true,
            };
            self.active = Some(self.core.active.count());
            if expired {
                return None;
            }
        }
    }

    /// If this refusal means that the chat saw none of the answer, adds a notice, which may get through.
    async fn notify_if_nothing_arrived(
        &self,
        key: PartKey,
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        if let Some(record) = self.core.retrying(|store| store.record(key.request)).await?
            && record.verdict.is_some_and(|verdict| verdict.outcome == Outcome::Replied)
            && record.parts.iter().all(|part| {
                part.key == key || matches!(part.fate, Fate::Refused { .. } | Fate::Withdrawn)
            })
        {
            let failure =
                Failure::new("send_failed", "the platform refused every part of the answer");
            failure.conclude(self.core, key.request, Some(&record.job), Vec::new(), batch);
        }
        Ok(())
    }

    async fn mark(&self, part: &mut Part, fate: Fate, at: Timestamp) -> Result<(), StoreError> {
        let mut batch = Batch::default();
        batch.mark(part.key, fate.clone(), at);
        (part.fate, part.since) = (fate, at);
        self.core.commit(batch).await
    }

    fn masked(&self, text: &str) -> String {
        self.core.setup().masker.mask(text).into_owned()
    }
}

/// Waits out the gap between parts, and then for the account's next free moment.
async fn pace(account: &Account, number: u32) {
    let policy = &account.policy;
    if number > 1 && policy.reply.gap_ms > 0 {
        sleep(Duration::from_millis(policy.reply.gap_ms)).await;
    }
    // A rate of zero gives no interval, and so no limit.
    if let Ok(interval) = Duration::try_from_secs_f64(policy.limits.sends_per_second.recip()) {
        let (now, turn) = {
            let (now, mut next) = (Instant::now(), lock(&account.state.next_send));
            let turn = now.max(*next);
            *next = turn + interval.min(Duration::from_secs(3600));
            (now, turn)
        };
        if turn > now {
            sleep_until(turn).await;
        }
    }
}

async fn transmit(account: &Account, part: &Part) -> Result<Option<MessageId>, SendError> {
    let (draft, key) = (with_bytes(&part.draft).await?, part.key.id.to_string());
    let sent = timeout(SEND_TIMEOUT, account.adapter.send(&part.address.chat, &draft, &key)).await;
    sent.unwrap_or_else(|_| Err(SendError::Unconfirmed("the adapter never answered".into())))
}

/// Reads attached files, so that adapters never touch the file system.
async fn with_bytes(draft: &Draft) -> Result<Cow<'_, Draft>, SendError> {
    let mut loaded = Cow::Borrowed(draft);
    for (index, segment) in draft.segments.iter().enumerate() {
        let Segment::Media(media) = segment else { continue };
        let MediaSource::File { root, path } = media.source.clone() else { continue };
        let bytes = workspace::blocking(move || {
            workspace::read(&workspace::open(&root)?, &path, MAX_BYTES)
        })
        .await;
        let bytes = bytes.map_err(|error| {
            SendError::Refused(format!("could not attach {}: {error}", media.name))
        })?;
        if let Some(Segment::Media(media)) = loaded.to_mut().segments.get_mut(index) {
            media.source = MediaSource::Bytes(bytes.into());
        }
    }
    Ok(loaded)
}
