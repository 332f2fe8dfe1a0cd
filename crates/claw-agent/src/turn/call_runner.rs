//! The one place where a tool runs, and so where rights, approvals and the tool hooks are enforced.

use std::{fmt::Write as _, time::Duration};

use claw_media::Content;
use claw_protocol::{
    tool::{Caller, Reach, ToolError, ToolFile, ToolOutput},
    transcript::ToolCall,
};
use claw_store::Batch;
use serde_json::Value;
use tokio::time::Instant;

use super::tool_choice::{self, FIND_TOOLS};
use crate::{
    hooks::{Decision, Hooks, Point},
    questions::Approval,
    task,
    text::{cut, defuse, quoted},
    tools::{ToolContext, Toolset, parse},
    workers::Supervisor,
    workspace::{MAX_FILE_BYTES, chat_file, chat_folder},
};

/// The most bytes of a result that the model is shown.
const MAX_RESULT_BYTES: usize = 32 << 10;
/// The most files that are kept of one result.
const MAX_FILES: usize = 10;
/// Stands for the result of a call that a hook's failure has cut short.
const HOOK_FAILED: &str = "a hook failed, so there is no result";

#[derive(Clone, Copy)]
pub(super) struct CallRunner<'a> {
    pub(super) context: &'a ToolContext<'a>,
    pub(super) tools: &'a Toolset<'a>,
    pub(super) hooks: &'a Hooks<'a>,
    pub(super) supervisor: &'a Supervisor,
}

/// What the model is shown of a call. Whatever goes wrong with a call becomes a result that the model can read.
pub(super) struct CallOutput {
    pub(super) text: String,
    pub(super) is_error: bool,
    /// The paths of the pictures that the model is to be shown.
    pub(super) pictures: Vec<String>,
    /// How long the tool itself ran.
    pub(super) elapsed: Duration,
}

