//! `cargo xtask compat`: all that a release offered is still there.

mod api;
mod flags;
mod keys;
mod routes;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};

use crate::cargo::{Cargo, stdout};

/// The list of releases: one file for each.
const RELEASES: &str = "xtask/releases";

/// What to check.
#[derive(clap::Args)]
pub(crate) struct Plan {
    /// The parts to check [default: all]
    parts: Vec<Part>,
    /// Check this `claw` binary, which must have all features, in place of building one.
    #[arg(long, value_name = "FILE")]
    claw: Option<PathBuf>,
    /// Add the last commit to the list of releases, and check nothing.
    #[arg(long, conflicts_with = "parts")]
    record: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Api,
    Keys,
    Flags,
    Routes,
}

/// What a release offered, beyond what can be read from its commit.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Release {
    commit: String,
    /// Its commands, flags, arguments and their fixed values, as [`flags::list`] writes them.
    flags: BTreeSet<String>,
    /// Each as `METHOD /path/{parameter}`.
    routes: BTreeSet<String>,
}

/// Returns what is missing, one line for each thing.
pub(crate) fn check(root: &Path, cargo: &Cargo, plan: &Plan) -> Result<Vec<String>> {
    let releases = releases(root)?;
    let wants = |part| plan.parts.is_empty() || plan.parts.contains(&part);
    let claw = || plan.claw.clone().map_or_else(|| cargo.claw(), Ok);
    if plan.record {
        record(root, &claw()?, &releases)?;
        return Ok(Vec::new());
    }
    let mut breaks = Vec::new();
    if wants(Part::Api) {
        breaks.extend(api::check(root, cargo, &releases)?);
    }
    if ![Part::Keys, Part::Flags, Part::Routes].into_iter().any(wants) {
        return Ok(breaks);
    }
    let claw = claw()?;
    for release in &releases {
        let mut lost = Vec::new();
        if wants(Part::Keys) {
            lost.extend(keys::lost(root, &release.commit, &claw)?);
        }
        if wants(Part::Flags) {
            let current = flags::list(&claw)?;
            lost.extend(release.flags.difference(&current).map(|flag| format!("`{flag}`")));
        }
        if wants(Part::Routes) {
            lost.extend(routes::lost(&claw, &release.routes)?);
        }
        breaks.extend(lost.iter().map(|what| format!("{what} of {} is gone", release.commit)));
    }
    Ok(breaks)
}

fn releases(root: &Path) -> Result<Vec<Release>> {
    let mut releases = Vec::new();
    for entry in fs::read_dir(root.join(RELEASES)).context(RELEASES)? {
        let path = entry?.path();
        let release = serde_json::from_slice(&fs::read(&path)?);
        releases.push(release.with_context(|| path.display().to_string())?);
    }
    Ok(releases)
}

/// Records the last commit as a release. A binary cannot list its routes, so it starts with those of the earlier
/// releases.
fn record(root: &Path, claw: &Path, earlier: &[Release]) -> Result<()> {
    let commit = git(root, &["rev-parse", "--short", "HEAD"])?.trim().to_owned();
    let path = root.join(RELEASES).join(format!("{commit}.json"));
    let routes = earlier.iter().flat_map(|release| release.routes.clone()).collect();
    let release = Release { commit, flags: flags::list(claw)?, routes };
    fs::write(&path, serde_json::to_string_pretty(&release)? + "\n")?;
    eprintln!("wrote {}; add the routes that are new in this release", path.display());
    Ok(())
}

fn git(root: &Path, arguments: &[&str]) -> Result<String> {
    stdout(Command::new("git").current_dir(root).args(arguments).stderr(Stdio::inherit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_release_can_be_read() {
        let releases = releases(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).unwrap();
        assert!(!releases.is_empty());
        for release in releases {
            assert!(release.flags.contains("claw gateway"), "{}", release.commit);
            assert!(release.routes.contains("GET /healthz"), "{}", release.commit);
        }
    }
}
