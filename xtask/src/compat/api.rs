//! Compares each library crate's API with a release's, using cargo-semver-checks.
//!
//! Left to itself, that tool builds every crate twice with all its dependencies, and takes its baseline from the public
//! registry, where some of our names are other people's. So it is handed rustdoc's JSON, built once for the workspace.

use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context as _, Result, ensure};
use sha2::{Digest as _, Sha256};

use super::{Release, git};
use crate::cargo::{Cargo, EVERYTHING, run, stdout};

const INSTALL: &str = "cargo install --locked cargo-semver-checks";
/// What cargo-semver-checks itself passes. It needs private items to tell what can be built or matched from outside.
const RUSTDOC_FLAGS: &str = "-Zunstable-options --output-format=json --document-private-items \
                             --document-hidden-items --cap-lints=allow";
/// The file that holds [`Crates`]. It lies beside the crates' JSON.
const INDEX: &str = "crates.json";

/// Each library crate's features, each with what it turns on.
type Crates = BTreeMap<String, BTreeMap<String, Vec<String>>>;

pub(super) fn check(root: &Path, cargo: &Cargo, releases: &[Release]) -> Result<Vec<String>> {
    let version = stdout(cargo.command("semver-checks").arg("--version").stderr(Stdio::null()));
    ensure!(version.is_ok(), "cargo-semver-checks is not installed; run `{INSTALL}`");
    let folder = root.join("target/compat");
    let build = folder.join("build");
    // The JSON's format changes with the toolchain, and both sides must have the same.
    let toolchain = stdout(Command::new("rustdoc").current_dir(root).arg("--version"))?;
    let toolchain = format!("{:.8x}", Sha256::digest(toolchain));
    let baseline = |release: &Release| folder.join(format!("{}-{toolchain}", release.commit));
    for release in releases.iter().filter(|release| !baseline(release).exists()) {
        document_release(root, &release.commit, &build, &baseline(release))?;
    }
    let current = folder.join("current");
    let crates = document(root, &build, &current)?;

    let mut breaks = Vec::new();
    for release in releases {
        let commit = &release.commit;
        let released: Crates = serde_json::from_slice(&fs::read(baseline(release).join(INDEX))?)?;
        let lost = lost(&released, &crates).into_iter();
        breaks.extend(lost.map(|what| format!("{what} of {commit} is gone")));
        for name in released.keys().filter(|name| crates.contains_key(*name)) {
            eprintln!("{name}, against {commit}");
            let file = json_name(name);
            if !is_compatible(cargo, &baseline(release).join(&file), &current.join(&file))? {
                breaks
                    .push(format!("{name} fails cargo-semver-checks against {commit}; see above"));
            }
        }
    }
    Ok(breaks)
}

fn is_compatible(cargo: &Cargo, baseline: &Path, current: &Path) -> Result<bool> {
    if fs::read(baseline)? == fs::read(current)? {
        return Ok(true);
    }
    let mut command = cargo.command("semver-checks");
    command.arg("--baseline-rustdoc").arg(baseline).arg("--current-rustdoc").arg(current);
    // Without this it goes by the version numbers, and a new 0.x may break anything.
    command.args(["--release-type", "minor"]);
    Ok(command.status().context("cannot run cargo-semver-checks")?.success())
}

fn document_release(root: &Path, commit: &str, build: &Path, output: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let archive = scratch.path().join("release.tar");
    git(root, &["archive", commit, "--output", &archive.to_string_lossy()])?;
    run(Command::new("tar").current_dir(&scratch).arg("-xf").arg(&archive))?;
    // The folder is renamed at the end, so that an interrupted run leaves no baseline.
    let unfinished = output.with_extension("unfinished");
    document(scratch.path(), build, &unfinished)?;
    Ok(fs::rename(unfinished, output)?)
}

/// Writes the JSON of every library crate under `source` to the folder `output`.
fn document(source: &Path, build: &Path, output: &Path) -> Result<Crates> {
    let cargo = Cargo::new(source);
    let packages = cargo.packages()?;
    // Only dependencies may be shared. Cargo goes by file times, and would take one tree's crates for the other's.
    let mut clean = cargo.command("clean");
    clean.arg("--quiet").arg("--target-dir").arg(build);
    stdout(clean.args(packages.iter().map(|package| format!("--package={}", package.name))))?;
    for stale in [&build.join("doc"), output] {
        if stale.exists() {
            fs::remove_dir_all(stale)?;
        }
    }

    let mut doc = cargo.command("doc");
    doc.args(EVERYTHING).args(["--lib", "--no-deps", "--target-dir"]).arg(build);
    doc.env("RUSTC_BOOTSTRAP", "1").env("RUSTDOCFLAGS", RUSTDOC_FLAGS);
    run(doc.env("CARGO_INCREMENTAL", "0"))?;

    fs::create_dir_all(output)?;
    let folder = source.join("crates").canonicalize()?;
    let mut crates = Crates::new();
    for package in packages {
        if package.manifest_path.canonicalize()?.starts_with(&folder) {
            let file = json_name(&package.name);
            fs::copy(build.join("doc").join(&file), output.join(&file))
                .with_context(|| format!("rustdoc wrote no {file}"))?;
            crates.insert(package.name, package.features);
        }
    }
    fs::write(output.join(INDEX), serde_json::to_vec(&crates)?)?;
    Ok(crates)
}

fn json_name(package: &str) -> String {
    format!("{}.json", package.replace('-', "_"))
}

/// Returns the crates and features that are gone, and the features that another feature has stopped turning on.
fn lost(released: &Crates, current: &Crates) -> Vec<String> {
    let mut lost = Vec::new();
    for (name, features) in released {
        let Some(current) = current.get(name) else {
            lost.push(format!("the crate {name}"));
            continue;
        };
        for (feature, turns_on) in features {
            let Some(still_on) = current.get(feature) else {
                lost.push(format!("the feature {name}/{feature}"));
                continue;
            };
            // Dependencies and their features are the crate's own business.
            let own = turns_on.iter().filter(|other| features.contains_key(*other));
            let dropped = own.filter(|other| !still_on.contains(other));
            lost.extend(dropped.map(|other| format!("`{other}` in the feature {name}/{feature}")));
        }
    }
    lost
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_lost_crate_feature_or_default_is_named_and_additions_are_not() {
        let released = json!({
            "a": {},
            "b": {"default": ["tls", "dep:x"], "tls": ["dep:rustls"], "zip": []},
        });
        let current = json!({"b": {"default": [], "tls": [], "new": []}, "c": {}});
        assert_eq!(
            lost(&from_value(released).unwrap(), &from_value(current).unwrap()),
            ["the crate a", "`tls` in the feature b/default", "the feature b/zip"]
        );
    }
}
