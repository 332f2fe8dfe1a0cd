//! What an operator decides about `execute`.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

/// How `execute` runs commands.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ExecSettings {
    /// How long a command may run before it is killed, in seconds.
    #[schemars(range(min = 1))]
    pub timeout_s: u64,
    /// Confine commands with Landlock and seccomp. With `false`, they can do anything that the gateway's user can.
    pub sandbox: bool,
    /// Let confined commands use TCP and UDP, to any address, private ones included.
    pub network: bool,
    /// More files and folders that confined commands may read and run, such as a toolchain.
    #[schemars(extend("items" = { "type": "string", "format": "path" }))]
    pub readable: Vec<PathBuf>,
    /// Environment variables for commands. They are not secret, since a command can print them. The gateway's own are not inherited.
    pub env: BTreeMap<String, String>,
}

impl ExecSettings {
    claw_protocol::setters! {
        set with_timeout_s(timeout_s: u64);
        set with_sandbox(sandbox: bool);
        set with_network(network: bool);
        list with_readable(readable: PathBuf);
        set with_env(env: BTreeMap<String, String>);
    }
}

impl Default for ExecSettings {
    fn default() -> Self {
        Self {
            timeout_s: 120,
            sandbox: true,
            network: false,
            readable: Vec::new(),
            env: BTreeMap::new(),
        }
    }
}
