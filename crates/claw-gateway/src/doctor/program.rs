//! Looks for the program of an MCP server or a hook, without starting it.

use std::{collections::BTreeMap, env, path::Path};

use claw_protocol::Secret;

/// Says which of the program and its folder does not exist, if either.
pub(super) fn what_is_missing(
    command: &str,
    cwd: Option<&Path>,
    variables: &BTreeMap<String, Secret>,
) -> Option<String> {
    if let Some(folder) = cwd.filter(|folder| !folder.is_dir()) {
        return Some(format!("its `cwd`, {}, is no folder", folder.display()));
    }
    let cwd = cwd.unwrap_or(Path::new("."));
    is_missing(command, cwd, variables).then(|| format!("its program `{command}` was not found"))
}

/// Looks for `command` as Unix does. Windows searches more places and extensions, so there it never counts as missing.
fn is_missing(command: &str, cwd: &Path, variables: &BTreeMap<String, Secret>) -> bool {
    if !cfg!(unix) {
        return false;
    }
    if command.contains('/') {
        return !cwd.join(command).is_file();
    }
    let own_path = variables.get("PATH").map(|path| path.expose().into());
    let Some(path) = own_path.or_else(|| env::var_os("PATH")) else { return false };
    !env::split_paths(&path).any(|folder| cwd.join(folder).join(command).is_file())
}
