//! Trying, for real, all that a config relies on. It sends no message and changes nothing that is stored.

mod accounts;
mod models;
mod probe;
mod running;
mod servers;
mod store;
mod tools;
mod workspaces;

use std::{sync::Arc, time::Duration};

use claw_protocol::adapter::Platform;
use futures::{
    FutureExt as _, Stream, StreamExt as _,
    future::{LocalBoxFuture, ready},
    stream::{self, FuturesUnordered},
};

use self::running::Health;
use crate::config::{Config, Source};

/// What came of trying one thing. It holds none of the config's secrets.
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

type Trial<'a> = LocalBoxFuture<'a, Finding>;

/// Tries everything at once, each for up to `patience`, and yields the findings as they come.
///
/// A gateway that runs is asked about its accounts and MCP servers, since a second connection could displace its own.
/// A model that runs in the process gets all the time that its download takes.
pub async fn examine<'a>(
    config: &'a Config,
    source: &'a Source,
    platforms: &'a [Arc<dyn Platform>],
    patience: Duration,
) -> impl Stream<Item = Finding> + 'a {
    let mut trials: Vec<Trial<'a>> = vec![tools::sandbox(config).boxed_local()];
    let mut findings = Vec::from_iter(secrets_file(source));
    findings.extend(workspaces::findings(config));
    let mut outcomes = ready(Vec::new()).boxed_local();
    let (nodes, store_trial) = store::trial(&config.data_dir(), patience).await;
    trials.push(store_trial);
    match Health::ask(config, patience).await {
        Ok(Some(health)) => {
            outcomes = ready(health.servers(config)).boxed_local();
            findings.extend(health.findings(config));
        }
        Err(finding) => findings.push(finding),
        Ok(None) if nodes > 0 => {
            let detail = "not tried, since other nodes have them; run this beside one of those";
            findings.push(Finding::good("accounts", detail));
        }
        Ok(None) => {
            trials.extend(accounts::trials(config, platforms, patience));
            outcomes = servers::try_all(config, patience).boxed_local();
        }
    }
    trials.extend(findings.into_iter().map(|finding| ready(finding).boxed_local()));
    // The models are asked once the servers have said which tools go into the requests.
    let after_servers = outcomes.map(move |outcomes| {
        let offers = outcomes.iter().filter_map(|outcome| outcome.offer.as_ref().ok());
        let toolboxes: Vec<_> = offers.filter_map(|offer| offer.toolbox.clone()).collect();
        let of_models = FuturesUnordered::from_iter(models::trials(config, &toolboxes, patience));
        stream::iter(servers::findings(config, platforms, &outcomes)).chain(of_models)
    });
    stream::select(FuturesUnordered::from_iter(trials), after_servers.flatten_stream())
        .map(|finding| finding.masked(config))
}

/// Returns the failures and warnings that show without starting or reaching anything: those of the workspaces, and MCP
/// servers whose program or folder is missing. It blocks.
pub fn inspect(config: &Config) -> Vec<Finding> {
    let findings = workspaces::findings(config).into_iter().chain(servers::missing(config));
    let problems = findings.filter(|finding| finding.remedy.is_some() || finding.is_warning);
    problems.map(|finding| finding.masked(config)).collect()
}

impl Finding {
    fn good(subject: impl ToString, detail: impl ToString) -> Self {
        Self {
            subject: subject.to_string(),
            detail: detail.to_string(),
            remedy: None,
            is_warning: false,
        }
    }

    fn warning(subject: impl ToString, detail: impl ToString) -> Self {
        Self { is_warning: true, ..Self::good(subject, detail) }
    }

    fn masked(self, config: &Config) -> Self {
        Self { detail: config.masker.mask(&self.detail).into_owned(), ..self }
    }

    fn bad(subject: impl ToString, detail: impl ToString, remedy: impl ToString) -> Self {
        Self { remedy: Some(remedy.to_string()), ..Self::good(subject, detail) }
    }
}

fn secrets_file(config: &Source) -> Option<Finding> {
    let source = config.secrets();
    let remedy = format!("run `chmod 600 {}`", source.path().display());
    source.is_open_to_others().then(|| Finding::bad("secrets", "others can read the file", remedy))
}

fn too_slow(patience: Duration) -> String {
    format!("no answer within {} s", patience.as_secs())
}
