//! Files from a model hub, fetched once and checked against pinned hashes.

mod partial;
mod progress;

use std::{
    fmt,
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    time::Duration,
};

use claw_transport::{
    TransportError,
    http::{Http, HttpOptions, MAX_REDIRECTS, Method, Response, StatusCode, parse_url},
    reqwest::header::{CONTENT_RANGE, LOCATION, RANGE},
};
use tokio::time::{sleep, timeout};

use self::{partial::PartialFile, progress::Progress};
use crate::{LocalError, blocking};

/// How long the hub may be silent.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// How many times a file's transfer is started before an interruption is an error.
const MAX_ATTEMPTS: usize = 5;
/// How often a process that waits for another's download looks again.
const LOCK_POLL: Duration = Duration::from_millis(250);

/// Some files of one revision of a model, on a hub that speaks Hugging Face's protocol.
#[derive(Clone)]
pub struct Repository {
    endpoint: String,
    name: String,
    revision: String,
    files: Vec<PinnedFile>,
}

/// A file whose content is known beforehand, so that no mirror has to be trusted.
#[derive(Clone, Debug)]
pub struct PinnedFile {
    path: String,
    size: u64,
    sha256: String,
}

/// Why a transfer stopped.
enum TransferError {
    /// The connection broke or timed out, so the transfer can be resumed.
    Interrupted(TransportError),
    /// The request failed in a way that a retry would not fix.
    Failed(TransportError),
    /// What arrived is not the pinned file.
    WrongContent(String),
    Disk(LocalError),
}

impl PinnedFile {
    /// Pins the file at `path` in its repository. No more than `size` bytes are taken; `sha256` is in hex.
    pub fn new(path: &str, size: u64, sha256: &str) -> Self {
        Self { path: path.into(), size, sha256: sha256.to_ascii_lowercase() }
    }
}

impl Repository {
    /// Names the `files` of the model `name` (`owner/model`) at the commit `revision`, without any I/O.
    pub fn new(
        endpoint: &str,
        name: &str,
        revision: &str,
        files: impl IntoIterator<Item = PinnedFile>,
    ) -> Self {
        Self {
            endpoint: endpoint.trim().trim_end_matches('/').into(),
            name: name.into(),
            revision: revision.into(),
            files: files.into_iter().collect(),
        }
    }

    /// Returns the model's name on the hub.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the pinned commit.
    pub fn revision(&self) -> &str {
        &self.revision
    }

    /// Downloads into `folder` the files that are not there yet.
    ///
    /// A file gets its name only once its hash is right. An interrupted download is resumed, and one that another
    /// process is making is waited for. A complete folder needs no network and may be read-only.
    ///
    /// # Errors
    ///
    /// Fails with [`LocalError::Download`] if the hub does not deliver a file or delivers a wrong one, and with
    /// [`LocalError::File`] if the folder cannot be written.
    pub async fn download(&self, folder: &Path) -> Result<(), LocalError> {
        if self.missing(folder).await?.is_empty() {
            return Ok(());
        }
        let _lock = lock(folder).await?;
        for file in self.missing(folder).await? {
            let reason = match self.fetch(&file, folder.join(&file.path)).await {
                Ok(()) => continue,
                Err(TransferError::Interrupted(error) | TransferError::Failed(error)) => {
                    error.to_string()
                }
                Err(TransferError::WrongContent(reason)) => reason,
                Err(TransferError::Disk(error)) => return Err(error),
            };
            return Err(LocalError::Download {
                model: self.name.clone(),
                file: file.path,
                folder: folder.into(),
                reason,
            });
        }
        Ok(())
    }

    async fn missing(&self, folder: &Path) -> Result<Vec<PinnedFile>, LocalError> {
        let mut files = self.files.clone();
        let folder = folder.to_owned();
        blocking(move || {
            let size = |path: &str| fs::metadata(folder.join(path)).ok().map(|found| found.len());
            files.retain(|file| size(&file.path) != Some(file.size));
            Ok(files)
        })
        .await
    }

    async fn fetch(&self, file: &PinnedFile, target: PathBuf) -> Result<(), TransferError> {
        let http = Http::new(HttpOptions::default())?;
        let mut progress = Progress::start(&self.name, &file.path, file.size);
        let mut partial = PartialFile::open(target).await?;
        for attempt in 1..=MAX_ATTEMPTS {
            let resumed = partial.len() > 0;
            match self.transfer(&http, file, &mut partial, &mut progress).await {
                Err(TransferError::Interrupted(error)) if attempt < MAX_ATTEMPTS => {
                    tracing::warn!(file = file.path, %error, "the download broke off; resuming");
                    continue;
                }
                outcome => outcome?,
            }
            if partial.sha256().await? == file.sha256 {
                return Ok(partial.publish().await?);
            }
            partial.clear().await?;
            // What was kept from before may have been the bad part.
            if !resumed {
                break;
            }
        }
        Err(TransferError::WrongContent(format!("its SHA-256 is not {}", file.sha256)))
    }

