//! Tools made from closures.

use std::borrow::Cow;

use async_trait::async_trait;
use futures::{FutureExt, future::BoxFuture};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Caller, Tool, ToolError, ToolOutput, ToolSpec, arguments};

type Handler =
    dyn Fn(Value, Caller) -> BoxFuture<'static, Result<ToolOutput, ToolError>> + Send + Sync;

/// The tool that [`from_fn`] returns.
pub struct FnTool {
    spec: ToolSpec,
    handler: Box<Handler>,
    is_read_only: bool,
}

/// The arguments of a tool that takes none.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[non_exhaustive]
pub struct NoArguments {}

impl JsonSchema for NoArguments {
    fn schema_name() -> Cow<'static, str> {
        "NoArguments".into()
    }

    // Some providers refuse an object that has no `properties`, which is what the derived schema would be.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "object", "properties": {} })
    }
}

/// Makes a tool from an async closure. The type of the closure's first parameter gives the tool's schema.
///
/// The closure returns text, or a [`ToolOutput`] if it has pictures or files.
///
/// ```
/// use claw_protocol::tool::{self, Caller, Tool};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Greeting {
///     /// The word to greet with.
///     word: String,
/// }
///
/// let greet = tool::from_fn("greet", "Greets the person who asked.", |greeting: Greeting, caller: Caller| async move {
///     Ok(format!("{}, {}!", greeting.word, caller.sender.id))
/// });
/// assert_eq!(greet.spec().name, "greet");
/// ```
pub fn from_fn<A, O, F>(
    name: impl Into<String>,
    description: impl Into<String>,
    handler: impl Fn(A, Caller) -> F + Send + Sync + 'static,
) -> FnTool
where
    A: DeserializeOwned + JsonSchema,
    O: Into<ToolOutput>,
    F: Future<Output = Result<O, ToolError>> + Send + 'static,
{
    let handler = move |given: Value, caller: Caller| {
        let call = arguments(given).map(|parsed| handler(parsed, caller));
        async move { call?.await.map(Into::into) }.boxed()
    };
    FnTool {
        spec: ToolSpec::of::<A>(name, description),
        handler: Box::new(handler),
        is_read_only: false,
    }
}

impl FnTool {
    /// Declares that a call changes nothing, so that it may run beside the other calls of its round.
    #[must_use]
    pub fn read_only(self) -> Self {
        Self { is_read_only: true, ..self }
    }
}

#[async_trait]
impl Tool for FnTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, caller: &Caller) -> Result<String, ToolError> {
        Ok(self.run(arguments, caller).await?.text)
    }

    async fn run(&self, arguments: Value, caller: &Caller) -> Result<ToolOutput, ToolError> {
        (self.handler)(arguments, caller.clone()).await
    }

    fn is_read_only(&self) -> bool {
        self.is_read_only
    }
}

impl std::fmt::Debug for FnTool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FnTool").field("name", &self.spec.name).finish_non_exhaustive()
    }
}
