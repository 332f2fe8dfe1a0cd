//! The workspace's `files/` folder: what chats and tools put there, and what may be sent from there.

use std::{
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
    time::SystemTime,
};

use claw_protocol::{Address, MediaSource};
use claw_store::Id;
use jiff::Timestamp;

use super::{Workspace, blocking, open, read};

/// The most bytes in one attachment, received or sent.
pub(crate) const MAX_FILE_BYTES: u64 = 20 << 20;
/// How many characters from the end of a file's own name are kept when it is saved.
const MAX_NAME_CHARS: usize = 48;
/// The folder under `files/` that holds one folder for each chat.
pub(crate) const RECEIVED: &str = "received";

impl Workspace {
    pub(crate) fn files(&self) -> PathBuf {
        self.root.join("files")
    }

    /// Writes `bytes` to `path` under `files/`.
    ///
    /// It writes under the name `unique` first and then renames, so a crash never leaves half a file at `path`.
    pub(crate) async fn save(
        &self,
        path: impl Into<PathBuf>,
        unique: Id,
        bytes: impl AsRef<[u8]> + Send + 'static,
    ) -> io::Result<()> {
        let root = self.files();
        let path = path.into();
        blocking(move || {
            std::fs::create_dir_all(&root)?;
            let files = open(&root)?;
            let temporary = path.with_file_name(unique.to_string());
            files.create_dir_all(path.parent().unwrap_or(&path))?;
            files.write(&temporary, bytes)?;
            files.rename(&temporary, &files, &path)
        })
        .await
    }

    /// Returns the media source for `path`, which must be a file under `files/`. The error is for the model.
    ///
    /// `is_allowed` must hold for the path, and also for where its links lead.
    pub(crate) fn attachable(
        &self,
        path: &Path,
        is_allowed: impl Fn(&Path) -> bool,
    ) -> Result<MediaSource, String> {
        let root = self.files();
        let path = path.strip_prefix(&root).or_else(|_| path.strip_prefix(".")).unwrap_or(path);
        let is_relative = path.components().all(|part| matches!(part, Component::Normal(_)));
        if !is_relative || !is_allowed(path) || self.leads_outside(path, is_allowed) {
            return Err("it is not among the files that you may send here".into());
        }
        match open(&root).and_then(|files| files.metadata(path)) {
            Ok(file) if file.len() > MAX_FILE_BYTES => {
                Err(format!("it is larger than {MAX_FILE_BYTES} bytes"))
            }
            Ok(file) if file.is_file() => Ok(MediaSource::File { path: path.to_owned(), root }),
            _ => Err("there is no such file".into()),
        }
    }

    /// Returns whether `path`, under `files/`, leads by a link to a file for which `is_allowed` does not hold.
    pub(crate) fn leads_outside(&self, path: &Path, is_allowed: impl Fn(&Path) -> bool) -> bool {
        // A path that cannot be followed cannot be opened either.
        let target = open(&self.files()).and_then(|files| files.canonicalize(path));
        target.is_ok_and(|target| !is_allowed(&target))
    }

    /// Returns the size of the file at `path` under `files/`.
    pub(crate) async fn size(&self, path: impl Into<PathBuf>) -> io::Result<u64> {
        file_size(self.files(), path.into()).await
    }

    /// Reads the file at `path` under `files/`, if it has at most [`MAX_FILE_BYTES`].
    pub(crate) async fn read(&self, path: impl Into<PathBuf>) -> io::Result<Vec<u8>> {
        read_file(self.files(), path.into()).await
    }

    /// Deletes the file at `path` under `files/`, if it is there.
    pub(crate) async fn remove(&self, path: String) -> io::Result<()> {
        let root = self.files();
        match blocking(move || open(&root)?.remove_file(path)).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }

    /// Deletes all files that belong to the chat at `address`.
    pub(crate) async fn erase_received(&self, address: &Address) -> io::Result<()> {
        let root = self.files();
        let folder = chat_folder(address);
        match blocking(move || open(&root)?.remove_dir_all(folder)).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }

    /// Deletes the attachments of the message `request` in the chat at `address`, and all that was made of them.
    pub(crate) async fn erase_attachments(&self, address: &Address, request: Id) -> io::Result<()> {
        let root = self.files();
        let folder = chat_folder(address);
        let prefix = format!("{request}-");
        blocking(move || {
            let files = match open(&root).and_then(|files| files.read_dir(folder)) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
                files => files?,
            };
            for file in files {
                let file = file?;
                if file.file_name().to_string_lossy().trim_start_matches('.').starts_with(&prefix) {
                    file.remove_file()?;
                }
            }
            Ok(())
        })
        .await
    }

    /// Deletes the files of all chats that were written before `before`.
    pub(crate) async fn prune_received(&self, before: Timestamp) -> io::Result<()> {
        let root = self.files();
        let before = SystemTime::UNIX_EPOCH + before.as_duration().unsigned_abs();
        blocking(move || {
            let chats = match open(&root).and_then(|files| files.read_dir(RECEIVED)) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
                chats => chats?,
            };
            for chat in chats {
                let Ok(chat) = chat?.open_dir() else { continue };
                for file in chat.entries()? {
                    let file = file?;
                    if file.file_type()?.is_file()
                        && file.metadata()?.modified()?.into_std() < before
                    {
                        file.remove_file()?;
                    }
                }
            }
            Ok(())
        })
        .await
    }
}

/// Returns the folder, relative to `files/`, for the files of the chat at `address`. No two chats share one.
pub(crate) fn chat_folder(address: &Address) -> String {
    let mut whole_chat = address.clone();
    whole_chat.chat.thread = None;
    // Models are shown these paths, so they have the same separator on every system.
    format!("{RECEIVED}/{}", whole_chat.file_name())
}

/// Returns where a file of the chat at `address` is saved. `prefix` distinguishes files that have the same `name`.
///
/// The name is untrusted, so any character that could make it a path is replaced. A long name keeps its end, which has the extension.
pub(crate) fn chat_file(address: &Address, prefix: &str, name: &str) -> String {
    let is_safe = |c: char| c.is_alphanumeric() || matches!(c, '.' | '-');
    let end = name.chars().skip(name.chars().count().saturating_sub(MAX_NAME_CHARS));
    let name: String = end.map(|c| if is_safe(c) { c } else { '_' }).collect();
    format!("{}/{prefix}-{name}", chat_folder(address))
}

/// Reads the file at `path` under `root`, if it has at most [`MAX_FILE_BYTES`].
pub(crate) async fn read_file(root: PathBuf, path: PathBuf) -> io::Result<Vec<u8>> {
    blocking(move || read(&open(&root)?, &path, MAX_FILE_BYTES)).await
}

/// Returns the size of the file at `path` under `root`.
pub(crate) async fn file_size(root: PathBuf, path: PathBuf) -> io::Result<u64> {
    blocking(move || Ok(open(&root)?.metadata(path)?.len())).await
}
