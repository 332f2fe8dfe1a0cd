//! The file tools.

mod confined;
mod edit;
mod list;
mod read;
mod search;
#[cfg(test)]
mod tests;
mod walk;
mod write;

use std::sync::Arc;

use async_trait::async_trait;
use claw_protocol::tool::{self, Caller, Tool, ToolError, ToolSpec};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Returns `read_file`, `write_file`, `edit_file`, `list_directory` and `search_files`.
///
/// They work in the folder `files/` of the caller's workspace. They can also read its `skills/`. If the caller has
/// [`only_received`](Caller::only_received), they see nothing else in `files/received/`.
///
/// ```
/// let tools = claw_tools::files();
/// let read_file = tools.iter().find(|tool| tool.spec().name == "read_file").unwrap();
/// assert!(read_file.is_read_only());
/// ```
pub fn files() -> Vec<Arc<dyn Tool>> {
    vec![
        Arc::new(read::ReadFile::new()),
        tool("write_file", "Create or replace a file in your folder.", false, write::file),
        tool("edit_file", "Replace one exact, unique passage of a file.", false, edit::file),
        tool("list_directory", "List a folder; . is your own.", true, list::directory),
        tool("search_files", "Find lines in your files by regex.", true, search::files),
    ]
}

/// Runs one call, given the caller and the arguments. It may block.
type Handler<A> = fn(&Caller, A) -> Result<String, ToolError>;

struct FileTool<A> {
    spec: ToolSpec,
    read_only: bool,
    handler: Handler<A>,
}

fn tool<A>(name: &str, description: &str, read_only: bool, handler: Handler<A>) -> Arc<dyn Tool>
where
    A: DeserializeOwned + JsonSchema + Send + 'static,
{
    Arc::new(FileTool { spec: ToolSpec::of::<A>(name, description), read_only, handler })
}

#[async_trait]
impl<A: DeserializeOwned + Send + 'static> Tool for FileTool<A> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, caller: &Caller) -> Result<String, ToolError> {
        let handler = self.handler;
        let arguments = tool::arguments(arguments)?;
        let caller = caller.clone();
        crate::blocking(move || handler(&caller, arguments)).await
    }

    fn is_read_only(&self) -> bool {
        self.read_only
    }
}
