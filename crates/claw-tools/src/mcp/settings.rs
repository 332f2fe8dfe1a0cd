//! A server's settings, and the rules for its name.

use std::{collections::BTreeMap, path::PathBuf};

use claw_protocol::Secret;
use claw_transport::{
    http::parse_url,
    reqwest::header::{HeaderName, HeaderValue},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::process::check_variable_names;

/// The longest name of a server. It is part of each tool's name, which has a limit of its own.
const MAX_SERVER_NAME_BYTES: usize = 24;

/// One MCP server: either a `command` or a `url`.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "McpServerSettings")]
#[non_exhaustive]
pub struct ServerSettings {
    /// The program to run, which speaks MCP on its standard streams. It runs unconfined.
    pub command: Option<String>,
    /// The program's arguments.
    #[serde(default)]
    pub args: Vec<String>,
    /// Variables to add to the few that the program inherits, such as `PATH` and `HOME`. Values count as secrets, except for booleans, numbers and paths.
    #[serde(default)]
    pub env: BTreeMap<String, Secret>,
    /// The folder that the program starts in. The default is the gateway's own.
    #[schemars(extend("format" = "path"))]
    pub cwd: Option<PathBuf>,
    /// The address of a server that speaks streamable HTTP, or the older HTTP+SSE.
    pub url: Option<Secret>,
    /// Headers to send with each request to `url`.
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
    /// The key at fault, if the problem lies with a single key.
    pub key: Option<&'static str>,
    /// What is wrong.
    pub message: String,
}

/// Returns what the names of all of a server's tools start with.
pub fn prefix(server: &str) -> String {
    format!("mcp_{server}_")
}

/// Checks that a server called `name` gets valid tool names, which cannot clash with those of the servers in `all`.
///
/// ```
/// use claw_tools::mcp::check_name;
///
/// assert!(check_name("wiki", ["git", "wiki"]).is_ok());
/// // `mcp_git_hub_search` could be a tool of either server.
/// assert!(check_name("git_hub", ["git", "git_hub"]).is_err());
/// ```
///
/// # Errors
///
/// Fails if the name cannot be part of a tool's name, or could clash.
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
    /// Returns the settings of a server that is the program `command`.
    pub fn command(command: impl Into<String>) -> Self {
        Self::new(Some(command.into()), None)
    }

    /// Returns the settings of a server that listens at `url`.
    pub fn url(url: impl Into<Secret>) -> Self {
        Self::new(None, Some(url.into()))
    }

    /// Checks all that can be known without starting or reaching the server.
    ///
    /// # Errors
    ///
    /// Fails with the first setting that is wrong.
    pub fn check(&self) -> Result<(), InvalidSetting> {
        match (&self.command, &self.url) {
            (None, None) => return Err(invalid(None, "needs a `command` or a `url`")),
            (Some(_), Some(_)) => return Err(invalid("url", "cannot go with `command`")),
            (Some(command), None) => self.check_program(command)?,
            (None, Some(url)) => self.check_url(url)?,
        }
        check_variable_names(&self.env).map_err(|rule| invalid("env", rule))?;
        self.parsed_headers().try_for_each(|header| header.map(drop))
    }

    fn check_program(&self, command: &str) -> Result<(), InvalidSetting> {
        if command.trim().is_empty() {
            return Err(invalid("command", "is empty"));
        }
        if !self.headers.is_empty() {
            return Err(invalid("headers", "is only for a server with a `url`"));
        }
        Ok(())
    }

    fn check_url(&self, url: &Secret) -> Result<(), InvalidSetting> {
        parse_url(url.expose()).map_err(|error| invalid("url", error.to_string()))?;
        let program_keys = [
            ("args", !self.args.is_empty()),
            ("env", !self.env.is_empty()),
            ("cwd", self.cwd.is_some()),
        ];
        match program_keys.into_iter().find(|(_, is_set)| *is_set) {
            Some((key, _)) => Err(invalid(key, "is only for a server with a `command`")),
            None => Ok(()),
        }
    }

    /// Returns `headers` in the HTTP client's types, marked so that they are never logged.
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
        Self {
            command,
            args: Vec::new(),
            env: BTreeMap::new(),
            cwd: None,
            url,
            headers: BTreeMap::new(),
            timeout_s: default_timeout_s(),
        }
    }

    claw_protocol::setters! {
        list with_args(args: String);
        set with_env(env: BTreeMap<String, Secret>);
        some_into with_cwd(cwd: PathBuf);
        set with_headers(headers: BTreeMap<String, Secret>);
        set with_timeout_s(timeout_s: u32);
    }
}

/// Returns whether the model APIs allow `character` in a tool's name.
pub(super) fn is_name_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

fn invalid(key: impl Into<Option<&'static str>>, message: impl Into<String>) -> InvalidSetting {
    InvalidSetting { key: key.into(), message: message.into() }
}

fn default_timeout_s() -> u32 {
    60
}
