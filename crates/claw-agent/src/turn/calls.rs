//! One round of tool calls.

use claw_protocol::{
    tool::{Reach, ToolError},
    transcript::{Entry, ToolCall, ToolResult},
};
use claw_store::{Action, Change};
use futures::{StreamExt as _, stream::FuturesUnordered};
use serde_json::Value;

use super::{
    Turn,
    call_runner::{CallOutput, CallRunner},
    model_input::ModelInput,
    window::Window,
};
use crate::{failure::Failure, text::cut, tools::without_blanks};

/// The most calls of one round that are run.
const MAX_CALLS: usize = 32;
/// The most bytes of arguments and results in the journal.
const TRACED_BYTES: usize = 500;

/// Is added to the result of a call that has had the same result twice before, in a row.
const REPEATED: &str = "\n[This same call has had this same result three times running. Do not make it again: try \
something else, or say what is in the way.]";

impl<'a> Turn<'a> {
    /// Runs the calls, and stores each result as it comes. Neighbours that only read run side by side.
    pub(super) async fn call_tools(
        &mut self,
        calls: &[ToolCall],
        input: &mut ModelInput<'_>,
    ) -> Result<(), Failure> {
        let runner = self.call_runner();
        let only_reads = |call: &ToolCall| {
            !runner.context.rights.needs_approval(&call.name, Reach::Unconfined)
                && runner.tools.get(&call.name).is_none_or(|tool| tool.is_read_only())
        };
        let mut started = 0;
        let mut ended = 0;
        for group in calls.chunk_by(|call, next| only_reads(call) && only_reads(next)) {
            let mut running = FuturesUnordered::new();
            for call in group {
                started += 1;
                let admitted = self.admit(call, started, &input.window);
                running.push(async move {
                    let output = match admitted {
                        Ok(admitted) => runner.run(admitted).await,
                        Err(refusal) => runner.output(Err(refusal)),
                    };
                    (call, output)
                });
            }
            while let Some((call, output)) = self.stop.interrupt(running.next()).await? {
                self.add_result(call, output, input);
                self.hooks.check()?;
                ended += 1;
                if self.tool_context.is_waiting() {
                    // The rest is committed with the end of the turn, so that a restart cannot take the turn further.
                    continue;
                }
                if ended < calls.len() { self.save().await? } else { self.save_input().await? }
            }
        }
        Ok(())
    }

    pub(super) fn call_runner(&self) -> CallRunner<'a> {
        CallRunner {
            context: self.tool_context,
            tools: self.tools,
            hooks: self.hooks,
            supervisor: &self.services.supervisor,
        }
    }

    /// Records a call that has ended, and takes on the changes that it made.
    pub(super) fn record_call(&mut self, call: &ToolCall, output: &CallOutput) {
        let effects = self.tool_context.take_effects();
        self.has_posted |= effects.changes().iter().any(|change| matches!(change, Change::Post(_)));
        self.unsaved.batch.append(effects);
        let masker = &self.context.setup.masker;
        let traced = |text: &str| cut(&masker.mask(text), TRACED_BYTES).into_owned();
        self.context.record(Action::Tool {
            name: traced(&call.name),
            arguments: traced(&call.arguments),
            ms: output.elapsed.as_millis() as u64,
            failed: output.is_error,
            result: traced(&output.text),
        });
    }

    /// Returns the call as it is to run, or why it is not to. It is the call `number` of its round, counted from 1.
    fn admit(
        &self,
        call: &ToolCall,
        number: usize,
        window: &Window,
    ) -> Result<ToolCall, ToolError> {
        if self.tool_context.is_waiting() {
            return Err(ToolError::new(
                "not run: call it again once the call before it has its result",
            ));
        }
        if number > MAX_CALLS {
            return Err(ToolError::new(format!("not run: at most {MAX_CALLS} calls at a time")));
        }
        let mut call = call.clone();
        let Some(tool) = self.tools.get(&call.name) else { return Ok(call) };
        if let Some(limit) = tool.max_calls_per_turn() {
            let successes = ended_calls(window.turn())
                .filter(|(other, result)| other.name == call.name && !result.is_error);
            if successes.count() >= limit {
                return Err(ToolError::new(format!("not run: at most {limit} in one turn")));
            }
        }
        if let Some(arguments) = without_blanks(&call.arguments, tool.spec()) {
            call.arguments = arguments;
        }
        self.without_repeat(call, window)
            .ok_or_else(|| ToolError::new("not sent again: the chat has had these words already"))
    }

    fn add_result(&mut self, call: &ToolCall, output: CallOutput, input: &mut ModelInput<'_>) {
        self.record_call(call, &output);
        let CallOutput { mut text, is_error, pictures, .. } = output;
        if times_running(input.window.turn(), call, &text) >= 2 {
            text.push_str(REPEATED);
        }
        input.tool_pictures.extend(pictures);
        let result = ToolResult { call_id: call.id.clone(), text, is_error };
        self.log(Entry::Tool(result), &mut input.window);
    }
}

/// Returns each call in `entries` that has a result, with that result.
pub(crate) fn ended_calls(entries: &[Entry]) -> impl Iterator<Item = (&ToolCall, &ToolResult)> {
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

/// Returns whether two calls are of the same tool with the same arguments, however those are spelt.
pub(crate) fn is_same_call(call: &ToolCall, other: &ToolCall) -> bool {
    let parsed = |call: &ToolCall| serde_json::from_str::<Value>(&call.arguments).ok();
    call.name == other.name
        && (call.arguments == other.arguments
            || parsed(call).is_some_and(|json| Some(json) == parsed(other)))
}

/// Counts how often `call` has had `result` before, in this round and in the unbroken run of rounds before it.
fn times_running(turn: &[Entry], call: &ToolCall, result: &str) -> usize {
    let is_same = |(other, other_result): &(&ToolCall, &ToolResult)| {
        other_result.text.trim_end_matches(REPEATED) == result && is_same_call(other, call)
    };
    let rounds = turn.chunk_by(|_, next| matches!(next, Entry::Tool(_)));
    let mut counts = rounds.rev().map(|round| ended_calls(round).filter(is_same).count());
    let this_round = counts.next().unwrap_or(0);
    this_round + counts.take_while(|count| *count > 0).sum::<usize>()
}
