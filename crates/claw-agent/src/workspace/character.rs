//! What the operator has written about an agent: its persona and its skills.

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use cap_std::fs::Dir;

use super::{at, open, read_text};

/// The most bytes in one persona or skill file.
pub(super) const MAX_FILE_BYTES: u64 = 64 << 10;
/// The most skills of one agent, and the most characters of each one's summary.
const MAX_SKILLS: usize = 100;
const MAX_SUMMARY_CHARS: usize = 300;

pub(crate) struct Character {
    pub(crate) persona: String,
    /// In the order of their names.
    pub(crate) skills: Vec<Skill>,
}

pub(crate) struct Skill {
    /// The name of its folder.
    pub(crate) name: String,
    pub(crate) summary: String,
}

impl Character {
    pub(super) fn read(root: &Path) -> io::Result<Self> {
        let dir = open(root).map_err(at(root))?;
        let read =
            |path: &Path| read_text(&dir, path, MAX_FILE_BYTES).map_err(at(&root.join(path)));
        let persona = [read("persona/base.md".as_ref())?, read("persona/profile.md".as_ref())?]
            .join("\n\n")
            .trim()
            .to_owned();
        let mut skills = Vec::new();
        for name in skill_folders(&dir).map_err(at(&root.join("skills")))? {
            let mut skill = Skill { name, summary: String::new() };
            let text = read(&skill.path())?;
            if !text.is_empty() {
                skill.summary = summary(&text);
                skills.push(skill);
            }
        }
        Ok(Self { persona, skills })
    }
}

impl Skill {
    /// Returns its file, relative to the workspace.
    pub(super) fn path(&self) -> PathBuf {
        ["skills", &self.name, "SKILL.md"].iter().collect()
    }
}

fn skill_folders(workspace: &Dir) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    match workspace.read_dir("skills") {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        entries => {
            for entry in entries? {
                let entry = entry?;
                let name = entry.file_name().to_string_lossy().into_owned();
                if !entry.file_type()?.is_file() && !name.starts_with('.') {
                    names.push(name);
                }
            }
        }
    }
    if names.len() > MAX_SKILLS {
        return Err(io::Error::other(format!("there are more than {MAX_SKILLS} skills")));
    }
    names.sort();
    Ok(names)
}

/// Returns the `description` of the front matter, or else the first paragraph that is no heading.
fn summary(text: &str) -> String {
    let (front, body) =
        text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---")).unwrap_or(("", text));
    let mut lines = front.lines().skip_while(|line| !line.starts_with("description:"));
    let described = lines.next().and_then(|line| line.strip_prefix("description:")).map(|first| {
        // A value may go on in indented lines, as it always does after `>` or `|`.
        let first = Some(first.trim()).filter(|first| !first.starts_with(['>', '|']));
        first
            .into_iter()
            .chain(lines.take_while(|line| line.is_empty() || line.starts_with(' ')))
            .collect::<Vec<_>>()
    });
    let is_prose = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
    let lines = described.unwrap_or_else(|| {
        body.lines().skip_while(|line| !is_prose(line)).take_while(is_prose).collect()
    });
    let words = lines.iter().flat_map(|line| line.split_whitespace()).collect::<Vec<_>>().join(" ");
    let unquoted =
        ['"', '\''].iter().find_map(|quote| words.strip_prefix(*quote)?.strip_suffix(*quote));
    match unquoted.unwrap_or(&words) {
        words if words.chars().count() > MAX_SUMMARY_CHARS => {
            format!("{words:.*}…", MAX_SUMMARY_CHARS - 1)
        }
        words => words.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_is_found_however_it_is_written() {
        for text in [
            "---\nname: x\ndescription: Ship it: safely\n---\nBody",
            "---\ndescription: \"Ship it: safely\"\nname: x\n---\nBody",
            "---\ndescription: >-\n  Ship it:\n  safely\nname: x\n---\nBody",
            "---\nname: x\n---\n\n# Title\nShip it: safely",
            "# Title\n\nShip it:\nsafely\n\nBody",
        ] {
            assert_eq!(summary(text), "Ship it: safely", "{text}");
        }
    }

    #[test]
    fn a_long_summary_ends_in_a_mark() {
        assert_eq!(summary(&"字".repeat(MAX_SUMMARY_CHARS)), "字".repeat(300));
        assert_eq!(summary(&"字".repeat(MAX_SUMMARY_CHARS + 1)), "字".repeat(299) + "…");
    }
}
