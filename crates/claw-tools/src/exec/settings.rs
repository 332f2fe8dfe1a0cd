//! What an operator decides about `execute`.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    host::Host,
    toolchains::{Toolchain, Toolchains},
};
use crate::SettingsError;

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
    /// More files and folders that confined commands may change, as well as read and run.
    #[schemars(extend("items" = { "type": "string", "format": "path" }))]
    pub writable: Vec<PathBuf>,
    /// Toolchains of the gateway's user that commands may run, but not change.
    pub toolchains: Vec<Toolchain>,
    /// Who commands commit as.
    pub git: GitIdentity,
    /// Environment variables for commands. They are not secret, since a command can print them. The gateway's own are not inherited. `~/` at the start of a path means the home folder of the gateway's user.
    pub env: BTreeMap<String, String>,
}

/// The author of the Git commits that commands make.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct GitIdentity {
    /// The author's name. The default is the agent's id.
    pub name: Option<String>,
    /// The author's address. The default is the agent's id followed by `@claw.invalid`.
    pub email: Option<String>,
}

impl ExecSettings {
    claw_protocol::setters! {
        set with_timeout_s(timeout_s: u64);
        set with_sandbox(sandbox: bool);
        set with_network(network: bool);
        list with_readable(readable: PathBuf);
        list with_writable(writable: PathBuf);
        list with_toolchains(toolchains: Toolchain);
        set with_git(git: GitIdentity);
        set with_env(env: BTreeMap<String, String>);
    }

    /// Checks that each of `toolchains` is installed for this process's user. It blocks.
    ///
    /// # Errors
    ///
    /// Names the first toolchain that is missing, and the folder in which it was looked for.
    pub fn check_toolchains(&self) -> Result<(), SettingsError> {
        Toolchains::find(&self.toolchains, &Host::of_this_process()).map(drop)
    }
}

impl GitIdentity {
    claw_protocol::setters! {
        some_into with_name(name: String);
        some_into with_email(email: String);
    }
}

impl Default for ExecSettings {
    fn default() -> Self {
        Self {
            timeout_s: 120,
            sandbox: true,
            network: false,
            readable: Vec::new(),
            writable: Vec::new(),
            toolchains: Vec::new(),
            git: GitIdentity::default(),
            env: BTreeMap::new(),
        }
    }
}
