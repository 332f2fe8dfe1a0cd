//! Asks a server for its tools, and puts each one into a form that model providers accept.

use std::{collections::BTreeMap, time::Duration};

use claw_protocol::tool::ToolSpec;
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{ClientRequest, ErrorCode, ListToolsRequest, PaginatedRequestParams},
};
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use super::{
    ServerSettings,
    error::{SessionError, root_cause},
    prefix,
    schema::{self, MAX_SCHEMA_BYTES},
    settings::is_name_char,
    tool::truncate,
};

/// The most tools that are taken from one server.
pub(super) const MAX_TOOLS: usize = 1000;
/// The most of a tool's description that a model is given.
pub(super) const MAX_DESCRIPTION_BYTES: usize = 4 * 1024;
/// The longest name of a tool, or of an argument, that every model API takes.
const MAX_NAME_BYTES: usize = 64;
/// How long to wait for the list of a server that has not declared any tools.
const UNDECLARED_TIMEOUT: Duration = Duration::from_secs(5);

/// One tool, ready to be offered.
pub(super) struct Definition {
    /// The server's own name for the tool.
    pub(super) name: String,
    pub(super) spec: ToolSpec,
    pub(super) read_only: bool,
    /// Maps the offered name of each renamed argument to the server's own name for it.
    pub(super) renamed: BTreeMap<String, String>,
}

/// Returns the entries of the server's list, unparsed. It stops asking once it has more than [`MAX_TOOLS`].
pub(super) async fn list(
    peer: &Peer<RoleClient>,
    settings: &ServerSettings,
) -> Result<Vec<Value>, SessionError> {
    let declares_tools = peer.peer_info().is_some_and(|info| info.capabilities.tools.is_some());
    let pages = list_pages(peer, settings, declares_tools);
    if declares_tools {
        return pages.await;
    }
    // Some servers forget to declare their tools, and some that have none do not answer.
    timeout(UNDECLARED_TIMEOUT, pages).await.unwrap_or(Ok(Vec::new()))
}

async fn list_pages(
    peer: &Peer<RoleClient>,
    settings: &ServerSettings,
    declares_tools: bool,
) -> Result<Vec<Value>, SessionError> {
    let mut tools = Vec::new();
    let mut cursor = None;
    for _ in 0..=MAX_TOOLS {
        // `Peer::list_tools` may answer from a cache, and would hide that the server is gone.
        let page = PaginatedRequestParams::default().with_cursor(cursor.clone());
        let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(page));
        // If the SDK cannot parse one entry, it returns the page as plain JSON. So every page is read as plain JSON.
        let page = match peer.send_request(request).await {
            Ok(page) => json!(page),
            Err(ServiceError::McpError(error))
                if !declares_tools || error.code == ErrorCode::METHOD_NOT_FOUND =>
            {
                return Ok(tools);
            }
            Err(error) => {
                let reason = root_cause(&error, settings);
                return Err(SessionError::Listing { reason, source: Box::new(error) });
            }
        };
        match &page["tools"] {
            Value::Array(more) => tools.extend_from_slice(more),
            Value::Null => {}
            _ => return Err(SessionError::MalformedList),
        }
        let next = page["nextCursor"].as_str().filter(|next| !next.is_empty());
        if next.is_none() || next == cursor.as_deref() || tools.len() > MAX_TOOLS {
            return Ok(tools);
        }
        cursor = next.map(str::to_owned);
    }
    Err(SessionError::EndlessList)
}

/// Returns the tools that can be offered, sorted by name, and a warning for each thing that is left out.
pub(super) fn define(server: &str, listed: &[Value]) -> (Vec<Definition>, Vec<String>) {
    let mut tools = Vec::<Definition>::new();
    let mut warnings = Vec::new();
    if listed.len() > MAX_TOOLS {
        warnings.push(format!("only its first {MAX_TOOLS} tools are offered"));
    }
    for (entry, number) in listed.iter().take(MAX_TOOLS).zip(1..) {
        let Some(name) = entry["name"].as_str().filter(|name| !name.is_empty()) else {
            warnings.push(format!("tool number {number} is left out: it has no name"));
            continue;
        };
        let offered = offered_name(server, name);
        if tools.iter().any(|other| other.spec.name == offered) {
            warnings.push(format!("a second tool named {offered} is left out"));
            continue;
        }
        match define_one(name, &offered, entry, &mut warnings) {
            Ok(tool) => tools.push(tool),
            Err(cause) => warnings.push(format!("{offered} is left out: {cause}")),
        }
    }
    tools.sort_by(|left, right| left.name.cmp(&right.name));
    (tools, warnings)
}

