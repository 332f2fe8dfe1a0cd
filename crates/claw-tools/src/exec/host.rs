//! The gateway user's home folder, and the variables that say where toolchains are installed.

use std::{collections::BTreeMap, ffi::OsString, io, path::PathBuf};

/// The gateway's variables that move a toolchain from its usual place.
const LOCATION_VARIABLES: [&str; 4] = ["CARGO_HOME", "NVM_DIR", "PYENV_ROOT", "RUSTUP_HOME"];

/// Where the gateway's user keeps things.
#[derive(Default)]
pub(super) struct Host {
    pub(super) home: Option<PathBuf>,
    pub(super) locations: BTreeMap<&'static str, PathBuf>,
}

impl Host {
    pub(super) fn of_this_process() -> Self {
        let location = |name| {
            let path = PathBuf::from(std::env::var_os(name)?);
            path.is_absolute().then_some((name, path))
        };
        Self {
            home: std::env::home_dir(),
            locations: LOCATION_VARIABLES.into_iter().filter_map(location).collect(),
        }
    }

    /// Returns the folder that `variable` names, or else the folder `usual` in the home folder.
    pub(super) fn location(&self, variable: &str, usual: &str) -> Option<PathBuf> {
        self.locations.get(variable).cloned().or_else(|| Some(self.home.as_ref()?.join(usual)))
    }

    /// Replaces `~` with the home folder, where it begins `value` or one of the paths in a list such as `PATH`.
    pub(super) fn expand_home(&self, value: &str) -> io::Result<OsString> {
        let separator = if cfg!(windows) { ';' } else { ':' };
        let mut expanded = OsString::new();
        for part in value.split_inclusive(separator) {
            match part.strip_prefix('~') {
                Some(rest) if rest.is_empty() || rest.starts_with(['/', separator]) => {
                    let no_home = "`tools.exec.env` uses `~`, but the gateway has no home folder";
                    expanded.push(self.home.as_ref().ok_or_else(|| io::Error::other(no_home))?);
                    expanded.push(rest);
                }
                _ => expanded.push(part),
            }
        }
        Ok(expanded)
    }
}
