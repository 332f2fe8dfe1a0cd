//! `message`: says something, or sends files, before the turn ends.

use std::sync::LazyLock;

use async_trait::async_trait;
use claw_protocol::{
    reply::{is_no_reply, visible},
    tool::{Caller, Tool, ToolError, ToolSpec, arguments},
};
use claw_store::Batch;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::ToolContext;
use crate::memory::keep_own;

pub(crate) const MAX_MESSAGES_PER_TURN: usize = 5;
/// The most files in one call.
const MAX_FILES: usize = 10;

pub(crate) static MESSAGE_SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    ToolSpec::of::<MessageArguments>(
        "message",
        "Send a message or files now. Your final answer is sent without this.",
    )
});

pub(super) struct Message<'a>(pub(super) &'a ToolContext<'a>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MessageArguments {
    #[serde(default)]
    pub(crate) text: String,
    /// Default: this chat
    pub(crate) to: Option<String>,
    /// Paths of files to attach
    #[serde(default)]
    pub(crate) files: Vec<String>,
}

#[async_trait]
impl Tool for Message<'_> {
    fn spec(&self) -> &ToolSpec {
        &MESSAGE_SPEC
    }

    async fn call(&self, given: Value, _: &Caller) -> Result<String, ToolError> {
        let MessageArguments { text, to, files } = arguments(given)?;
        let ToolContext { turn, speaker, .. } = self.0;
        let here = turn.address();
        let is_here =
            |to: &str| to.is_empty() || to == here.to_string() || to == here.chat.id.as_str();
        if !to.as_deref().is_none_or(is_here) {
            return Err(ToolError::new("you can write only to this chat; leave out `to`"));
        }
        if files.len() > MAX_FILES {
            return Err(ToolError::new(format!("at most {MAX_FILES} files at a time")));
        }
        let mut attachments = Vec::new();
        for path in &files {
            let cannot_attach = |why| ToolError::new(format!("cannot attach {path:?}: {why}"));
            attachments.push(speaker.attach(path.as_ref()).map_err(cannot_attach)?);
        }

        let text = if is_no_reply(&visible(&text)) { "" } else { &text };
        let not_sent = |failure| ToolError::new(format!("not sent: {failure}"));
        let text = speaker.check(text).await.map_err(not_sent)?;
        let mut batch = Batch::default();
        if !speaker.send(&text, attachments, &mut batch).await.map_err(not_sent)? {
            return Err(ToolError::new("there is nothing to send"));
        }
        keep_own(*turn, text.as_str(), &mut batch);
        self.0.commit_with_result(batch);
        Ok("Queued for the chat. Do not repeat it; answer NO_REPLY if there is no more to say."
            .into())
    }

    fn max_calls_per_turn(&self) -> Option<usize> {
        Some(MAX_MESSAGES_PER_TURN)
    }
}
