//! Produces the published figures: those of the loads in `tests/tests/it/trial/bench/`, and two scores on labelled data.

mod recall;
mod replies;

use std::{
    env, fs,
    io::{Seek as _, Write as _},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context as _, Result, ensure};
use serde::de::DeserializeOwned;
use walkdir::WalkDir;

use crate::{
    cargo::{Cargo, stdout},
    python,
    trials::{Binary, run_ignored},
};

/// How the name of each load begins.
const LOADS: [&str; 7] = [
    "message",
    "tokens",
    "memory",
    "postgres",
    "cost_as_the_store_grows",
    "a_flooding_chat",
    "ten_thousand_chats",
];

/// What to measure.
#[derive(clap::Args)]
pub(crate) struct Plan {
    /// Run only the loads whose names start with this [default: all of message, tokens, memory, postgres, cost_as_the_store_grows, a_flooding_chat and ten_thousand_chats]
    #[arg(conflicts_with_all = ["recall", "replies"])]
    name: Option<String>,
    /// Score recall, in place of the loads, on each corpus under this folder
    #[arg(long, value_name = "FOLDER")]
    recall: Option<PathBuf>,
    /// The value of `memory.embeddings` while recall is scored, such as `local`
    #[arg(long, value_name = "MODEL", requires = "recall")]
    embeddings: Option<String>,
    /// Score reply links, in place of the loads, on each chat log in this folder
    #[arg(long, value_name = "FOLDER")]
    replies: Option<PathBuf>,
    #[command(flatten)]
    binary: Binary,
}

pub(crate) fn run(root: &Path, cargo: &Cargo, plan: &Plan) -> Result<()> {
    if let Some(folder) = &plan.recall {
        recall::score(folder, &plan.binary.path(cargo)?, plan.embeddings.as_deref())?;
    }
    if let Some(folder) = &plan.replies {
        replies::score(folder, &cargo.example("claw-binding", "replay")?)?;
    }
    if plan.recall.is_some() || plan.replies.is_some() {
        return Ok(());
    }
    let name = plan.name.as_deref().unwrap_or_default();
    let is_chosen = |load: &&str| load.starts_with(name) || name.starts_with(load);
    ensure!(
        LOADS.iter().any(is_chosen),
        "no load is called {name}; there are {}",
        LOADS.join(", ")
    );
    let mut test = cargo.command("test");
    if is_chosen(&"message") {
        let target = root.join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
        let python =
            python::install(&root.join("tests/relay/requirements.txt"), &target.join("relay"))?;
        test.env("CLAW_BENCH_PYTHON", python);
    }
    test.args(["--profile=driver", "--locked", "--package=claw-tests"]);
    run_ignored(&mut test, &format!("trial::bench::{name}"), &plan.binary.path(cargo)?)
}

/// Returns the files under `folder` whose names end in `ending`, sorted. There must be some.
fn find_files(folder: &Path, ending: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        if entry.file_name().to_string_lossy().ends_with(ending) {
            files.push(entry.into_path());
        }
    }
    ensure!(!files.is_empty(), "no file under {} ends in {ending}", folder.display());
    Ok(files)
}

fn read_json_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let read = || json_lines(&fs::read_to_string(path)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn json_lines<T: DeserializeOwned>(text: &str) -> Result<Vec<T>> {
    let values =
        serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter();
    Ok(values.collect::<Result<_, _>>()?)
}

/// Runs `command` with `lines` as its input, and returns what it printed.
fn answer(command: &mut Command, lines: impl Iterator<Item = String>) -> Result<String> {
    let mut input = tempfile::tempfile()?;
    input.write_all(lines.map(|line| line + "\n").collect::<String>().as_bytes())?;
    input.rewind()?;
    stdout(command.stdin(input).stderr(Stdio::inherit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_load_exists() {
        let root = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("..");
        let source = fs::read_to_string(root.join("tests/tests/it/trial/bench/mod.rs")).unwrap();
        for load in LOADS {
            assert!(
                source.contains(&format!("mod {load};")) || source.contains(&format!("fn {load}")),
                "{load}"
            );
        }
    }

    #[test]
    fn a_file_is_read_as_editors_save_it_and_a_bad_line_is_named() {
        assert_eq!(json_lines::<u8>("\u{feff}1\r\n\r\n2").unwrap(), [1, 2]);
        assert!(json_lines::<u8>("1\ntea\n").unwrap_err().to_string().contains("line 2"));
    }
}
