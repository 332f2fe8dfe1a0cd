//! The way in: each event is judged and stored in one commit, and only then acknowledged.

mod admission;
mod flood;
mod judge;

use std::{collections::BTreeSet, sync::Arc};

use claw_protocol::{
    Event, UserId,
    adapter::{Ack, Refused},
};
use claw_store::{Action, Batch, Change, StoreError};
use futures::{FutureExt as _, future::try_join};
use tokio::sync::{mpsc, oneshot};

use self::judge::Judge;
use crate::{clock::earlier, commands::Command, core::Core, gauge::Counted, questions};

/// The most events that may wait for the journal.
const CAPACITY: usize = 4096;
/// The most events in one commit.
const GROUP: usize = 256;

/// How often events are judged anew because the store changed under them.
const CONFLICTS: u32 = 16;

pub(crate) struct Door(mpsc::Sender<Arrival>);

/// An event, or a mark that is acknowledged once all before it are.
pub(crate) struct Arrival {
    heard: Option<Heard>,
    ack: oneshot::Sender<Result<(), Refused>>,
}

struct Heard {
    event: Arc<Event>,
    /// Who the connection's bot was when the event came.
    bot: Option<UserId>,
    _busy: [Counted; 2],
}

impl Door {
    pub(crate) fn new() -> (Self, mpsc::Receiver<Arrival>) {
        let (sender, receiver) = mpsc::channel(CAPACITY);
        (Self(sender), receiver)
    }

    pub(crate) fn submit(
        &self,
        mut event: Event,
        bot: Option<UserId>,
        busy: [Counted; 2],
    ) -> Result<Ack, Refused> {
        let (ack, acked) = oneshot::channel();
        // After a restart, its turn may run before the adapter has learnt who the bot is.
        event.self_id = event.self_id.or_else(|| bot.clone());
        let heard = Some(Heard { event: Arc::new(event), bot, _busy: busy });
        self.0.try_send(Arrival { heard, ack }).map_err(|error| match error {
            mpsc::error::TrySendError::Full(_) => Refused::Full,
            mpsc::error::TrySendError::Closed(_) => Refused::Closed,
        })?;
        Ok(acked.map(|result| result.unwrap_or(Err(Refused::Closed))).boxed())
    }

    /// Waits until all that was submitted before is stored.
    pub(crate) async fn flush(&self) -> Result<(), Refused> {
        let (ack, acked) = oneshot::channel();
        self.0.send(Arrival { heard: None, ack }).await.map_err(|_| Refused::Closed)?;
        acked.await.unwrap_or(Err(Refused::Closed))
    }
}

pub(crate) async fn serve(core: Arc<Core>, mut arrivals: mpsc::Receiver<Arrival>) {
    let (mut judge, mut group) = (Judge::new(Arc::clone(&core)), Vec::new());
    while arrivals.recv_many(&mut group, GROUP).await > 0 {
        let heard: Vec<_> = group.iter().filter_map(|arrival| arrival.heard.as_ref()).collect();
        let result = store(&core, &mut judge, &heard).await.map_err(|error| {
            core.store_failed(&error);
            tracing::error!(events = heard.len(), %error, "events were not stored, and not acknowledged");
            Refused::Store
        });
        for arrival in group.drain(..) {
            _ = arrival.ack.send(result);
        }
    }
}

async fn store(core: &Arc<Core>, judge: &mut Judge, mut rest: &[&Heard]) -> Result<(), StoreError> {
    let mut conflicts = 0;
    judge.catch_up().await?;
    while !rest.is_empty() {
        let (group, _) = rest.split_at(independent(rest));
        let (batch, judged) = judge_group(core, judge, group).await?;
        match core.commit(batch).await {
            Ok(()) => (rest, conflicts) = (rest.split_at(judged).1, 0),
            // A question was delivered or expired meanwhile.
            Err(StoreError::Conflict(_)) if conflicts < CONFLICTS => conflicts += 1,
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Judges events up to the first that changes what the others would be judged by, and says how many those were.
async fn judge_group(
    core: &Core,
    judge: &mut Judge,
    group: &[&Heard],
) -> Result<(Batch, usize), StoreError> {
    let events = || group.iter().map(|heard| Arc::clone(&heard.event)).collect();
    let chats = || {
        group
            .iter()
            .map(|heard| &heard.event.address)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .cloned()
            .collect()
    };
    let since = earlier(core.clock.now(), questions::REMEMBERED);
    let (known, questions) = try_join(
        core.retrying(|store| store.find_events(events())),
        core.retrying(|store| store.inquiries(chats(), since)),
    )
    .await?;
    let (mut batch, mut judged) = (Batch::default(), 0);
    for (heard, known) in group.iter().zip(known) {
        let before = batch.changes().len();
        match known {
            Some(id) => batch.trace(id, vec![core.step(Action::Redelivered)]),
            None => judge.judge(heard, &questions, &mut batch).await?,
        }
        judged += 1;
        if batch
            .changes()
            .iter()
            .skip(before)
            .any(|change| matches!(change, Change::Inquire(_) | Change::Put(_)))
        {
            break;
        }
    }
    Ok((batch, judged))
}

/// Returns how many of the events can share a commit: up to the first that repeats or quotes one before it, or
/// is a command, which may be about them.
fn independent(heard: &[&Heard]) -> usize {
    let depends = |(index, later): &(usize, &&Heard)| {
        let quoted =
            later.event.message().and_then(|message| message.quote.as_ref()).map(|quote| &quote.id);
        let is_command = *index > 0 && later.event.message().and_then(Command::parse).is_some();
        is_command
            || heard.iter().take(*index).map(|earlier| &earlier.event).any(|earlier| {
                let id = earlier.message_id();
                (id == later.event.message_id() || Some(id) == quoted)
                    && earlier.address.chat.id == later.event.address.chat.id
            })
    };
    heard.iter().enumerate().find(depends).map_or(heard.len(), |(index, _)| index)
}
