//! Code that sees, changes or stops what passes through a turn.

use std::error::Error;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{AgentId, tool::Caller};

/// Code that the engine calls at five points of every turn.
///
/// Every method has a default, which changes nothing. Hooks run in the order in which they were added, and each sees
/// what the one before it returned. Whatever a hook changes is a step in `claw why`, under the hook's name.
///
/// # Errors
///
/// A method fails if the hook could not decide, and [`on_error`](Self::on_error) says what follows. To refuse something,
/// return `Stop` instead.
///
/// # Examples
///
/// ```
/// use claw_protocol::{
///     hook::{Hook, HookAction, HookError},
///     tool::Caller,
/// };
///
/// struct Polite;
///
/// #[async_trait::async_trait]
/// impl Hook for Polite {
///     async fn before_send(&self, text: &str, _: &Caller) -> Result<HookAction, HookError> {
///         Ok(HookAction::Replace(text.replace("darn", "d--n")))
///     }
/// }
/// assert_eq!(Polite.name(), "Polite");
/// ```
#[async_trait]
#[allow(unused_variables)]
pub trait Hook: Send + Sync {
    /// Returns the name that `claw why` shows. The default is the name of the type.
    fn name(&self) -> &str {
        let path = std::any::type_name::<Self>();
        let path = path.split_once('<').map_or(path, |(path, _)| path);
        path.rsplit_once("::").map_or(path, |(_, name)| name)
    }

    /// Returns whether the hook wants to be called for `event`. The default wants every event.
    ///
    /// While any hook wants [`HookEvent::BeforeSend`], answers are not shown as they are written, because that would
    /// show unchecked text. A hook that leaves answers alone should say so here.
    fn handles(&self, event: HookEvent) -> bool {
        true
    }

    /// Returns whether the hook is called in the turns of `agent`. The default is called for every agent.
    fn applies_to(&self, agent: &AgentId) -> bool {
        true
    }

    /// Returns what happens when a method returns an error, panics or takes too long.
    fn on_error(&self) -> OnError {
        OnError::Stop
    }

    /// Sees the text of a person's message after it is admitted, and before its turn starts.
    async fn message(&self, text: &str, caller: &Caller) -> Result<MessageAction, HookError> {
        Ok(MessageAction::Continue)
    }

    /// Sees the newest input before each call to the model: the message with its context, or a tool's result.
    ///
    /// Stopping ends the turn without an answer.
    async fn before_model(&self, input: &str, caller: &Caller) -> Result<HookAction, HookError> {
        Ok(HookAction::Continue)
    }

    /// Sees a call before it runs, and before an admin is asked to approve it.
    ///
    /// Stopping refuses this call. The model reads the reason, and the turn goes on.
    async fn before_tool(
        &self,
        tool: &str,
        arguments: &Value,
        caller: &Caller,
    ) -> Result<HookAction<Value>, HookError> {
        Ok(HookAction::Continue)
    }

    /// Sees the result of a call before the model does.
    ///
    /// Stopping withholds the result and its files. The model reads the reason, and the turn goes on.
    async fn after_tool(
        &self,
        tool: &str,
        arguments: &Value,
        result: &str,
        caller: &Caller,
    ) -> Result<HookAction, HookError> {
        Ok(HookAction::Continue)
    }

    /// Sees any text of the agent's before it goes to a chat. Approval prompts and the gateway's own notices do not
    /// come here.
    async fn before_send(&self, text: &str, caller: &Caller) -> Result<HookAction, HookError> {
        Ok(HookAction::Continue)
    }
}

/// The points at which a [`Hook`] is called. Each has the name of its method.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HookEvent {
    /// A person's message has been admitted, and its turn is about to start.
    Message,
    /// The model is about to be called.
    BeforeModel,
    /// A tool is about to run.
    BeforeTool,
    /// A tool has returned its result.
    AfterTool,
    /// Text is about to go to a chat.
    BeforeSend,
}

/// What a hook wants done with the text, or the arguments, that it was shown.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum HookAction<T = String> {
    /// Go on with it unchanged.
    Continue,
    /// Go on with this in its place.
    Replace(T),
    /// Do not go on, for this reason.
    Stop(String),
}

/// What a hook wants done with a person's message.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum MessageAction {
    /// Start the turn with the message unchanged.
    Continue,
    /// Start the turn with this text in place of the message's text.
    Replace(String),
    /// Answer with this text, and do not call the model.
    Reply(String),
    /// Ignore the message, for this reason.
    Stop(String),
}

/// What happens when a hook fails.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnError {
    /// The turn fails as `hook_error`, so nothing gets past the hook unchecked.
    #[default]
    Stop,
    /// The failure is recorded, and the turn goes on as if the hook had changed nothing.
    Continue,
}

/// Why a hook could not decide.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct HookError(Box<dyn Error + Send + Sync>);

impl HookEvent {
    /// Returns the name that the config, a hook program and `claw why` use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Message => "message",
            Self::BeforeModel => "before_model",
            Self::BeforeTool => "before_tool",
            Self::AfterTool => "after_tool",
            Self::BeforeSend => "before_send",
        }
    }
}

impl HookError {
    /// Wraps an error, or a message.
    pub fn new(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(cause.into())
    }
}
