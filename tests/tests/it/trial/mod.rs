//! Trials: a seeded load, faults while it runs, and then an audit of what the platform, the model and the store saw.
//!
//! Unlike other tests these go by the clock, though only those that `cargo xtask` runs assert on it.

mod audit;
mod cluster;
mod ledger;
mod load;
mod model;

use std::{
    env,
    fmt::Display,
    io::{self, Write as _},
};

/// Returns the number in the variable `CLAW_TRIAL_{name}`, if that is set.
fn setting(name: &str) -> Option<u64> {
    let name = format!("CLAW_TRIAL_{name}");
    env::var(&name).ok().map(|it| it.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

/// Prints past the test harness, which hides what a passing test says.
fn show(text: impl Display) {
    writeln!(io::stderr(), "{text}").unwrap();
}
