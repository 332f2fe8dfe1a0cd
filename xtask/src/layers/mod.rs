//! The `layers` guard: which crate may use which, and no cycle between the modules of the largest crates.

mod crates;
mod graph;
mod paths;
mod sources;
#[cfg(test)]
mod tests;
mod weight;

use std::path::Path;

use anyhow::Result;

use crate::cargo::Cargo;

/// The crates in `crates/` whose top-level modules may not form a cycle.
const WITHOUT_CYCLES: &[&str] = &["claw-agent", "claw-gateway"];

/// Returns each dependency that a crate's layer does not allow, each heavy one that a light crate has gained, and
/// each cycle between modules.
pub(crate) fn check(root: &Path, cargo: &Cargo) -> Result<Vec<String>> {
    let mut violations = crates::check(&cargo.packages()?);
    violations.extend(weight::check(cargo)?);
    for name in WITHOUT_CYCLES {
        violations.extend(check_modules(root, name)?);
    }
    Ok(violations)
}

/// Prints each checked crate's modules. A module uses only those that are printed below it.
pub(crate) fn print_order(root: &Path) -> Result<()> {
    for name in WITHOUT_CYCLES {
        println!("{name}\n{}", sources::read_graph(root, name)?.order());
    }
    Ok(())
}

fn check_modules(root: &Path, name: &str) -> Result<Vec<String>> {
    let cycles = sources::read_graph(root, name)?.cycles();
    Ok(cycles.iter().map(|cycle| format!("{name} has {cycle}")).collect())
}
