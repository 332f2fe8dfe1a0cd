//! The line in the log, and the report, for each event that has its final outcome.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use claw_protocol::{Address, AgentId};
use claw_store::{Batch, Change, Id, Job, Outcome, Settled};

use super::Journal;
use crate::{report::Report, sync::lock};

/// The most events whose places are remembered. Past this, all are read from the store when they are needed.
const MAX_PLACES: usize = 4096;

/// The chat and the agent of each event that this process has stored, until it is settled.
#[derive(Default)]
pub(super) struct Places(Mutex<HashMap<Id, Place>>);

type Place = (Address, Option<AgentId>);

impl Places {
    /// Remembers the events that `batch` has added.
    pub(super) fn add(&self, batch: &Batch) {
        for change in batch.changes() {
            let Change::Accept(job, _) = change else { continue };
            let mut places = lock(&self.0);
            if places.len() >= MAX_PLACES {
                places.clear();
            }
            places.insert(job.id, place_of(job));
        }
    }
}

impl Journal {
    pub(super) async fn report_settled(&self, settled: &Settled) {
        // This time is only a statistic, so the id may stand in for a read of the record.
        let elapsed = self.now().duration_since(settled.id.time());
        let elapsed = elapsed.try_into().unwrap_or(Duration::ZERO);
        self.report(Report::Settled(settled, elapsed));

        let ms = elapsed.as_millis() as u64;
        let request = settled.id;
        let place = self.take_place(request).await;
        let chat = place.as_ref().map(|(address, _)| tracing::field::display(address));
        let agent =
            place.as_ref().and_then(|(_, agent)| agent.as_ref()).map(tracing::field::display);
        let outcome = settled.verdict.outcome;
        let reason = settled.verdict.reason.as_deref();
        if matches!(
            outcome,
            Outcome::Failed | Outcome::Partial | Outcome::Unconfirmed | Outcome::Expired
        ) {
            tracing::warn!(parent: None, %request, outcome = %outcome.as_str(), reason, ms, chat, agent, "settled");
        } else {
            tracing::info!(parent: None, %request, outcome = %outcome.as_str(), reason, ms, chat, agent, "settled");
        }
    }

    async fn take_place(&self, request: Id) -> Option<Place> {
        let remembered = lock(&self.places.0).remove(&request);
        if remembered.is_some() {
            return remembered;
        }
        // The commit has succeeded, so a failure here must cost no more than two fields of the line.
        let record = self.store.record(request).await.ok()??;
        Some(place_of(&record.job))
    }
}

fn place_of(job: &Job) -> Place {
    (job.event.address.clone(), job.agent.clone())
}
