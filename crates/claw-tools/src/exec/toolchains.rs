//! Finds the toolchains that the operator has named, and says what a command needs in order to use them.
//!
//! The operator's copy is only ever read. Downloads go to the command's own home folder, which is `files/`.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::Deserialize;

use super::host::Host;
use crate::SettingsError;

/// The longest chain of nvm's aliases that is followed.
const MAX_ALIASES: usize = 8;

/// A toolchain that is installed for the gateway's user.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Toolchain {
    /// Rust and Cargo, from `~/.rustup` and `~/.cargo/bin`.
    Rustup,
    /// Python, from `~/.pyenv`.
    Pyenv,
    /// The default version of Node in `~/.nvm`.
    Nvm,
}

impl fmt::Display for Toolchain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rustup => "rustup",
            Self::Pyenv => "pyenv",
            Self::Nvm => "nvm",
        })
    }
}

/// What the named toolchains need.
#[derive(Default)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has a sandbox"))]
pub(super) struct Toolchains {
    /// The folders that a command may read and run.
    pub(super) readable: Vec<PathBuf>,
    /// Files with credentials, which stay closed even inside a readable folder.
    pub(super) credentials: Vec<PathBuf>,
    /// Settings that a toolchain looks for in every folder above its own. It fails on one that it cannot read.
    pub(super) inherited_settings: Vec<PathBuf>,
    /// The folders that go at the start of `PATH`.
    pub(super) programs: Vec<PathBuf>,
    /// Variables for the command. A relative path starts in `files/`.
    pub(super) locations: Vec<(&'static str, PathBuf)>,
}

impl Toolchains {
    /// Finds each of `named`, and fails on the first that is not installed. It blocks.
    pub(super) fn find(named: &[Toolchain], host: &Host) -> Result<Self, SettingsError> {
        let mut found = Self::default();
        for toolchain in named {
            let added = match toolchain {
                Toolchain::Rustup => found.add_rustup(host),
                Toolchain::Pyenv => found.add_pyenv(host),
                Toolchain::Nvm => found.add_nvm(host),
            };
            added.map_err(|reason| {
                SettingsError::new("toolchains", format!("{toolchain} is not installed: {reason}"))
            })?;
        }
        Ok(found)
    }

    fn add_rustup(&mut self, host: &Host) -> Result<(), String> {
        let rustup = installed(host, "RUSTUP_HOME", ".rustup", "toolchains")?;
        let cargo = installed(host, "CARGO_HOME", ".cargo", "bin")?;
        self.readable.extend([rustup.clone(), cargo.join("bin")]);
        self.credentials.extend([cargo.join("credentials"), cargo.join("credentials.toml")]);
        self.inherited_settings.extend([cargo.join("config"), cargo.join("config.toml")]);
        self.programs.push(cargo.join("bin"));
        self.locations.extend([("RUSTUP_HOME", rustup), ("CARGO_HOME", ".cargo".into())]);
        Ok(())
    }

    fn add_pyenv(&mut self, host: &Host) -> Result<(), String> {
        let pyenv = installed(host, "PYENV_ROOT", ".pyenv", "shims")?;
        self.readable.push(pyenv.clone());
        if let Some(home) = &host.home {
            self.credentials.push(home.join(".pypirc"));
            self.inherited_settings.push(home.join(".python-version"));
        }
        self.programs.extend([pyenv.join("shims"), pyenv.join("bin")]);
        self.locations.push(("PYENV_ROOT", pyenv));
        Ok(())
    }

    fn add_nvm(&mut self, host: &Host) -> Result<(), String> {
        let nvm = installed(host, "NVM_DIR", ".nvm", "versions/node")?;
        let node = default_node(&nvm)?;
        self.credentials.extend(host.home.iter().map(|home| home.join(".npmrc")));
        self.credentials.extend(Some(node.join("etc/npmrc")).filter(|file| file.exists()));
        self.programs.push(node.join("bin"));
        self.readable.push(node);
        self.locations.push(("NPM_CONFIG_PREFIX", ".local".into()));
        Ok(())
    }
}

/// Returns a toolchain's folder, which must hold the folder `part`.
fn installed(host: &Host, variable: &str, usual: &str, part: &str) -> Result<PathBuf, String> {
    let folder = host.location(variable, usual).ok_or("the gateway has no home folder")?;
    let part = folder.join(part);
    if part.is_dir() { Ok(folder) } else { Err(format!("there is no folder {}", part.display())) }
}

/// Returns the folder of the version that nvm's `default` alias names. Without that alias, it is the newest version.
fn default_node(nvm: &Path) -> Result<PathBuf, String> {
    let mut wanted = "default".to_owned();
    for _ in 0..MAX_ALIASES {
        let Ok(target) = fs::read_to_string(nvm.join("alias").join(&wanted)) else { break };
        wanted = target.trim().to_owned();
    }
    let start = match wanted.as_str() {
        "default" | "node" | "stable" => Some(Vec::new()),
        version => version_numbers(version),
    };
    let folder = nvm.join("versions/node");
    let entries =
        fs::read_dir(&folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    let candidates = entries.flatten().filter_map(|entry| {
        let version = version_numbers(entry.file_name().to_str()?)?;
        version.starts_with(start.as_ref()?).then(|| (version, entry.path()))
    });
    let newest = candidates.max().map(|(_, path)| path);
    newest.ok_or_else(|| format!("{} has no version for `{wanted}`", folder.display()))
}

/// Splits a version such as `v22.1` into its numbers.
fn version_numbers(version: &str) -> Option<Vec<u32>> {
    version.trim_start_matches('v').split('.').map(|number| number.parse().ok()).collect()
}
