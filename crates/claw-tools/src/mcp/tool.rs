//! Calls one tool of a server, and turns its result into text and files.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_protocol::tool::{Caller, Tool, ToolError, ToolFile, ToolOutput, ToolSpec};
use rmcp::{
    ServiceError,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ResourceContents,
    },
};
use serde_json::{Map, Value};
use tokio::time::timeout;

use super::{
    connection::MAX_MESSAGE_BYTES,
    error::root_cause,
    listing::Definition,
    supervisor::{Shared, State},
};

/// The most of a result that a model is given. It is told when there was more.
pub(super) const MAX_RESULT_BYTES: usize = 64 * 1024;

/// One tool of a server.
pub(super) struct McpTool {
    pub(super) server: Arc<Shared>,
    pub(super) definition: Definition,
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.definition.spec
    }

    async fn call(&self, arguments: Value, caller: &Caller) -> Result<String, ToolError> {
        Ok(self.run(arguments, caller).await?.text)
    }

    async fn run(&self, arguments: Value, _: &Caller) -> Result<ToolOutput, ToolError> {
        let Shared { name: server, settings, state, refresh_tools } = &*self.server;
        let fail =
            |problem: &str| ToolError::new(format_args!("the MCP server `{server}` {problem}"));
        let fail_after_sending =
            |problem: &str| fail(&format!("{problem}; the call may have taken effect"));
        let mut request = CallToolRequestParams::new(self.definition.name.clone());
        let mut arguments: Map<String, Value> = claw_protocol::tool::arguments(arguments)?;
        for (offered, original) in &self.definition.renamed {
            if let Some(value) = arguments.remove(offered) {
                arguments.insert(original.clone(), value);
            }
        }
        request.arguments = Some(arguments);
        let peer = match state.borrow().clone() {
            State::Up(peer) => peer,
            State::Down(reason) => {
                return Err(fail(&format!("is down, so nothing was run: {reason}")));
            }
            State::Starting | State::Stopped => {
                return Err(fail("is not running, so nothing was run"));
            }
        };
        // When this future is dropped, the SDK tells the server to cancel.
        let limit = Duration::from_secs(settings.timeout_s.into());
        let Ok(answer) = timeout(limit, peer.call_tool_once(request)).await else {
            refresh_tools.notify_one();
            return Err(fail_after_sending(&format!(
                "did not answer within {} s",
                settings.timeout_s
            )));
        };
        match answer {
            Ok(CallToolResponse::Complete(result)) => output(result),
            Ok(_) => Err(fail("asked for more input or began a task, and claw supports neither")),
            Err(ServiceError::McpError(error)) => Err(fail(&truncate(
                format!("refused the call: {}", error.message),
                MAX_RESULT_BYTES,
            ))),
            Err(ServiceError::ResponseTooLarge { .. }) => Err(fail_after_sending(&format!(
                "answered with more than {MAX_MESSAGE_BYTES} bytes"
            ))),
            Err(ServiceError::TransportClosed) => {
                Err(fail_after_sending("went away before it answered"))
            }
            Err(error) => {
                refresh_tools.notify_one();
                Err(fail_after_sending(&format!(
                    "gave no answer ({})",
                    root_cause(&error, settings)
                )))
            }
        }
    }

    fn is_read_only(&self) -> bool {
        self.definition.read_only
    }
}

/// Returns the text that the model reads of a result, and its files.
fn output(result: CallToolResult) -> Result<ToolOutput, ToolError> {
    let has_text = result.content.iter().any(|block| matches!(block, ContentBlock::Text(_)));
    let mut output = ToolOutput::default();
    let blocks = result.content.into_iter();
    let mut parts: Vec<_> = blocks.map(|block| describe(block, &mut output.files)).collect();
    // The protocol says that text and structured content hold the same, so only one of them is shown.
    if !has_text && let Some(structured) = result.structured_content {
        parts.push(structured.to_string());
    }
    output.text = match parts.join("\n") {
        text if text.is_empty() => "[no content]".into(),
        text => truncate(text, MAX_RESULT_BYTES),
    };
    if result.is_error == Some(true) { Err(ToolError::new(output.text)) } else { Ok(output) }
}

/// Returns the text of `block`, or a note about it. A picture or another file is added to `files`.
fn describe(block: ContentBlock, files: &mut Vec<ToolFile>) -> String {
    let mut keep = |what: &str, name: String, mut data: String| {
        // Some encoders break their output into lines.
        data.retain(|c| !c.is_ascii_whitespace());
        match BASE64_STANDARD.decode(data) {
            Ok(bytes) => {
                files.push(ToolFile::new(name, bytes));
                format!("[{what}]")
            }
            Err(error) => format!("[{what}, which is not valid base64: {error}]"),
        }
    };
    match block {
        ContentBlock::Text(text) => text.text,
        ContentBlock::Image(image) => {
            keep("an image", file_name("image", &image.mime_type), image.data)
        }
        ContentBlock::Audio(audio) => {
            keep("audio", file_name("audio", &audio.mime_type), audio.data)
        }
        ContentBlock::ResourceLink(link) => format!("[a link to {}: {}]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => format!("[{uri}]\n{text}"),
            ResourceContents::BlobResourceContents { uri, blob, .. } => {
                let name = uri.rsplit('/').next().unwrap_or_default().to_owned();
                keep(&format!("the resource {uri}"), name, blob)
            }
            _ => "[a resource of an unknown kind, not shown]".into(),
        },
        _ => "[content of an unknown kind, not shown]".into(),
    }
}

/// Returns a name such as `image.png` for content of the type `image/png`.
fn file_name(stem: &str, mime_type: &str) -> String {
    let subtype = mime_type.split(['/', '+', ';']).nth(1).unwrap_or("bin");
    format!("{stem}.{}", if subtype == "mpeg" { "mp3" } else { subtype })
}

/// Cuts `text` to `limit` bytes, and adds a note if that left something out.
pub(super) fn truncate(mut text: String, limit: usize) -> String {
    let full_length = text.len();
    if full_length > limit {
        text.truncate(text.floor_char_boundary(limit));
        text += &format!("\n[cut: {} of {full_length} bytes are shown]", text.len());
    }
    text
}
