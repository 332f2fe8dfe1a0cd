//! Runs cargo as if it had been typed in a shell.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context as _, Result, ensure};
use serde::Deserialize;

/// Every step selects the same packages and features, so that all share one build of the dependencies.
pub(crate) const EVERYTHING: &[&str] = &["--workspace", "--all-features", "--locked"];

/// Has a build say which files it has made.
pub(crate) const MESSAGES: &str = "--message-format=json-render-diagnostics";

/// The variables that `cargo run` sets for xtask. They are removed, since a build script that watches one would run
/// again and rebuild its crate.
const INHERITED: &[&str] =
    &["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_CRATE_", "CARGO_BIN_", "CARGO_PRIMARY_", "OUT_DIR"];

pub(crate) struct Cargo {
    program: OsString,
    root: PathBuf,
}

/// A member of the workspace.
#[derive(Deserialize)]
pub(crate) struct Package {
    pub(crate) name: String,
    pub(crate) manifest_path: PathBuf,
    pub(crate) dependencies: Vec<Dependency>,
    /// The registries that it may be published to, if not to all.
    pub(crate) publish: Option<Vec<String>>,
    /// Each feature, with what it turns on.
    #[serde(default)]
    pub(crate) features: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
pub(crate) struct Dependency {
    /// The package's own name, even if the manifest renames it.
    pub(crate) name: String,
    /// `dev`, `build` or none.
    pub(crate) kind: Option<String>,
    pub(crate) path: Option<PathBuf>,
    pub(crate) optional: bool,
}

impl Cargo {
    pub(crate) fn new(root: &Path) -> Self {
        Self { program: env::var_os("CARGO").unwrap_or_else(|| "cargo".into()), root: root.into() }
    }

    pub(crate) fn command(&self, subcommand: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.root).arg(subcommand).stderr(Stdio::inherit());
        for (name, _) in env::vars_os() {
            if INHERITED.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command
    }

    pub(crate) fn packages(&self) -> Result<Vec<Package>> {
        #[derive(Deserialize)]
        struct Metadata {
            packages: Vec<Package>,
        }
        let json = stdout(self.command("metadata").args(["--no-deps", "--format-version=1"]))?;
        Ok(serde_json::from_str::<Metadata>(&json)?.packages)
    }

    /// Returns the names of all the crates that a program gets by depending on `package` with its default features.
    pub(crate) fn dependencies_of(&self, package: &str) -> Result<Vec<String>> {
        let mut tree = self.command("tree");
        tree.args(["--edges=normal,build", "--prefix=none", "--package", package]);
        // With this set, the other members of the workspace could lend it their features.
        tree.env_remove("CARGO_RESOLVER_FEATURE_UNIFICATION");
        let lines = stdout(&mut tree)?;
        Ok(lines.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect())
    }

    /// Returns the debug `claw` binary. It is built as the tests build it, so after them this compiles nothing.
    pub(crate) fn claw(&self) -> Result<PathBuf> {
        self.build_claw(&[EVERYTHING, &["--tests"]].concat())
    }

    /// Returns the `claw` binary as it is shipped.
    pub(crate) fn release(&self) -> Result<PathBuf> {
        self.build_claw(&["--release", "--locked"])
    }

    /// Returns the release binary, with every library linked into it that a system may lack.
    pub(crate) fn self_contained(&self) -> Result<PathBuf> {
        let mut build = self.command("rustc");
        build.args(["--release", "--locked", "--package=claw-cli", "--bin=claw", MESSAGES]);
        if cfg!(windows) {
            build.env("RUSTFLAGS", "-Ctarget-feature=+crt-static");
        } else if cfg!(target_os = "linux") {
            // This takes the place of libgcc_s.
            build.args(["--", "-lstatic:+whole-archive,-bundle=gcc_eh"]);
        }
        executable("claw", &mut build)
    }

    /// Returns the executable of one of a package's examples.
    pub(crate) fn example(&self, package: &str, name: &str) -> Result<PathBuf> {
        self.build(name, &["--locked", "--all-features", "--package", package, "--example", name])
    }

    fn build_claw(&self, arguments: &[&str]) -> Result<PathBuf> {
        self.build("claw", &[arguments, &["--bin=claw"]].concat())
    }

    /// Runs `cargo build`, and returns the executable called `name`.
    fn build(&self, name: &str, arguments: &[&str]) -> Result<PathBuf> {
        executable(name, self.command("build").args(arguments).arg(MESSAGES))
    }
}

/// Runs `build`, which must have the flag [`MESSAGES`], and returns the executable called `name`.
pub(crate) fn executable(name: &str, build: &mut Command) -> Result<PathBuf> {
    stdout(build)?
        .lines()
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
        .filter(|built| built["target"]["name"] == name && built["profile"]["test"] == false)
        .find_map(|built| built["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("cargo built no `{name}` binary"))
}

/// Runs `command`, which must succeed, and returns what it printed.
pub(crate) fn stdout(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {}", display(command)))?;
    ensure!(output.status.success(), "`{}` failed: {}", display(command), output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Runs `command`, which must succeed.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    eprintln!("$ {}", display(command));
    stdout(command.stdout(Stdio::inherit())).map(drop)
}

fn display(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().into_iter();
    let words: Vec<_> =
        program.chain(command.get_args()).map(|word| word.to_string_lossy()).collect();
    words.join(" ")
}
