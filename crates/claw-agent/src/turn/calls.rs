//! One round of tool calls. Whatever goes wrong with a call becomes a result that the model can read.

use std::panic::AssertUnwindSafe;

use claw_protocol::{
    tool::ToolError,
    transcript::{Entry, ToolCall, ToolResult},
};
use claw_store::{Action, Batch, Change};
use futures::{FutureExt as _, StreamExt as _, stream::FuturesUnordered};
use serde_json::Value;
use tokio::time::Instant;

use super::{Scope, Turn, arguments::without_blanks, offer, speech, window::Window};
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

/// Is added to the result of a call that has had the same result twice before, in a row.
const REPEATED: &str = "\n[This same call has had this same result three times running. Do not make it again: try \
something else, or say what is in the way.]";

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
                let to_run = if count > MAX_CALLS {
                    Err(ToolError::new(format!("not run: at most {MAX_CALLS} calls at a time")))
                } else {
                    self.admit(call, window)
                };
                running.push(async move {
                    match to_run {
                        Ok(to_run) => {
                            let Ended { result, ms, .. } = run(scope, &to_run, false).await;
                            Ended { call, result, ms }
                        }
                        Err(refusal) => Ended { call, result: Err(refusal), ms: 0 },
                    }
                });
            }
            while let Some(ended) = scope.unless_stopped(running.next()).await? {
                let call = ended.call;
                let mut result = self.finish_call(ended);
                if times_running(window.turn(), call, &result.text) >= 2 {
                    result.text.push_str(REPEATED);
                }
                self.log(Entry::Tool(result), window);
                self.save().await?;
            }
        }
        Ok(())
    }

    /// Returns the call as it is to run, or why it is not to.
    fn admit(&self, call: &ToolCall, window: &Window) -> Result<ToolCall, ToolError> {
        let mut call = call.clone();
        let Some(tool) = self.scope.rights.tool(&call.name) else { return Ok(call) };
        let limit = tool.calls_per_turn();
        let successes = ended_calls(window.turn())
            .filter(|(other, result)| other.name == call.name && !result.is_error);
        if successes.count() >= limit {
            return Err(ToolError::new(format!("not run: at most {limit} in one turn")));
        }
        if let Some(arguments) = without_blanks(&call.arguments, tool.spec()) {
            call.arguments = arguments;
        }
        if !self.has_chat() {
            return Ok(call);
        }
        speech::without_repeat(call, window.turn())
            .ok_or_else(|| ToolError::new("not sent again: the chat has had these words already"))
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
        None if call.name == offer::FIND_TOOLS => {
            offer::find(&call.arguments, &scope.usable_tools())
        }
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

/// Returns each call in `entries` that has a result, with that result.
pub(super) fn ended_calls(entries: &[Entry]) -> impl Iterator<Item = (&ToolCall, &ToolResult)> {
    let mut round: &[ToolCall] = &[];
    entries.iter().filter_map(move |entry| match entry {
        Entry::Assistant(answer) => {
            round = &answer.calls;
            None
        }
        Entry::Tool(result) => {
            round.iter().find(|call| call.id == result.call_id).zip(Some(result))
        }
        Entry::User(_) => None,
    })
}

/// Counts how often `call` has had `result` before, in this round and in the unbroken run of rounds before it.
fn times_running(turn: &[Entry], call: &ToolCall, result: &str) -> usize {
    let parsed = |call: &ToolCall| serde_json::from_str::<Value>(&call.arguments).ok();
    let is_same = |(other, other_result): &(&ToolCall, &ToolResult)| {
        other.name == call.name
            && other_result.text.trim_end_matches(REPEATED) == result
            && (other.arguments == call.arguments
                || parsed(other).is_some_and(|json| Some(json) == parsed(call)))
    };
    let rounds = turn.chunk_by(|_, next| matches!(next, Entry::Tool(_)));
    let mut counts = rounds.rev().map(|round| ended_calls(round).filter(is_same).count());
    let this_round = counts.next().unwrap_or(0);
    this_round + counts.take_while(|count| *count > 0).sum::<usize>()
}
