//! The `execute` tool.

mod settings;

use std::{path::PathBuf, sync::Arc};

use claw_protocol::tool::{Caller, Tool, ToolError, ToolSpec};

pub use self::settings::ExecSettings;

/// Returns `execute`. No confined command can read `never_readable`: the config file and the data folder.
pub fn execute(_settings: &ExecSettings, _never_readable: &[PathBuf]) -> Arc<dyn Tool> {
    Arc::new(Execute(ToolSpec::new(
        "execute",
        "Runs a shell command.",
        serde_json::json!({ "type": "object" }),
    )))
}

struct Execute(ToolSpec);

#[async_trait::async_trait]
impl Tool for Execute {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(&self, _: serde_json::Value, _: &Caller) -> Result<String, ToolError> {
        Err(ToolError::new("this build cannot run commands"))
    }
}
