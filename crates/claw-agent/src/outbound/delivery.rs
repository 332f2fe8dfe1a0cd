//! Takes one part to its fate: waits for a connection, sends, and finds out about a send that got no receipt.

use std::{sync::Arc, time::Duration};

use claw_protocol::adapter::{CallError, SendError};
use claw_store::{Batch, Fate, Part, StoreError};
use jiff::Timestamp;
use tokio::time::sleep;

use super::{
    Outbound,
    fitting::{Fit, Fitting, Refusals, merged, riders_of},
    search::{SETTLE, look_for},
    simplify::simplify,
    transmit::{SEND_TIMEOUT, pace, transmit},
};
use crate::{clock::later, setup::Account, workers::Activity};

/// How often a part is sent without getting a receipt before it is given up.
const MAX_UNCONFIRMED_SENDS: u32 = 3;
/// The pause after an adapter has said that it is not connected, in which it can report that its link is down.
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);
/// A part that has waited this long is read again before it is sent, since `/forget` may have ended it meanwhile.
const READ_AGAIN_AFTER: Duration = Duration::from_secs(1);
/// The least pause after a rate limit.
const MIN_RATE_LIMIT_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Delivery<'a> {
    outbound: &'a Outbound,
    part: Part,
    /// When the part was queued.
    queued_at: Timestamp,
    /// When it expires.
    deadline: Timestamp,
    unconfirmed_sends: u32,
    doubt: Option<Doubt>,
    /// The later parts that go in the same message, in a chat that has a sending window.
    riders: Vec<Part>,
    refusals: Refusals,
}

/// A send that may have arrived.
struct Doubt {
    since: Timestamp,
    why: String,
}

/// How a wait for the account's connection has ended.
enum Connection {
    Up(Arc<Account>),
    Expired,
    /// Another node is to send the part.
    Elsewhere,
}

/// What is to be done about a send that may have arrived.
enum Resolution {
    SendAgain,
    AskAgain,
    End(Fate),
}

impl<'a> Delivery<'a> {
    /// The delivery of a part that this process has just committed, and that has therefore never been sent.
    pub(super) fn fresh(outbound: &'a Outbound, part: Part) -> Self {
        // The stored time is in the future if the clock has been set back since.
        let queued_at = part.since.min(outbound.journal.now());
        let deadline = match part.lasting {
            true => Timestamp::MAX,
            false => later(queued_at, outbound.setup.get().max_age),
        };
        Self {
            outbound,
            part,
            queued_at,
            deadline,
            unconfirmed_sends: 0,
            doubt: None,
            riders: Vec::new(),
            refusals: Refusals::default(),
        }
    }

    /// The delivery of a part that was read from the store. If it is marked as sending, it may have arrived.
    pub(super) fn recovered(outbound: &'a Outbound, part: Part) -> Self {
        let mut delivery = Self::fresh(outbound, part);
        if delivery.part.fate == Fate::Sending {
            let why = "the gateway stopped before the receipt came".into();
            delivery.doubt = Some(Doubt { since: delivery.queued_at, why });
        }
        delivery
    }

    /// Returns the part, and those that share its fate.
    pub(super) fn parts(&self) -> impl Iterator<Item = &Part> {
        [&self.part].into_iter().chain(&self.riders)
    }

    /// Returns the part's fate, or `None` if the chat is another node's to send to.
    pub(super) async fn run(
        &mut self,
        activity: &mut Activity,
    ) -> Result<Option<Fate>, StoreError> {
        if self.doubt.is_some() {
            self.riders = riders_of(self.outbound, &self.part).await?;
        }
        loop {
            if self.doubt.is_none() && self.is_dry_run() {
                let Part { address, draft, number, of, .. } = &self.part;
                tracing::info!(chat = %address, text = draft.text(), "would send {number}/{of}");
                return Ok(Some(Fate::DryRun));
            }
            if self.doubt.is_none() && self.part.fate == Fate::Sending && !self.is_connected() {
                // It was marked in advance, and must wait after all. A restart must not take it for one that has left.
                self.mark(Fate::Queued, self.queued_at, Batch::default()).await?;
            }
            let account = match self.connection(activity).await {
                Connection::Up(account) => account,
                Connection::Expired => return Ok(Some(self.fate_when_expired())),
                Connection::Elsewhere => return Ok(None),
            };
            match self.resolve_doubt(&account).await? {
                Resolution::SendAgain => {}
                Resolution::AskAgain => continue,
                Resolution::End(fate) => return Ok(Some(fate)),
            }
            if self.doubt.is_none() && self.is_past_deadline() {
                return Ok(Some(Fate::Expired));
            }
            if let Some(fate) = self.send(&account).await? {
                return Ok(Some(fate));
            }
        }
    }

