//! What must hold before a release, beyond CI.

use std::{fs, path::Path, process::Command};

use anyhow::Result;

use crate::cargo::{Cargo, EVERYTHING, run};

pub(crate) fn check(root: &Path, cargo: &Cargo) -> Result<()> {
    // One at a time, since crates that are built together lend each other features.
    for package in
        cargo.packages()?.iter().filter(|it| it.manifest_path.starts_with(root.join("crates")))
    {
        run(cargo.command("check").args([
            "--locked",
            "--no-default-features",
            "--package",
            &package.name,
        ]))?;
    }
    run(cargo.command("package").args(["--workspace", "--locked"]))?;

    let (archive, copy) =
        (root.join("target/release-check.tar"), std::env::temp_dir().join("claw-release-check"));
    if copy.exists() {
        fs::remove_dir_all(&copy)?;
    }
    fs::create_dir(&copy)?;
    run(Command::new("git").current_dir(root).args(["archive", "HEAD", "--output"]).arg(&archive))?;
    run(Command::new("tar").current_dir(&copy).arg("-xf").arg(&archive))?;
    run(cargo.command("test").current_dir(&copy).args(EVERYTHING))?;
    Ok(fs::remove_dir_all(&copy)?)
}
