//! Hands shared conversations to an agent's memory service. Each is kept until the service confirms it.

use std::{sync::Arc, time::Duration};

use claw_memory::Exchange;
use claw_protocol::AgentId;
use claw_store::{Batch, Document, StoreError};

use super::fared;
use crate::{clock::later, core::Core, timers::Alarm};

/// The pause after a failure doubles from the first of these to the second.
const PAUSES: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(900));

/// Adds `exchange` to `batch`, to be sent as it is now however often that takes.
pub(super) fn freeze(
    core: &Core,
    agent: &AgentId,
    exchange: &Exchange,
    batch: &mut Batch,
) -> Result<(), StoreError> {
    batch.put(Document::new(format!("{}{}", prefix(agent), exchange.id), exchange, 0)?);
    batch.set_timer(Alarm::Forward { agent: agent.clone(), failures: 0 }.at(core.clock.now()));
    Ok(())
}

pub(super) async fn run(
    core: &Arc<Core>,
    agent: &AgentId,
    failures: u32,
) -> Result<(), StoreError> {
    let (prefix, alarm) =
        (prefix(agent), Alarm::Forward { agent: agent.clone(), failures: failures + 1 });
    // Without a backend they stay, for the day that the config has one again.
    let Some(backend) = core.setup().backends.get(agent).cloned() else { return Ok(()) };
    let mut refused = 0;
    // One that the service will never take must not hold up the rest, so two in a row must fail to end the round.
    while refused < 2 {
        let waiting = core.retrying(|store| store.documents(&prefix, refused as u32 + 1)).await?;
        let Some(document) = waiting.get(refused) else { break };
        let result = backend.record(&document.parse()?).await;
        fared(core, agent, "backend", result.as_ref().err());
        if result.is_err() {
            refused += 1;
            continue;
        }
        let mut batch = Batch::default();
        batch.delete(document.key.clone());
        core.commit(batch).await?;
    }
    let mut batch = Batch::default();
    if refused == 0 {
        batch.clear_timer(alarm.key());
        core.commit(std::mem::take(&mut batch)).await?;
    }
    // Asked after that, since an exchange that was frozen meanwhile has lost its timer.
    if !core.retrying(|store| store.documents(&prefix, 1)).await?.is_empty() {
        let pause = PAUSES.0.saturating_mul(1 << failures.min(16)).min(PAUSES.1);
        batch.set_timer(alarm.at(later(core.clock.now(), pause)));
        core.commit(batch).await?;
    }
    Ok(())
}

fn prefix(agent: &AgentId) -> String {
    format!("exchange:{agent}:")
}
