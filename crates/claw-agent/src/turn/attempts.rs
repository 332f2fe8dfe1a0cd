//! Records a turn's calls of a model.

use claw_llm::{Attempt, Chain};
use claw_store::{Action, Batch};

use crate::{budget::Spending, context::TurnContext, report::Report};

/// Records one attempt of `models`, and counts its tokens in `batch`.
///
/// `prompt_tokens` is the estimate to use if the provider reports no count.
pub(super) fn record(
    context: TurnContext<'_>,
    models: &Chain,
    attempt: &Attempt<'_>,
    prompt_tokens: usize,
    batch: &mut Batch,
) {
    let model = attempt.model.to_owned();
    let ms = attempt.elapsed.as_millis() as u64;
    let usage = attempt.usage;
    let action = match attempt.result {
        Ok(_) => Action::Model {
            model,
            ms,
            input_tokens: usage.map(|usage| usage.input),
            cached_tokens: usage.map(|usage| usage.cached),
            output_tokens: usage.map(|usage| usage.output),
        },
        Err(error) => Action::ModelFailed {
            model,
            ms,
            error: context.setup.masker.mask(&error.to_string()).into_owned(),
        },
    };
    context.record(action);
    context.journal.report(Report::Model(&context.agent.config.id, attempt));

    let Some(spending) = Spending::of(models, attempt, prompt_tokens) else { return };
    spending.count_for_turn(context, batch);
    if let Some(cost) = spending.cost.filter(|_| usage.is_some()) {
        context.note(&format!("that call cost {cost:.6}"));
    }
}
