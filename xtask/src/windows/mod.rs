//! Builds claw for Windows on Linux, and runs end-to-end tests on that binary under Wine.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use crate::cargo::{Cargo, EVERYTHING, MESSAGES, executable, run, stdout};

const TARGET: &str = "x86_64-pc-windows-gnu";
/// The modules of end-to-end tests that are run.
const TESTS: [&str; 9] = [
    "api::",
    "backup::",
    "crashes::",
    "http::",
    "media::",
    "memory::",
    "messages::",
    "recovery::",
    "trial::windows::",
];
/// The tests among those that need Unix: its links, its limits on memory, or SIGTERM.
const SKIPPED: [&str; 5] = [
    "a_running_home_is_backed_up",
    "a_document_that_inflates",
    "an_exchange_waits_for_reme",
    "notes_that_were_cut_off",
    "secrets_reach_no_log",
];

pub(crate) fn check(root: &Path, cargo: &Cargo) -> Result<()> {
    let folder = root.join("target/wine");
    fs::create_dir_all(&folder)?;
    let binary = build(cargo)?;
    let library = binary.with_file_name("bcryptprimitives.dll");
    let source = root.join("xtask/src/windows/prng.c");
    run(Command::new("x86_64-w64-mingw32-gcc")
        .args(["-shared", "-o"])
        .arg(library)
        .arg(source)
        .arg("-ladvapi32"))?;

    // The tests clear the environment of what they start, so a script sets Wine's.
    let wine = format!(
        "PATH=/usr/local/bin:/usr/bin:/bin LC_CTYPE=C.UTF-8 WINEDEBUG=-all WINEPREFIX={}",
        quote(&folder.join("prefix"))
    );
    let script = folder.join("claw");
    fs::write(&script, format!("#!/bin/sh\n{wine} exec wine {} \"$@\"\n", quote(&binary)))?;
    run(Command::new("chmod").arg("+x").arg(&script))?;
    // Wine's own processes start first and stay. Otherwise they would hold the first test's pipes open.
    let shell = |line: &str| {
        run(Command::new("sh").arg("-c").arg(format!("export {wine}; {line} >/dev/null 2>&1")))
    };
    shell("mkdir -p \"$WINEPREFIX\"; wineserver --persistent >/dev/null 2>&1; wineboot --init")?;
    let mut test = cargo.command("test");
    test.env("CLAW_UNDER_TEST", script).args(EVERYTHING).args(["--test=it", "--"]);
    let tested = run(test
        .args(TESTS)
        .arg("--include-ignored")
        .args(SKIPPED.map(|name| format!("--skip={name}"))));
    shell("wineserver --kill")?;
    tested?;
    eprintln!("windows: ok");
    Ok(())
}

/// Builds the binary. Without the target's standard library, that is built too, from the component `rust-src`.
fn build(cargo: &Cargo) -> Result<PathBuf> {
    let libraries =
        stdout(Command::new("rustc").args(["--print=target-libdir", "--target", TARGET]))?;
    let mut build = cargo.command("build");
    build.args(["--locked", "--bin=claw", "--target", TARGET, MESSAGES]);
    if !Path::new(libraries.trim()).exists() {
        build.env("RUSTC_BOOTSTRAP", "1").arg("-Zbuild-std");
    }
    executable("claw", &mut build)
}

/// Quotes a path for a shell.
fn quote(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}
