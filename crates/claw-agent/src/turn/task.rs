//! What stands at the head of a window in place of what has fallen out: a summary, and the message that began the task.

use claw_protocol::transcript::Entry;
use claw_store::{Cause, Id, Job, Logged, StoreError};

use super::{Turn, talk::Past, window::Window};
use crate::{kind::Prompt, memory::summary_line, withheld::OVERHEARD};

/// The most approvals, decisions and reports that are followed back to the message that began them.
const MAX_CHAIN: usize = 400;

impl Turn<'_> {
    /// Gives `window` what it is to show at its head once it has lost turns.
    pub(super) async fn add_head(
        &self,
        window: &mut Window,
        past: &Past,
    ) -> Result<(), StoreError> {
        let context = self.context;
        if context.kind.prompt != Prompt::Chat || self.models.is_plain() {
            return Ok(());
        }
        if past.has_notes {
            window.head.summary = summary_line(context.journal, context.session).await?;
        }
        if continued(context.job).is_some() {
            window.head.task = Box::pin(self.task_message(past.end)).await?;
        }
        Ok(())
    }

    /// Returns the request that began the turn's task, and its input without the talk around it.
    async fn task_message(&self, log_end: u64) -> Result<Option<(Id, String)>, StoreError> {
        let context = self.context;
        let first = self.first_request().await?;
        let is_input =
            |logged: &Logged| logged.request == first && matches!(logged.entry, Entry::User(_));
        let inputs = context.journal.search_log(context.session, log_end, first, is_input).await?;
        let lines = inputs.iter().flat_map(|(_, logged)| logged.entry.text().lines());
        let lines: Vec<_> = lines.filter(|line| !line.starts_with(OVERHEARD)).collect();
        Ok((!lines.is_empty()).then(|| (first, lines.join("\n"))))
    }

    /// Follows the turn's job back to the first of its chain.
    async fn first_request(&self) -> Result<Id, StoreError> {
        let job = self.context.job;
        let mut first = job.id;
        let mut parent = continued(job);
        for _ in 0..MAX_CHAIN {
            let Some(request) = parent else { break };
            first = request;
            let record = self.context.journal.read(|store| store.record(request)).await?;
            parent = record.and_then(|record| continued(&record.job));
        }
        Ok(first)
    }
}

/// Returns the job whose task `job` goes on with, if it does not begin one.
fn continued(job: &Job) -> Option<Id> {
    let followup = job.followup.as_ref()?;
    let goes_on = matches!(
        followup.cause,
        Cause::Decision | Cause::Approved(_) | Cause::Task | Cause::Report
    );
    goes_on.then_some(followup.parent)
}
