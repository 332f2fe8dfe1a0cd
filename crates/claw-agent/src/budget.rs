//! Daily token budgets. A day is the agent's own, and the counts are in the store.

use claw_llm::Completion;
use claw_protocol::{AgentId, Event};
use claw_store::{Batch, StoreError};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{agent::Agent, core::Core, failure::Failure, turn::Scope};

/// The most tokens, prompts and answers together, that an agent uses in a day. A call that has begun may go past it.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Budget {
    /// In all.
    pub tokens_per_day: Option<u64>,
    /// For the turns that one person starts.
    pub tokens_per_user_per_day: Option<u64>,
}

/// Fails if the turn's agent or sender has no tokens left. Only the first such failure in a chat that day is told there.
pub(crate) async fn check(scope: Scope<'_>, batch: &mut Batch) -> Result<(), Failure> {
    let Scope { core, agent, job, .. } = scope;
    let (budget, day) = (agent.config.settings.budget, scope.today());
    let limits = [
        budget.tokens_per_day.map(|limit| (limit, agent_key(&agent.config.id), "tokens_per_day")),
        budget.tokens_per_user_per_day.filter(|_| scope.errand.is_none()).map(|limit| {
            (limit, user_key(&agent.config.id, &job.event), "tokens_per_user_per_day")
        }),
    ];
    for (limit, key, name) in limits.into_iter().flatten() {
        let told = format!("told:{key}:{}", job.event.address);
        let counts =
            core.retrying(|store| store.counts(day, vec![key.clone(), told.clone()])).await?;
        if let [used, times_told] = counts[..]
            && used >= limit
        {
            batch.count(day, told, 1);
            let failure = Failure::new(
                "budget",
                format!("{used} tokens were used today, and budget.{name} is {limit}"),
            );
            return Err(if times_told == 0 { failure } else { failure.without_notice() });
        }
    }
    Ok(())
}

/// Counts `tokens` against the turn's agent, and against its sender if senders have a budget.
pub(crate) fn spend(scope: Scope<'_>, tokens: u64, batch: &mut Batch) {
    let (agent, day) = (&scope.agent.config, scope.today());
    batch.count(day, agent_key(&agent.id), tokens);
    if agent.settings.budget.tokens_per_user_per_day.is_some() {
        batch.count(day, user_key(&agent.id, &scope.job.event), tokens);
    }
}

/// Counts `tokens` that no person's turn used.
pub(crate) fn spend_behind(core: &Core, agent: &Agent, tokens: u64, batch: &mut Batch) {
    batch.count(
        agent.zone().to_datetime(core.clock.now()).date(),
        agent_key(&agent.config.id),
        tokens,
    );
}

/// Returns what a call cost. If its provider does not say, `prompt` tokens and the answer's length stand in.
pub(crate) fn cost(completion: &Completion, prompt: usize) -> u64 {
    let guess = || (prompt + completion.answer.text.len().div_ceil(3)) as u64;
    completion.usage.map_or_else(guess, |usage| usage.input.saturating_add(usage.output))
}

/// Returns the tokens that `agent` has used today.
pub(crate) async fn used(core: &Core, agent: &Agent) -> Result<u64, StoreError> {
    let day = agent.zone().to_datetime(core.clock.now()).date();
    Ok(core
        .retrying(|store| store.counts(day, vec![agent_key(&agent.config.id)]))
        .await?
        .iter()
        .sum())
}

pub(crate) async fn is_spent(core: &Core, agent: &Agent) -> Result<bool, StoreError> {
    let Some(limit) = agent.config.settings.budget.tokens_per_day else { return Ok(false) };
    Ok(used(core, agent).await? >= limit)
}

fn agent_key(agent: &AgentId) -> String {
    format!("tokens:{agent}")
}

fn user_key(agent: &AgentId, event: &Event) -> String {
    format!("tokens:{agent}:{}:{}", event.address.account.channel(), event.sender.id)
}
