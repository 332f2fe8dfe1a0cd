//! What each agent can do in each scene, and what keeps a team from doing more.

use claw_agent::{AgentConfig, BUILT_IN_TOOLS, Preset};
use claw_tools::mcp;

use super::Finding;
use crate::config::Config;

/// Returns a finding with the tools of each agent in each of its presets, and a warning for each likely oversight.
///
/// It starts nothing, so an MCP server's tools go by the patterns that the preset has for them.
pub fn abilities(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    for agent in &config.agents {
        let tools = usable_tools(config, agent);
        for (preset_name, scenes) in scenes_by_preset(config, agent) {
            let Some(preset) = config.presets.get(preset_name) else { continue };
            let mut tools = tools.clone();
            if scenes.contains(&"world") {
                tools.extend(claw_world::TOOLS.iter().map(ToString::to_string));
            }
            let subject = format!("tools of {} in {} ({preset_name})", agent.id, scenes.join(", "));
            findings.push(Finding::ok(subject, describe(config, preset, &tools)));
        }
        if !agent.delegates.is_empty() && !offers_in_groups(config, agent, "delegate") {
            let detail = "it has `delegates`, but its preset for groups does not list `delegate`";
            findings.push(Finding::warning(format!("agent {}", agent.id), detail));
        }
    }
    for account in config.accounts.iter().filter(|account| account.policy.admins.is_empty()) {
        let detail = "it has no admin, so nobody can approve a call or use the `admin` scene there; \
                      send the bot /whoami, and add that id to `admins`";
        findings.push(Finding::warning(format!("account {}", account.settings.id()), detail));
    }
    let can_work = |agent: &AgentConfig| offers_in_groups(config, agent, "execute");
    if config.agents.len() > 1 && !config.agents.iter().any(can_work) {
        let detail = "there is no `coder`, so no agent can run a command for a group; \
                      give one `scenes: { group: coder }` if it should";
        findings.push(Finding::warning("team", detail));
    }
    findings
}

fn offers_in_groups(config: &Config, agent: &AgentConfig, tool: &str) -> bool {
    config.presets.get(&agent.settings.scenes.group).is_some_and(|preset| preset.offers(tool))
}

/// Returns each preset that the agent uses, with the scenes in which it does.
fn scenes_by_preset<'a>(
    config: &Config,
    agent: &'a AgentConfig,
) -> Vec<(&'a str, Vec<&'static str>)> {
    let scenes = &agent.settings.scenes;
    let has_world = config.worlds.get(&agent.id).is_some_and(|world| world.enabled);
    let all = [("group", &scenes.group), ("private", &scenes.private), ("admin", &scenes.admin)];
    let mut groups = Vec::<(&str, Vec<_>)>::new();
    for (scene, preset) in all.into_iter().chain(has_world.then_some(("world", &scenes.world))) {
        match groups.iter_mut().find(|(name, _)| name == preset) {
            Some((_, scenes)) => scenes.push(scene),
            None => groups.push((preset, vec![scene])),
        }
    }
    groups
}

/// Returns the tools that can work for `agent`, whatever its presets say.
fn usable_tools(config: &Config, agent: &AgentConfig) -> Vec<String> {
    let can_work = |name: &&&str| match **name {
        "search_knowledge" => !agent.settings.knowledge.is_empty(),
        "delegate" => !agent.delegates.is_empty(),
        "read_skill" => agent.workspace.join("skills").is_dir(),
        "sticker" => agent.workspace.join("stickers").is_dir(),
        _ => true,
    };
    let mut names: Vec<_> =
        BUILT_IN_TOOLS.iter().filter(can_work).map(ToString::to_string).collect();
    for tool in config.extensions.tools_after(config.tools.built_in(&[])) {
        if !names.contains(&tool.spec().name) {
            names.push(tool.spec().name.clone());
        }
    }
    names
}

/// Returns those of `tools` and of the MCP servers' that `preset` offers, and says which need approval.
fn describe(config: &Config, preset: &Preset, tools: &[String]) -> String {
    let mut names: Vec<_> = tools.iter().filter(|name| preset.offers(name)).cloned().collect();
    for prefix in config.tools.servers.keys().map(|server| mcp::prefix(server)) {
        if preset.offers(&prefix) {
            names.push(format!("{prefix}*"));
        } else {
            names.extend(preset.tools.iter().filter(|name| name.starts_with(&prefix)).cloned());
        }
    }
    let mut shown = Vec::new();
    for name in names {
        shown.push(match preset.needs_approval(&name) {
            true if preset.confine && name == "execute" => {
                format!("{name} (outside the sandbox only after approval)")
            }
            true => format!("{name} (after approval)"),
            false => name,
        });
    }
    if preset.offers("platform") {
        shown.push("and the platform's own".into());
    }
    if shown.is_empty() { "none".into() } else { shown.join(", ") }
}
