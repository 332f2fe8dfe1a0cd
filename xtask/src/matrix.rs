//! Tries the Matrix adapter against a real Synapse. The trial is in `crates/platforms/claw-matrix/synapse`.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use crate::{
    cargo::{Cargo, run},
    python,
};

#[derive(clap::Args)]
pub(crate) struct Plan {
    /// Run this `claw` binary in place of building a debug one
    #[arg(long, value_name = "FILE")]
    claw: Option<PathBuf>,
}

pub(crate) fn check(root: &Path, cargo: &Cargo, plan: Plan) -> Result<()> {
    let folder = root.join("crates/platforms/claw-matrix/synapse");
    let claw = plan.claw.map_or_else(|| cargo.claw(), Ok)?;
    let python = python::install(&folder.join("requirements.txt"), &root.join("target/synapse"))?;
    // The flag keeps compiled files out of the checkout.
    run(Command::new(python).arg("-B").arg(folder.join("trial.py")).arg(claw))?;
    eprintln!("matrix: ok");
    Ok(())
}
