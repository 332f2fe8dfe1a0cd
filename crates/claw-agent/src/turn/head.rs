//! What stands at the head of a window in place of what has fallen out: a summary, and the message that began the task.

use claw_protocol::transcript::Entry;
use claw_store::{Id, Logged, StoreError};

use super::{Turn, talk::Past, window::Window};
use crate::{kind::Prompt, memory::summary_line, withheld::OVERHEARD};

impl Turn<'_> {
    /// Gives `window` what it is to show at its head once it has lost turns.
    pub(super) async fn add_head(
        &self,
        window: &mut Window,
        past: &Past,
    ) -> Result<(), StoreError> {
        let context = self.context;
        if context.kind.prompt == Prompt::Driven || self.models.is_plain() {
            window.head.earlier_summary = None;
            return Ok(());
        }
        if past.has_notes {
            window.head.summary = summary_line(context.journal, context.session).await?;
        }
        // A worker's task is what it was given.
        let first = context.session.task().or(self.tool_context.rights.task.first);
        if let Some(first) = first.filter(|first| *first != context.job.id) {
            let input = Box::pin(self.input_of(first, past.end)).await?;
            window.head.task = input.map(|input| (first, input));
        }
        Ok(())
    }

    /// Returns the input of the request `first`, without the talk around it.
    async fn input_of(&self, first: Id, log_end: u64) -> Result<Option<String>, StoreError> {
        let context = self.context;
        let is_input =
            |logged: &Logged| logged.request == first && matches!(logged.entry, Entry::User(_));
        let inputs = context.journal.search_log(context.session, log_end, first, is_input).await?;
        let lines = inputs.iter().flat_map(|(_, logged)| logged.entry.text().lines());
        let lines: Vec<_> = lines.filter(|line| !line.starts_with(OVERHEARD)).collect();
        Ok((!lines.is_empty()).then(|| lines.join("\n")))
    }
}
