//! Finds the skills of a workspace. One that cannot be used is skipped, and reported.

use std::{
    collections::VecDeque,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use cap_std::{fs::Dir, time::SystemTime};

use super::{WorkspaceProblem, explain, front_matter, read_text};

const SKILLS: &str = "skills";
const SKILL_FILE: &str = "SKILL.md";
/// The most bytes in any file of a skill that is read as text.
pub(super) const MAX_FILE_BYTES: u64 = 1 << 20;
/// The most skills of one agent.
const MAX_SKILLS: usize = 100;
/// How many levels below `skills/` a skill's folder may be, as in a copy of a whole repository.
const MAX_DEPTH: usize = 4;
/// The most folders that are searched.
const MAX_FOLDERS: usize = 1000;
/// The most characters of one description. The format allows 1,024, and some published skills have a few more.
const MAX_DESCRIPTION_CHARS: usize = 2048;
/// The most bytes of all descriptions together, which go with every request.
const MAX_SUMMARIES_BYTES: usize = 32 << 10;

#[derive(Clone)]
pub(crate) struct Skill {
    /// The name of its folder.
    pub(crate) name: String,
    /// Its description, shortened if the prompt has no room for all of them.
    pub(crate) summary: String,
    /// Its folder, relative to the workspace.
    pub(crate) folder: PathBuf,
    /// Its `SKILL.md`, relative to the workspace.
    pub(crate) file: PathBuf,
    description: String,
    /// The size and modification time of the file when it was read. It is not read again until they change.
    file_version: (u64, SystemTime),
}

/// What one folder holds.
#[derive(Default)]
struct Contents {
    skill_file: Option<PathBuf>,
    folders: Vec<PathBuf>,
    /// Files that look like skills, but were not unpacked into a folder.
    loose_files: Vec<PathBuf>,
}

/// Returns the usable skills in the order of their names, and adds the rest to `problems`.
pub(super) fn find(
    workspace: &Dir,
    earlier: &[Skill],
    problems: &mut Vec<WorkspaceProblem>,
) -> Vec<Skill> {
    let mut skills = Vec::<Skill>::new();
    for file in skill_files(workspace, problems) {
        let name = folder_name(&file);
        let loaded = match skills.iter().find(|skill| skill.name == name) {
            Some(other) => Err(format!("{} has the same name", other.folder.display())),
            None if skills.len() == MAX_SKILLS => {
                Err(format!("an agent may have at most {MAX_SKILLS} skills"))
            }
            None => load(workspace, &file, earlier),
        };
        match loaded {
            Ok(skill) => skills.push(skill),
            Err(cause) => problems.push(skipped(file, &cause)),
        }
    }
    skills.sort_by(|a, b| a.name.cmp(&b.name));
    summarise(&mut skills, problems);
    skills
}

/// Returns each `SKILL.md`, nearest to `skills/` first. A skill's own folder is not searched further.
fn skill_files(workspace: &Dir, problems: &mut Vec<WorkspaceProblem>) -> Vec<PathBuf> {
    let top = match contents(workspace, SKILLS.as_ref()) {
        Ok(top) => top,
        Err(error) => {
            let is_link = workspace.symlink_metadata(SKILLS).is_ok_and(|found| found.is_symlink());
            if is_link || !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) {
                let message = format!("all skills are skipped: {}", explain(&error));
                problems.push(WorkspaceProblem::unusable(SKILLS, message));
            }
            return Vec::new();
        }
    };
    for loose_file in top.skill_file.into_iter().chain(top.loose_files) {
        let message = "this is not read, since a skill must be a folder with a SKILL.md in it";
        problems.push(WorkspaceProblem::warning(loose_file, message));
    }

    let mut files = Vec::new();
    let mut unreadable = Vec::new();
    let mut waiting = VecDeque::from(top.folders.clone());
    for _ in 0..MAX_FOLDERS {
        let Some(folder) = waiting.pop_front() else { break };
        match contents(workspace, &folder) {
            Ok(Contents { skill_file: Some(file), .. }) => files.push(file),
            Ok(found) if folder.components().count() <= MAX_DEPTH => waiting.extend(found.folders),
            Ok(_) => {}
            // This was a link to a file.
            Err(error) if error.kind() == ErrorKind::NotADirectory => {}
            Err(error) => {
                problems.push(skipped(&folder, &explain(&error)));
                unreadable.push(folder);
            }
        }
    }
    if !waiting.is_empty() {
        let message = format!("only its first {MAX_FOLDERS} folders are searched for skills");
        problems.push(WorkspaceProblem::unusable(SKILLS, message));
        return files;
    }
    for folder in top.folders {
        if !files.iter().chain(&unreadable).any(|path| path.starts_with(&folder)) {
            problems.push(WorkspaceProblem::warning(folder, "this has no SKILL.md"));
        }
    }
    files
}

