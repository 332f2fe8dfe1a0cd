//! Lints and type-checks the Python files, and installs what they need.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Result, ensure};

use crate::{cargo::run, files};

const RUFF_OPTIONS: [&str; 3] = ["--isolated", "--no-cache", "--line-length=120"];
const RUFF_RULES: &str = "--select=E,F,W,I,B,UP,SIM";

/// Runs ruff and mypy if this machine has them, and names the one that it lacks.
pub(crate) fn check(root: &Path) -> Result<()> {
    let is_ci = env::var_os("CI").is_some_and(|value| value == "true");
    let scripts = scripts(root)?;
    let command = |program| {
        let mut command = Command::new(program);
        command.current_dir(root);
        command
    };
    if is_available("ruff", is_ci)? {
        run(command("ruff").args(["format", "--diff"]).args(RUFF_OPTIONS).args(&scripts))?;
        run(command("ruff").args(["check", RUFF_RULES]).args(RUFF_OPTIONS).args(&scripts))?;
        eprintln!("python: ruff ok");
    }
    if is_available("mypy", is_ci)? {
        // Each script gets a run of its own, because mypy refuses two modules of the same name.
        for script in &scripts {
            let options = mypy_options(script);
            run(command("mypy").arg("--cache-dir=target/mypy").args(options).arg(script))?;
        }
        eprintln!("python: mypy ok");
    }
    Ok(())
}

/// Installs `requirements` in a virtual environment in `folder`, and returns its interpreter.
pub(crate) fn install(requirements: &Path, folder: &Path) -> Result<PathBuf> {
    let python = folder.join(if cfg!(windows) { "Scripts/python" } else { "bin/python" });
    run(Command::new("python3").args(["-m", "venv"]).arg(folder))?;
    run(Command::new(&python).args(["-m", "pip", "install", "--quiet", "-r"]).arg(requirements))?;
    Ok(python)
}

/// Returns the path from `root` of every Python file in the repository.
fn scripts(root: &Path) -> Result<Vec<PathBuf>> {
    let paths = files::list(root)?.into_iter();
    Ok(paths.filter(|path| path.extension().is_some_and(|extension| extension == "py")).collect())
}

/// CI installs neither the platforms' SDKs, Synapse nor aiohttp, so a script that uses them is checked without their types.
fn mypy_options(script: &Path) -> &'static [&'static str] {
    let is_in = |name: &str| script.parent().is_some_and(|folder| folder.ends_with(name));
    if is_in("sdk") || is_in("synapse") {
        &["--check-untyped-defs", "--ignore-missing-imports"]
    } else if is_in("relay") {
        &["--strict", "--ignore-missing-imports"]
    } else {
        &["--strict"]
    }
}

/// Returns whether `program` runs. Someone who works on the Rust alone may lack it, but CI must not pass without it.
fn is_available(program: &str, is_ci: bool) -> Result<bool> {
    let status = Command::new(program).arg("--version").stdout(Stdio::null()).status();
    if status.is_ok_and(|status| status.success()) {
        return Ok(true);
    }
    ensure!(!is_ci, "the checks of the Python files need {program}");
    eprintln!("python: SKIPPED {program}, which is not installed");
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_script_is_found_and_only_an_sdk_check_is_treated_leniently() {
        let root = files::plant(&[("a/sdk/check.py", ""), ("b/hook.py", ""), ("b/words.txt", "")]);
        let scripts = scripts(root.path()).unwrap();
        assert_eq!(scripts, ["a/sdk/check.py", "b/hook.py"].map(PathBuf::from));
        assert!(!mypy_options(&scripts[0]).contains(&"--strict"));
        assert!(mypy_options(&scripts[1]).contains(&"--strict"));
    }

    #[test]
    fn a_missing_program_is_skipped_except_in_ci() {
        assert!(!is_available("/nonexistent/ruff", false).unwrap());
        let error = is_available("/nonexistent/ruff", true).unwrap_err();
        assert!(error.to_string().ends_with("need /nonexistent/ruff"));
    }
}
