//! The `tools` section.

use std::{collections::BTreeMap, sync::Arc};

use claw_protocol::tool::Tool;
use claw_tools::{
    ExecSettings, WebSettings,
    mcp::{self, ServerSettings},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::report::{KeyPath, Report};

/// The most MCP servers in one config.
const MAX_MCP_SERVERS: usize = 32;

/// How the tools work. Presets say who may use them.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ToolSettings {
    /// The `execute` tool.
    exec: ExecSettings,
    /// The `web_fetch` and `web_search` tools.
    web: WebSettings,
    /// MCP servers by name. Their tools are called `mcp_<server>_<tool>`.
    mcp_servers: BTreeMap<String, ServerSettings>,
}

/// The section once it is checked.
#[derive(Clone, Default)]
pub(crate) struct Tools {
    pub(crate) exec: ExecSettings,
    pub(crate) web: Vec<Arc<dyn Tool>>,
    pub(crate) servers: BTreeMap<String, ServerSettings>,
}

pub(super) fn resolve(section: &mut Value, report: &mut Report) -> Tools {
    let at = KeyPath::new("tools");
    for key in ["exec", "web", "mcp_servers"] {
        if section[key].is_null() {
            section[key] = json!({});
        }
    }
    let exec = report.typed(&[&at.key("exec")], &section["exec"]).unwrap_or_default();
    let web = report.typed(&[&at.key("web")], &section["web"]).unwrap_or_default();
    let web = claw_tools::web(&web).unwrap_or_else(|error| {
        report.add(&at.key("web").key(error.key), error.message);
        Vec::new()
    });
    Tools { exec, web, servers: servers(&section["mcp_servers"], &at.key("mcp_servers"), report) }
}

fn servers(section: &Value, at: &KeyPath, report: &mut Report) -> BTreeMap<String, ServerSettings> {
    let servers: BTreeMap<String, ServerSettings> =
        report.typed(&[at], section).unwrap_or_default();
    if !cfg!(feature = "mcp") && !servers.is_empty() {
        report.add(at, "this build has no MCP client; build it with the feature `mcp`");
    } else if servers.len() > MAX_MCP_SERVERS {
        report.add(at, format_args!("has more than {MAX_MCP_SERVERS} servers"));
    }
    for (name, settings) in &servers {
        let named = mcp::check_name(name, servers.keys().map(String::as_str));
        if let Err(error) = named.and_then(|()| settings.check()) {
            report.add(&report.origin(&[&at.key(name)], error.key), error.message);
        }
    }
    servers
}

impl Tools {
    /// Returns the tools for files, commands and the web. Commands cannot reach the `private` paths.
    pub(crate) fn built_in(&self, private: &[std::path::PathBuf]) -> Vec<Arc<dyn Tool>> {
        let mut tools = claw_tools::files();
        tools.push(claw_tools::execute(&self.exec, private));
        tools.extend_from_slice(&self.web);
        tools
    }
}
