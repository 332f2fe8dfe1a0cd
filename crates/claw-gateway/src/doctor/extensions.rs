//! The tools and hooks that the program has added. They are not run, since a call could change something.

use super::Finding;
use crate::config::Config;

/// Says which presets offer each tool, and which agents each hook applies to. One that nothing uses is a warning.
pub(super) fn findings(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    for tool in &config.extensions.tools {
        let name = &tool.spec().name;
        let presets = config.presets.iter().filter(|(_, preset)| preset.offers(name));
        let presets: Vec<_> = presets.map(|(preset, _)| preset.as_str()).collect();
        findings.push(usage(format!("tool {name}"), "preset", &presets));
    }
    for hook in &config.extensions.hooks {
        let agents = config.agents.iter().filter(|agent| hook.applies_to(&agent.id));
        let agents: Vec<_> = agents.map(|agent| agent.id.as_str()).collect();
        findings.push(usage(format!("hook {}", hook.name()), "agent", &agents));
    }
    findings
}

fn usage(subject: String, kind: &str, users: &[&str]) -> Finding {
    match users {
        [] => Finding::warning(subject, format!("this program brings it, but no {kind} has it")),
        _ => Finding::ok(subject, format!("this program brings it; {kind}s: {}", users.join(", "))),
    }
}
