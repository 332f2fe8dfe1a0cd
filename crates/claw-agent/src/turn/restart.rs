//! Begins a turn again that had logged its input before it failed, or before other turns came between.

use claw_protocol::transcript::{Entry, Input};
use claw_store::{Id, Logged, StoreError};

use super::{Turn, marks::ends_failed_turn, talk::Past};

impl Turn<'_> {
    /// Returns the input of the job's last try, with all the messages that joined it, if the log has that.
    pub(super) async fn earlier_input(&mut self, past: &Past) -> Result<Option<Input>, StoreError> {
        let context = self.context;
        let own = context.job.id;
        let is_own = |logged: &Logged| logged.request == own;
        let found = context.journal.search_log(context.session, past.end, own, is_own).await?;
        let tries = found.chunk_by(|(position, logged), (next, _)| {
            position + 1 == *next && !ends_failed_turn(&logged.entry)
        });
        let inputs =
            tries.last().into_iter().flatten().filter_map(|(_, logged)| match &logged.entry {
                Entry::User(input) => Some(input.clone()),
                _ => None,
            });
        let joined = inputs.reduce(|mut all, more| {
            super::steer::append(&mut all, &more, own);
            all
        });
        let Some(input) = joined else { return Ok(None) };

        let others =
            input.merged.iter().filter_map(|id| id.parse::<Id>().ok()).filter(|id| *id != own);
        for other in others {
            self.taken.seen.insert(other);
            let record = context.journal.read(|store| store.record(other)).await?;
            self.taken
                .messages
                .extend(record.filter(|record| !record.is_concluded()).map(|_| other));
        }
        Ok(Some(input))
    }
}
