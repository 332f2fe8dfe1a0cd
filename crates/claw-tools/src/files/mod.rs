//! The file tools.

mod edit;
mod place;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use claw_protocol::tool::{self, Caller, Tool, ToolError, ToolSpec};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Returns `read_file`, `write_file`, `edit_file` and `list_directory`.
///
/// They work in `files/` of the caller's workspace, and read `skills/` too.
pub fn files() -> Vec<Arc<dyn Tool>> {
    vec![
        tool("read_file", "Read a text file in your folder, or under skills/.", true, read::file),
        tool("write_file", "Create or replace a file in your folder.", false, write::file),
        tool("edit_file", "Replace one exact, unique passage of a file.", false, edit::file),
        tool("list_directory", "List a folder; . is your own.", true, read::directory),
    ]
}

/// Does one call, with blocking I/O, given the workspace.
type Work<A> = fn(&Path, A) -> Result<String, ToolError>;

struct FileTool<A> {
    spec: ToolSpec,
    read_only: bool,
    work: Work<A>,
}

fn tool<A>(name: &str, description: &str, read_only: bool, work: Work<A>) -> Arc<dyn Tool>
where
    A: DeserializeOwned + JsonSchema + Send + 'static,
{
    Arc::new(FileTool { spec: ToolSpec::of::<A>(name, description), read_only, work })
}

#[async_trait]
impl<A: DeserializeOwned + Send + 'static> Tool for FileTool<A> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, caller: &Caller) -> Result<String, ToolError> {
        let (work, arguments) = (self.work, tool::arguments(arguments)?);
        let workspace = caller.workspace.clone();
        crate::blocking(move || work(&workspace, arguments)).await
    }

    fn is_read_only(&self) -> bool {
        self.read_only
    }
}
