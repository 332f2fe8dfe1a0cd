//! The `presets` section.

use std::collections::BTreeMap;

use claw_agent::{BUILT_IN_TOOLS, Preset};
use claw_tools::mcp;
use serde_json::{Value, json};

use super::{
    Tools,
    report::{KeyPath, Report},
    scalar::did_you_mean,
    section::{check_name, merge},
};

const CODER: &str = "coder";

/// Merges the section over the built-in presets, and replaces the section with the result.
pub(super) fn resolve(
    section: &mut Value,
    tools: &Tools,
    own_tools: &[&str],
    report: &mut Report,
) -> BTreeMap<String, Preset> {
    let known = [BUILT_IN_TOOLS, claw_tools::NAMES, claw_world::TOOLS, own_tools].concat();
    let prefixes: Vec<_> = tools.servers.keys().map(|server| mcp::prefix(server)).collect();
    let mut presets = Preset::built_in();
    // A config may have had a preset of this name before it was built in, and must not gain rights from that.
    let coder = presets.remove(CODER);
    for (name, given) in section.as_object().into_iter().flatten() {
        let at = KeyPath::new("presets").key(name);
        let others = presets.keys().map(String::as_str).filter(|other| other != name);
        if let Err(message) = check_name(name, others) {
            report.add(&at, message);
        }
        // A misspelt name under `approve` would let the tool run unapproved.
        for key in ["tools", "approve"] {
            for (index, tool) in given[key].as_array().into_iter().flatten().enumerate() {
                if let Err(message) = check_tool(tool.as_str().unwrap_or(""), &known, &prefixes) {
                    report.add(&at.key(key).index(index), message);
                }
            }
        }
        let mut values = presets.get(name).map_or_else(|| json!({}), |preset| json!(preset));
        merge(&mut values, given);
        if name == CODER && given["tools"].is_null() {
            report
                .warn(&at, "it replaces the built-in preset whole, and so has no tools; list them");
        }
        presets.insert(name.clone(), report.typed(&[&at], &values).unwrap_or_default());
    }
    if let Some(coder) = coder {
        presets.entry(CODER.into()).or_insert(coder);
    }
    *section = json!(presets);
    presets
}

/// Checks that `name` can match a tool. An MCP server's tools are known only once it runs, so its prefix is enough
/// here.
fn check_tool(name: &str, known: &[&str], prefixes: &[String]) -> Result<(), String> {
    let start = name.strip_suffix('*');
    let stem = start.unwrap_or(name);
    if stem.contains('*') {
        return Err(format!("`{name}` matches no tool; `*` may only end a name"));
    }
    let prefixes = || prefixes.iter().map(String::as_str);
    let is_served = prefixes().any(|prefix| name.starts_with(prefix) && name != prefix);
    let is_known = match start {
        Some(start) => known.iter().copied().chain(prefixes()).any(|tool| tool.starts_with(start)),
        None => known.contains(&name),
    };
    if is_served || is_known {
        return Ok(());
    }
    let servers: Vec<_> = prefixes().map(|prefix| format!("{prefix}*")).collect();
    let hint = match did_you_mean(stem, known.iter().copied()) {
        _ if name.starts_with("mcp") && servers.is_empty() => "; tools.mcp_servers is empty".into(),
        _ if name.starts_with("mcp") => format!("; the MCP tools are {}", servers.join(", ")),
        hint if hint.is_empty() => format!("; the tools are {}", known.join(", ")),
        hint => hint,
    };
    Err(format!("`{name}` matches no tool{hint}"))
}
