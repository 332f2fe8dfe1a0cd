//! Builds and runs the READMEs' programs as their readers would: outside the checkout, with claw from a Git URL.
//!
//! Each program is a package and a workspace of its own, so none can lend another a dependency or a feature.

mod package;
mod programs;

use std::{
    env::consts::EXE_SUFFIX,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context as _, Result, ensure};

use self::programs::{PROGRAMS, Program, Run};
use crate::cargo::{Cargo, run, stdout};

#[derive(clap::Args)]
pub(crate) struct Plan {
    /// The programs to check [default: all]
    programs: Vec<String>,
    /// Build in this folder and keep it, which makes the next run quick [default: a temporary one]
    #[arg(long, value_name = "FOLDER")]
    target_dir: Option<PathBuf>,
}

/// Where things are during one check.
struct Project<'a> {
    root: &'a Path,
    cargo: &'a Cargo,
    target: PathBuf,
}

pub(crate) fn check(root: &Path, cargo: &Cargo, plan: &Plan) -> Result<()> {
    let names: Vec<_> = PROGRAMS.iter().map(|program| program.name).collect();
    for name in &plan.programs {
        ensure!(
            names.contains(&name.as_str()),
            "there is no program `{name}`; there are {names:?}"
        );
    }
    let changes = stdout(Command::new("git").current_dir(root).args(["status", "--porcelain"]))?;
    if !changes.is_empty() {
        eprintln!("warning: the crates come from the last commit, without the changes made since");
    }

    let temporary = tempfile::tempdir()?;
    let target = plan.target_dir.clone().unwrap_or_else(|| temporary.path().join("target"));
    let project = Project { root, cargo, target: std::path::absolute(target)? };
    for program in PROGRAMS {
        if plan.programs.is_empty() || plan.programs.iter().any(|name| name == program.name) {
            let folder = temporary.path().join(program.name);
            project.check(program, &folder).with_context(|| program.source)?;
            eprintln!("{}: ok", program.name);
        }
    }
    Ok(())
}

impl Project<'_> {
    fn check(&self, program: &Program, folder: &Path) -> Result<()> {
        program.write(self.root, folder)?;
        // With the checkout's versions of other people's crates, the result does not depend on the day.
        fs::copy(self.root.join("Cargo.lock"), folder.join("Cargo.lock"))?;
        let mut build = self.cargo.command(if program.is_readme() { "build" } else { "test" });
        build.current_dir(folder).env("CARGO_TARGET_DIR", &self.target);
        run(build.env("CARGO_PROFILE_DEV_DEBUG", "false"))?;

        for (name, text) in program.files {
            package::write(&folder.join(name), text)?;
        }
        let binary = self.target.join(format!("debug/{}{EXE_SUFFIX}", program.name));
        program.runs.iter().try_for_each(|run| self.try_out(&binary, run, folder))
    }

    fn try_out(&self, binary: &Path, run: &Run, folder: &Path) -> Result<()> {
        let mut command = match run.stand_in {
            Some((package, example)) => {
                let mut command = Command::new(self.cargo.example(package, example)?);
                command.arg(binary);
                command
            }
            None => Command::new(binary),
        };
        // The environment is cleared so that no real key, proxy or config is used.
        command.args(run.arguments).current_dir(folder).env_clear().env("CLAW_HOME", folder);
        let printed = stdout(command.stdin(Stdio::null()).stderr(Stdio::inherit()))?;
        for words in run.prints {
            ensure!(
                printed.contains(words),
                "{:?} did not print `{words}`, but:\n{printed}",
                run.arguments
            );
        }
        Ok(())
    }
}