/// Prepares one entry of the list. An error says why the tool has to be left out.
fn define_one(
    name: &str,
    offered: &str,
    entry: &Value,
    warnings: &mut Vec<String>,
) -> Result<Definition, String> {
    let given = &entry["inputSchema"];
    if !matches!(given, Value::Object(_) | Value::Bool(true) | Value::Null) {
        return Err("its `inputSchema` is not an object".into());
    }
    let too_large = || format!("its schema cannot be made to fit in {MAX_SCHEMA_BYTES} bytes");
    let mut rewritten = schema::rewrite(given).ok_or_else(too_large)?;
    if rewritten.is_shortened {
        warnings.push(format!(
            "the schema of {offered} is shortened to fit in {MAX_SCHEMA_BYTES} bytes"
        ));
    }
    let renamed = rename_arguments(&mut rewritten.schema);
    let text = |key: &str| entry[key].as_str().filter(|text| !text.trim().is_empty());
    let description = text("description").or(text("title")).unwrap_or(name);
    if description.len() > MAX_DESCRIPTION_BYTES {
        warnings
            .push(format!("the description of {offered} is cut to {MAX_DESCRIPTION_BYTES} bytes"));
    }
    let description = truncate(description.into(), MAX_DESCRIPTION_BYTES);
    Ok(Definition {
        name: name.to_owned(),
        spec: ToolSpec::new(offered, description, rewritten.schema.into()),
        read_only: entry["annotations"]["readOnlyHint"] == true,
        renamed,
    })
}

/// Renames arguments such as `$filter` and `ids[]`, because Anthropic refuses a request that has them.
///
/// Returns a map from each new name to the original.
fn rename_arguments(schema: &mut Map<String, Value>) -> BTreeMap<String, String> {
    let mut renamed = BTreeMap::new();
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return renamed };
    let is_valid = |name: &str| {
        (1..=MAX_NAME_BYTES).contains(&name.len())
            && name.chars().all(|character| is_name_char(character) || character == '.')
    };
    let invalid: Vec<_> = properties.keys().filter(|name| !is_valid(name)).cloned().collect();
    for original in invalid {
        let Some(Value::Object(mut property)) = properties.remove(&original) else { continue };
        schema::append_description(&mut property, &format!("(This is `{original}`.)"));
        let offered = with_hash(&original, &original);
        properties.insert(offered.clone(), property.into());
        renamed.insert(offered, original);
    }
    let required = schema.get_mut("required").and_then(Value::as_array_mut);
    for name in required.into_iter().flatten() {
        let entry = renamed.iter().find(|(_, original)| name.as_str() == Some(original));
        if let Some((offered, _)) = entry {
            *name = offered.as_str().into();
        }
    }
    renamed
}

/// Returns the name under which a server's tool is offered to the model.
///
/// A name that has to be changed ends in a hash of the original. That way it never depends on the server's other tools,
/// and a preset or a stored approval cannot come to mean a different tool.
pub(super) fn offered_name(server: &str, tool: &str) -> String {
    let name = prefix(server) + tool;
    if name.len() <= MAX_NAME_BYTES && name.chars().all(is_name_char) {
        return name;
    }
    with_hash(&name, tool)
}

/// Returns a valid name that starts like `name` and ends in a hash of `original`.
fn with_hash(name: &str, original: &str) -> String {
    // The hash is FNV-1a, because the standard hasher may change between releases.
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    let suffix = format!("_{:08x}", original.bytes().fold(0x811c_9dc5, step));
    let safe = name.chars().map(|character| if is_name_char(character) { character } else { '_' });
    safe.take(MAX_NAME_BYTES - suffix.len()).chain(suffix.chars()).collect()
}
