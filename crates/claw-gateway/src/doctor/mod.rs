//! Tries everything that a config relies on. It sends no chat message, and changes nothing that is stored.

mod abilities;
mod accounts;
mod extensions;
mod hooks;
mod media;
mod models;
mod probe;
mod program;
mod running;
mod sandbox;
mod servers;
mod store;
mod workspaces;

use std::{sync::Arc, time::Duration};

use claw_agent::AgentConfig;
use claw_protocol::adapter::Platform;
use futures::{
    FutureExt as _, Stream, StreamExt as _,
    future::{LocalBoxFuture, ready},
    stream::{self, FuturesUnordered},
};

pub use self::abilities::abilities;
use self::running::Health;
use crate::config::{Config, Source};

/// The result of one check. It holds none of the config's secrets.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// What was tried, such as `account onebot:default`.
    pub subject: String,
    /// What happened.
    pub detail: String,
    /// How to mend it. Only a failure has one.
    pub remedy: Option<String>,
    /// Whether the thing works, but not wholly as its operator may expect.
    pub is_warning: bool,
}

type Check<'a> = LocalBoxFuture<'a, Finding>;

/// Runs all checks at once, each for up to `time_limit`, and yields their findings as they come.
///
/// If a gateway is running, it is asked about its accounts and MCP servers, since a second connection could displace
/// its own.
/// A model that runs in the process gets all the time that its download takes.
pub async fn examine<'a>(
    config: &'a Config,
    source: &'a Source,
    platforms: &'a [Arc<dyn Platform>],
    time_limit: Duration,
) -> impl Stream<Item = Finding> + 'a {
    let mut checks: Vec<Check<'a>> = vec![sandbox::check(config).boxed_local()];
    checks.extend(config.hooks.iter().map(|hook| hooks::check(hook).boxed_local()));
    checks.extend(media::checks(config, time_limit));
    let mut findings = Vec::from_iter(secrets_file(source));
    findings.extend(workspaces::findings(config));
    findings.extend(extensions::findings(config));
    findings.extend(abilities(config));
    findings.extend(accounts::suggestions(config));
    findings.extend(accounts::outage_suggestion(config));
    let mut outcomes = ready(Vec::new()).boxed_local();
    let (nodes, store_check) = store::check(&config.data_dir(), time_limit).await;
    checks.push(store_check);
    match Health::ask(config, time_limit).await {
        Ok(Some(health)) => {
            outcomes = ready(health.servers(config)).boxed_local();
            findings.extend(health.findings(config));
        }
        Err(finding) => findings.push(finding),
        Ok(None) if nodes > 0 => {
            let detail = "not tried, since other nodes have them; run this beside one of those";
            findings.push(Finding::ok("accounts", detail));
        }
        Ok(None) => {
            checks.extend(accounts::checks(config, platforms, time_limit));
            outcomes = servers::try_all(config, time_limit).boxed_local();
        }
    }
    checks.extend(findings.into_iter().map(|finding| ready(finding).boxed_local()));
    // The models are asked once the servers have said which tools go into the requests.
    let after_servers = outcomes.map(move |outcomes| {
        let offers = outcomes.iter().filter_map(|outcome| outcome.offer.as_ref().ok());
        let toolboxes: Vec<_> = offers.filter_map(|offer| offer.toolbox.clone()).collect();
        let model_checks =
            FuturesUnordered::from_iter(models::checks(config, &toolboxes, time_limit));
        stream::iter(servers::findings(config, platforms, &outcomes)).chain(model_checks)
    });
    stream::select(FuturesUnordered::from_iter(checks), after_servers.flatten_stream())
        .map(|finding| finding.masked(config))
}

/// Returns the failures and warnings that show without starting or reaching anything: those of the workspaces, MCP
/// servers and hooks whose program or folder is missing, and the program's own tools and hooks that nothing uses. It
/// blocks.
pub fn inspect(config: &Config) -> Vec<Finding> {
    let findings = workspaces::findings(config)
        .into_iter()
        .chain(extensions::findings(config))
        .chain(servers::missing(config))
        .chain(config.hooks.iter().filter_map(hooks::missing));
    let problems = findings.filter(|finding| finding.remedy.is_some() || finding.is_warning);
    problems.map(|finding| finding.masked(config)).collect()
}

/// Sends `agent`'s real request to the model `name`.
pub(crate) async fn try_model(
    config: &Config,
    agent: AgentConfig,
    name: &str,
    time_limit: Duration,
) -> Finding {
    models::chat(config, agent, name, Vec::new(), time_limit).await.masked(config)
}

impl Finding {
    fn ok(subject: impl ToString, detail: impl ToString) -> Self {
        Self {
            subject: subject.to_string(),
            detail: detail.to_string(),
            remedy: None,
            is_warning: false,
        }
    }

    fn warning(subject: impl ToString, detail: impl ToString) -> Self {
        Self { is_warning: true, ..Self::ok(subject, detail) }
    }

    fn masked(self, config: &Config) -> Self {
        Self { detail: config.masker.mask(&self.detail).into_owned(), ..self }
    }

    fn failure(subject: impl ToString, detail: impl ToString, remedy: impl ToString) -> Self {
        Self { remedy: Some(remedy.to_string()), ..Self::ok(subject, detail) }
    }
}

fn secrets_file(config: &Source) -> Option<Finding> {
    let source = config.secrets();
    let remedy = format!("run `chmod 600 {}`", source.path().display());
    source
        .is_open_to_others()
        .then(|| Finding::failure("secrets", "others can read the file", remedy))
}

pub(crate) fn timed_out(time_limit: Duration) -> String {
    format!("no answer within {} s", time_limit.as_secs())
}
