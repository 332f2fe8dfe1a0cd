//! All that must pass before a change is merged.

use std::{path::Path, process::Command};

use anyhow::Result;

use crate::{
    cargo::{self, Cargo, EVERYTHING},
    layers, leaks, locales, python, report, schema, web,
};

/// Runs every step. Dependencies are checked once for clippy and the docs, and compiled once for the tests and the
/// binary.
///
/// That is why warnings are not denied through `RUSTFLAGS`, which would make each step start over.
pub(crate) fn run(root: &Path, cargo: &Cargo) -> Result<()> {
    cargo::run(cargo.command("fmt").args(["--all", "--check"]))?;
    // The fuzz crate is outside the workspace, and `cargo fmt` would resolve its dependencies first.
    let fuzz = ["--edition=2024", "--check", "tests/fuzz/src/main.rs"];
    cargo::run(Command::new("rustfmt").current_dir(root).args(fuzz))?;
    let deny = "-Dwarnings";
    cargo::run(cargo.command("clippy").args(EVERYTHING).args(["--all-targets", "--", deny]))?;
    // This is the only step that sees the code which stands in for a disabled feature.
    let bare = ["--package=claw-cli", "--no-default-features", "--locked", "--", deny];
    cargo::run(cargo.command("clippy").args(bare))?;
    // And this is the only one that sees `claw-llm` without its HTTP clients.
    cargo::run(cargo.command("clippy").args(["--package=claw-agent", "--locked", "--", deny]))?;
    cargo::run(cargo.command("test").args(EVERYTHING).arg("--no-fail-fast"))?;
    cargo::run(cargo.command("doc").args(EVERYTHING).arg("--no-deps").env("RUSTDOCFLAGS", deny))?;
    let guards = [
        report("layers", layers::check(root, cargo)?),
        report("schema", schema::check(root, &schema::Binary(cargo.claw()?))?),
        report("leaks", leaks::check(root)?),
        report("locales", locales::check(root)?),
        python::check(root),
        web::check(root, cargo),
    ];
    guards.into_iter().collect()
}
