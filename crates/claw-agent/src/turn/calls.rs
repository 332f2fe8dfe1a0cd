//! One round of tool calls. Whatever goes wrong with a call becomes a result that the model can read.

use std::panic::AssertUnwindSafe;

use claw_protocol::{
    tool::ToolError,
    transcript::{Entry, ToolCall, ToolResult},
};
use claw_store::{Action, Batch, Change};
use futures::{FutureExt as _, StreamExt as _, stream::FuturesUnordered};
use tokio::time::Instant;

use super::{Scope, Turn, window::Window};
use crate::{
    failure::Failure,
    questions::approval,
    text::{cut, defuse},
};

/// The most bytes of a result that the model is shown.
const MAX_RESULT_BYTES: usize = 32 << 10;
/// The most calls of one round that are run.
const MAX_CALLS: usize = 32;
/// The most bytes of arguments and results in the journal.
const TRACED_BYTES: usize = 500;

/// A call that has ended.
pub(super) struct Ended<'c> {
    call: &'c ToolCall,
    /// What it returned, and what is to commit with that.
    result: Result<(String, Batch), ToolError>,
    ms: u64,
}

impl Turn<'_> {
    /// Runs the calls, storing each result as it comes. Neighbours that only read run side by side.
    pub(super) async fn call_tools(
        &mut self,
        calls: &[ToolCall],
        window: &mut Window,
    ) -> Result<(), Failure> {
        let scope = self.scope;
        let reads = |call: &ToolCall| {
            !scope.rights.preset.needs_approval(&call.name)
                && scope.rights.tool(&call.name).is_none_or(|tool| tool.is_read_only())
        };
        let mut count = 0;
        for group in calls.chunk_by(|a, b| reads(a) && reads(b)) {
            let mut running = FuturesUnordered::new();
            for call in group {
                count += 1;
                let refusal = match scope.rights.tool(&call.name).map(|tool| tool.calls_per_turn())
                {
                    _ if count > MAX_CALLS => {
                        Some(format!("not run: at most {MAX_CALLS} calls at a time"))
                    }
                    Some(limit) if successes(window.turn(), &call.name) >= limit => {
                        Some(format!("not run: at most {limit} in one turn"))
                    }
                    _ => None,
                };
                running.push(async move {
                    match refusal {
                        Some(refusal) => {
                            Ended { call, result: Err(ToolError::new(refusal)), ms: 0 }
                        }
                        None => run(scope, call, false).await,
                    }
                });
            }
            while let Some(ended) = scope.unless_stopped(running.next()).await? {
                let result = self.finish_call(ended);
                self.log(Entry::Tool(result), window);
                self.save().await?;
            }
        }
        Ok(())
    }

    /// Takes on the call's effects and its step, and returns what the model is shown.
    pub(super) fn finish_call(&mut self, Ended { call, result, ms }: Ended<'_>) -> ToolResult {
        let (is_error, masker) = (result.is_err(), &self.scope.setup.masker);
        let (text, effects) =
            result.unwrap_or_else(|error| (format!("error: {error}"), Batch::default()));
        self.has_posted |= effects.changes().iter().any(|change| matches!(change, Change::Post(_)));
        self.batch.append(effects);
        let text = defuse(&cut(&masker.mask(&text), MAX_RESULT_BYTES)).into_owned();
        let traced = |text: &str| cut(&masker.mask(text), TRACED_BYTES).into_owned();
        let action = Action::Tool {
            name: traced(&call.name),
            arguments: traced(&call.arguments),
            ms,
            failed: is_error,
            result: traced(&text),
        };
        self.steps.push(self.scope.core.step(action));
        ToolResult { call_id: call.id.clone(), text, is_error }
    }
}

/// The one place where a tool runs, and so where the turn's rights are enforced.
pub(super) async fn run<'c>(scope: Scope<'_>, call: &'c ToolCall, is_approved: bool) -> Ended<'c> {
    let (began, mut batch) = (Instant::now(), Batch::default());
    let result = match scope.rights.tool(&call.name).filter(|tool| tool.is_usable(scope)) {
        None => Err(ToolError::new(format!("there is no tool named {:?} here", call.name))),
        Some(_) if !is_approved && scope.rights.preset.needs_approval(&call.name) => {
            approval::request(scope, call, &mut batch).await.map_err(ToolError::new)
        }
        Some(tool) => {
            let result = AssertUnwindSafe(tool.call(&call.arguments, scope, &mut batch))
                .catch_unwind()
                .await;
            result.unwrap_or_else(|_| Err(ToolError::new("the tool crashed")))
        }
    };
    Ended { call, result: result.map(|text| (text, batch)), ms: began.elapsed().as_millis() as u64 }
}

/// Counts the calls of the tool `name` that have succeeded in `turn`.
fn successes(turn: &[Entry], name: &str) -> usize {
    let (mut round, mut count): (&[ToolCall], _) = (&[], 0);
    for entry in turn {
        match entry {
            Entry::Assistant(answer) => round = &answer.calls,
            Entry::Tool(result) if !result.is_error => {
                count += usize::from(
                    round.iter().any(|call| call.id == result.call_id && call.name == name),
                );
            }
            _ => {}
        }
    }
    count
}
