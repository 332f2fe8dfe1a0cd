//! Checks the MCP servers, and that their tools do not overfill a preset.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use claw_protocol::{adapter::Platform, tool::Toolbox};

use super::{Finding, program};
use crate::config::Config;

/// The most tools that providers take in one request.
const MAX_OFFERED_TOOLS: usize = 128;

/// The result of starting one server.
pub(super) struct Outcome<'a> {
    pub(super) name: &'a str,
    /// What it offers, or why it is down.
    pub(super) offer: Result<Offer, String>,
}

/// The tools that a server offers.
pub(super) struct Offer {
    pub(super) count: usize,
    /// A gateway of an earlier release tells only the count.
    pub(super) names: Vec<String>,
    pub(super) warnings: Vec<String>,
    /// The stopped server, which still lists its tools. A running gateway does not hand those over.
    pub(super) toolbox: Option<Arc<dyn Toolbox>>,
}

/// Starts each server, lists its tools, and stops it.
#[cfg(feature = "mcp")]
pub(super) async fn try_all(config: &Config, time_limit: Duration) -> Vec<Outcome<'_>> {
    use claw_tools::mcp::{Server, Status};

    let checks = config.tools.servers.iter().map(|(name, settings)| async move {
        let server = Arc::new(Server::start(name, settings.clone()));
        let offer = match tokio::time::timeout(time_limit, server.started()).await {
            Ok(Status::Up { tools }) => Ok(Offer {
                count: tools,
                names: server.tool_names(),
                warnings: server.warnings(),
                toolbox: Some(Arc::clone(&server) as _),
            }),
            Ok(Status::Down { reason }) => Err(reason),
            _ => Err(super::timed_out(time_limit)),
        };
        server.stop().await;
        Outcome { name, offer }
    });
    futures::future::join_all(checks).await
}

/// Without the feature, a config that has servers is refused.
#[cfg(not(feature = "mcp"))]
pub(super) async fn try_all(_: &Config, _: Duration) -> Vec<Outcome<'_>> {
    Vec::new()
}

pub(super) fn findings(
    config: &Config,
    platforms: &[Arc<dyn Platform>],
    outcomes: &[Outcome<'_>],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut served = Vec::new();
    for Outcome { name, offer } in outcomes {
        match offer {
            Ok(offer) => {
                findings.push(Finding::ok(subject(name), format!("offers {} tools", offer.count)));
                findings.extend(
                    offer.warnings.iter().map(|warning| Finding::warning(subject(name), warning)),
                );
                served.extend(offer.names.iter().map(String::as_str));
            }
            Err(reason) => findings.push(down(name, reason)),
        }
    }
    findings.extend(overfull_presets(config, platforms, &served));
    findings
}

/// Returns a finding for each server whose folder or program does not exist.
pub(super) fn missing(config: &Config) -> impl Iterator<Item = Finding> {
    config.tools.servers.iter().filter_map(|(name, settings)| {
        let command = settings.command.as_ref()?;
        let problem = program::what_is_missing(command, settings.cwd.as_deref(), &settings.env)?;
        Some(down(name, &problem))
    })
}

/// Warns of each preset in use that can offer more tools than one request takes.
fn overfull_presets(
    config: &Config,
    platforms: &[Arc<dyn Platform>],
    served: &[&str],
) -> Vec<Finding> {
    let mut own = [claw_agent::BUILT_IN_TOOLS, claw_tools::NAMES].concat();
    own.retain(|name| {
        *name != "web_search" || config.tools.web.iter().any(|tool| tool.spec().name == *name)
    });
    own.extend(config.extensions.tools.iter().map(|tool| tool.spec().name.as_str()));
    own.sort_unstable();
    own.dedup();
    let is_used = |platform: &&Arc<dyn Platform>| {
        config.accounts.iter().any(|account| account.settings.id().channel() == platform.name())
    };
    let scenes = config.agents.iter().map(|agent| &agent.settings.scenes);
    let in_use: BTreeSet<_> = scenes
        .flat_map(|scenes| [&scenes.group, &scenes.private, &scenes.admin, &scenes.world])
        .collect();
    let mut findings = Vec::new();
    for (name, preset) in config.presets.iter().filter(|(name, _)| in_use.contains(name)) {
        let is_offered = |tool: &&&str| preset.offers("platform") || preset.offers(tool);
        let platform_counts = platforms
            .iter()
            .filter(is_used)
            .map(|platform| platform.tool_names().iter().filter(is_offered).count());
        let count = own.iter().chain(served).filter(|tool| preset.offers(tool)).count()
            + platform_counts.max().unwrap_or(0);
        if count > MAX_OFFERED_TOOLS {
            let detail = format!(
                "it has up to {count} tools, and a request holds {MAX_OFFERED_TOOLS}, so the model reaches the rest \
                 through a search tool"
            );
            findings.push(Finding::warning(format!("preset {name}"), detail));
        }
    }
    findings
}

fn down(name: &str, reason: &str) -> Finding {
    let remedy =
        format!("run its command or open its url by hand, and check tools.mcp_servers.{name}");
    Finding::failure(subject(name), reason, remedy)
}

fn subject(name: &str) -> String {
    format!("MCP server {name}")
}
