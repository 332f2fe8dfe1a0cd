//! What a model can do besides talk.

mod closure;
mod output;

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;
use schemars::{JsonSchema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

pub use self::{
    closure::{FnTool, NoArguments, from_fn},
    output::{ToolFile, ToolOutput},
};
use crate::{Address, AgentId, Sender, transcript::ToolCall};

/// Something that a model can call. [`from_fn`] makes one from a closure.
#[async_trait]
pub trait Tool: Send + Sync {
    /// Returns what the model is told about this tool.
    fn spec(&self) -> &ToolSpec;

    /// Runs one call and returns what the model is to read.
    ///
    /// The future is dropped when the turn is stopped, and a call is never repeated after a crash.
    ///
    /// # Errors
    ///
    /// The model reads the error as the result of the call, and the turn goes on.
    async fn call(&self, arguments: Value, caller: &Caller) -> Result<String, ToolError>;

    /// Runs one call, and returns its pictures and files as well as its text.
    ///
    /// This is the method that the engine calls. The default returns the text of [`Tool::call`], so only a tool that
    /// has files needs to implement it.
    async fn run(&self, arguments: Value, caller: &Caller) -> Result<ToolOutput, ToolError> {
        self.call(arguments, caller).await.map(ToolOutput::from)
    }

    /// Returns whether a call changes nothing, so that it may run beside the others of its round.
    fn is_read_only(&self) -> bool {
        false
    }

    /// Returns how many calls may succeed in one turn, if there is a limit.
    fn max_calls_per_turn(&self) -> Option<usize> {
        None
    }

    /// Returns how far such a call by `caller` can reach, which bears on whether it needs approval.
    fn reach(&self, arguments: &Value, caller: &Caller) -> Reach {
        _ = (arguments, caller);
        Reach::Unconfined
    }
}

/// How far one call of a tool can reach.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Reach {
    /// A sandbox keeps it to what the operator has allowed. A preset may let such a call run without approval.
    Confined,
    /// Nothing is promised. It needs approval if its preset says so.
    Unconfined,
    /// It asks for more than the operator has allowed, and so needs approval whatever its preset says.
    Escalated,
}

/// Tools that come and go, such as those of a server.
#[async_trait]
pub trait Toolbox: Send + Sync {
    /// Returns the tools as they are now, in a stable order. It is asked at each turn, so it must be quick, though it
    /// may wait briefly for a server that is starting.
    async fn tools(&self) -> Vec<Arc<dyn Tool>>;

    /// Returns what a model should know about these tools as a whole. It is shown only to a turn that has one of them.
    fn instructions(&self) -> Option<Instructions> {
        None
    }
}

/// What the source of a [`Toolbox`] says about using its tools.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Instructions {
    /// Whose words they are, such as `the MCP server wiki`.
    pub source: String,
    /// The words.
    pub text: String,
}

/// A tool as a model is shown it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolSpec {
    /// At most 64 letters, digits, `_` and `-`.
    pub name: String,
    /// When to use the tool.
    pub description: String,
    /// The JSON Schema of its arguments, written out once since it goes with every request.
    pub parameters: Box<RawValue>,
}

/// On whose behalf a tool or a hook runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Caller {
    /// The agent whose model made the call.
    pub agent: AgentId,
    /// The chat of the turn.
    pub address: Address,
    /// Who started the turn.
    pub sender: Sender,
    /// The agent's own folder. A tool may use `files/` in it and read `skills/`, and nothing else.
    pub workspace: PathBuf,
    /// The id of the request that the turn answers, as `claw why` takes it. The engine always sets it.
    pub request: Option<String>,
    /// The call that is running, with its id and the text of its arguments. The engine sets it for a tool.
    pub call: Option<ToolCall>,
    /// Whether an admin has approved the call. A tool must refuse an [escalated](Reach::Escalated) call without that.
    pub is_approved: bool,
    /// If set, the only folder in `files/received/` that the tool may see, such as `received/qq.default.group.1`. The
    /// others hold the files of other chats.
    pub only_received: Option<PathBuf>,
}

/// Why a call failed, in words for the model, which may try something else.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct ToolError(String);

impl ToolSpec {
    /// A tool with the given JSON Schema.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        // A `Value` can always be written.
        let parameters = to_raw_value(&parameters).unwrap_or_default();
        Self { name: name.into(), description: description.into(), parameters }
    }

    /// A tool that takes an `A`. The doc comments on its fields become their descriptions.
    pub fn of<A: JsonSchema>(name: impl Into<String>, description: impl Into<String>) -> Self {
        // Some providers refuse references, formats and type lists, and every byte is paid for in each request.
        let plain = RecursiveTransform(|schema: &mut schemars::Schema| {
            for key in ["title", "format", "default"] {
                schema.remove(key);
            }
            if let Some(kind) = schema.get("type").and_then(|kinds| kinds.get(0)).cloned() {
                schema.insert("type".into(), kind);
            }
            if let Some(Value::Array(values)) = schema.get_mut("enum") {
                values.retain(|value| !value.is_null());
            }
        });
        let settings = SchemaSettings::draft07().with_transform(plain).with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let mut schema = settings.into_generator().into_root_schema_for::<A>();
        schema.remove("description");
        Self::new(name, description, schema.to_value())
    }
}

impl Instructions {
    /// The words `text`, as said by `source`.
    pub fn new(source: impl Into<String>, text: impl Into<String>) -> Self {
        Self { source: source.into(), text: text.into() }
    }
}

impl Caller {
    /// A call by `agent`, in a turn that `sender` started at `address`.
    pub fn new(agent: AgentId, address: Address, sender: Sender, workspace: PathBuf) -> Self {
        Self {
            agent,
            address,
            sender,
            workspace,
            request: None,
            call: None,
            is_approved: false,
            only_received: None,
        }
    }

    /// Sets the id of the request that the turn answers.
    #[must_use]
    pub fn with_request(self, request: impl Into<String>) -> Self {
        Self { request: Some(request.into()), ..self }
    }

    crate::setters! {
        some with_call(call: ToolCall);
        set with_is_approved(is_approved: bool);
        some_into with_only_received(only_received: PathBuf);
    }
}

impl ToolError {
    /// A failure that the model will read as `message`.
    pub fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }
}

/// Reads a call's arguments, with an error that tells the model what to correct.
///
/// # Errors
///
/// Fails if the arguments do not fit `A`.
pub fn arguments<A: DeserializeOwned>(arguments: Value) -> Result<A, ToolError> {
    serde_json::from_value(arguments).map_err(|error| ToolError(format!("bad arguments: {error}")))
}
