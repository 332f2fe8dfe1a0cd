//! A server's tool as a model meets it.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_protocol::tool::{Caller, Tool, ToolError, ToolSpec};
use rmcp::{
    ServiceError,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ResourceContents,
    },
};
use serde_json::{Map, Value};
use tokio::time::timeout;

use super::{
    connection::{self, MAX_MESSAGE_BYTES},
    listing::Definition,
    server::{Link, State},
};

/// The most of a result that a model is given. It is told when there was more.
pub(super) const MAX_RESULT_BYTES: usize = 64 * 1024;

pub(super) struct Remote {
    pub(super) link: Arc<Link>,
    pub(super) definition: Definition,
}

#[async_trait]
impl Tool for Remote {
    fn spec(&self) -> &ToolSpec {
        &self.definition.spec
    }

    async fn call(&self, arguments: Value, _: &Caller) -> Result<String, ToolError> {
        let Link { name: server, settings, state, relist } = &*self.link;
        let fail = |what: &str| ToolError::new(format_args!("the MCP server `{server}` {what}"));
        let unsure = |what: &str| fail(&format!("{what}; the call may have taken effect"));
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
            relist.notify_one();
            return Err(unsure(&format!("did not answer within {} s", settings.timeout_s)));
        };
        match answer {
            Ok(CallToolResponse::Complete(result)) => read(result),
            Ok(_) => Err(fail("asked for more input or began a task, and claw supports neither")),
            Err(ServiceError::McpError(error)) => {
                Err(fail(&cut(format!("refused the call: {}", error.message), MAX_RESULT_BYTES)))
            }
            Err(ServiceError::ResponseTooLarge { .. }) => {
                Err(unsure(&format!("answered with more than {MAX_MESSAGE_BYTES} bytes")))
            }
            Err(ServiceError::TransportClosed) => Err(unsure("went away before it answered")),
            Err(error) => {
                relist.notify_one();
                Err(unsure(&format!("gave no answer ({})", connection::reason(&error, settings))))
            }
        }
    }

    fn is_read_only(&self) -> bool {
        self.definition.read_only
    }
}

fn read(result: CallToolResult) -> Result<String, ToolError> {
    let has_text = result.content.iter().any(|block| matches!(block, ContentBlock::Text(_)));
    let mut parts: Vec<_> = result.content.into_iter().map(describe).collect();
    // A server that gives both is meant to say the same in each.
    parts.extend(result.structured_content.filter(|_| !has_text).map(|value| value.to_string()));
    let text = match parts.join("\n") {
        text if text.is_empty() => "[no content]".into(),
        text => cut(text, MAX_RESULT_BYTES),
    };
    if result.is_error == Some(true) { Err(ToolError::new(text)) } else { Ok(text) }
}

fn describe(block: ContentBlock) -> String {
    match block {
        ContentBlock::Text(text) => text.text,
        ContentBlock::Image(image) => format!("[an image, {}, not shown]", image.mime_type),
        ContentBlock::Audio(audio) => format!("[audio, {}, not shown]", audio.mime_type),
        ContentBlock::ResourceLink(link) => format!("[a link to {}: {}]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => format!("[{uri}]\n{text}"),
            ResourceContents::BlobResourceContents { uri, .. } => {
                format!("[the binary resource {uri}, not shown]")
            }
            _ => "[a resource of an unknown kind, not shown]".into(),
        },
        _ => "[content of an unknown kind, not shown]".into(),
    }
}

pub(super) fn cut(mut text: String, limit: usize) -> String {
    let whole = text.len();
    if whole > limit {
        text.truncate(text.floor_char_boundary(limit));
        text += &format!("\n[cut: {} of {whole} bytes are shown]", text.len());
    }
    text
}
