//! What the operator has written about an agent: its persona, its skills and its stickers.

use std::{
    io::{self, ErrorKind},
    path::Path,
};

use super::{
    FOLDERS, Skill, Sticker, WorkspaceProblem, explain, open, read_text, skills, stickers,
};
use crate::config::AgentConfig;

/// The files that make up the persona, in order.
const PERSONA_FILES: [&str; 2] = ["persona/base.md", "persona/profile.md"];
/// The most bytes in one of them.
const MAX_PERSONA_BYTES: u64 = 64 << 10;
/// The most problems that the journal names for one turn.
const MAX_NOTED_PROBLEMS: usize = 5;

/// An agent's persona and skills, as they were last read from its workspace.
#[derive(Default)]
pub(crate) struct Character {
    pub(crate) persona: String,
    /// The usable skills, sorted by name.
    pub(crate) skills: Vec<Skill>,
    /// The usable stickers, sorted by name.
    pub(crate) stickers: Vec<Sticker>,
    pub(super) problems: Vec<WorkspaceProblem>,
    /// The text of each of [`PERSONA_FILES`] when it could last be read.
    persona_texts: [String; 2],
}

impl Character {
    /// Reads the workspace, reusing `earlier` for files that are unchanged or unreadable. It fails only if `root` cannot be opened.
    pub(super) fn read(root: &Path, earlier: &Self) -> io::Result<Self> {
        let workspace = open(root)?;
        let mut problems = Vec::new();
        for folder in FOLDERS {
            if root.join(folder).metadata().is_ok_and(|found| !found.is_dir()) {
                problems.push(WorkspaceProblem::unusable(folder, "must be a folder"));
            }
        }

        let mut persona_texts = earlier.persona_texts.clone();
        for (path, text) in PERSONA_FILES.into_iter().zip(&mut persona_texts) {
            match read_text(&workspace, path.as_ref(), MAX_PERSONA_BYTES) {
                Ok(read) => *text = read.trim().to_owned(),
                Err(error) if is_absent(&workspace, path, &error) => text.clear(),
                Err(error) => {
                    let effect =
                        if text.is_empty() { "left out" } else { "used as it was last read" };
                    let message = format!("this persona file is {effect}: {}", explain(&error));
                    problems.push(WorkspaceProblem::unusable(path, message));
                }
            }
        }
        let persona = persona_texts.join("\n\n").trim().to_owned();
        let skills = skills::find(&workspace, &earlier.skills, &mut problems);
        let stickers = stickers::find(&workspace, &mut problems);
        Ok(Self { persona, skills, stickers, problems, persona_texts })
    }

    /// Returns who `agent` is, as its system prompt begins.
    pub(crate) fn identity(&self, agent: &AgentConfig) -> String {
        let persona = &self.persona;
        match (&agent.name, persona.is_empty()) {
            (Some(name), true) => format!("You are {name}, a helpful assistant."),
            (Some(name), false) => format!("You are {name}.\n\n{persona}"),
            (None, true) => "You are a helpful assistant.".into(),
            (None, false) => persona.clone(),
        }
    }

    /// Returns notes for `claw why` on the parts of the workspace that a turn could not use.
    pub(crate) fn notes(&self) -> Vec<String> {
        let mut unusable = self.problems.iter().filter(|problem| problem.is_unusable);
        let mut notes: Vec<_> =
            unusable.by_ref().take(MAX_NOTED_PROBLEMS).map(ToString::to_string).collect();
        let more = unusable.count();
        if more > 0 {
            notes.push(format!("the workspace has {more} more problems; run `claw check`"));
        }
        notes
    }
}

/// Returns whether `error` means that the file does not exist, rather than that it is a broken link.
fn is_absent(workspace: &cap_std::fs::Dir, path: &str, error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        && workspace.symlink_metadata(path).is_err()
}
