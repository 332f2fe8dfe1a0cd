//! An agent's folder: the persona that is read from it, and the files that chats bring into it.

mod character;
mod files;
pub(crate) mod front_matter;
mod problem;
mod skill_files;
mod skills;
mod stickers;

use std::{
    io::{self, ErrorKind, Read as _},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use cap_std::{ambient_authority, fs::Dir};
use tokio::{sync::Mutex, time::Instant};

pub use self::problem::WorkspaceProblem;
pub(crate) use self::{
    character::Character,
    files::{MAX_FILE_BYTES, RECEIVED, chat_file, chat_folder, file_size, read_file},
    skills::Skill,
    stickers::Sticker,
};

/// How long the persona and skills are cached before their files are read again.
const CACHE_TTL: Duration = Duration::from_secs(1);
/// The folders that are made in every workspace.
const FOLDERS: [&str; 4] = ["persona", "skills", "memory", "files"];

/// Reads the persona and the skills in `root` as an agent would, and returns what it could not use.
///
/// It blocks the thread, and creates nothing. A workspace that does not exist yet has no problems.
///
/// # Errors
///
/// Fails if the folder itself cannot be opened. The agent's turns would then fail too.
pub fn check_workspace(root: &Path) -> io::Result<Vec<WorkspaceProblem>> {
    match Character::read(root, &Character::default()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        character => Ok(character?.problems),
    }
}

/// An agent's folder, with a cache of its persona and skills.
pub(crate) struct Workspace {
    root: PathBuf,
    character: Mutex<Option<(Instant, Arc<Character>)>>,
}

impl Workspace {
    pub(crate) fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), character: Mutex::default() }
    }

    /// Returns the persona and the skills. The first call creates the folders, and each problem is logged when it appears.
    pub(crate) async fn character(&self) -> io::Result<Arc<Character>> {
        let mut cached = self.character.lock().await;
        if let Some((read, character)) = &*cached
            && read.elapsed() < CACHE_TTL
        {
            return Ok(Arc::clone(character));
        }
        let root = self.root.clone();
        let is_first = cached.is_none();
        let earlier = cached.as_ref().map(|(_, earlier)| Arc::clone(earlier)).unwrap_or_default();
        let character = blocking(move || {
            if is_first {
                create_folders(&root).map_err(with_path(&root))?;
            }
            let character = Character::read(&root, &earlier).map_err(with_path(&root))?;
            for problem in
                character.problems.iter().filter(|problem| !earlier.problems.contains(problem))
            {
                tracing::warn!(workspace = %root.display(), "{problem}");
            }
            Ok(Arc::new(character))
        })
        .await?;
        *cached = Some((Instant::now(), Arc::clone(&character)));
        Ok(character)
    }

    /// Returns a skill's `SKILL.md`, or else what `path` names in its folder. The error is for the model.
    pub(crate) async fn read_skill(
        &self,
        skill: &Skill,
        path: Option<&Path>,
    ) -> Result<String, String> {
        let root = self.root.clone();
        let skill = skill.clone();
        let path = path.map(Path::to_owned);
        let read = move || match path {
            Some(path) => skill_files::read(&open(&root)?.open_dir(&skill.folder)?, &path),
            None => read_text(&open(&root)?, &skill.file, skills::MAX_FILE_BYTES),
        };
        blocking(read).await.map_err(|error| explain(&error))
    }
}

/// Opens a folder as a handle that neither `..` nor a link can leave.
fn open(root: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(root, ambient_authority())
}

/// Reads a regular file of at most `limit` bytes.
fn read(dir: &Dir, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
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

/// Reads a text file that a person wrote, in any encoding that [`claw_memory::decode_text`] accepts.
fn read_text(dir: &Dir, path: &Path, limit: u64) -> io::Result<String> {
    claw_memory::decode_text(&read(dir, path, limit)?)
}

/// Says why something could not be read through a folder's handle.
fn explain(error: &io::Error) -> String {
    match error.kind() {
        // An error from the operating system has a code. The error of cap-std for a path that escapes has none.
        ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
            "it is behind a link that is absolute or leads outside".into()
        }
        ErrorKind::NotFound => "it does not exist, or is a link to nothing".into(),
        _ => error.to_string(),
    }
}

/// Creates `root` and its [`FOLDERS`]. Only a failure to create `root` is an error, since an agent can talk without the others.
fn create_folders(root: &Path) -> io::Result<()> {
    std::fs::create_dir_all(root)?;
    for folder in FOLDERS.map(|folder| root.join(folder)) {
        if let Err(error) = std::fs::create_dir(&folder)
            && error.kind() != ErrorKind::AlreadyExists
        {
            tracing::warn!(folder = %folder.display(), %error, "a folder cannot be created");
        }
    }
    Ok(())
}

/// Runs `work` on a thread where it may block.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// Returns a function that adds `path` to an error's message.
fn with_path(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
