//! Gives the agent a turn of its own when the talk of a group pauses, as often as `chime_in_per_hour` allows.
//!
//! Each line that is not for the agent sets the group's timer again, so the timer fires only in a pause.

use std::time::Duration;

use claw_protocol::{Address, MessageId, Payload};
use claw_store::{Batch, Cause, Document, Followup, Grant, Id, Job, SessionKey, StoreError, Timer};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    clock::{later, since},
    config::Policy,
    dispatch::Dispatch,
    journal::{Journal, placeholder_event},
    setup::Setup,
};

/// How long the talk must have paused.
const PAUSE: Duration = Duration::from_secs(10);
/// Talk that is older than this is not taken up, as after an outage.
const MAX_AGE: Duration = Duration::from_secs(120);
const HOUR: Duration = Duration::from_secs(3600);

const INSTRUCTION: &str = "The talk has paused, and nobody has addressed you. Join in only if you have something that \
these people would be glad of. Otherwise answer NO_REPLY.";

/// What a timer of this module holds. This is stored, so its names must not change.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ChimeTimer {
    /// A pause at `address`, after the message that has these two ids.
    ChimeIn { address: Address, request: Id, message: MessageId },
}

/// Returns whether the agent ever chimes in under `policy`. It must be able to overhear the talk.
pub(crate) fn is_on(policy: &Policy) -> bool {
    policy.chime_in_per_hour > 0 && policy.context_messages > 0
}

/// Adds to `batch` the wait for a pause after `job`, a group message that was not for the agent.
pub(crate) fn wait_for_pause(job: &Job, batch: &mut Batch) {
    let event = &job.event;
    if since(event.at, job.received_at()) > MAX_AGE {
        return;
    }
    let data = serde_json::json!(ChimeTimer::ChimeIn {
        address: event.address.clone(),
        request: job.id,
        message: event.message_id().clone(),
    });
    let due = later(job.received_at(), PAUSE);
    batch.set_timer(Timer { key: timer_key(&event.address), due, data });
}

/// Adds to `batch` the end of that wait, because the agent gets a turn in which it is shown the talk anyway.
pub(crate) fn stop_waiting(address: &Address, batch: &mut Batch) {
    batch.clear_timer(timer_key(address));
}

/// Queues the turn for a pause that was due at `due`, or notes on the last message why there is none.
pub(crate) async fn fire(
    setup: &Setup,
    journal: &Journal,
    dispatch: &dyn Dispatch,
    due: Timestamp,
    ChimeTimer::ChimeIn { address, request, message }: ChimeTimer,
) -> Result<(), StoreError> {
    let mut batch = Batch::default();
    batch.take_timer(timer_key(&address));
    let Some(account) = setup.account_at(&address).filter(|account| is_on(&account.policy)) else {
        return journal.commit(batch).await;
    };
    let now = journal.now();
    let agent = setup.routes.route(&address, &"".into()).agent;
    let key = turns_key(&address);
    let document = journal.read(|store| store.document(&key)).await?;
    let mut turns: Vec<Timestamp> =
        document.as_ref().map(Document::parse).transpose()?.unwrap_or_default();
    turns.retain(|time| now.duration_since(*time).unsigned_abs() < HOUR);

    let obstacle = if since(due, now) > MAX_AGE {
        Some("the gateway was not running at the time")
    } else if dispatch.backlog(&SessionKey::new(&agent, &address)) > 0 {
        Some("it was at work in this chat")
    } else if turns.len() >= account.policy.chime_in_per_hour as usize {
        Some("chime_in_per_hour is used up")
    } else {
        None
    };
    if let Some(obstacle) = obstacle {
        let note =
            format!("the talk paused here, and the agent got no turn to chime in: {obstacle}");
        batch.trace(request, vec![journal.note(&note)]);
        return journal.commit(batch).await;
    }

    turns.push(now);
    batch.put(Document::new(key, &turns, document.map_or(0, |document| document.version))?);
    let mut event = placeholder_event(&agent, address, request, now);
    // Under the id of the last message, `claw why` shows the turn with that message, and `react` finds it.
    if let Payload::Message(placeholder) = &mut event.payload {
        placeholder.id = message;
    }
    let followup = Followup::new(request, Cause::ChimeIn, INSTRUCTION, Grant::unlimited());
    batch.accept(journal.new_followup(&agent, event.into(), followup), Vec::new());
    journal.commit(batch).await
}

fn timer_key(address: &Address) -> String {
    format!("chime:{address}")
}

/// Returns the key of the document with the times of the last hour's turns. A group's threads share it.
fn turns_key(address: &Address) -> String {
    format!("chimes:{}:{}", address.account, address.chat.id)
}
