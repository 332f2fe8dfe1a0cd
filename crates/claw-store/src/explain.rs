//! Why a message was, or was not, answered.

use claw_protocol::{AccountId, AgentId, Chat, MessageId, Sender};
use jiff::Timestamp;
use serde::Serialize;

use crate::{Action, Id, Record, SessionKey, Step, Store, StoreError, Verdict};

/// A [`Record`] as `claw why` shows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The id that logs and notices show.
    pub request_id: Id,
    /// The message.
    pub message_id: MessageId,
    /// The account that heard it.
    pub account: AccountId,
    /// The chat that it was in.
    pub chat: Chat,
    /// Who sent it.
    pub sender: Sender,
    /// What it said.
    pub text: String,
    /// When it was stored.
    pub received_at: Timestamp,
    /// What became of it.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The agent that it was routed to.
    pub agent: Option<AgentId>,
    /// The conversation that it entered.
    pub session: Option<SessionKey>,
    /// What was done, with each part's fate.
    pub steps: Vec<Step>,
}

/// Returns the records that `id` names: as a request id, else as a received message, else as a sent one.
pub async fn find(store: &dyn Store, id: &str) -> Result<Vec<Record>, StoreError> {
    if let Ok(request) = id.parse()
        && let Some(record) = store.record(request).await?
    {
        return Ok(vec![record]);
    }
    let id = MessageId::from(id);
    let mut records = store.records_of(&id).await?;
    if records.is_empty() {
        for part in store.parts_sent_as(&id).await? {
            records.extend(store.record(part.key.request).await?);
        }
    }
    Ok(records)
}

/// Explains the message or request `id`, once for each account and chat that saw it.
pub async fn explain(store: &dyn Store, id: &str) -> Result<Vec<Explanation>, StoreError> {
    Ok(find(store, id).await?.into_iter().map(Explanation::from).collect())
}

impl From<Record> for Explanation {
    fn from(record: Record) -> Self {
        let verdict = record.outcome();
        let Record { job, steps, parts, .. } = record;
        let received = Step::new(job.received_at(), Action::Received);
        let parts = parts.into_iter().map(|part| {
            let action = Action::Part {
                number: part.number,
                of: part.of,
                text: part.draft.text(),
                fate: part.fate,
            };
            Step::new(part.since, action)
        });
        let mut steps: Vec<_> = [received].into_iter().chain(steps).chain(parts).collect();
        steps.sort_by_key(|step| step.at.as_millisecond());
        Self {
            request_id: job.id,
            message_id: job.event.message_id().clone(),
            account: job.event.address.account.clone(),
            chat: job.event.address.chat.clone(),
            sender: job.event.sender.clone(),
            text: job.event.message().map(|message| message.text()).unwrap_or_default(),
            received_at: job.received_at(),
            verdict,
            agent: job.agent,
            session: job.session,
            steps,
        }
    }
}
