//! Confines a path that a model wrote to one folder of the workspace.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use cap_fs_ext::{DirExt as _, FollowSymlinks, OpenOptionsFollowExt as _};
use cap_std::{
    ambient_authority,
    fs::{Dir, DirEntry, File, OpenOptions},
};
use claw_protocol::tool::{Caller, ToolError};

use super::walk::{ChatView, MissingFolders};
use crate::received;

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
    /// It is set if other chats' files are hidden. Then `path` is a single name, whose links are already resolved.
    view: Option<ChatView>,
}

impl ConfinedPath {
    /// Resolves a path that is to be read.
    pub(super) fn readable(caller: &Caller, path: &str) -> Result<Self, ToolError> {
        let (folder, inner) = split(&caller.workspace, path)?;
        Self::new(caller, folder, inner, path, MissingFolders::Fail)
    }

    /// Resolves the path of an existing file that is to be changed.
    pub(super) fn writable(caller: &Caller, path: &str) -> Result<Self, ToolError> {
        Self::for_writing(caller, path, MissingFolders::Fail)
    }

    /// Resolves a path that is to be written, and whose folders may not exist yet.
    pub(super) fn creatable(caller: &Caller, path: &str) -> Result<Self, ToolError> {
        Self::for_writing(caller, path, MissingFolders::Create)
    }

    /// Returns whether `path` may still hold links that are to be followed.
    ///
    /// If not, a link there was made after the path was checked, and could lead to another chat's files.
    pub(super) fn follows_links(&self) -> bool {
        self.view.is_none()
    }

    /// Opens a regular file for reading, and returns it with its size.
    pub(super) fn open(&self) -> Result<(File, u64), ToolError> {
        let follow = if self.follows_links() { FollowSymlinks::Yes } else { FollowSymlinks::No };
        let file =
            open_file(&self.root, &self.path, follow).map_err(|error| self.io_error(error))?;
        match file.metadata().map_err(|error| self.io_error(error))? {
            metadata if metadata.is_file() => Ok((file, metadata.len())),
            metadata if metadata.is_dir() => Err(self.error("is a folder; use list_directory")),
            _ => Err(self.error("is not a regular file")),
        }
    }

    /// Opens the path as a folder.
    pub(super) fn open_folder(&self) -> io::Result<Dir> {
        if self.follows_links() {
            self.root.open_dir(&self.path)
        } else {
            self.root.open_dir_nofollow(&self.path)
        }
    }

    /// Returns the entries that the caller may see in `folder`, which is this path or lies beneath it.
    pub(super) fn visible_entries(
        &self,
        folder: &Dir,
    ) -> io::Result<impl Iterator<Item = io::Result<DirEntry>>> {
        let only_name = match &self.view {
            Some(view) => view.only_name_in(folder)?,
            None => None,
        };
        Ok(folder.entries()?.filter(move |entry| match (entry, only_name) {
            (Ok(entry), Some(name)) => entry.file_name() == name,
            _ => true,
        }))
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

    fn for_writing(
        caller: &Caller,
        path: &str,
        missing: MissingFolders,
    ) -> Result<Self, ToolError> {
        match split(&caller.workspace, path)? {
            (SKILLS, _) => Err(ToolError::new("skills/ is read-only")),
            (folder, inner) => Self::new(caller, folder, inner, path, missing),
        }
    }

    fn new(
        caller: &Caller,
        folder: &str,
        path: PathBuf,
        shown: &str,
        missing: MissingFolders,
    ) -> Result<Self, ToolError> {
        let root = caller.workspace.join(folder);
        let open = || Dir::open_ambient_dir(&root, ambient_authority());
        let root = open()
            .or_else(|_| fs::create_dir_all(&root).and_then(|()| open()))
            .map_err(|error| ToolError::new(format!("your folder cannot be opened: {error}")))?;
        let path = if path.as_os_str().is_empty() { ".".into() } else { path };
        let target = Self { root, path, shown: shown.into(), view: None };
        match received::own_folder(caller).map_err(ToolError::new)? {
            Some(own_folder) if folder == FILES => {
                let files = target.root.try_clone().map_err(|error| target.io_error(error))?;
                let view = ChatView::new(files, own_folder);
                let resolved = view.resolve(&target.path, missing);
                let (root, path) = resolved.map_err(|error| target.io_error(error))?;
                Ok(Self { root, path, view: Some(view), ..target })
            }
            _ => Ok(target),
        }
    }
}

/// Opens `path` in `folder` for reading, whatever kind of file it is.
pub(super) fn open_file(folder: &Dir, path: &Path, follow: FollowSymlinks) -> io::Result<File> {
    let mut options = OpenOptions::new();
    // Opening a FIFO would otherwise wait for a writer.
    #[cfg(unix)]
    cap_std::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
    folder.open_with(path, options.read(true).follow(follow))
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
