//! Runs the long trials and the benchmarks of `tests/tests/it/trial/` on the release binary.

use anyhow::Result;

use crate::cargo::{Cargo, EVERYTHING, run};

#[derive(clap::Subcommand)]
pub(crate) enum Trial {
    /// Measure what a message costs, also as the store grows and while one chat floods. It needs Linux.
    Bench {
        /// Run only the benchmarks whose names start with this, such as `cost_of`
        #[arg(default_value = "", hide_default_value = true)]
        name: String,
    },
    /// Kill one gateway again and again under load, while its connections, model, config and disk fail.
    Torture {
        #[command(flatten)]
        seed: Seed,
        /// How often it is killed at work
        #[arg(long, default_value_t = 200)]
        kills: u64,
    },
    /// Run three nodes under load through kills, freezes and database crashes, and measure how they scale. It needs PostgreSQL.
    Cluster {
        #[command(flatten)]
        seed: Seed,
        /// The least number of messages
        #[arg(long, default_value_t = 5000)]
        messages: u64,
    },
}

#[derive(clap::Args)]
pub(crate) struct Seed {
    /// Decides the load and the faults [default: a random one, which is printed]
    #[arg(long)]
    seed: Option<u64>,
}

impl Trial {
    pub(crate) fn run(self, cargo: &Cargo) -> Result<()> {
        let (tests, settings) = match self {
            Self::Bench { name } => (format!("bench::{name}"), vec![]),
            Self::Torture { seed, kills } => {
                ("torture::".into(), vec![("SEED", seed.seed), ("KILLS", Some(kills))])
            }
            Self::Cluster { seed, messages } => {
                ("cluster::".into(), vec![("SEED", seed.seed), ("MESSAGES", Some(messages))])
            }
        };
        let settings = settings
            .into_iter()
            .filter_map(|(name, value)| Some((format!("CLAW_TRIAL_{name}"), value?.to_string())));
        let mut test = cargo.command("test");
        test.env("CLAW_UNDER_TEST", cargo.release()?).envs(settings).args(EVERYTHING);
        // One at a time, since all go by the clock.
        run(test.args([
            "--test=it",
            &format!("trial::{tests}"),
            "--",
            "--ignored",
            "--test-threads=1",
        ]))
    }
}
