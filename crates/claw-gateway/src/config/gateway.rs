//! The `gateway` section.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
};

use claw_agent::Language;
use claw_protocol::Secret;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use super::{
    Env,
    env::claw_home,
    log::{LogFormat, LogLevel},
    report::{KeyPath, Report},
};

pub(super) const NO_DATA_DIR: &str = "must be set, since neither CLAW_HOME nor HOME is";

/// The settings of the process as a whole.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct GatewaySettings {
    /// The folder of the store and the workspaces. By default `$CLAW_HOME`, else `~/.claw`.
    #[schemars(extend("format" = "path"), skip_serializing_if = "is_unset")]
    pub data_dir: PathBuf,
    /// `sqlite`, the default, or a `postgres://` URL, which several nodes can share.
    #[schemars(with = "Option<String>")]
    pub store: Option<Secret>,
    /// What this node is called, where there are several. By default its host's name and its process id.
    #[schemars(length(min = 1, max = 64))]
    pub node: Option<String>,
    /// Where the console, the API, health and metrics are served, as `IP:PORT` or `localhost:PORT`.
    #[serde(deserialize_with = "socket_address")]
    #[schemars(with = "String")]
    pub listen: SocketAddr,
    /// The bearer token of the HTTP API. It is required beyond loopback; otherwise one is made up at each start.
    #[schemars(length(min = 1))]
    pub token: Option<Secret>,
    /// Host names, besides `localhost`, under which the console and the API are reached.
    pub hosts: Vec<String>,
    /// The language of the gateway's own notices in chats, and of the commands' errors and advice.
    pub language: Language,
    /// The most turns that run at once.
    #[schemars(range(min = 1, max = 100_000))]
    pub max_concurrent_turns: usize,
    /// How many seconds a message or a reply may wait before it expires.
    #[schemars(range(min = 1, max = 31_536_000))]
    pub max_age_s: u64,
    /// How many seconds a turn may wait while all its models are down, limited or out of credit. With 0, the default, it fails at once.
    #[schemars(range(max = 604_800))]
    pub outage_wait_s: Option<u64>,
    /// How many days settled records are kept.
    #[schemars(range(min = 1, max = 36_500))]
    pub retention_days: u32,
    /// How many seconds running turns get to end at shutdown.
    #[schemars(range(max = 3600))]
    pub shutdown_grace_s: u64,
    /// A folder with the files of the model `local/starter`, which is then not downloaded.
    #[schemars(extend("format" = "path"))]
    pub starter_dir: Option<PathBuf>,
    /// The least severe level that is logged.
    pub log_level: LogLevel,
    /// How log lines are written.
    pub log_format: LogFormat,
}

impl Default for GatewaySettings {
    fn default() -> Self {
        Self {
            data_dir: PathBuf::new(),
            store: None,
            node: None,
            listen: (Ipv4Addr::LOCALHOST, 7878).into(),
            token: None,
            hosts: Vec::new(),
            language: Language::default(),
            max_concurrent_turns: 256,
            max_age_s: 3600,
            outage_wait_s: None,
            retention_days: 30,
            shutdown_grace_s: 30,
            starter_dir: None,
            log_level: LogLevel::Info,
            log_format: LogFormat::Text,
        }
    }
}

/// Reads the section, and writes the data folder back into it.
pub(super) fn resolve(section: &mut Value, env: Env<'_>, report: &mut Report) -> GatewaySettings {
    let at = KeyPath::new("gateway");
    let mut settings: GatewaySettings = report.typed(&[&at], section).unwrap_or_default();
    if section["data_dir"].is_null() {
        match claw_home(env) {
            Some(home) => settings.data_dir = home,
            None => report.add(&at.key("data_dir"), NO_DATA_DIR),
        }
        section["data_dir"] = settings.data_dir.to_string_lossy().into();
    }
    if !settings.listen.ip().to_canonical().is_loopback() && settings.token.is_none() {
        report.add(&at.key("listen"), "is open to other machines, so gateway.token must be set");
    }
    match store(settings.store.take()) {
        Ok(url) => settings.store = url,
        Err(message) => report.add(&at.key("store"), message),
    }
    for (index, host) in settings.hosts.iter().enumerate() {
        if host.contains(['/', '*']) || host.contains(':') && !host.starts_with('[') {
            report.add(
                &at.key("hosts").index(index),
                "must be a bare name, such as claw.example.com",
            );
        }
    }
    settings
}

/// Returns the URL of PostgreSQL, or `None` for SQLite.
pub(super) fn store(written: Option<Secret>) -> Result<Option<Secret>, String> {
    let url = written.filter(|text| text.expose() != "sqlite");
    url.iter().try_for_each(crate::database::check).map_err(|error| error.to_string())?;
    Ok(url)
}

fn is_unset(path: &Path) -> bool {
    path.as_os_str().is_empty()
}

fn socket_address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let text = String::deserialize(deserializer)?;
    let address = match text.strip_prefix("localhost:") {
        Some(port) => port.parse::<u16>().ok().map(|port| (Ipv4Addr::LOCALHOST, port).into()),
        None => text.parse().ok(),
    };
    address.ok_or_else(|| de::Error::custom("must be IP:PORT, such as 127.0.0.1:7878"))
}
