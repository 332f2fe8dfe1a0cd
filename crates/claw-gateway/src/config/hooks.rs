//! The `hooks` section.

use std::path::{self, Path};

use claw_agent::AgentConfig;
use claw_tools::hook::HookSettings;
use serde_json::{Value, json};

use super::{
    env::{Env, resolve_path},
    report::{KeyPath, Report},
};

/// The most hooks in one config.
const MAX_HOOKS: usize = 32;

/// Checks the section, and returns its hooks in order. `folder` is the config's folder.
pub(super) fn resolve(
    section: &mut Value,
    agents: &[AgentConfig],
    folder: &Path,
    env: Env<'_>,
    report: &mut Report,
) -> Vec<HookSettings> {
    let Value::Array(entries) = section else {
        // A section that is left out arrives as an empty map.
        *section = json!([]);
        return Vec::new();
    };
    let section_place = KeyPath::new("hooks");
    if entries.len() > MAX_HOOKS {
        report.add(&section_place, format_args!("has more than {MAX_HOOKS} hooks"));
    }
    let mut hooks = Vec::<HookSettings>::new();
    for (index, entry) in entries.iter().enumerate() {
        let place = section_place.index(index);
        let Some(mut hook) = report.typed::<HookSettings>(&[&place], entry) else { continue };
        if let Err(error) = hook.check() {
            report.add(&place.key(error.key), error.message);
        }
        if hooks.iter().any(|earlier| earlier.name == hook.name) {
            report
                .add(&place.key("name"), format_args!("`{}` names an earlier hook too", hook.name));
        }
        check_agents(&hook, agents, &place.key("agents"), report);
        if let Err(problem) = resolve_paths(&mut hook, folder, env) {
            report.add(&place.key("command"), problem);
        }
        hooks.push(hook);
    }
    hooks
}

fn check_agents(hook: &HookSettings, agents: &[AgentConfig], place: &KeyPath, report: &mut Report) {
    let known: Vec<_> = agents.iter().map(|agent| agent.id.as_str()).collect();
    for (index, id) in hook.agents.iter().flatten().enumerate() {
        if !known.contains(&id.as_str()) {
            let problem = format!("there is no agent `{id}`; the agents are: {}", known.join(", "));
            report.add(&place.index(index), problem);
        }
    }
}

/// Makes the program start in the config's folder by default, which is then where it finds a script named in `args`.
/// A `command` that is a relative path starts from the same folder.
fn resolve_paths(hook: &mut HookSettings, folder: &Path, env: Env<'_>) -> Result<(), String> {
    let cwd = hook.cwd.get_or_insert_with(|| folder.to_owned());
    if hook.command.contains(path::is_separator) {
        hook.command = resolve_path(&hook.command, cwd, env)?.to_string_lossy().into_owned();
    }
    Ok(())
}
