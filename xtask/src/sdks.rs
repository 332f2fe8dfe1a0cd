//! Runs each platform's and model API's own SDK against our stand-in for it, which shows that the stand-in speaks the real protocol.
//!
//! A crate takes part by having `sdk/check.py` or `sdk/check.mjs`, and an example `NAME_stand_in` that runs
//! the command which it is given against the stand-in.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};

use crate::{
    cargo::{Cargo, run},
    python,
};

/// Checks the crates named in `only`, or all of them.
pub(crate) fn check(root: &Path, cargo: &Cargo, only: &[String]) -> Result<()> {
    let mut checked = 0;
    for package in cargo.packages()? {
        let name = package.name.trim_start_matches("claw-");
        let sdk = package.manifest_path.with_file_name("sdk");
        let is_wanted = only.is_empty() || only.iter().any(|wanted| wanted == name);
        if !sdk.is_dir() || !is_wanted {
            continue;
        }
        let client = install(&sdk, &root.join("target/sdks").join(name))?;
        let example = [
            "--package",
            &package.name,
            "--all-features",
            &format!("--example={name}_stand_in"),
            "--",
        ];
        run(cargo.command("run").args(example).args(client))?;
        eprintln!("{name}: ok");
        checked += 1;
    }
    ensure!(
        checked > 0 && (only.is_empty() || checked == only.len()),
        "not every one of {only:?} has an SDK check"
    );
    Ok(())
}

/// Installs the SDK in `folder`, and returns the command that runs its client.
fn install(sdk: &Path, folder: &Path) -> Result<[PathBuf; 2]> {
    fs::create_dir_all(folder)?;
    if sdk.join("check.py").exists() {
        let python = python::install(&sdk.join("requirements.txt"), folder)?;
        return Ok([python, sdk.join("check.py")]);
    }
    // Node looks for packages beside the script.
    for name in ["check.mjs", "package.json"] {
        fs::copy(sdk.join(name), folder.join(name))?;
    }
    // A client that is a plugin names its whole host as a peer.
    run(Command::new("npm")
        .args(["install", "--silent", "--legacy-peer-deps"])
        .current_dir(folder))?;
    Ok(["node".into(), folder.join("check.mjs")])
}
