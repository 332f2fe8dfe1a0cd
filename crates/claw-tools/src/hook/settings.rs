//! What an operator decides about a hook.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use claw_protocol::{
    AgentId, Secret,
    hook::{HookEvent, OnError},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{SettingsError, process::check_variable_names};

/// The longest name of a hook.
const MAX_NAME_CHARS: usize = 64;
/// The longest `timeout_s`. The engine gives up on any hook after this time.
const MAX_TIMEOUT_S: u32 = 300;
/// How many times `timeout_s` a call may take in all, with its waits for a start and for earlier requests.
const TIMEOUTS_PER_CALL: u32 = 3;

/// One hook: a program that sees, changes or stops what passes through a turn.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct HookSettings {
    /// The name that the log and `claw why` show.
    pub name: String,
    /// The program to run: a name on `PATH`, or a path. It runs unconfined.
    pub command: String,
    /// The program's arguments.
    #[serde(default)]
    pub args: Vec<String>,
    /// Variables to add to the few that it inherits, such as `PATH` and `HOME`. Values count as secrets, except for booleans, numbers and paths.
    #[serde(default)]
    pub env: BTreeMap<String, Secret>,
    /// The folder that the program starts in. In a config file, the default is that file's folder.
    #[schemars(extend("format" = "path"))]
    pub cwd: Option<PathBuf>,
    /// The events that the program is asked about.
    pub events: Vec<HookEvent>,
    /// The agents whose turns it sees. The default is all agents.
    pub agents: Option<Vec<AgentId>>,
    /// How long the program may take over one request, in seconds.
    #[serde(default = "default_timeout_s")]
    #[schemars(range(min = 1, max = MAX_TIMEOUT_S))]
    pub timeout_s: u32,
    /// What happens to the turn when the program dies, hangs or gives a wrong answer.
    #[serde(default)]
    pub on_error: OnError,
}

impl HookSettings {
    /// Returns settings that run `command` for `events`, with the defaults for everything else.
    pub fn new(
        name: impl Into<String>,
        command: impl Into<String>,
        events: impl IntoIterator<Item = HookEvent>,
    ) -> Self {
        Self {
            name: name.into(),
            command: command.into(),
            args: Vec::new(),
            env: BTreeMap::new(),
            cwd: None,
            events: events.into_iter().collect(),
            agents: None,
            timeout_s: default_timeout_s(),
            on_error: OnError::default(),
        }
    }

    /// Checks all that can be known without starting the program.
    ///
    /// # Errors
    ///
    /// Fails with the first key that is wrong.
    pub fn check(&self) -> Result<(), SettingsError> {
        let is_too_long = self.name.chars().count() > MAX_NAME_CHARS;
        if self.name.trim().is_empty() || is_too_long || self.name.contains(char::is_control) {
            let rule = format!("must be one line of 1 to {MAX_NAME_CHARS} characters");
            return Err(SettingsError::new("name", rule));
        }
        if self.command.trim().is_empty() {
            return Err(SettingsError::new("command", "is empty"));
        }
        if self.events.is_empty() {
            let advice = "is empty, so the hook would never run; \
                list some of message, before_model, before_tool, after_tool and before_send";
            return Err(SettingsError::new("events", advice));
        }
        if self.agents.as_ref().is_some_and(Vec::is_empty) {
            let advice = "is empty, so the hook would never run; leave the key out for all agents";
            return Err(SettingsError::new("agents", advice));
        }
        if !(1..=MAX_TIMEOUT_S).contains(&self.timeout_s) {
            let rule = format!("must be from 1 to {MAX_TIMEOUT_S}");
            return Err(SettingsError::new("timeout_s", rule));
        }
        check_variable_names(&self.env).map_err(|rule| SettingsError::new("env", rule))
    }

    /// Returns how long the program may take over one request.
    pub(super) fn answer_timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_s.into())
    }

    /// Returns how long a call may take in all.
    pub(super) fn call_timeout(&self) -> Duration {
        self.answer_timeout() * TIMEOUTS_PER_CALL
    }

    claw_protocol::setters! {
        list with_args(args: String);
        set with_env(env: BTreeMap<String, Secret>);
        some_into with_cwd(cwd: PathBuf);
        some with_agents(agents: Vec<AgentId>);
        set with_timeout_s(timeout_s: u32);
        set with_on_error(on_error: OnError);
    }
}

fn default_timeout_s() -> u32 {
    10
}
