//! How to reach a server, and what it may be called.

use std::{collections::BTreeMap, path::PathBuf};

use claw_protocol::Secret;
use claw_transport::{
    http::parse_url,
    reqwest::header::{HeaderName, HeaderValue},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::process::check_variable_names;

/// The longest name of a server, which leaves room for its tools' names.
const MAX_SERVER_NAME_BYTES: usize = 24;

/// One MCP server: either a `command` or a `url`.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "McpServerSettings")]
#[non_exhaustive]
pub struct ServerSettings {
    /// The program to run, which speaks MCP on its standard streams. It runs unconfined.
    pub command: Option<String>,
    /// Its arguments.
    #[serde(default)]
    pub args: Vec<String>,
    /// Its environment, besides a few variables such as `PATH` and `HOME`. Values count as secrets, except for booleans, numbers and paths.
    #[serde(default)]
    pub env: BTreeMap<String, Secret>,
    /// The folder that it starts in. By default the gateway's own.
    #[schemars(extend("format" = "path"))]
    pub cwd: Option<PathBuf>,
    /// The address of a server that speaks streamable HTTP, or the older HTTP+SSE.
    pub url: Option<Secret>,
    /// Headers for each request to it.
    #[serde(default)]
    pub headers: BTreeMap<String, Secret>,
    /// How long one call may take, in seconds.
    #[serde(default = "default_timeout_s")]
    #[schemars(range(min = 1, max = 86_400))]
    pub timeout_s: u32,
}

/// A setting that cannot work. It never quotes a secret.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct InvalidSetting {
    /// The key at fault, if it is one.
    pub key: Option<&'static str>,
    /// What is wrong.
    pub message: String,
}

/// Returns what the names of all of a server's tools start with.
pub fn prefix(server: &str) -> String {
    format!("mcp_{server}_")
}

/// Checks that `name` makes valid tool names, which none of the servers in `all` can make too.
pub fn check_name<'a>(
    name: &str,
    all: impl IntoIterator<Item = &'a str>,
) -> Result<(), InvalidSetting> {
    if !(1..=MAX_SERVER_NAME_BYTES).contains(&name.len()) || !name.chars().all(is_name_char) {
        let rule =
            format!("a name is up to {MAX_SERVER_NAME_BYTES} ASCII letters, digits, `_` and `-`");
        return Err(invalid(None, rule));
    }
    match all.into_iter().find(|&other| other != name && prefix(name).starts_with(&prefix(other))) {
        Some(other) => Err(invalid(
            None,
            format!("its tools could be taken for those of `{other}`; rename one"),
        )),
        None => Ok(()),
    }
}

impl ServerSettings {
    /// A server that is the program `command`.
    pub fn command(command: impl Into<String>) -> Self {
        Self::new(Some(command.into()), None)
    }

    /// A server that listens at `url`.
    pub fn url(url: impl Into<Secret>) -> Self {
        Self::new(None, Some(url.into()))
    }

    /// Checks all that can be known without starting or reaching the server.
    pub fn check(&self) -> Result<(), InvalidSetting> {
        let (needed, misplaced) = match (&self.command, &self.url) {
            (None, None) => return Err(invalid(None, "needs a `command` or a `url`")),
            (Some(_), Some(_)) => return Err(invalid("url", "cannot go with `command`")),
            (Some(command), None) if command.trim().is_empty() => {
                return Err(invalid("command", "is empty"));
            }
            (Some(_), None) => ("url", (!self.headers.is_empty()).then_some("headers")),
            (None, Some(url)) => {
                parse_url(url.expose()).map_err(|error| invalid("url", error.to_string()))?;
                let keys = [
                    ("args", !self.args.is_empty()),
                    ("env", !self.env.is_empty()),
                    ("cwd", self.cwd.is_some()),
                ];
                ("command", keys.into_iter().find_map(|(key, is_set)| is_set.then_some(key)))
            }
        };
        if let Some(key) = misplaced {
            return Err(invalid(key, format!("is only for a server with a `{needed}`")));
        }
        check_variable_names(&self.env).map_err(|rule| invalid("env", rule))?;
        self.parsed_headers().try_for_each(|header| header.map(drop))
    }

    pub(super) fn parsed_headers(
        &self,
    ) -> impl Iterator<Item = Result<(HeaderName, HeaderValue), InvalidSetting>> {
        self.headers.iter().map(|(name, value)| {
            let (Ok(name), Ok(mut value)) = (name.parse(), HeaderValue::from_str(value.expose()))
            else {
                return Err(invalid("headers", format!("`{name}` is not a valid HTTP header")));
            };
            value.set_sensitive(true);
            Ok((name, value))
        })
    }

    fn new(command: Option<String>, url: Option<Secret>) -> Self {
        let (args, env, headers) = Default::default();
        Self { command, args, env, cwd: None, url, headers, timeout_s: default_timeout_s() }
    }
}

/// What the model APIs allow in a tool's name.
pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

fn invalid(key: impl Into<Option<&'static str>>, message: impl Into<String>) -> InvalidSetting {
    InvalidSetting { key: key.into(), message: message.into() }
}

fn default_timeout_s() -> u32 {
    60
}
