//! Decides what becomes of a new event: admission, then routing.

use std::sync::Arc;

use claw_protocol::{Event, Payload, Sender, UserId};
use claw_store::{Action, Batch, Job, Outcome, SessionKey, StoreError, Verdict};

use super::{
    Heard,
    admission::{self, Bots, Ignored},
    flood::Flood,
};
use crate::{core::Core, setup::Setup};

/// The most events that may wait in one lane.
const LANE_BACKLOG: usize = 1000;
/// The most work that may wait in all.
const BACKLOG: usize = 200_000;

pub(super) struct Judge {
    core: Arc<Core>,
    flood: Flood,
}

impl Judge {
    pub(super) fn new(core: Arc<Core>) -> Self {
        Self { core, flood: Flood::default() }
    }

    /// Adds the event to `batch`, either routed to a lane or concluded.
    pub(super) async fn judge(
        &mut self,
        heard: &Heard,
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        let setup = self.core.setup();
        let event = self.with_quote(&heard.event, heard.bot.as_ref()).await?;
        let mut job = Job::new(self.core.next_id(), Arc::clone(&event));
        let route = setup.routes.route(&event.address, &event.sender.id);
        let session = SessionKey::new(&route.agent, &event.address);
        let admitted = self.admit(&setup, &event, heard.bot.as_ref(), &session);
        job.audible =
            !event.address.chat.is_private() && admitted.err().is_none_or(Ignored::is_audible);
        match admitted {
            Ok(()) => {
                let routed =
                    Action::Routed { agent: route.agent.to_string(), rule: route.to_string() };
                (job.agent, job.session) = (Some(route.agent), Some(session));
                batch.accept(job, vec![self.core.step(routed)]);
            }
            Err(why) => {
                let id = job.id;
                if matches!(
                    why,
                    Ignored::Loop
                        | Ignored::RateLimited
                        | Ignored::BacklogFull
                        | Ignored::IdentityMismatch
                ) {
                    let (chat, sender) = (&event.address, &event.sender.id);
                    tracing::warn!(request = %id, %chat, %sender, reason = why.as_str(), "a sender is not being answered");
                }
                batch.accept(job, Vec::new());
                batch.conclude(id, Verdict::because(Outcome::Ignored, why.as_str()), Vec::new());
            }
        }
        Ok(())
    }

    fn admit(
        &mut self,
        setup: &Setup,
        event: &Event,
        bot: Option<&UserId>,
        session: &SessionKey,
    ) -> Result<(), Ignored> {
        let id = &event.address.account;
        let policy = &setup.accounts.get(id).ok_or(Ignored::NotAllowed)?.policy;
        let others = setup
            .accounts
            .values()
            .filter(|other| other.id != *id && other.id.channel() == id.channel());
        let others: Vec<_> = others.filter_map(|other| other.bot()).collect();
        let bots = Bots { this: bot, others: &others };
        admission::listens(event, policy, &bots)?;
        let message = event.message().ok_or(Ignored::Unsupported)?;
        admission::wakes(event, message, policy, &bots)?;
        if self.core.lanes.len(session) >= LANE_BACKLOG || self.core.pending.get() >= BACKLOG {
            return Err(Ignored::BacklogFull);
        }
        self.flood.admit(event, &message.text(), policy.limits.messages_per_minute)
    }

    /// Fills in a bare quote from the journal or the outbox, so that a reply to the bot is known as one.
    async fn with_quote(
        &self,
        event: &Arc<Event>,
        bot: Option<&UserId>,
    ) -> Result<Arc<Event>, StoreError> {
        let bare = event.message().and_then(|message| message.quote.as_ref());
        let Some(bare) = bare.filter(|quote| quote.sender.is_none() || quote.segments.is_empty())
        else {
            return Ok(Arc::clone(event));
        };
        let quoted = event.address.message(bare.id.clone());
        let (sender, segments) =
            if let Some(part) = self.core.retrying(|store| store.sent(&quoted)).await? {
                (bot.map(|bot| Sender::new(bot.clone(), "")), part.draft.segments)
            } else if let Some(job) = self.core.retrying(|store| store.received(&quoted)).await? {
                (
                    Some(job.event.sender.clone()),
                    job.event.message().map(|it| it.segments.clone()).unwrap_or_default(),
                )
            } else {
                return Ok(Arc::clone(event));
            };
        let mut event = Event::clone(event);
        if let Payload::Message(message) = &mut event.payload
            && let Some(quote) = &mut message.quote
        {
            (quote.sender, quote.segments) = (sender, segments);
        }
        Ok(event.into())
    }
}
