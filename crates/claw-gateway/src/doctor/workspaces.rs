//! What the agents' workspaces hold: personas, skills and notebooks.

use claw_agent::{AgentConfig, check_workspace};
use claw_memory::Notebook;

use super::Finding;
use crate::config::Config;

/// Returns a finding for each problem, and a good one for each workspace that has none. It blocks.
pub(super) fn findings(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    for agent in &config.agents {
        findings.extend(workspace(agent));
        if config.worlds.get(&agent.id).is_some_and(|world| world.enabled) {
            let subject = format!("world {}", agent.id);
            findings.push(match claw_world::check_persona(&agent.workspace) {
                Ok(()) => Finding::ok(subject, "its persona is written"),
                Err(error) => Finding::failure(
                    subject,
                    format!("it cannot start: {error}"),
                    "finish that file and leave no TODO in it, or set `world.enabled: false`",
                ),
            });
        }
    }
    findings
}

fn workspace(agent: &AgentConfig) -> Vec<Finding> {
    let subject = format!("workspace {}", agent.id);
    let root = &agent.workspace;
    let problems = match check_workspace(root) {
        Ok(problems) => problems,
        Err(error) => {
            let detail = format!("{} cannot be opened: {error}", root.display());
            let remedy = "make it a folder that the gateway's user can read and write";
            return vec![Finding::failure(subject, detail, remedy)];
        }
    };
    let mut findings = Vec::new();
    for problem in problems {
        let detail = format!("{}: {}", root.join(&problem.path).display(), problem.message);
        findings.push(if problem.is_unusable {
            Finding::failure(&subject, detail, "correct it or remove it; no restart is needed")
        } else {
            Finding::warning(&subject, detail)
        });
    }
    for error in Notebook::check_all(root) {
        let detail = format!("a notebook is not read: {error}");
        findings.push(Finding::failure(
            &subject,
            detail,
            "correct that file; no restart is needed",
        ));
    }
    if findings.is_empty() {
        findings.push(Finding::ok(subject, "its persona, skills and notebooks can be read"));
    }
    findings
}
