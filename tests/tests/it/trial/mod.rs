//! Trials: a seeded load, faults while it runs, and then an audit of what the platform, the model and the store saw.
//!
//! Unlike other tests, these run in real time. Only those that `cargo xtask` runs assert on how long things take.

mod audit;
mod bench;
mod cluster;
mod drafts;
mod ledger;
mod load;
mod model;
mod order;
mod outages;
mod platform;
mod sent;
mod torture;
#[cfg(target_os = "linux")]
mod windows;

use std::{
    env,
    fmt::Display,
    io::{self, Write as _},
    time::Duration,
};

use tokio::time::{Instant, sleep};

/// How long the gateway has to catch up before the audit says what is missing.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(60);

/// Returns the number in the variable `CLAW_TRIAL_{name}`, if that is set.
fn setting(name: &str) -> Option<u64> {
    let name = format!("CLAW_TRIAL_{name}");
    let value = env::var(&name).ok()?;
    Some(value.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

/// Returns the seed that was asked for, or else a random one. It is printed, so that a run can be repeated.
fn seed() -> u64 {
    let seed = setting("SEED").unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("CLAW_TRIAL_SEED={seed}");
    seed
}

/// Polls `condition`, and returns whether it held within [`CATCH_UP_TIMEOUT`].
async fn wait_until(condition: impl AsyncFn() -> bool) -> bool {
    let deadline = Instant::now() + CATCH_UP_TIMEOUT;
    while !condition().await {
        if Instant::now() > deadline {
            return false;
        }
        sleep(Duration::from_millis(100)).await;
    }
    true
}

/// Prints a result. The test harness would hide what a passing test prints with `println!`.
fn show(text: impl Display) {
    io::stderr().write_all(format!("{text}\n").as_bytes()).unwrap();
}