    /// Sends the part once. It returns `None` if the part is to be tried again.
    async fn send(&mut self, account: &Account) -> Result<Option<Fate>, StoreError> {
        pace(account, self.part.number).await;
        if self.part.fate != Fate::Sending {
            if let Some(fate) = self.fate_given_elsewhere().await? {
                return Ok(Some(fate));
            }
            if let Some(fate) = self.mark_sending(account).await? {
                return Ok(Some(fate));
            }
        }
        let budget = self.outbound.setup.get().bytes_in_flight.clone();
        let whole = (!self.riders.is_empty()).then(|| merged(&self.part, &self.riders));
        let pause = match transmit(account, whole.as_ref().unwrap_or(&self.part), &budget).await {
            Ok(message_id) => return Ok(Some(Fate::Sent { message_id })),
            Err(SendError::NotConnected) => RECONNECT_PAUSE,
            Err(SendError::RateLimited { retry_after }) => {
                retry_after.clamp(MIN_RATE_LIMIT_PAUSE, SEND_TIMEOUT)
            }
            Err(SendError::Unconfirmed(why)) => {
                self.unconfirmed_sends += 1;
                self.doubt = Some(Doubt { since: self.now(), why: self.outbound.setup.mask(&why) });
                return Ok(None);
            }
            Err(SendError::Refused(why)) => {
                let reason = self.outbound.setup.mask(&why);
                // After a send that may have arrived, another form of the part could show its words twice.
                let has_plainer_form = self.doubt.is_none()
                    && self.riders.is_empty()
                    && self.queue_plainer(&reason).await;
                return Ok((!has_plainer_form).then_some(Fate::Refused { reason }));
            }
            Err(SendError::WindowShut(why)) if self.doubt.is_none() => {
                return self.leave_window(account, &why).await;
            }
            Err(error) => {
                let reason = self.outbound.setup.mask(&error.to_string());
                return Ok(Some(Fate::Unconfirmed { reason }));
            }
        };
        if self.doubt.is_none() {
            self.mark(Fate::Queued, self.queued_at, Batch::default()).await?;
        } else if self.is_past_deadline() {
            return Ok(Some(self.fate_when_expired()));
        }
        sleep(pause).await;
        Ok(None)
    }

    /// Marks the part as sending. In a chat that has a sending window, it may get a fate instead.
    async fn mark_sending(&mut self, account: &Account) -> Result<Option<Fate>, StoreError> {
        let Some(rule) = account.adapter.window(&self.part.address.chat) else {
            return self.mark(Fate::Sending, self.now(), Batch::default()).await.map(|()| None);
        };
        let capabilities = account.adapter.capabilities();
        let fitting =
            Fitting { outbound: self.outbound, rule, capabilities, deadline: self.deadline };
        Ok(match fitting.fit(&mut self.part, &self.refusals).await? {
            Fit::Goes(riders) => {
                self.riders = riders;
                None
            }
            Fit::Ends(fate) => Some(fate),
        })
    }

    /// Queues the part again, to go in another way than the one whose window the platform has shut.
    async fn leave_window(
        &mut self,
        account: &Account,
        why: &str,
    ) -> Result<Option<Fate>, StoreError> {
        if account.adapter.window(&self.part.address.chat).is_none() {
            return Ok(Some(Fate::Refused { reason: self.outbound.setup.mask(why) }));
        }
        match self.part.draft.slot.clone() {
            Some(slot) => self.refusals.slots.push(slot),
            None => self.refusals.has_unprompted = true,
        }
        let mut batch = Batch::default();
        batch.trace(self.part.key.request, vec![self.outbound.journal.note(why)]);
        for part in [&mut self.part].into_iter().chain(&mut self.riders) {
            part.draft.slot = None;
            batch.revise(part.key, part.draft.clone());
        }
        self.mark(Fate::Queued, self.queued_at, batch).await.map(|()| None)
    }

    /// Returns the part's stored fate, if it has been given one while it waited.
    async fn fate_given_elsewhere(&self) -> Result<Option<Fate>, StoreError> {
        if self.now() < later(self.queued_at, READ_AGAIN_AFTER) {
            return Ok(None);
        }
        let stored = self.outbound.journal.read(|store| store.part(self.part.key)).await?;
        Ok(stored.map(|part| part.fate).filter(|fate| !fate.is_open()))
    }

