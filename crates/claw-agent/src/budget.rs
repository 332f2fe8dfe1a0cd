//! Daily token budgets. A day is in the agent's own time zone, and the counts are in the store.

use claw_llm::Completion;
use claw_store::{Batch, StoreError};

use crate::{context::TurnContext, failure::Failure, journal::Journal, setup::Agent};

/// Fails if the turn's agent or sender has no tokens left. A chat is told of only the first such failure in a day.
pub(crate) async fn check(turn: TurnContext<'_>, batch: &mut Batch) -> Result<(), Failure> {
    let budget = turn.agent.config.settings.budget;
    if let Some(limit) = budget.tokens_per_day {
        check_counter(turn, agent_key(turn.agent), "tokens_per_day", limit, batch).await?;
    }
    if let Some(limit) = budget.tokens_per_user_per_day.filter(|_| turn.kind.has_sender_budget) {
        check_counter(turn, sender_key(turn), "tokens_per_user_per_day", limit, batch).await?;
    }
    Ok(())
}

/// Counts `tokens` against the turn's agent, and against its sender if senders have a budget.
pub(crate) fn spend(turn: TurnContext<'_>, tokens: u64, batch: &mut Batch) {
    spend_for_agent(turn.journal, turn.agent, tokens, batch);
    let budget = turn.agent.config.settings.budget;
    if budget.tokens_per_user_per_day.is_some() && turn.kind.has_sender_budget {
        batch.count(turn.agent.date_at(turn.journal.now()), sender_key(turn), tokens);
    }
}

/// Counts `tokens` against `agent` alone.
pub(crate) fn spend_for_agent(journal: &Journal, agent: &Agent, tokens: u64, batch: &mut Batch) {
    batch.count(agent.date_at(journal.now()), agent_key(agent), tokens);
}

/// Returns the tokens that a call used. If its provider does not say, `prompt_tokens` and the answer's length stand in.
pub(crate) fn tokens_of(completion: &Completion, prompt_tokens: usize) -> u64 {
    match completion.usage {
        Some(usage) => usage.input.saturating_add(usage.output),
        None => (prompt_tokens + completion.answer.text.len().div_ceil(3)) as u64,
    }
}

/// Returns the tokens that `agent` has used today.
pub(crate) async fn used(journal: &Journal, agent: &Agent) -> Result<u64, StoreError> {
    let today = agent.date_at(journal.now());
    let counts = journal.read(|store| store.counts(today, vec![agent_key(agent)])).await?;
    Ok(counts.iter().sum())
}

/// Returns whether `agent` has used all its tokens for today.
pub(crate) async fn is_spent(journal: &Journal, agent: &Agent) -> Result<bool, StoreError> {
    let Some(limit) = agent.config.settings.budget.tokens_per_day else { return Ok(false) };
    Ok(used(journal, agent).await? >= limit)
}

/// Fails if today's counter `key` has reached `limit`, which the config calls `setting`.
async fn check_counter(
    turn: TurnContext<'_>,
    key: String,
    setting: &str,
    limit: u64,
    batch: &mut Batch,
) -> Result<(), Failure> {
    let today = turn.agent.date_at(turn.journal.now());
    let notices_key = format!("told:{key}:{}", turn.address());
    let keys = vec![key, notices_key.clone()];
    let counts = turn.journal.read(|store| store.counts(today, keys.clone())).await?;
    match counts[..] {
        [used, notices] if used >= limit => {
            batch.count(today, notices_key, 1);
            let detail = format!("{used} tokens were used today, and budget.{setting} is {limit}");
            let failure = Failure::new("budget", detail);
            Err(if notices == 0 { failure } else { failure.without_notice() })
        }
        _ => Ok(()),
    }
}

fn agent_key(agent: &Agent) -> String {
    format!("tokens:{}", agent.config.id)
}

fn sender_key(turn: TurnContext<'_>) -> String {
    let channel = turn.address().account.channel();
    format!("tokens:{}:{channel}:{}", turn.agent.config.id, turn.job.event.sender.id)
}
