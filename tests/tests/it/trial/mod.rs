//! Trials: a seeded load, faults while it runs, and then an audit of what the platform, the model and the store saw.
//!
//! Unlike other tests these go by the clock, though only those that `cargo xtask` runs assert on it.

mod audit;
mod bench;
mod cluster;
mod ledger;
mod load;
mod model;
mod platform;
mod torture;

use std::{
    env,
    fmt::Display,
    io::{self, Write as _},
    time::Duration,
};

use tokio::time::{Instant, sleep};

/// How long the gateway has to catch up, before the audit says what is missing.
const PATIENCE: Duration = Duration::from_secs(60);

/// Returns the number in the variable `CLAW_TRIAL_{name}`, if that is set.
fn setting(name: &str) -> Option<u64> {
    let name = format!("CLAW_TRIAL_{name}");
    env::var(&name).ok().map(|it| it.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

fn seed() -> u64 {
    let seed = setting("SEED").unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("CLAW_TRIAL_SEED={seed}");
    seed
}

async fn comes_true(test: impl AsyncFn() -> bool) -> bool {
    let deadline = Instant::now() + PATIENCE;
    while !test().await {
        if Instant::now() > deadline {
            return false;
        }
        sleep(Duration::from_millis(100)).await;
    }
    true
}

/// Prints past the test harness, which hides what a passing test says.
fn show(text: impl Display) {
    io::stderr().write_all(format!("{text}\n").as_bytes()).unwrap();
}
