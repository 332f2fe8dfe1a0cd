//! Reads what a skill keeps in its folder, for anyone who may use the skill.

use std::{
    io,
    path::{Component, Path},
};

use cap_std::fs::Dir;

use super::{read_text, skills::MAX_FILE_BYTES};

/// The most names in the listing of a folder.
const MAX_ENTRIES: usize = 1000;

/// Returns the text of the file, or the names in the folder, that `path` names inside `skill`.
pub(super) fn read(skill: &Dir, path: &Path) -> io::Result<String> {
    // The handle keeps links inside the folder. Hidden files, such as `.env`, often hold keys.
    let is_allowed = |part| match part {
        Component::CurDir => true,
        Component::Normal(name) => !name.to_string_lossy().starts_with('.'),
        _ => false,
    };
    if !path.components().all(is_allowed) {
        return Err(io::Error::other("it is hidden, or outside the skill's folder"));
    }
    if !skill.metadata(path)?.is_dir() {
        return read_text(skill, path, MAX_FILE_BYTES);
    }
    let mut names = Vec::new();
    for entry in skill.read_dir(path)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') {
            continue;
        }
        if names.len() == MAX_ENTRIES {
            names.sort();
            return Ok(format!("{}\n[Only {MAX_ENTRIES} entries are shown.]", names.join("\n")));
        }
        names.push(if entry.file_type()?.is_dir() { name + "/" } else { name });
    }
    names.sort();
    Ok(names.join("\n"))
}
