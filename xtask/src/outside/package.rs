//! Writes a program's package into a folder, as someone who follows the docs would.

use std::{fs, path::Path, process::Command};

use anyhow::{Context as _, Result, ensure};
use regex_lite::Regex;

use super::programs::Program;
use crate::{cargo::stdout, files};

/// What the docs write for the URL of the reader's clone.
const PLACEHOLDER_URL: &str = "file:///path/to/claw";

impl Program {
    pub(super) fn is_readme(&self) -> bool {
        self.source.ends_with(".md")
    }

    /// Writes the package into the empty `folder`. Its crates come from the Git repository at `root`.
    pub(super) fn write(&self, root: &Path, folder: &Path) -> Result<()> {
        if self.is_readme() {
            self.write_from_readme(root, folder)?;
        } else {
            for (path, text) in files::read_all(&root.join(self.source))? {
                write(&folder.join(path), &text)?;
            }
        }
        let path = folder.join("Cargo.toml");
        // This is the one change that a crate's manifest asks of its copy.
        let sibling = Regex::new(r#"path = "\.\./[^"]*""#)?;
        let manifest = fs::read_to_string(&path)?;
        let manifest = sibling.replace_all(&manifest, format!("git = \"{PLACEHOLDER_URL}\""));
        ensure!(manifest.contains(PLACEHOLDER_URL), "no dependency has the URL {PLACEHOLDER_URL}");
        write(&path, &manifest.replace(PLACEHOLDER_URL, &format!("file://{}", root.display())))
    }

    fn write_from_readme(&self, root: &Path, folder: &Path) -> Result<()> {
        let readme = fs::read_to_string(root.join(self.source))?;
        let dependencies = block(&readme, "toml")?;
        let package = format!("[package]\nname = \"{}\"\nedition = \"2024\"\n", self.name);
        write(&folder.join("Cargo.toml"), &format!("{package}\n{dependencies}"))?;

        let code = block(&readme, "rust")?;
        let lines = code.lines().count();
        let limit = self.max_lines.unwrap_or(usize::MAX);
        ensure!(lines <= limit, "the program has {lines} lines, and may have {limit}");
        write(&folder.join("src/main.rs"), &code)?;

        // An empty config stands for rustfmt's defaults. A line that rustdoc would hide does not parse.
        write(&folder.join("rustfmt.toml"), "")?;
        let mut rustfmt = Command::new("rustfmt");
        rustfmt.current_dir(folder).args([
            "--edition=2024",
            "--emit=stdout",
            "--quiet",
            "src/main.rs",
        ]);
        let formatted = stdout(&mut rustfmt)?;
        ensure!(formatted == code, "rustfmt, with its default settings, writes this:\n{formatted}");
        eprintln!("{}: {lines} lines", self.name);
        Ok(())
    }
}

/// Returns the first fenced block of `markdown` that is in `language`.
fn block(markdown: &str, language: &str) -> Result<String> {
    let opening = format!("```{language}");
    let mut lines = markdown.lines();
    lines
        .find(|line| line.starts_with(&opening))
        .with_context(|| format!("no {language} block"))?;
    Ok(lines.take_while(|line| *line != "```").flat_map(|line| [line, "\n"]).collect())
}

pub(super) fn write(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().context("a file needs a folder")?)?;
    fs::write(path, text).with_context(|| path.display().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{files::plant, outside::programs::PROGRAMS};

    const DEPENDENCIES: &str = "[dependencies]\nclaw-llm = { git = \"file:///path/to/claw\" }\n";

    fn program(source: &'static str) -> Program {
        Program { name: "mine", source, max_lines: Some(3), files: &[], runs: &[] }
    }

    /// Returns why a README with this program is refused, or an empty text.
    fn refusal(code: &str) -> String {
        let readme = format!("```toml\n{DEPENDENCIES}```\n\n```rust,no_run\n{code}\n```\n");
        let root = plant(&[("README.md", &readme)]);
        let result = program("README.md").write(root.path(), &root.path().join("out"));
        result.err().map(|error| error.to_string()).unwrap_or_default()
    }

    #[test]
    fn a_program_must_be_short_whole_and_formatted() {
        assert_eq!(refusal("fn main() {\n    run();\n}"), "");
        assert!(refusal("fn main() {\n    a();\n    b();\n}").contains("has 4 lines"));
        assert!(refusal("fn main() { a(); b(); }").contains("default settings"));
        assert!(refusal("# use std::fs;\nfn main() {}").contains("failed"));
    }

    #[test]
    fn a_crate_is_copied_and_pointed_at_the_checkout() {
        let root = plant(&[
            ("mine/Cargo.toml", "claw-llm = { path = \"../claw-llm\" }"),
            ("mine/src/lib.rs", "//! Mine."),
        ]);
        let copy = root.path().join("out");
        program("mine").write(root.path(), &copy).unwrap();
        assert_eq!(fs::read_to_string(copy.join("src/lib.rs")).unwrap(), "//! Mine.");
        let manifest = fs::read_to_string(copy.join("Cargo.toml")).unwrap();
        assert!(manifest.contains(&format!("\"file://{}\"", root.path().display())), "{manifest}");
    }

    #[test]
    fn the_real_programs_keep_to_their_limits() {
        let root = Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("..");
        for program in PROGRAMS {
            let result = program.write(&root, tempfile::tempdir().unwrap().path());
            assert!(result.is_ok(), "{}: {result:?}", program.source);
        }
    }
}