    /// Adds to `partial` until it has the file's size.
    async fn transfer(
        &self,
        http: &Http,
        file: &PinnedFile,
        partial: &mut PartialFile,
        progress: &mut Progress,
    ) -> Result<(), TransferError> {
        if partial.len() >= file.size {
            return Ok(());
        }
        let mut response = self.request(http, file, partial.len()).await?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            partial.clear().await?;
        } else if range_start(&response) != Some(partial.len()) {
            partial.clear().await?;
            return Err(TransportError::Broken("the server sent another range".into()).into());
        }
        while let Some(chunk) = with_idle_timeout(response.chunk()).await? {
            if partial.len() + chunk.len() as u64 > file.size {
                partial.clear().await?;
                return Err(TransportError::TooLarge { limit: file.size }.into());
            }
            partial.append(chunk).await?;
            progress.update(partial.len());
        }
        if partial.len() < file.size {
            let short = format!("it ended after {} of {} bytes", partial.len(), file.size);
            // A whole answer that is too short is some other document, such as a portal's page.
            partial.clear().await?;
            return Err(TransferError::WrongContent(short));
        }
        Ok(())
    }

    async fn request(
        &self,
        http: &Http,
        file: &PinnedFile,
        from: u64,
    ) -> Result<Response, TransportError> {
        let url = |revision: &str| {
            format!("{}/{}/resolve/{revision}/{}", self.endpoint, self.name, file.path)
        };
        match with_idle_timeout(get(http, &url(&self.revision), from)).await {
            // Some mirrors have only the main branch. The hash says whether that is the same file.
            Err(TransportError::Status(403 | 404)) => {
                with_idle_timeout(get(http, &url("main"), from)).await
            }
            answer => answer,
        }
    }
}

impl fmt::Debug for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Repository")
            .field("name", &self.name)
            .field("revision", &self.revision)
            .finish_non_exhaustive()
    }
}

impl From<TransportError> for TransferError {
    fn from(error: TransportError) -> Self {
        match error {
            TransportError::Broken(_) | TransportError::Timeout => Self::Interrupted(error),
            _ => Self::Failed(error),
        }
    }
}

impl From<LocalError> for TransferError {
    fn from(error: LocalError) -> Self {
        Self::Disk(error)
    }
}

/// Takes the folder's lock, which the system gives back when the file is closed or its process dies.
async fn lock(folder: &Path) -> Result<File, LocalError> {
    let owned = folder.to_owned();
    let file = blocking(move || {
        let created = fs::create_dir_all(&owned).and_then(|()| File::create(owned.join(".lock")));
        created.map_err(|error| {
            let reason = format!("{error}; set CLAW_CACHE to a folder that can be written");
            LocalError::file(&owned, reason)
        })
    })
    .await?;
    let mut has_logged = false;
    loop {
        // A thread that blocked on the lock would keep the runtime from shutting down.
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(LocalError::file(folder, error)),
            Err(TryLockError::WouldBlock) => {}
        }
        if !has_logged {
            has_logged = true;
            tracing::info!(folder = %folder.display(), "waiting for another download of this model");
        }
        sleep(LOCK_POLL).await;
    }
}

/// Asks for a file from the byte `from` on. Hubs send large files from another host.
async fn get(http: &Http, url: &str, from: u64) -> Result<Response, TransportError> {
    let mut url = parse_url(url)?;
    for _ in 0..=MAX_REDIRECTS {
        let mut request = http.request(Method::GET, &url)?;
        if from > 0 {
            request = request.header(RANGE, format!("bytes={from}-"));
        }
        let response = request.send().await?;
        let status = response.status();
        let location = response.headers().get(LOCATION).filter(|_| status.is_redirection());
        match location.and_then(|to| response.url().join(to.to_str().ok()?).ok()) {
            Some(next) => url = next,
            None if status.is_success() => return Ok(response),
            None => return Err(TransportError::Status(status.as_u16())),
        }
    }
    Err(TransportError::Invalid("too many redirects".into()))
}

async fn with_idle_timeout<T>(
    step: impl Future<Output = Result<T, impl Into<TransportError>>>,
) -> Result<T, TransportError> {
    timeout(IDLE_TIMEOUT, step).await.map_err(|_| TransportError::Timeout)?.map_err(Into::into)
}

fn range_start(response: &Response) -> Option<u64> {
    let range = response.headers().get(CONTENT_RANGE)?.to_str().ok()?;
    range.strip_prefix("bytes ")?.split_once('-')?.0.parse().ok()
}
