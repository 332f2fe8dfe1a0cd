//! Lints and type-checks the console, and tests it in Chromium against the real binary.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};

use crate::cargo::{Cargo, run};

const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };

/// Runs what this machine can, and says what it cannot.
pub(crate) fn check(root: &Path, cargo: &Cargo) -> Result<()> {
    let is_ci = env::var_os("CI").is_some_and(|value| value == "true");
    let path = env::var_os("PATH").unwrap_or_default();
    if find(&path, &[NPM]).is_none() {
        return skip(is_ci, "the console's lint, type check and browser tests", "Node with npm");
    }
    let npm = || {
        let mut command = Command::new(NPM);
        command.current_dir(root.join("tests/browser"));
        command
    };
    run(npm().args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"]))?;
    run(npm().args(["run", "format", "--", "--check"]))?;
    run(npm().args(["run", "lint"]))?;
    run(npm().args(["run", "types"]))?;
    let named = env::var_os("CHROMIUM").map(PathBuf::from);
    let Some(chromium) = named.or_else(|| find(&path, &["chromium", "chromium-browser"])) else {
        return skip(is_ci, "the console's browser tests", "Chromium, on PATH or in CHROMIUM");
    };
    run(npm().arg("test").env("CHROMIUM", chromium).env("CLAW", cargo.claw()?))?;
    eprintln!("web: ok");
    Ok(())
}

/// Reports a skipped step. Someone who works only on the Rust need not install a browser, but CI must not pass without
/// one.
fn skip(is_ci: bool, what: &str, needed: &str) -> Result<()> {
    ensure!(!is_ci, "{what} need {needed}");
    eprintln!("web: SKIPPED {what}, which need {needed}");
    Ok(())
}

/// Returns the first of `names` that is in a folder of `path`.
fn find(path: &OsStr, names: &[&str]) -> Option<PathBuf> {
    let places = |name| env::split_paths(path).map(move |folder| folder.join(name));
    names.iter().flat_map(places).find(|file| file.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::plant;

    #[test]
    fn a_program_is_found_under_any_of_its_names() {
        let root = plant(&[("a/chromium/not-a-program", ""), ("b/chromium-browser", "")]);
        let path = env::join_paths(["a", "b"].map(|folder| root.path().join(folder))).unwrap();
        let found = find(&path, &["chromium", "chromium-browser"]);
        assert_eq!(found, Some(root.path().join("b/chromium-browser")));
        assert_eq!(find(&path, &["npm"]), None);
    }

    #[test]
    fn nothing_is_skipped_in_ci() {
        assert!(skip(false, "the tests", "Chromium").is_ok());
        let error = skip(true, "the tests", "Chromium").unwrap_err();
        assert_eq!(error.to_string(), "the tests need Chromium");
    }
}
