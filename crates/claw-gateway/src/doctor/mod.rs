//! Trying, for real, all that a config relies on. It sends no message and changes nothing that is stored.

mod accounts;
mod models;
mod running;
mod tools;

use std::{sync::Arc, time::Duration};

use claw_protocol::adapter::Platform;
use futures::{
    FutureExt as _, Stream, StreamExt as _,
    future::{LocalBoxFuture, ready},
    stream::FuturesUnordered,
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
    let mut trials: Vec<Trial<'a>> = models::trials(config, patience);
    trials.push(tools::sandbox(config).boxed_local());
    let mut findings = Vec::from_iter(secrets_file(source));
    let nodes = nodes(config, &mut findings).await;
    match Health::ask(config, patience).await {
        Ok(Some(health)) => findings.extend(health.findings(config)),
        Err(finding) => findings.push(finding),
        Ok(None) if nodes > 0 => {
            let detail = "not tried, since other nodes have them; run this beside one of those";
            findings.push(Finding::good("accounts", detail));
        }
        Ok(None) => {
            trials.extend(accounts::trials(config, platforms, patience));
            #[cfg(feature = "mcp")]
            trials.extend(tools::servers(config, patience));
        }
    }
    trials.extend(findings.into_iter().map(|finding| ready(finding).boxed_local()));
    FuturesUnordered::from_iter(trials).map(|finding| Finding {
        detail: config.masker.mask(&finding.detail).into_owned(),
        ..finding
    })
}

impl Finding {
    fn good(subject: impl ToString, detail: impl ToString) -> Self {
        Self { subject: subject.to_string(), detail: detail.to_string(), remedy: None }
    }

    fn bad(subject: impl ToString, detail: impl ToString, remedy: impl ToString) -> Self {
        Self { remedy: Some(remedy.to_string()), ..Self::good(subject, detail) }
    }
}

/// Tries PostgreSQL, if the store is there, and returns how many nodes run on it.
async fn nodes(config: &Config, findings: &mut Vec<Finding>) -> usize {
    let Some(url) = &config.gateway.store else { return 0 };
    let nodes = async { crate::database::open(url, None).await?.nodes().await }.await;
    findings.push(match &nodes {
        Ok(names) => {
            Finding::good("store", format!("PostgreSQL answers; nodes: [{}]", names.join(", ")))
        }
        Err(error) => Finding::bad(
            "store",
            error,
            "check gateway.store, and that the database exists and is running",
        ),
    });
    nodes.map_or(0, |names| names.len())
}

fn secrets_file(config: &Source) -> Option<Finding> {
    let source = config.secrets();
    let remedy = format!("run `chmod 600 {}`", source.path().display());
    source.is_open_to_others().then(|| Finding::bad("secrets", "others can read the file", remedy))
}

fn too_slow(patience: Duration) -> String {
    format!("no answer within {} s", patience.as_secs())
}
