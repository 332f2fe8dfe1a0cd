//! A server's tool as a model meets it.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_protocol::tool::{Caller, Tool, ToolError, ToolSpec};
use rmcp::{
    ServiceError,
    model::{
        self, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
        ResourceContents,
    },
};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    connection::{self, MAX_MESSAGE_BYTES},
    prefix,
    server::{Link, State},
    settings::is_name_char,
};

/// The most of a result that a model is given. It is told when there was more.
pub(super) const MAX_RESULT_BYTES: usize = 64 * 1024;
/// The most of a tool's description that a model is given.
pub(super) const MAX_DESCRIPTION_BYTES: usize = 4 * 1024;
/// The largest schema of a tool's arguments. A tool with a larger one is left out, with a warning.
pub(super) const MAX_SCHEMA_BYTES: usize = 32 * 1024;
/// The longest tool name that every model API takes.
const MAX_NAME_BYTES: usize = 64;

struct Remote {
    link: Arc<Link>,
    /// What the server calls it.
    name: String,
    spec: ToolSpec,
    read_only: bool,
}

/// Returns those of `listed` that can be offered, and logs the others.
pub(super) fn wrap(link: &Arc<Link>, listed: &[model::Tool]) -> Vec<Arc<dyn Tool>> {
    let mut tools = Vec::<Arc<dyn Tool>>::new();
    for tool in listed {
        let name = offered_name(&link.name, &tool.name);
        // Some model APIs refuse the whole request over a schema that lacks these keys.
        let mut schema = (*tool.input_schema).clone();
        schema.insert("type".into(), "object".into());
        schema.entry("properties").or_insert_with(|| json!({}));
        let schema = Value::Object(schema);
        let problem = if tools.iter().any(|other| other.spec().name == name) {
            "another has its name"
        } else if schema.to_string().len() > MAX_SCHEMA_BYTES {
            "its schema is too large"
        } else {
            let description = tool.description.as_deref().or(tool.title.as_deref());
            let description = cut(description.unwrap_or(&tool.name).into(), MAX_DESCRIPTION_BYTES);
            tools.push(Arc::new(Remote {
                link: Arc::clone(link),
                name: tool.name.to_string(),
                spec: ToolSpec::new(name, description, schema),
                read_only: tool.annotations.as_ref().and_then(|a| a.read_only_hint) == Some(true),
            }));
            continue;
        };
        tracing::warn!(server = link.name, tool = name, "an MCP tool is left out: {problem}");
    }
    tools
}

/// A name that has to be changed ends in a hash of the original. It so never depends on the server's other tools,
/// and a preset or a stored approval cannot come to mean another one.
pub(super) fn offered_name(server: &str, tool: &str) -> String {
    let name = prefix(server) + tool;
    if name.len() <= MAX_NAME_BYTES && name.chars().all(is_name_char) {
        return name;
    }
    // FNV-1a, since the standard hasher may change between releases.
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    let suffix = format!("_{:08x}", tool.bytes().fold(0x811c_9dc5, step));
    let safe = name.chars().map(|c| if is_name_char(c) { c } else { '_' });
    safe.take(MAX_NAME_BYTES - suffix.len()).chain(suffix.chars()).collect()
}

#[async_trait]
impl Tool for Remote {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, _: &Caller) -> Result<String, ToolError> {
        let Link { name: server, settings, state, relist } = &*self.link;
        let fail = |what: &str| ToolError::new(format_args!("the MCP server `{server}` {what}"));
        let unsure = |what: &str| fail(&format!("{what}; the call may have taken effect"));
        let mut request = CallToolRequestParams::new(self.name.clone());
        request.arguments = Some(claw_protocol::tool::arguments(arguments)?);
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
        self.read_only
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

fn cut(mut text: String, limit: usize) -> String {
    let whole = text.len();
    if whole > limit {
        text.truncate(text.floor_char_boundary(limit));
        text += &format!("\n[cut: {} of {whole} bytes are shown]", text.len());
    }
    text
}
