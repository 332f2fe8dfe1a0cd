//! What must hold before a release, beyond CI.

use std::{fs, path::Path, process::Command};

use anyhow::Result;

use crate::cargo::{Cargo, EVERYTHING, run};

pub(crate) fn check(root: &Path, cargo: &Cargo) -> Result<()> {
    let mut pack = cargo.command("package");
    pack.args(["--workspace", "--locked"]);
    // Crates are checked one at a time, since those that are built together lend each other features.
    for package in cargo.packages()? {
        if package.manifest_path.starts_with(root.join("crates")) {
            let flags = ["--locked", "--no-default-features", "--package", &package.name];
            run(cargo.command("check").args(flags))?;
        }
        // A crate that is never published may depend on others by path alone, which a package cannot.
        if package.publish.is_some_and(|registries| registries.is_empty()) {
            pack.args(["--exclude", &package.name]);
        }
    }
    run(&mut pack)?;

    let copy = tempfile::tempdir()?;
    let archive = copy.path().join("claw.tar");
    run(Command::new("git").current_dir(root).args(["archive", "HEAD", "--output"]).arg(&archive))?;
    run(Command::new("tar").current_dir(&copy).arg("-xf").arg(&archive))?;
    fs::remove_file(archive)?;
    // A target folder that is shared with the repository could pass its own builds off as the copy's.
    run(cargo.command("test").current_dir(&copy).env("CARGO_TARGET_DIR", "target").args(EVERYTHING))
}
