//! Asks a running gateway about its health.

use std::{collections::BTreeMap, error::Error, time::Duration};

use claw_protocol::adapter::Link;
use serde::Deserialize;

use super::{
    Finding, accounts,
    servers::{Offer, Outcome},
};
use crate::{DataDir, config::Config};

/// The answer of `/healthz`.
#[derive(Deserialize)]
pub(super) struct Health {
    accounts: BTreeMap<String, State>,
    mcp_servers: BTreeMap<String, State>,
    memory_errors: BTreeMap<String, String>,
    store_error: Option<String>,
    reload_error: Option<String>,
    /// A gateway of an earlier release does not send these.
    #[serde(default)]
    problems: Vec<String>,
}

#[derive(Deserialize)]
struct State {
    state: String,
    #[serde(alias = "reason")]
    detail: Option<String>,
    tools: Option<usize>,
    #[serde(default)]
    tool_names: Vec<String>,
    #[serde(default)]
    warnings: Vec<String>,
}

impl Health {
    /// Returns `None` if no gateway runs the config's accounts.
    pub(super) async fn ask(
        config: &Config,
        time_limit: Duration,
    ) -> Result<Option<Self>, Finding> {
        let ask = async || -> Result<_, Box<dyn Error>> {
            let endpoint = DataDir::new(&config.gateway.data_dir).endpoint()?;
            let Some(endpoint) = endpoint.filter(|endpoint| !endpoint.terminal_only) else {
                return Ok(None);
            };
            Ok(Some(endpoint.get("/healthz", time_limit).await?))
        };
        ask().await.map_err(|error| {
            let detail =
                format!("it cannot be asked, so no account or MCP server was tried: {error}");
            Finding::failure(
                "gateway",
                detail,
                "run this as the gateway's user, or restart the gateway",
            )
        })
    }

    /// Returns what the gateway says of each MCP server of the config.
    pub(super) fn servers<'a>(&self, config: &'a Config) -> Vec<Outcome<'a>> {
        let offer = |state: &State| {
            Some(Offer {
                count: state.tools?,
                names: state.tool_names.clone(),
                warnings: state.warnings.clone(),
                toolbox: None,
            })
        };
        let outcomes = config.tools.servers.keys().map(|name| {
            let state = self.mcp_servers.get(name);
            Outcome { name, offer: state.and_then(offer).ok_or_else(|| why_down(state)) }
        });
        outcomes.collect()
    }

    pub(super) fn findings(self, config: &Config) -> Vec<Finding> {
        let mut findings = vec![match (self.store_error, self.reload_error) {
            (Some(error), _) => {
                Finding::failure("gateway", error, "check the disk of gateway.data_dir")
            }
            (_, Some(error)) => {
                Finding::failure("gateway", error, "mend that, and save the config again")
            }
            (None, None) => {
                Finding::ok("gateway", "runs, and speaks for its accounts and MCP servers")
            }
        }];
        for problem in self.problems {
            let remedy =
                "look for the cause in the gateway's log, and restart the gateway if it lasts";
            findings.push(Finding::failure("gateway", problem, remedy));
        }
        findings.extend(config.accounts.iter().map(|account| {
            let id = account.settings.id();
            accounts::finding(
                id,
                match self.accounts.get(&id.to_string()) {
                    Some(state) if state.state == "up" => Link::Up,
                    state => Link::Down(why_down(state)),
                },
            )
        }));
        findings.extend(self.memory_errors.into_iter().map(|(part, error)| {
            Finding::failure(format!("memory {part}"), error, "check the agent's `memory` settings")
        }));
        findings
    }
}

/// Returns why an account or a server is not up.
fn why_down(state: Option<&State>) -> String {
    const UNKNOWN: &str = "the running gateway does not have it";
    state.map_or(UNKNOWN, |state| state.detail.as_ref().unwrap_or(&state.state)).to_owned()
}