    /// Finds out whether it is safe to send the part, in whichever way the platform allows.
    async fn resolve_doubt(&mut self, account: &Account) -> Result<Resolution, StoreError> {
        let Some(Doubt { since, why }) = &self.doubt else { return Ok(Resolution::SendAgain) };
        let has_tries_left = self.unconfirmed_sends < MAX_UNCONFIRMED_SENDS;
        if has_tries_left && !self.is_past_deadline() && self.is_repeat_harmless(account) {
            sleep(SETTLE * self.unconfirmed_sends).await;
            return Ok(Resolution::SendAgain);
        }
        let Some(history) = account.adapter.history() else {
            return Ok(Resolution::End(Fate::Unconfirmed { reason: why.clone() }));
        };
        let found = look_for(self.outbound, account, history, &self.part, *since).await?;
        let fate = match found {
            Ok(Some(id)) => Fate::Sent { message_id: Some(id) },
            Ok(None) if has_tries_left => {
                self.doubt = None;
                return Ok(Resolution::SendAgain);
            }
            Ok(None) => {
                let tries = self.unconfirmed_sends;
                Fate::Refused { reason: format!("{why}; {tries} tries never showed in the chat") }
            }
            Err(CallError::NotConnected) if !self.is_past_deadline() => {
                sleep(RECONNECT_PAUSE).await;
                return Ok(Resolution::AskAgain);
            }
            Err(error) => {
                let reason = format!("{why}, and the chat's history could not be read: {error}");
                Fate::Unconfirmed { reason: self.outbound.setup.mask(&reason) }
            }
        };
        Ok(Resolution::End(fate))
    }

    /// Returns whether the platform would drop a second send under the part's key.
    fn is_repeat_harmless(&self, account: &Account) -> bool {
        let capabilities = account.adapter.capabilities();
        let is_remembered = |span| self.now() < later(self.part.since, span);
        let drops_repeats =
            account.adapter.window(&self.part.address.chat).is_some_and(|rule| rule.drops_repeats);
        let has_open_slot =
            self.part.draft.slot.as_ref().is_some_and(|slot| self.now() < slot.until);
        (drops_repeats && has_open_slot)
            || (capabilities.idempotent_sends
                && capabilities.idempotent_for.is_none_or(is_remembered))
    }

    /// Stores a plainer form of the refused part as queued, and returns whether there is one.
    async fn queue_plainer(&mut self, reason: &str) -> bool {
        let mut batch = Batch::default();
        let Some(draft) = simplify(&self.outbound.journal, &self.part, reason, &mut batch) else {
            return false;
        };
        if let Err(error) = self.mark(Fate::Queued, self.queued_at, batch).await {
            tracing::error!(%error, "the plainer form of a refused part could not be stored");
            return false;
        }
        self.part.draft = draft;
        true
    }

    /// Waits for the part's account to be configured and connected.
    async fn connection(&self, activity: &mut Activity) -> Connection {
        let id = &self.part.address.account;
        let mut setups = self.outbound.setup.subscribe();
        loop {
            let account = setups.borrow_and_update().account_at(&self.part.address).cloned();
            if let Some(account) = account.clone().filter(|account| account.is_up()) {
                return Connection::Up(account);
            }
            let up = async {
                match &account {
                    Some(account) => account.up().await,
                    None => std::future::pending().await,
                }
            };
            let wait = async {
                tokio::select! {
                    () = up => None,
                    _ = setups.changed() => None,
                    () = self.outbound.dispatch.should_give_up_parts(id) => Some(Connection::Elsewhere),
                    () = self.outbound.journal.clock.sleep_until(self.deadline) => Some(Connection::Expired),
                }
            };
            if let Some(end) = activity.idle_during(wait).await {
                return end;
            }
        }
    }

    /// Commits `batch` together with a new fate for the part. Its riders get that too, and are then on their own again.
    async fn mark(
        &mut self,
        fate: Fate,
        at: Timestamp,
        mut batch: Batch,
    ) -> Result<(), StoreError> {
        batch.mark(self.part.key, fate.clone(), at);
        for rider in self.riders.drain(..) {
            batch.mark(rider.key, fate.clone(), at);
        }
        self.part.fate = fate;
        self.part.since = at;
        self.outbound.journal.commit(batch).await
    }

    fn fate_when_expired(&self) -> Fate {
        match &self.doubt {
            Some(doubt) => Fate::Unconfirmed { reason: doubt.why.clone() },
            None => Fate::Expired,
        }
    }

    fn is_connected(&self) -> bool {
        self.outbound.setup.account_at(&self.part.address).is_some_and(|account| account.is_up())
    }

    fn is_dry_run(&self) -> bool {
        let account = self.outbound.setup.account_at(&self.part.address);
        account.is_some_and(|account| account.policy.dry_run)
    }

    fn is_past_deadline(&self) -> bool {
        self.now() > self.deadline
    }

    fn now(&self) -> Timestamp {
        self.outbound.journal.now()
    }
}
