//! What a group says to others. It is indexed for that chat alone, and lasts only as long as the journal does.

use claw_memory::{MemoryError, Scope};
use claw_protocol::{AgentId, Media, MediaKind, Segment};
use claw_store::{Batch, Job};
use jiff::Timestamp;

use super::{Memories, recall::new_memory};
use crate::setup::Setup;

/// How the `conversation` of such a memory begins. Its day in UTC follows, so that a day can be erased as a whole.
const CONVERSATION: &str = "overheard on ";

/// Adds to `batch` the memory of an audible message, for each agent of its chat that does not take it.
pub(crate) fn keep_overheard(setup: &Setup, job: &Job, batch: &mut Batch) {
    for agent in setup.routes.agents_at(&job.event.address) {
        if job.agent.as_ref() != Some(agent) {
            keep_for(setup, agent, job, batch);
        }
    }
}

/// Adds to `batch` the memory of a message as it reads now, in place of what `agent` has overheard of it.
pub(crate) fn replace_overheard(setup: &Setup, agent: &AgentId, job: &Job, batch: &mut Batch) {
    if job.audible && job.agent.as_ref() != Some(agent) {
        batch.unremember(Scope::overheard(agent, &job.event.address), job.id.to_string());
        keep_for(setup, agent, job, batch);
    }
}

fn keep_for(setup: &Setup, agent: &AgentId, job: &Job, batch: &mut Batch) {
    let address = &job.event.address;
    let is_on =
        setup.account_at(address).is_some_and(|account| account.policy.context_messages > 0);
    let Some(message) = job.event.message().filter(|_| is_on) else { return };
    if !message.segments.iter().any(has_words) {
        return;
    }
    let sender = &job.event.sender;
    let speaker = if sender.name.is_empty() { sender.id.as_str() } else { &sender.name };
    let time = job.event.at.min(job.received_at());
    let memory = new_memory(setup, job.id.to_string(), speaker, time, &message.text());
    let memory = memory.with_conversation(conversation_at(job.received_at()));
    batch.remember(Scope::overheard(agent, address), memory);
}

/// Returns whether a memory with this `conversation` was overheard.
pub(super) fn is_overheard(conversation: &str) -> bool {
    conversation.starts_with(CONVERSATION)
}

impl Memories {
    /// Erases what was overheard on the days that ended before `before`.
    pub(crate) async fn prune_overheard(&self, before: Timestamp) -> Result<(), MemoryError> {
        let store = &self.journal.store;
        let first_kept = conversation_at(before);
        for tally in store.scopes(Scope::OVERHEARD_PREFIX).await? {
            while let Some((_, oldest)) = store.memories(&tally.scope, 0, 1).await?.memories.pop()
                && let Some(day) = oldest.conversation.filter(|day| *day < first_kept)
            {
                let mut batch = Batch::default();
                batch.forget(tally.scope.clone(), Some(day));
                self.journal.commit(batch).await?;
            }
        }
        Ok(())
    }
}

fn conversation_at(time: Timestamp) -> String {
    format!("{CONVERSATION}{}", time.strftime("%Y-%m-%d"))
}

/// Returns whether `segment` has anything to search for.
fn has_words(segment: &Segment) -> bool {
    match segment {
        Segment::Text(text) => !text.trim().is_empty(),
        Segment::Media(Media { kind, transcript, .. }) => {
            *kind == MediaKind::File || transcript.is_some()
        }
        Segment::Forward { lines, .. } => !lines.is_empty(),
        Segment::Other { summary, .. } => !summary.is_empty(),
        _ => false,
    }
}
