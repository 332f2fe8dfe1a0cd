//! The `schema` guard: YAML examples and the committed JSON Schema match the code.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context as _, Result};

use crate::{cargo::stdout, files};

pub(crate) const COMMITTED: &str = "docs/claw.schema.json";

/// Something that knows the config's keys: the real binary, or a stand-in in tests.
pub(crate) trait Checker {
    /// Returns the JSON Schema.
    fn schema(&self) -> Result<String>;

    /// Returns what is wrong with the keys in `file`, each as `FILE:LINE: ...`.
    fn problems(&self, file: &Path) -> Result<Vec<String>>;
}

/// The `claw` binary. Running it keeps the gateway out of xtask's own build.
pub(crate) struct Binary(pub(crate) PathBuf);

pub(crate) fn check(root: &Path, checker: &dyn Checker) -> Result<Vec<String>> {
    let mut violations = Vec::new();
    let committed = fs::read_to_string(root.join(COMMITTED)).unwrap_or_default();
    let parse = serde_json::from_str::<serde_json::Value>;
    if parse(&committed).ok() != Some(parse(&checker.schema()?)?) {
        violations.push(format!("{COMMITTED} is out of date; run `cargo xtask schema --write`"));
    }
    let scratch = tempfile::tempdir()?;
    let file = scratch.path().join("claw.yaml");
    for (path, text) in files::read_all(root)? {
        for example in examples(&path, &text) {
            fs::write(&file, example)?;
            let rename = |problem: String| {
                problem.replace(&*file.to_string_lossy(), &path.to_string_lossy())
            };
            violations.extend(checker.problems(&file)?.into_iter().map(rename));
        }
    }
    Ok(violations)
}

pub(crate) fn write(root: &Path, checker: &dyn Checker) -> Result<()> {
    let schema: serde_json::Value = serde_json::from_str(&checker.schema()?)?;
    fs::write(root.join(COMMITTED), format!("{schema:#}\n")).context(COMMITTED)
}

impl Checker for Binary {
    fn schema(&self) -> Result<String> {
        stdout(Command::new(&self.0).arg("schema").stderr(Stdio::inherit()))
    }

    fn problems(&self, file: &Path) -> Result<Vec<String>> {
        let mut check = Command::new(&self.0);
        let output = check.args(["check", "--keys-only", "--config"]).arg(file).output()?;
        if output.status.success() {
            return Ok(Vec::new());
        }
        let printed = [output.stdout, output.stderr].concat();
        Ok(vec![match String::from_utf8_lossy(&printed).trim() {
            "" => format!("{}: claw check failed: {}", file.display(), output.status),
            printed => printed.to_owned(),
        }])
    }
}

/// Returns the configs in a file, each padded with empty lines so that it keeps its line numbers.
fn examples(path: &Path, text: &str) -> Vec<String> {
    let extension = path.extension().unwrap_or_default();
    if extension == "yaml" || extension == "yml" {
        // Dot-files and dot-folders configure other tools, and so does a Compose file.
        let is_hidden = path.iter().any(|part| part.to_string_lossy().starts_with('.'));
        let is_foreign = is_hidden || path.ends_with("compose.yaml");
        return if is_foreign { Vec::new() } else { vec![text.to_owned()] };
    }
    let mut examples = Vec::new();
    let mut lines = text.lines().enumerate();
    while let Some((index, line)) = lines.next() {
        let Some(margin) = opening_fence(line) else { continue };
        let body = lines.by_ref().map(|(_, line)| line.strip_prefix(margin));
        let mut example = "\n".repeat(index + 1);
        for line in body.map(Option::unwrap_or_default) {
            if line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~") {
                break;
            }
            example.extend([line, "\n"]);
        }
        examples.push(example);
    }
    examples
}

/// If `line` opens a YAML block, returns what precedes the fence: indentation, a quote mark or a doc comment.
fn opening_fence(line: &str) -> Option<&str> {
    let (margin, info) = line.split_once("```").or_else(|| line.split_once("~~~"))?;
    let language = info.trim_start_matches(['`', '~', ' ']).split([' ', ',']).next()?;
    let is_yaml = ["yaml", "yml"].iter().any(|name| language.eq_ignore_ascii_case(name));
    (is_yaml && margin.chars().all(|c| " \t>/!".contains(c))).then_some(margin)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::plant;

    /// Takes one key, at the top level.
    struct OnlyGateway;

    impl Checker for OnlyGateway {
        fn schema(&self) -> Result<String> {
            Ok(r#"{"title": "new"}"#.into())
        }

        fn problems(&self, file: &Path) -> Result<Vec<String>> {
            let text = fs::read_to_string(file)?;
            let wrong = text.lines().zip(1..).filter(|(line, _)| !["", "gateway:"].contains(line));
            Ok(wrong.map(|(line, n)| format!("{}:{n}: {line}", file.display())).collect())
        }
    }

    #[test]
    fn a_wrong_key_is_caught_at_its_line_in_any_kind_of_example() {
        let root = plant(&[
            (".github/ci.yml", "jobs:"),
            ("claw.yaml", "gateway:\nin_file:"),
            ("docs/a.md", "```sh\nls\n```\n- x\n  ```yaml\n  gateway:\n\n  in_page:\n  ```\ntext"),
            ("src/lib.rs", "/// ```yaml\n/// in_comment:\n/// ```\nfn f() {}"),
        ]);
        write(root.path(), &OnlyGateway).unwrap();
        assert_eq!(
            check(root.path(), &OnlyGateway).unwrap(),
            ["claw.yaml:2: in_file:", "docs/a.md:8: in_page:", "src/lib.rs:2: in_comment:"]
        );
    }

    #[test]
    fn a_stale_schema_is_caught_until_it_is_written() {
        let root = plant(&[(COMMITTED, r#"{"title": "old"}"#)]);
        assert!(check(root.path(), &OnlyGateway).unwrap()[0].contains("out of date"));
        write(root.path(), &OnlyGateway).unwrap();
        assert!(check(root.path(), &OnlyGateway).unwrap().is_empty());
    }
}
