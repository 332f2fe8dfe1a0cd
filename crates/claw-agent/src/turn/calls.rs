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
    text::{cut, defuse},
    tools::Handler,
};

/// The most bytes of a result that the model is shown.
const MAX_RESULT_BYTES: usize = 32 << 10;
/// The most calls of one round that are run.
const MAX_CALLS: usize = 32;
/// The most bytes of arguments and results in the journal.
const TRACED_BYTES: usize = 500;

impl Turn<'_> {
    /// Runs the calls, storing each result as it comes. Neighbours that only read run side by side.
    pub(super) async fn call_tools(
        &mut self,
        tools: &[&dyn Handler],
        calls: &[ToolCall],
        window: &mut Window,
    ) -> Result<(), Failure> {
        let scope = self.scope;
        let find = |call: &ToolCall| tools.iter().find(|tool| tool.spec().name == call.name);
        let reads = |call: &ToolCall| find(call).is_none_or(|tool| tool.is_read_only());
        let mut count = 0;
        for group in calls.chunk_by(|a, b| reads(a) && reads(b)) {
            let mut running = FuturesUnordered::new();
            for call in group {
                count += 1;
                running.push(async move {
                    let (began, mut batch) = (Instant::now(), Batch::default());
                    let result = match find(call) {
                        _ if count > MAX_CALLS => Err(ToolError::new(format!(
                            "not run: at most {MAX_CALLS} calls at a time"
                        ))),
                        Some(tool) => run(*tool, call, scope, &mut batch).await,
                        None => Err(ToolError::new(format!(
                            "there is no tool named {:?} here",
                            call.name
                        ))),
                    };
                    (call, result, batch, began.elapsed().as_millis() as u64)
                });
            }
            while let Some((call, result, batch, ms)) = running.next().await {
                if result.is_ok() {
                    self.has_posted |=
                        batch.changes().iter().any(|change| matches!(change, Change::Post(_)));
                    self.batch.append(batch);
                }
                self.finish_call(call, result, ms, window);
                self.save().await?;
            }
        }
        Ok(())
    }

    fn finish_call(
        &mut self,
        call: &ToolCall,
        result: Result<String, ToolError>,
        ms: u64,
        window: &mut Window,
    ) {
        let (is_error, masker) = (result.is_err(), &self.scope.setup.masker);
        let text = result.unwrap_or_else(|error| format!("error: {error}"));
        let text = defuse(&cut(&masker.mask(&text), MAX_RESULT_BYTES)).into_owned();
        let (name, arguments) = (
            cut(&call.name, 64).into_owned(),
            cut(&masker.mask(&call.arguments), TRACED_BYTES).into_owned(),
        );
        let result = cut(&text, TRACED_BYTES).into_owned();
        self.steps.push(self.scope.core.step(Action::Tool {
            name,
            arguments,
            ms,
            failed: is_error,
            result,
        }));
        self.log(Entry::Tool(ToolResult { call_id: call.id.clone(), text, is_error }), window);
    }
}

async fn run(
    tool: &dyn Handler,
    call: &ToolCall,
    scope: Scope<'_>,
    batch: &mut Batch,
) -> Result<String, ToolError> {
    let result = AssertUnwindSafe(tool.call(&call.arguments, scope, batch)).catch_unwind().await;
    result.unwrap_or_else(|_| Err(ToolError::new("the tool crashed")))
}
