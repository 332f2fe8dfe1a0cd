//! Runs the long trials of `tests/tests/it/trial/`, by default on the release binary.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context as _, Result};

use crate::cargo::{Cargo, EVERYTHING, run};

#[derive(clap::Subcommand)]
pub(crate) enum Trial {
    /// Kill one gateway again and again under load, while its connections, adapters, model, config and disk fail.
    Torture {
        #[command(flatten)]
        seed: Seed,
        /// How often it is killed at work. Each fault has come once after 13 kills
        #[arg(long, default_value_t = 200)]
        kills: u64,
        #[command(flatten)]
        binary: Binary,
    },
    /// Run three nodes under load through kills, freezes and database crashes, and measure how they scale. It needs PostgreSQL.
    Cluster {
        #[command(flatten)]
        seed: Seed,
        /// The least number of messages
        #[arg(long, default_value_t = 5000)]
        messages: u64,
        #[command(flatten)]
        binary: Binary,
    },
}

#[derive(clap::Args)]
pub(crate) struct Seed {
    /// Decides the load and the faults [default: a random one, which is printed]
    #[arg(long)]
    seed: Option<u64>,
}

#[derive(clap::Args)]
pub(crate) struct Binary {
    /// Run this `claw` binary in place of building the release one
    #[arg(long, value_name = "FILE")]
    claw: Option<PathBuf>,
}

impl Trial {
    pub(crate) fn run(self, cargo: &Cargo) -> Result<()> {
        let mut test = cargo.command("test");
        let (filter, binary) = match self {
            Self::Torture { seed, kills, binary } => {
                test.envs(seed.variable()).env("CLAW_TRIAL_KILLS", kills.to_string());
                ("trial::torture::", binary)
            }
            Self::Cluster { seed, messages, binary } => {
                test.envs(seed.variable()).env("CLAW_TRIAL_MESSAGES", messages.to_string());
                ("trial::cluster::", binary)
            }
        };
        run_ignored(test.args(EVERYTHING), filter, &binary.path(cargo)?)
    }
}

/// Has `test`, which is a `cargo test`, run the ignored end-to-end tests that match `filter` against the binary `claw`.
pub(crate) fn run_ignored(test: &mut Command, filter: &str, claw: &Path) -> Result<()> {
    test.env("CLAW_UNDER_TEST", claw);
    // They run one at a time, since all of them depend on real time.
    run(test.args(["--test=it", filter, "--", "--ignored", "--test-threads=1"]))
}

impl Seed {
    fn variable(&self) -> Option<(&'static str, String)> {
        Some(("CLAW_TRIAL_SEED", self.seed?.to_string()))
    }
}

impl Binary {
    /// Returns an absolute path, since the tests run in another folder.
    pub(crate) fn path(&self, cargo: &Cargo) -> Result<PathBuf> {
        let Some(file) = &self.claw else { return cargo.release() };
        file.canonicalize().with_context(|| format!("cannot find {}", file.display()))
    }
}