impl CallRunner<'_> {
    /// Runs a call that the model has just made, or asks for its approval.
    pub(super) async fn run(self, call: ToolCall) -> CallOutput {
        let call = match self.check(call).await {
            Ok(call) => call,
            Err(error) => return self.output(Err(error)),
        };
        let ToolContext { turn, rights, .. } = self.context;
        let reach = self.reach(&call);
        if call.name == FIND_TOOLS || !rights.needs_approval(&call.name, reach) {
            return self.run_exactly(&call, false).await;
        }
        let agent = &turn.agent.config.id;
        if task::is_approved(&rights.task, agent, &call.name, reach, turn.journal.now()) {
            turn.note(&format!("an admin has approved {} for the rest of this task", call.name));
            return self.run_approved(&call).await;
        }
        self.output(self.request_approval(&call, reach).await)
    }

    /// Runs a call that an admin has approved. No hook can change it any more.
    pub(super) async fn run_approved(self, call: &ToolCall) -> CallOutput {
        self.run_exactly(call, true).await
    }

    async fn run_exactly(self, call: &ToolCall, is_approved: bool) -> CallOutput {
        let arguments: Value = match parse(&call.arguments) {
            Ok(arguments) => arguments,
            Err(error) => return self.output(Err(error)),
        };
        let began = Instant::now();
        let (result, files) = match self.invoke(call, arguments.clone(), is_approved).await {
            Ok(ToolOutput { text, files, .. }) => (Ok(text), files),
            Err(error) => (Err(error), Vec::new()),
        };
        let mut output = self.output(result);
        output.pictures = self.context.take_pictures(&call.id);
        let elapsed = began.elapsed();

        let point = Point::AfterTool { tool: &call.name, arguments: &arguments };
        match self.hooks.run(point, &output.text).await {
            Ok(Decision::Keep) => self.add_files(files, &mut output).await,
            Ok(Decision::Replace(text) | Decision::Reply(text)) => {
                output.text = self.shown(&text);
                self.add_files(files, &mut output).await;
            }
            // The call has had its effect, so `is_error` stays as the tool left it.
            Ok(Decision::Stop(why)) => {
                output.text = self.shown(&format!("It ran, but its result is withheld: {why}"));
                output.pictures.clear();
            }
            Err(_) => {
                output.text = HOOK_FAILED.into();
                output.pictures.clear();
            }
        }
        CallOutput { elapsed, ..output }
    }

    /// Returns a result or an error as the model is shown it.
    pub(super) fn output(self, result: Result<String, ToolError>) -> CallOutput {
        let is_error = result.is_err();
        let text = self.shown(&result.unwrap_or_else(|error| format!("error: {error}")));
        CallOutput { text, is_error, pictures: Vec::new(), elapsed: Duration::ZERO }
    }

    /// Returns the call as the hooks want it run, or why it is not to run.
    async fn check(self, mut call: ToolCall) -> Result<ToolCall, ToolError> {
        if self.tools.get(&call.name).is_none() && call.name != FIND_TOOLS {
            return Err(no_such_tool(&call));
        }
        if call.arguments.trim().is_empty() {
            call.arguments = "{}".into();
        }
        parse::<Value>(&call.arguments)?;
        match self.hooks.run(Point::BeforeTool { tool: &call.name }, &call.arguments).await {
            Ok(Decision::Keep) => Ok(call),
            Ok(Decision::Replace(arguments) | Decision::Reply(arguments)) => {
                Ok(ToolCall { arguments, ..call })
            }
            Ok(Decision::Stop(why)) => Err(ToolError::new(format!("not run: {why}"))),
            Err(_) => Err(ToolError::new(HOOK_FAILED)),
        }
    }

    /// Returns what the tool is told about `call` and its turn.
    fn caller(self, call: &ToolCall) -> Caller {
        let mut caller = self.context.turn.caller().with_call(call.clone());
        if self.context.rights.hides_other_chats {
            caller.only_received = Some(chat_folder(&caller.address).into());
        }
        caller
    }

    /// Returns how far `call`, which has passed [`check`](Self::check), can reach.
    fn reach(self, call: &ToolCall) -> Reach {
        match self.tools.get(&call.name).zip(parse(&call.arguments).ok()) {
            Some((tool, arguments)) => tool.reach(&arguments, &self.caller(call)),
            None => Reach::Unconfined,
        }
    }

    async fn request_approval(self, call: &ToolCall, reach: Reach) -> Result<String, ToolError> {
        let ToolContext { turn, rights, questions, .. } = self.context;
        if !rights.may_ask_approval {
            return Err(ToolError::new(
                "this call needs approval, and this turn cannot ask for any",
            ));
        }
        let approval = Approval {
            call,
            is_escalated: reach == Reach::Escalated,
            ttl: rights.approval_ttl(),
            grant: rights.grant(),
        };
        let mut batch = Batch::default();
        let result = questions.request_approval(*turn, approval, &mut batch).await?;
        self.context.commit_with_result(batch);
        self.context.end_turn_to_wait();
        Ok(result)
    }

    async fn invoke(
        self,
        call: &ToolCall,
        arguments: Value,
        is_approved: bool,
    ) -> Result<ToolOutput, ToolError> {
        let Some(tool) = self.tools.get(&call.name) else {
            return match call.name == FIND_TOOLS {
                true => tool_choice::find(&call.arguments, &self.tools.specs()).map(Into::into),
                false => Err(no_such_tool(call)),
            };
        };
        // `read_attachment` fetches for itself, and needs no file for a recording whose words the platform knows.
        if !(call.name == "read_attachment" && self.context.rights.has_built_in(&call.name)) {
            // The tool may do without a file that is missing, and otherwise says so.
            self.context.attachments.fetch_named(self.context.turn, &arguments.to_string()).await;
        }
        let caller = self.caller(call).with_is_approved(is_approved);
        let place = format!("the tool {}", call.name);
        let result = self.supervisor.catch(&place, tool.run(arguments, &caller)).await;
        result.unwrap_or_else(|panic| {
            self.context.turn.note(&panic.to_string());
            Err(ToolError::new("the tool crashed"))
        })
    }

    /// Saves a tool's files among those of the chat, and tells the model where each is, or why it was not kept.
    async fn add_files(self, files: Vec<ToolFile>, output: &mut CallOutput) {
        let turn = self.context.turn;
        let left_out = files.len().saturating_sub(MAX_FILES);
        // Writing to a string cannot fail, so the results of `write!` are dropped.
        for file in files.into_iter().take(MAX_FILES) {
            let kind = if Content::of(&file.bytes) == Content::Picture { "image" } else { "file" };
            match self.save(&file).await {
                Ok(path) => {
                    _ = write!(output.text, "\n[{kind} saved as {path}]");
                    if kind == "image" {
                        self.show(path, output).await;
                    }
                }
                Err(why) => {
                    let name = quoted(&file.name, 80);
                    turn.warn(&format!("the {kind} {name} from a tool could not be saved: {why}"));
                    _ = write!(output.text, "\n[the {kind} {name} could not be saved]");
                }
            }
        }
        if left_out > 0 {
            let note = format!("{left_out} more files were left out; a result keeps {MAX_FILES}");
            turn.warn(&note);
            _ = write!(output.text, "\n[{note}]");
        }
    }

    /// Has the model shown the picture at `path`, or tells it why that cannot be.
    async fn show(self, path: String, output: &mut CallOutput) {
        let turn = self.context.turn;
        match self.context.attachments.open(turn, &path, None).await {
            Ok(_) => output.pictures.push(path),
            Err(why) => {
                turn.warn(&format!("{path} from a tool cannot be shown: {why}"));
                _ = write!(output.text, " [You are not shown it: {}]", self.shown(&why));
            }
        }
    }

    /// Returns the path of the saved file, relative to `files/`.
    async fn save(self, file: &ToolFile) -> std::io::Result<String> {
        if file.bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(std::io::Error::other(format!("it is larger than {MAX_FILE_BYTES} bytes")));
        }
        let turn = self.context.turn;
        let id = turn.journal.next_id();
        let path = chat_file(turn.address(), &id.to_string(), &file.name);
        turn.agent.workspace.save(path.clone(), id, file.bytes.clone()).await?;
        Ok(path)
    }

    /// Returns `text` without secrets or the gateway's marks, and short enough.
    fn shown(self, text: &str) -> String {
        let masked = self.context.turn.setup.masker.mask(text);
        defuse(&cut(&masked, MAX_RESULT_BYTES)).into_owned()
    }
}

fn no_such_tool(call: &ToolCall) -> ToolError {
    ToolError::new(format!("there is no tool named {:?} here", call.name))
}
