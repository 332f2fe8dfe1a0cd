//! Runs the long trials of `tests/tests/it/trial/` on the release binary.

use anyhow::Result;

use crate::cargo::{Cargo, EVERYTHING, run};

/// How a trial is to go.
#[derive(clap::Args)]
pub(crate) struct Size {
    /// Decides the load and the faults [default: a random one, which is printed]
    #[arg(long)]
    seed: Option<u64>,
    /// The least number of messages
    #[arg(long, default_value_t = 5000)]
    messages: u32,
}

/// Runs the trial of several nodes, and the measure of their scale.
pub(crate) fn cluster(cargo: &Cargo, size: &Size) -> Result<()> {
    let mut test = cargo.command("test");
    test.env("CLAW_UNDER_TEST", cargo.release()?)
        .env("CLAW_TRIAL_MESSAGES", size.messages.to_string())
        .envs(size.seed.map(|seed| ("CLAW_TRIAL_SEED", seed.to_string())))
        .args(EVERYTHING)
        // One at a time, since both go by the clock.
        .args(["--test=it", "trial::cluster::", "--", "--ignored", "--test-threads=1"]);
    run(&mut test)
}
