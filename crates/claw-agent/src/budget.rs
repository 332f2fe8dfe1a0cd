//! Daily budgets of tokens and money. A day is in the agent's own time zone, and the counts are in the store.

use claw_llm::{Attempt, Chain, Usage};
use claw_store::{Batch, StoreError};

use crate::{context::TurnContext, failure::Failure, journal::Journal, setup::Agent, usage};

/// Fails if the turn's agent or sender has nothing left. A chat is told of only the first such failure in a day.
pub(crate) async fn check(turn: TurnContext<'_>, batch: &mut Batch) -> Result<(), Failure> {
    let TurnContext { journal, agent, .. } = turn;
    if let Some(detail) = exhaustion(journal, agent).await? {
        return Err(refuse(turn, &agent_key(agent), detail, batch).await?);
    }
    let limit = agent.config.settings.budget.tokens_per_user_per_day;
    if let Some(limit) = limit.filter(|_| turn.kind.has_sender_budget) {
        let used = count_today(journal, agent, sender_key(turn)).await?;
        if used >= limit {
            let detail = format!(
                "{used} tokens were used today, and budget.tokens_per_user_per_day is {limit}"
            );
            return Err(refuse(turn, &sender_key(turn), detail, batch).await?);
        }
    }
    Ok(())
}

/// One attempt at a model call, as far as it costs anything.
pub(crate) struct Spending<'a> {
    model: &'a str,
    usage: Usage,
    /// It is `None` if the model has no price.
    pub(crate) cost: Option<f64>,
}

impl<'a> Spending<'a> {
    /// Returns what `attempt` used. If its provider does not say, `prompt_tokens` and the answer's length stand in.
    pub(crate) fn of(models: &Chain, attempt: &Attempt<'a>, prompt_tokens: usize) -> Option<Self> {
        let usage = attempt.usage.or_else(|| {
            let answer = &attempt.result.ok()?.answer;
            let mut estimate = Usage::default();
            estimate.input = prompt_tokens as u64;
            estimate.output = answer.text.len().div_ceil(3) as u64;
            Some(estimate)
        })?;
        let price = models.facts(attempt.model).and_then(|facts| facts.price);
        Some(Self { model: attempt.model, usage, cost: price.map(|price| price.cost(&usage)) })
    }

    /// Counts it against the turn's agent, and against its sender if senders have a budget.
    pub(crate) fn count_for_turn(&self, turn: TurnContext<'_>, batch: &mut Batch) {
        self.count_for_agent(turn.journal, turn.agent, batch);
        let budget = turn.agent.config.settings.budget;
        if budget.tokens_per_user_per_day.is_some() && turn.kind.has_sender_budget {
            batch.count(turn.agent.date_at(turn.journal.now()), sender_key(turn), self.tokens());
        }
    }

    /// Counts it against `agent` alone.
    pub(crate) fn count_for_agent(&self, journal: &Journal, agent: &Agent, batch: &mut Batch) {
        let today = agent.date_at(journal.now());
        batch.count(today, agent_key(agent), self.tokens());
        usage::count(
            today,
            &agent.config.id,
            self.model,
            self.usage,
            self.cost.unwrap_or(0.0),
            batch,
        );
    }

    fn tokens(&self) -> u64 {
        self.usage.input.saturating_add(self.usage.output)
    }
}

/// Returns the tokens that `agent` has used today.
pub(crate) async fn used(journal: &Journal, agent: &Agent) -> Result<u64, StoreError> {
    count_today(journal, agent, agent_key(agent)).await
}

/// Returns what the calls of `agent` have cost today.
pub(crate) async fn cost_today(journal: &Journal, agent: &Agent) -> Result<f64, StoreError> {
    let today = agent.date_at(journal.now());
    let id = &agent.config.id;
    journal.read(|store| Box::pin(usage::cost(store, today, id))).await
}

/// Returns whether `agent` has used all its tokens or all its money for today.
pub(crate) async fn is_spent(journal: &Journal, agent: &Agent) -> Result<bool, StoreError> {
    Ok(exhaustion(journal, agent).await?.is_some())
}

/// Returns a sentence about the limit that `agent` has reached today, if there is one.
async fn exhaustion(journal: &Journal, agent: &Agent) -> Result<Option<String>, StoreError> {
    let budget = agent.config.settings.budget;
    if let Some(limit) = budget.tokens_per_day {
        let used = used(journal, agent).await?;
        if used >= limit {
            return Ok(Some(format!(
                "{used} tokens were used today, and budget.tokens_per_day is {limit}"
            )));
        }
    }
    if let Some(limit) = budget.cost_per_day {
        let cost = cost_today(journal, agent).await?;
        if cost >= limit {
            return Ok(Some(format!(
                "today's calls have cost {cost:.4}, and budget.cost_per_day is {limit}"
            )));
        }
    }
    Ok(None)
}

/// Returns the failure of a turn that has run into the budget `key`. It has a notice only if it is the chat's first.
async fn refuse(
    turn: TurnContext<'_>,
    key: &str,
    detail: String,
    batch: &mut Batch,
) -> Result<Failure, StoreError> {
    let notices_key = format!("told:{key}:{}", turn.address());
    let notices = count_today(turn.journal, turn.agent, notices_key.clone()).await?;
    batch.count(turn.agent.date_at(turn.journal.now()), notices_key, 1);
    let failure = Failure::new("budget", detail);
    Ok(if notices == 0 { failure } else { failure.without_notice() })
}

async fn count_today(journal: &Journal, agent: &Agent, key: String) -> Result<u64, StoreError> {
    let today = agent.date_at(journal.now());
    let counts = journal.read(|store| store.counts(today, vec![key.clone()])).await?;
    Ok(counts.iter().sum())
}

fn agent_key(agent: &Agent) -> String {
    format!("tokens:{}", agent.config.id)
}

fn sender_key(turn: TurnContext<'_>) -> String {
    let channel = turn.address().account.channel();
    format!("tokens:{}:{channel}:{}", turn.agent.config.id, turn.job.event.sender.id)
}
