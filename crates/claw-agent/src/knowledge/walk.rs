//! Lists the files of a knowledge folder.

use std::{
    io,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use walkdir::{DirEntry, WalkDir};

use super::{Folder, KnowledgeError};

/// A file, or something else in the folder that cannot be indexed.
pub(super) struct Listed {
    /// Its path within the folder, with `/` between its parts.
    pub(super) name: String,
    pub(super) path: PathBuf,
    /// Its size and the time of its last change, or why it is not read.
    pub(super) stamp: Result<String, String>,
}

/// Lists `root`, in the order of names. It blocks the thread.
pub(super) fn list(root: &Path) -> Result<Vec<Listed>, KnowledgeError> {
    // This also fails for a file that is named as a folder.
    root.read_dir().map_err(KnowledgeError::Folder)?;
    let entries = WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
    let mut listed = Vec::new();
    for entry in entries.filter_entry(|entry| !is_clutter(entry)) {
        let (path, stamp) = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => {
                (entry.path().to_owned(), stamp(&entry).map_err(|error| error.to_string()))
            }
            Err(error) => (error.path().unwrap_or(root).to_owned(), Err(error.to_string())),
        };
        if listed.len() == Folder::MAX_FILES {
            return Err(KnowledgeError::TooManyFiles);
        }
        let parts =
            path.strip_prefix(root).unwrap_or(&path).iter().map(|part| part.to_string_lossy());
        listed.push(Listed { name: parts.collect::<Vec<_>>().join("/"), path, stamp });
    }
    Ok(listed)
}

/// Returns whether `entry` is hidden, or is something that programs leave beside documents.
fn is_clutter(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    name.starts_with('.')
        || name.starts_with("~$")
        || name.ends_with('~')
        || matches!(
            &*name,
            "node_modules" | "__pycache__" | "__MACOSX" | "Thumbs.db" | "desktop.ini"
        )
}

fn stamp(entry: &DirEntry) -> io::Result<String> {
    // Everyone who can talk to the agent can read the folder, and a link could lead anywhere.
    if entry.file_type().is_symlink() {
        return Err(io::Error::other("it is a link, and links are not followed"));
    }
    if !entry.file_type().is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let metadata = entry.metadata()?;
    let changed = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
    Ok(format!("{} {}", metadata.len(), changed.as_nanos()))
}
