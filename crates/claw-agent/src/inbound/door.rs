//! The queue of events that wait to be stored, and the task that stores them in groups.

use std::{collections::BTreeSet, sync::Arc};

use claw_protocol::{
    Event, UserId,
    adapter::{Ack, Refused},
};
use claw_store::{Action, Batch, Change, StoreError};
use futures::{FutureExt as _, future::try_join};
use tokio::sync::{mpsc, oneshot};

use super::judge::{Arrival, Intake, Judge};
use crate::{
    attention, clock::earlier, command::Command, questions::REMEMBERED, workers::Supervisor,
};

/// The most events that may wait to be stored.
const CAPACITY: usize = 4096;
/// The most events in one commit.
const MAX_GROUP: usize = 256;
/// How often events are judged again because the store changed under them.
const MAX_CONFLICTS: u32 = 16;
/// Names this task in the record of a panic.
pub(super) const PLACE: &str = "taking in an event";

/// Where events are handed in.
pub(crate) struct Door {
    supervisor: Arc<Supervisor>,
    queue: mpsc::Sender<Submission>,
}

struct Submission {
    /// Without an event, this is a mark that is acknowledged once all events before it are.
    arrival: Option<Arrival>,
    ack: oneshot::Sender<Result<(), Refused>>,
}

impl Door {
    /// Starts the task that stores events.
    pub(crate) fn open(intake: Intake) -> Self {
        let (queue, submissions) = mpsc::channel(CAPACITY);
        let supervisor = Arc::clone(&intake.supervisor);
        supervisor.spawn(PLACE, serve(intake, submissions));
        Self { supervisor, queue }
    }

    /// Queues `event`. `bot` is who the connection's bot is at this moment.
    pub(crate) fn submit(&self, mut event: Event, bot: Option<UserId>) -> Result<Ack, Refused> {
        // After a restart, the event's turn may run before the adapter has learnt who the bot is.
        event.self_id = event.self_id.or_else(|| bot.clone());
        let arrival = Some(Arrival::new(event, bot, self.supervisor.busy()));
        let (ack, acked) = oneshot::channel();
        self.queue.try_send(Submission { arrival, ack }).map_err(|error| match error {
            mpsc::error::TrySendError::Full(_) => Refused::Full,
            mpsc::error::TrySendError::Closed(_) => Refused::Closed,
        })?;
        Ok(acked.map(|result| result.unwrap_or(Err(Refused::Closed))).boxed())
    }

    /// Waits until all that was submitted before is stored.
    pub(crate) async fn flush(&self) -> Result<(), Refused> {
        let (ack, acked) = oneshot::channel();
        self.queue.send(Submission { arrival: None, ack }).await.map_err(|_| Refused::Closed)?;
        acked.await.unwrap_or(Err(Refused::Closed))
    }
}

async fn serve(intake: Intake, mut submissions: mpsc::Receiver<Submission>) {
    let mut judge = Judge::new(&intake);
    let mut group = Vec::new();
    while submissions.recv_many(&mut group, MAX_GROUP).await > 0 {
        let mut arrivals: Vec<_> =
            group.iter_mut().filter_map(|one| one.arrival.as_mut()).collect();
        let events = arrivals.len();
        // The judge catches a panic over one event. This catches one in the store, which costs the group one try.
        let stored =
            intake.supervisor.catch(PLACE, store(&intake, &mut judge, &mut arrivals)).await;
        let result = match stored {
            Ok(Ok(())) => Ok(()),
            Ok(Err(error)) => {
                intake.journal.store_failed(&error);
                tracing::error!(events, %error, "events were not stored, and not acknowledged");
                Err(Refused::Store)
            }
            Err(_) => Err(Refused::Store),
        };
        for submission in group.drain(..) {
            _ = submission.ack.send(result);
        }
    }
}

async fn store(
    intake: &Intake,
    judge: &mut Judge<'_>,
    mut arrivals: &mut [&mut Arrival],
) -> Result<(), StoreError> {
    judge.count_other_nodes().await?;
    let mut conflicts = 0;
    while !arrivals.is_empty() {
        let (group, _) = arrivals.split_at_mut(count_independent(arrivals));
        let (batch, judged) = judge_group(intake, judge, group).await?;
        match intake.journal.commit(batch).await {
            Ok(()) => {
                arrivals = arrivals.split_at_mut(judged).1;
                conflicts = 0;
            }
            // A question was delivered or expired meanwhile, or another node stored the same event.
            Err(StoreError::Conflict(_)) if conflicts < MAX_CONFLICTS => conflicts += 1,
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Judges events up to the first that changes what later ones would be judged by, and returns how many those were.
async fn judge_group(
    intake: &Intake,
    judge: &mut Judge<'_>,
    group: &mut [&mut Arrival],
) -> Result<(Batch, usize), StoreError> {
    let journal = &intake.journal;
    let events: Vec<_> = group.iter().map(|arrival| Arc::clone(&arrival.event)).collect();
    let chats: BTreeSet<_> = events.iter().map(|event| &event.address).collect();
    let since = earlier(journal.now(), REMEMBERED);
    let (known, questions) = try_join(
        journal.read(|store| store.find_events(events.clone())),
        journal.read(|store| store.inquiries(chats.iter().copied().cloned().collect(), since)),
    )
    .await?;

    let mut batch = Batch::default();
    let mut judged = 0;
    for (arrival, known) in group.iter_mut().zip(known) {
        judged += 1;
        if let Some(id) = known {
            batch.trace(id, vec![journal.step(Action::Redelivered)]);
            continue;
        }
        let changes = judge.judge(arrival, &questions).await?;
        let affects_others = |change: &Change| match change {
            Change::Put(document) if attention::is_key(&document.key) => {
                events.iter().skip(judged).any(|later| attention::key(later) == document.key)
            }
            change => matches!(change, Change::Inquire(_) | Change::Put(_)),
        };
        let must_commit = changes.changes().iter().any(affects_others);
        batch.append(changes);
        if must_commit {
            break;
        }
    }
    Ok((batch, judged))
}

/// Returns how many of the events can share a commit.
///
/// That is all up to the first that repeats or quotes one before it, or is a command, which may be about them.
fn count_independent(arrivals: &[&mut Arrival]) -> usize {
    for (index, later) in arrivals.iter().map(|arrival| &arrival.event).enumerate().skip(1) {
        let message = later.message();
        let quoted = message.and_then(|message| message.quote.as_ref()).map(|quote| &quote.id);
        let is_named = |earlier: &Event| {
            let id = earlier.message_id();
            (id == later.message_id() || Some(id) == quoted)
                && earlier.address.chat.id == later.address.chat.id
        };
        let is_command = message.and_then(Command::parse).is_some();
        if is_command || arrivals.iter().take(index).any(|earlier| is_named(&earlier.event)) {
            return index;
        }
    }
    arrivals.len()
}
