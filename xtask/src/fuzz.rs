//! Builds `tests/fuzz` with coverage instrumentation, and runs its targets under libFuzzer.

// CI does not build `tests/fuzz`, so its one piece of logic is linted and tested from here.
#[cfg(test)]
#[path = "../../tests/fuzz/src/stretch.rs"]
mod stretch;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context as _, Result, ensure};

use crate::cargo::{Cargo, run, stdout};

/// What `cargo fuzz` passes, less the sanitizer: it needs a nightly compiler, and the targets have no unsafe code.
const RUSTFLAGS: &str = "--cfg=fuzzing -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=3 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";

/// An input that takes more seconds or megabytes than this is a finding.
const LIMITS: [&str; 3] = ["-timeout=5", "-rss_limit_mb=512", "-max_len=2048"];

/// Each target, and the name of its dictionary and of its folder of seeds.
const TARGETS: [(&str, &str); 26] = [
    ("cq", "onebot"),
    ("frames", "frames"),
    ("openai", "streams"),
    ("anthropic", "streams"),
    ("responses", "streams"),
    ("ollama", "streams"),
    ("splitter", "answers"),
    ("filter", "answers"),
    ("telegram", "markdown"),
    ("slack", "markdown"),
    ("discord", "markdown"),
    ("feishu", "markdown"),
    ("dingtalk", "markdown"),
    ("wecom", "markdown"),
    ("qqbot", "markdown"),
    ("matrix", "markdown"),
    ("plain", "markdown"),
    ("blocks", "messages"),
    ("rich", "messages"),
    ("files", "pages"),
    ("html", "pages"),
    ("schemas", "schemas"),
    ("hooks", "hooks"),
    ("skills", "skills"),
    ("ogg", "ogg"),
    ("translation", "errors"),
];

/// What to fuzz, and for how long.
#[derive(clap::Args)]
pub(crate) struct Plan {
    /// The targets to run [default: all]
    #[arg(value_parser = TARGETS.map(|(name, _)| name))]
    targets: Vec<String>,
    /// How long each target runs
    #[arg(long, default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
}

/// Runs the targets one at a time, and fails at the end if any found something.
pub(crate) fn run_targets(root: &Path, cargo: &Cargo, plan: &Plan) -> Result<()> {
    let package = root.join("tests/fuzz");
    let folder = root.join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into())).join("fuzz");
    let binary = build(root, cargo, &package, &folder)?;
    let mut failed = Vec::new();
    for (target, inputs) in TARGETS {
        if !plan.targets.is_empty() && !plan.targets.iter().any(|wanted| wanted == target) {
            continue;
        }
        let corpus = folder.join("corpus").join(target);
        let findings = folder.join("findings");
        [&corpus, &findings].into_iter().try_for_each(fs::create_dir_all)?;
        let mut fuzzer = Command::new(&binary);
        fuzzer
            .current_dir(&package)
            .stderr(Stdio::inherit())
            .env("CLAW_FUZZ_TARGET", target)
            .args(LIMITS)
            .args(["-verbosity=0", "-print_funcs=0", "-print_final_stats=1"])
            .arg("-entropic_scale_per_exec_time=1")
            .arg(format!("-max_total_time={}", plan.seconds))
            .arg(format!("-dict=dictionaries/{inputs}.dict"))
            .arg(format!("-artifact_prefix={}-", findings.join(target).display()))
            // New inputs are written to the first folder only.
            .arg(corpus)
            .arg(format!("seeds/{inputs}"));
        if let Err(error) = run(&mut fuzzer) {
            eprintln!("{error:#}\nagain: CLAW_FUZZ_TARGET={target} {} FILE", binary.display());
            failed.push(target);
        }
    }
    ensure!(failed.is_empty(), "{} failed; see docs/contributing/README.md", failed.join(", "));
    Ok(())
}

fn build(root: &Path, cargo: &Cargo, package: &Path, folder: &Path) -> Result<PathBuf> {
    // The versions that are fuzzed are those that are shipped.
    fs::copy(root.join("Cargo.lock"), package.join("Cargo.lock")).context("Cargo.lock")?;
    let host = stdout(Command::new("rustc").current_dir(root).arg("--print=host-tuple"))?;
    let mut build = cargo.command("build");
    // With a target named, build scripts and macros are not instrumented.
    build.current_dir(package).args(["--target", host.trim(), "--target-dir"]).arg(folder);
    run(build.env("RUSTFLAGS", RUSTFLAGS).env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver"))?;
    Ok(folder.join(host.trim()).join("debug/claw-fuzz"))
}

#[cfg(test)]
mod tests {
    use regex_lite::Regex;

    use super::*;

    /// Stands in for compiling the binary, which would take a second build of every dependency.
    #[test]
    fn each_target_has_its_inputs_and_calls_a_function_that_exists() {
        let root = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("..");
        let read = |path: &str| fs::read_to_string(root.join(path));
        let main = read("tests/fuzz/src/main.rs").unwrap();
        let manifest = read("tests/fuzz/Cargo.toml").unwrap();
        let arm = Regex::new(r#""(\w+)" => claw_(\w+)::fuzz::(\w+)\((&?)"#).unwrap();
        let arms: Vec<_> = arm.captures_iter(&main).map(|found| found.extract().1).collect();
        assert_eq!(arms.len(), TARGETS.len());
        for ([name, owner, function, is_text], (target, inputs)) in arms.into_iter().zip(TARGETS) {
            assert_eq!(name, target);
            let folders =
                [format!("crates/claw-{owner}"), format!("crates/platforms/claw-{owner}")];
            let folder =
                folders.iter().find(|folder| manifest.contains(&format!("/{folder}\""))).unwrap();
            let parameter = if is_text.is_empty() { "input: &[u8]" } else { "text: &str" };
            let module = read(&format!("{folder}/src/fuzz.rs")).unwrap();
            assert!(module.contains(&format!("pub fn {function}({parameter}) {{")), "{target}");
            assert!(root.join(format!("tests/fuzz/dictionaries/{inputs}.dict")).is_file());
            assert!(root.join("tests/fuzz/seeds").join(inputs).is_dir());
        }
    }
}
