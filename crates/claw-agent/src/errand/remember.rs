//! The `remember` tool of an errand. Chats read the notebook that it writes in, so the errand has a say.

use async_trait::async_trait;
use claw_protocol::tool::{Caller, Tool, ToolError, ToolSpec};
use serde_json::Value;

use super::Errand;
use crate::tools;

pub(super) struct Remember<'a> {
    pub(super) tool: tools::Remember<'a>,
    pub(super) errand: &'a dyn Errand,
}

#[async_trait]
impl Tool for Remember<'_> {
    fn spec(&self) -> &ToolSpec {
        self.tool.spec()
    }

    async fn call(&self, given: Value, caller: &Caller) -> Result<String, ToolError> {
        let text = given["text"].as_str().unwrap_or_default();
        self.errand.may_remember(text).await.map_err(ToolError::new)?;
        self.tool.call(given, caller).await
    }

    fn max_calls_per_turn(&self) -> Option<usize> {
        self.tool.max_calls_per_turn()
    }
}
