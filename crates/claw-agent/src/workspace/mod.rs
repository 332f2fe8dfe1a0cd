//! An agent's folder: the persona that is read from it, and the files that chats bring into it.

mod character;

use std::{
    io::{self, ErrorKind, Read as _},
    path::{Component, Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use cap_std::{ambient_authority, fs::Dir};
use claw_protocol::{Address, MediaSource};
use jiff::Timestamp;
use tokio::{sync::Mutex, time::Instant};

pub(crate) use self::character::{Character, Skill};
use crate::turn::attachments::MAX_BYTES;

/// How long the character is used before its files are read again.
const FRESH: Duration = Duration::from_secs(1);
/// The folder under `files/` that holds one folder for each chat.
const RECEIVED: &str = "received";

pub(crate) struct Workspace {
    root: PathBuf,
    character: Mutex<Option<(Instant, Arc<Character>)>>,
}

impl Workspace {
    pub(crate) fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), character: Mutex::default() }
    }

    pub(crate) fn files(&self) -> PathBuf {
        self.root.join("files")
    }

    /// Returns the persona and the skills. The first call creates the folders.
    pub(crate) async fn character(&self) -> io::Result<Arc<Character>> {
        let mut cached = self.character.lock().await;
        if let Some((read, character)) = &*cached
            && read.elapsed() < FRESH
        {
            return Ok(Arc::clone(character));
        }
        let (root, is_first) = (self.root.clone(), cached.is_none());
        let character = blocking(move || {
            for folder in ["persona", "skills", "memory", "files"].into_iter().filter(|_| is_first)
            {
                std::fs::create_dir_all(root.join(folder)).map_err(at(&root))?;
            }
            Character::read(&root).map(Arc::new)
        })
        .await?;
        *cached = Some((Instant::now(), Arc::clone(&character)));
        Ok(character)
    }

    pub(crate) async fn skill_text(&self, skill: &Skill) -> io::Result<String> {
        let (root, path) = (self.root.clone(), skill.path());
        blocking(move || read_text(&open(&root)?, &path, character::MAX_FILE_BYTES)).await
    }

    /// Returns the source for `path` if it is a file under `files/`, and there under `within`.
    pub(crate) fn attachable(&self, path: &Path, within: &Path) -> Result<MediaSource, String> {
        let root = self.files();
        let path = path.strip_prefix(&root).or_else(|_| path.strip_prefix(".")).unwrap_or(path);
        if !path.components().all(|part| matches!(part, Component::Normal(_)))
            || !path.starts_with(within)
        {
            return Err("it is not among the files that you may send here".into());
        }
        match open(&root).and_then(|files| files.metadata(path)) {
            Ok(file) if file.len() > MAX_BYTES => {
                Err(format!("it is larger than {MAX_BYTES} bytes"))
            }
            Ok(file) if file.is_file() => Ok(MediaSource::File { path: path.to_owned(), root }),
            _ => Err("there is no such file".into()),
        }
    }

    /// Deletes all files that came from `address`.
    pub(crate) async fn erase_received(&self, address: &Address) -> io::Result<()> {
        let (root, folder) = (self.files(), received_from(address));
        match blocking(move || open(&root)?.remove_dir_all(folder)).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }

    /// Deletes received files that were written before `before`.
    pub(crate) async fn prune_received(&self, before: Timestamp) -> io::Result<()> {
        let root = self.files();
        blocking(move || {
            let chats = match open(&root).and_then(|files| files.read_dir(RECEIVED)) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
                chats => chats?,
            };
            for chat in chats {
                let Ok(chat) = chat?.open_dir() else { continue };
                for file in chat.entries()? {
                    let (file, before) =
                        (file?, SystemTime::UNIX_EPOCH + before.as_duration().unsigned_abs());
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

/// Returns the folder, relative to `files/`, for what arrives at `address`. No two chats share one.
pub(crate) fn received_from(address: &Address) -> PathBuf {
    let mut chat = address.clone();
    chat.chat.thread = None;
    Path::new(RECEIVED).join(chat.file_name())
}

/// Opens a folder as a handle that neither `..` nor a link can leave.
pub(crate) fn open(root: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(root, ambient_authority())
}

/// Reads a regular file of at most `limit` bytes.
pub(crate) fn read(dir: &Dir, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    // Opening a named pipe would wait for ever.
    if !dir.metadata(path)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let mut bytes = Vec::new();
    dir.open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!("larger than the limit of {limit} bytes")));
    }
    Ok(bytes)
}

/// Reads a file that a person wrote; a missing one is empty.
fn read_text(dir: &Dir, path: &Path, limit: u64) -> io::Result<String> {
    let bytes = match read(dir, path, limit) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
        bytes => bytes?,
    };
    let text = String::from_utf8(bytes)
        .map_err(|_| io::Error::other("not UTF-8; save it again in that encoding"))?;
    Ok(text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n"))
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
