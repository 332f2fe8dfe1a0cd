//! Confines a path that a model wrote to one folder of the workspace.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, File, OpenOptions},
};
use claw_protocol::tool::ToolError;

const FILES: &str = "files";
const SKILLS: &str = "skills";
const OUTSIDE: &str = "is outside your folder";

/// A path inside `files/` or `skills/`.
pub(super) struct ConfinedPath {
    /// The handle through which the path is opened. Neither `..` nor a symbolic link can lead out of it.
    pub(super) root: Dir,
    /// The path, relative to `root`.
    pub(super) path: PathBuf,
    /// The path as the model wrote it.
    shown: String,
}

impl ConfinedPath {
    /// Resolves a path that is to be read.
    pub(super) fn readable(workspace: &Path, path: &str) -> Result<Self, ToolError> {
        let (folder, inner) = split(workspace, path)?;
        Self::new(&workspace.join(folder), inner, path)
    }

    /// Resolves a path that is to be written, which `skills/` never is.
    pub(super) fn writable(workspace: &Path, path: &str) -> Result<Self, ToolError> {
        match split(workspace, path)? {
            (SKILLS, _) => Err(ToolError::new("skills/ is read-only")),
            (folder, inner) => Self::new(&workspace.join(folder), inner, path),
        }
    }

    /// Opens a regular file for reading, and returns it with its size.
    pub(super) fn open(&self) -> Result<(File, u64), ToolError> {
        let mut options = OpenOptions::new();
        // Opening a FIFO would otherwise wait for a writer.
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
        options.read(true);
        let file =
            self.root.open_with(&self.path, &options).map_err(|error| self.io_error(error))?;
        match file.metadata().map_err(|error| self.io_error(error))? {
            metadata if metadata.is_file() => Ok((file, metadata.len())),
            metadata if metadata.is_dir() => Err(self.error("is a folder; use list_directory")),
            _ => Err(self.error("is not a regular file")),
        }
    }

    /// Returns an error that starts with the path as the model wrote it.
    pub(super) fn error(&self, problem: impl std::fmt::Display) -> ToolError {
        ToolError::new(format!("{}: {problem}", self.shown))
    }

    /// Puts `error` into words that help the model.
    pub(super) fn io_error(&self, error: io::Error) -> ToolError {
        match error.kind() {
            io::ErrorKind::NotFound => self.error("no such file or folder"),
            // When cap-std refuses a path that leads outside, the error has no code from the system.
            io::ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
                self.error(OUTSIDE)
            }
            _ => self.error(error),
        }
    }

    fn new(root: &Path, path: PathBuf, shown: &str) -> Result<Self, ToolError> {
        let open = || Dir::open_ambient_dir(root, ambient_authority());
        let root = open()
            .or_else(|_| fs::create_dir_all(root).and_then(|()| open()))
            .map_err(|error| ToolError::new(format!("your folder cannot be opened: {error}")))?;
        let path = if path.as_os_str().is_empty() { ".".into() } else { path };
        Ok(Self { root, path, shown: shown.into() })
    }
}

/// Splits `path` into the workspace folder that it means, and the path inside that folder.
///
/// This only chooses which handle to open. It is the handle that keeps the path from leading outside.
fn split(workspace: &Path, path: &str) -> Result<(&'static str, PathBuf), ToolError> {
    let given: PathBuf =
        Path::new(path).components().filter(|part| *part != Component::CurDir).collect();
    let within = |base: &Path| given.strip_prefix(base).ok().map(Path::to_owned);
    if given.is_relative() {
        // A command sees the skills at `../skills`, so a model may write either.
        let skill = within(SKILLS.as_ref()).or_else(|| within(&Path::new("..").join(SKILLS)));
        return Ok(skill.map_or((FILES, given), |rest| (SKILLS, rest)));
    }
    let inside = |folder| {
        let base = workspace.join(folder);
        let rest = within(&base).or_else(|| within(&base.canonicalize().ok()?))?;
        Some((folder, rest))
    };
    inside(FILES)
        .or_else(|| inside(SKILLS))
        .ok_or_else(|| ToolError::new(format!("{path}: {OUTSIDE}")))
}
