//! The messages that the scenarios send beside the load, and what the store says became of them.

use claw_store::{Outcome, Record, SqlStore, Store as _};

use crate::{
    stage::Stage,
    trial::{platform::Place, wait_until},
};

/// A message that a scenario has sent.
#[derive(Debug)]
pub(super) struct Sent {
    pub(super) chat: i64,
    /// The id that the platform gave it.
    pub(super) id: i64,
    pub(super) text: String,
}

impl Sent {
    pub(super) fn send(stage: &Stage, place: Place, text: String) -> Self {
        Self { chat: place.chat, id: place.say(stage, &text), text }
    }

    /// Waits until it has an outcome, and returns its record.
    pub(super) async fn settled(&self, store: &SqlStore) -> Record {
        let is_settled = async || {
            let record = self.record(store).await;
            record.is_some_and(|record| record.outcome().outcome != Outcome::Pending)
        };
        assert!(wait_until(is_settled).await, "{self:?} got no outcome");
        self.record(store).await.unwrap()
    }

    /// Waits until it is pending for this `reason`, and returns its record.
    pub(super) async fn pending(&self, store: &SqlStore, reason: &str) -> Record {
        let is_pending = async || {
            let record = self.record(store).await;
            record
                .is_some_and(|record| record.outcome().to_string() == format!("pending ({reason})"))
        };
        assert!(wait_until(is_pending).await, "{self:?} is not pending for {reason}");
        self.record(store).await.unwrap()
    }

    /// Returns its record, if it has one, and then those that name it, such as its withdrawal's.
    pub(super) async fn records(&self, store: &SqlStore) -> Vec<Record> {
        let mut records = store.records_of(&self.id.to_string().into()).await.unwrap();
        // The two platforms may use the same id.
        let chat = self.chat.to_string();
        records.retain(|record| record.job.event.address.chat.id.as_str() == chat);
        records
    }

    async fn record(&self, store: &SqlStore) -> Option<Record> {
        self.records(store).await.into_iter().next()
    }
}
