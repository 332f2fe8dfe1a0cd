//! The pictures in a workspace's `stickers/` folder, which the agent sends by name.

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use cap_std::fs::Dir;
use claw_protocol::{Media, MediaKind, MediaSource};

use super::{MAX_FILE_BYTES, Workspace, WorkspaceProblem, explain};

const FOLDER: &str = "stickers";
const EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];
/// Files that Windows puts in a folder of pictures.
const SYSTEM_FILES: [&str; 2] = ["thumbs.db", "desktop.ini"];
/// Every prompt lists the names, so there are at most this many, of at most so many characters.
const MAX_STICKERS: usize = 100;
const MAX_NAME_CHARS: usize = 40;

pub(crate) struct Sticker {
    /// The name of its file, without the extension.
    pub(crate) name: String,
    file: String,
}

impl Workspace {
    /// Returns `sticker` as it is sent.
    pub(crate) fn sticker(&self, sticker: &Sticker) -> Media {
        let path = Path::new(FOLDER).join(&sticker.file);
        let source = MediaSource::File { root: self.root.clone(), path };
        Media::new(MediaKind::Image, &sticker.file, source).with_is_sticker(true)
    }
}

/// Returns the usable stickers, sorted by name, and adds a problem for each other file.
pub(super) fn find(workspace: &Dir, problems: &mut Vec<WorkspaceProblem>) -> Vec<Sticker> {
    let files = match list(workspace) {
        Ok(files) => files,
        Err(error) if error.kind() == ErrorKind::NotFound => return Vec::new(),
        Err(error) => {
            let message = format!("no sticker can be sent: {}", explain(&error));
            problems.push(WorkspaceProblem::unusable(FOLDER, message));
            return Vec::new();
        }
    };
    let mut stickers = Vec::<Sticker>::new();
    for file in files {
        if stickers.len() == MAX_STICKERS {
            let message = format!("only the first {MAX_STICKERS} stickers by name are offered");
            problems.push(WorkspaceProblem::warning(FOLDER, message));
            break;
        }
        let path = Path::new(FOLDER).join(&file);
        match read(workspace, &path, &stickers) {
            Ok(sticker) => stickers.push(sticker),
            Err(why) => {
                problems.push(WorkspaceProblem::warning(path, format!("this is no sticker: {why}")))
            }
        }
    }
    stickers
}

/// Returns the names in the folder, sorted, without those that the system has put there.
fn list(workspace: &Dir) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in workspace.read_dir(FOLDER)? {
        let file = entry?.file_name();
        let name = file.to_string_lossy().to_lowercase();
        if !name.starts_with('.') && !SYSTEM_FILES.contains(&name.as_str()) {
            files.push(file.into());
        }
    }
    files.sort();
    Ok(files)
}

/// Returns the sticker at `path`, or why there is none.
fn read(workspace: &Dir, path: &Path, earlier: &[Sticker]) -> Result<Sticker, String> {
    let metadata = workspace.metadata(path).map_err(|error| explain(&error))?;
    if !metadata.is_file() {
        return Err(format!("only files directly in {FOLDER}/ count"));
    }
    let file = path.file_name().and_then(|name| name.to_str()).ok_or("its name is not Unicode")?;
    let (name, extension) = file.rsplit_once('.').unwrap_or((file, ""));
    let name = name.trim();
    if !EXTENSIONS.contains(&extension.to_lowercase().as_str()) {
        return Err(format!("its name must end in one of {}", EXTENSIONS.join(", ")));
    }
    if !(1..=MAX_FILE_BYTES).contains(&metadata.len()) {
        return Err(format!("it must have from 1 to {MAX_FILE_BYTES} bytes"));
    }
    if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) {
        return Err(format!("its name must have from 1 to {MAX_NAME_CHARS} characters"));
    }
    if let Some(other) = earlier.iter().find(|other| other.name == name) {
        return Err(format!("{} has the same name", other.file));
    }
    Ok(Sticker { name: name.to_owned(), file: file.to_owned() })
}