fn contents(workspace: &Dir, folder: &Path) -> io::Result<Contents> {
    let mut contents = Contents::default();
    for entry in workspace.read_dir(folder)? {
        let entry = entry?;
        let path = folder.join(entry.file_name());
        let name = entry.file_name().to_string_lossy().into_owned();
        let kind = entry.file_type()?;
        if name.starts_with('.') || matches!(name.as_str(), "node_modules" | "__MACOSX") {
            continue;
        }
        if name.eq_ignore_ascii_case(SKILL_FILE) {
            if name == SKILL_FILE || contents.skill_file.is_none() {
                contents.skill_file = Some(path);
            }
        } else if kind.is_dir() || kind.is_symlink() {
            contents.folders.push(path);
        } else if is_loose_skill(&name) {
            contents.loose_files.push(path);
        }
    }
    contents.folders.sort();
    contents.loose_files.sort();
    Ok(contents)
}

/// Returns whether a file looks like a skill that is not in a folder of its own.
///
/// Markdown files with capitalised names, such as `README.md`, come with a repository and are not skills.
fn is_loose_skill(name: &str) -> bool {
    match name.rsplit_once('.') {
        Some((stem, "md")) => !stem.starts_with(|c: char| c.is_ascii_uppercase()),
        Some((_, extension)) => matches!(extension, "zip" | "skill"),
        None => false,
    }
}

/// Reads the skill whose `SKILL.md` is `file`, or reuses it from `earlier` if the file has not changed.
fn load(workspace: &Dir, file: &Path, earlier: &[Skill]) -> Result<Skill, String> {
    let metadata = workspace.metadata(file).map_err(|error| explain(&error))?;
    let file_version = (metadata.len(), metadata.modified().map_err(|error| explain(&error))?);
    if let Some(skill) =
        earlier.iter().find(|skill| skill.file == file && skill.file_version == file_version)
    {
        return Ok(skill.clone());
    }
    if file.to_str().is_none_or(|path| path.contains(char::is_control)) {
        return Err("the name of its folder is not printable UTF-8".into());
    }
    let text = read_text(workspace, file, MAX_FILE_BYTES).map_err(|error| explain(&error))?;
    if text.trim().is_empty() {
        return Err("the file is empty".into());
    }
    let description = front_matter::description(&text)?;
    let description = match description.char_indices().nth(MAX_DESCRIPTION_CHARS) {
        Some((end, _)) => shorten(&description, end),
        None => description,
    };
    Ok(Skill {
        name: folder_name(file),
        summary: String::new(),
        folder: file.parent().unwrap_or(file).to_owned(),
        file: file.to_owned(),
        description,
        file_version,
    })
}

/// Fills in the summaries. If the descriptions do not all fit, the short ones stay whole and the long ones share the rest equally.
fn summarise(skills: &mut [Skill], problems: &mut Vec<WorkspaceProblem>) {
    let mut by_length: Vec<_> = skills.iter_mut().collect();
    by_length.sort_by_key(|skill| skill.description.len());
    let count = by_length.len();
    let mut room = MAX_SUMMARIES_BYTES;
    let mut shortened = 0;
    for (index, skill) in by_length.into_iter().enumerate() {
        let share = room / (count - index);
        if skill.description.len() <= share {
            skill.summary.clone_from(&skill.description);
        } else {
            skill.summary = shorten(&skill.description, share - '…'.len_utf8());
            shortened += 1;
        }
        room -= skill.summary.len();
    }
    if shortened > 0 {
        let message = format!(
            "the descriptions have over {MAX_SUMMARIES_BYTES} bytes together, so {shortened} of them are shortened"
        );
        problems.push(WorkspaceProblem::warning(SKILLS, message));
    }
}

fn shorten(text: &str, bytes: usize) -> String {
    let (start, _) = text.split_at(text.floor_char_boundary(bytes));
    format!("{start}…")
}

fn folder_name(file: &Path) -> String {
    let name = file.parent().and_then(Path::file_name).unwrap_or_default();
    name.to_string_lossy().into_owned()
}

fn skipped(path: impl Into<PathBuf>, cause: &str) -> WorkspaceProblem {
    WorkspaceProblem::unusable(path, format!("this skill is skipped: {cause}"))
}
