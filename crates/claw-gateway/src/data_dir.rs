//! The files in `gateway.data_dir`.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::{self, ErrorKind, Write as _},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::{Path, PathBuf},
    time::Duration,
};

use claw_protocol::Secret;
use claw_store::SqlStore;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{
    StartError, database,
    token::{self, Pass},
};

const STORE: &str = "claw.db";
const LOCK: &str = "gateway.lock";
const ENDPOINT: &str = "gateway.json";
const KEY: &str = "gateway.key";

const MIN_KEY_BYTES: usize = 32;

/// How long a start waits for the lock. A command that asks whether a gateway runs holds it for an instant.
const LOCK_TIMEOUT: Duration = Duration::from_millis(200);

/// A gateway's data folder, as another process sees it. Only [`create_store`](Self::create_store) creates a file.
#[derive(Clone, Debug)]
pub struct DataDir {
    path: PathBuf,
    /// The URL of PostgreSQL, if the store is there.
    database: Option<Secret>,
}

/// How to reach a running gateway.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Endpoint {
    /// Where its API listens.
    pub address: SocketAddr,
    /// The token that the API takes.
    pub token: Secret,
    /// Whether it runs [only the terminal](crate::GatewayBuilder::terminal_only).
    pub terminal_only: bool,
}

/// The lock that lets one gateway run on a folder. The system releases it when the process dies.
pub(crate) struct DirLock {
    folder: DataDir,
    _lock: File,
}

impl DataDir {
    /// Returns the folder at `path`, which need not exist.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), database: None }
    }

    /// Puts the store in the PostgreSQL database at `url`, or with `None` in the folder.
    #[must_use]
    pub fn with_database(self, url: Option<Secret>) -> Self {
        Self { database: url, ..self }
    }

    /// Returns whether the store is in PostgreSQL, where other nodes may be using it.
    pub fn is_shared(&self) -> bool {
        self.database.is_some()
    }

    /// Returns the folder's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Opens the store, if there is one. It fails if only the write-ahead log of a SQLite store is left.
    ///
    /// # Errors
    ///
    /// Fails if the store is there but cannot be opened, or if its database cannot be reached.
    pub async fn store(&self) -> Result<Option<SqlStore>, StartError> {
        if self.is_shared() {
            return self.create_store().await.map(Some);
        }
        let path = self.path.join(STORE);
        if path.try_exists().map_err(file_error(&path))? {
            return self.open_store().map(Some);
        }
        SqlStore::check_files(&path).map_err(|error| self.store_error(error))?;
        Ok(None)
    }

    /// Opens the store. A missing folder or store is created, readable only by its owner.
    ///
    /// # Errors
    ///
    /// Fails if the folder cannot be made, if the store cannot be opened, or if its database cannot be reached.
    pub async fn create_store(&self) -> Result<SqlStore, StartError> {
        self.store_for(None).await
    }

    /// Opens or creates the store. If `node` is given and the store is shared, this process joins under that name.
    pub(crate) async fn store_for(&self, node: Option<&str>) -> Result<SqlStore, StartError> {
        if let Some(url) = &self.database {
            return database::open(url, node).await.map_err(StartError::Database);
        }
        self.create()?;
        let path = self.path.join(STORE);
        SqlStore::check_files(&path).map_err(|error| self.store_error(error))?;
        // Others may be able to enter a folder that existed already. SQLite gives its side files this file's mode.
        match owner_only().create_new(true).open(&path).map(drop) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(file_error(&path)(error)),
            _ => self.open_store(),
        }
    }

    /// Returns how to reach the gateway that runs on this folder, or `None` if none does or it is still starting.
    ///
    /// # Errors
    ///
    /// Fails if the folder's lock or the running gateway's file cannot be read.
    pub fn endpoint(&self) -> io::Result<Option<Endpoint>> {
        // A killed gateway leaves its file behind, and another program may have its port. So the lock is checked first.
        let Some(lock) = if_found(File::open(self.path.join(LOCK)))? else { return Ok(None) };
        match lock.try_lock_shared() {
            Ok(()) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
            Err(TryLockError::WouldBlock) => {
                let bytes = if_found(fs::read(self.path.join(ENDPOINT)))?;
                Ok(bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
            }
        }
    }

    /// Creates the folder if need be, and locks it.
    pub(crate) async fn lock(self) -> Result<DirLock, StartError> {
        self.create()?;
        let path = self.path.join(LOCK);
        let lock = owner_only().create(true).open(&path).map_err(file_error(&path))?;
        let deadline = Instant::now() + LOCK_TIMEOUT;
        while let Err(error) = lock.try_lock() {
            match error {
                TryLockError::Error(error) => return Err(file_error(&path)(error)),
                TryLockError::WouldBlock if Instant::now() > deadline => {
                    return Err(StartError::InUse(self.path));
                }
                TryLockError::WouldBlock => sleep(LOCK_TIMEOUT / 20).await,
            }
        }
        let stale = self.path.join(ENDPOINT);
        if_found(fs::remove_file(&stale)).map_err(file_error(&stale))?;
        Ok(DirLock { folder: self, _lock: lock })
    }

    /// Returns a secret that stays the same from one start to the next. It is made if the folder has none.
    pub(crate) fn key(&self) -> Result<Secret, StartError> {
        let path = self.path.join(KEY);
        let create = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
            file.write_all(token::generate()?.expose().as_bytes())?;
            file.as_file().sync_all()?;
            match file.persist_noclobber(&path) {
                // Another node may have been quicker.
                Err(refusal) if refusal.error.kind() != ErrorKind::AlreadyExists => {
                    Err(refusal.error)
                }
                _ => Ok(()),
            }
        };
        if !path.exists() {
            create().map_err(file_error(&path))?;
        }
        let key = fs::read_to_string(&path).map_err(file_error(&path))?;
        if key.len() < MIN_KEY_BYTES {
            return Err(file_error(&path)(io::Error::other(
                "it is cut short; delete it, and another is made",
            )));
        }
        Ok(key.into())
    }

    pub(crate) fn store_error(&self, error: claw_store::StoreError) -> StartError {
        match self.database {
            Some(_) => StartError::Database(error),
            None => StartError::Store { path: self.path.join(STORE), error },
        }
    }

    /// Tells other processes how to reach this one.
    fn publish(&self, endpoint: &Endpoint) -> Result<(), StartError> {
        let path = self.path.join(ENDPOINT);
        let temporary = path.with_extension("json.new");
        let Endpoint { address, token, terminal_only } = endpoint;
        let json =
            json!({ "address": address, "token": token.expose(), "terminal_only": terminal_only });
        if_found(fs::remove_file(&temporary))
            .and_then(|_| owner_only().create_new(true).open(&temporary))
            .and_then(|mut file| file.write_all(format!("{json}\n").as_bytes()))
            .and_then(|()| fs::rename(&temporary, &path))
            .map_err(file_error(&path))
    }

    fn create(&self) -> Result<(), StartError> {
        let mut folders = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(&self.path).map_err(file_error(&self.path))
    }

    fn open_store(&self) -> Result<SqlStore, StartError> {
        SqlStore::open(&self.path.join(STORE)).map_err(|error| self.store_error(error))
    }
}

impl Endpoint {
    /// Returns a link that logs a browser in to the console. It is good for an hour, and does not hold the token.
    pub fn console_link(&self) -> String {
        let code = Pass::Link.issue(&self.token, Timestamp::now());
        format!("http://{}/login?code={code}", self.address)
    }

    /// Returns the endpoint by which this machine reaches a listener that is bound to `address`.
    pub fn new(mut address: SocketAddr, token: Secret, terminal_only: bool) -> Self {
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        Self { address, token, terminal_only }
    }
}

impl DirLock {
    pub(crate) fn publish(&self, endpoint: &Endpoint) -> Result<(), StartError> {
        self.folder.publish(endpoint)
    }
}

impl Drop for DirLock {
    fn drop(&mut self) {
        // It is harmless if the file stays, since nobody trusts it without the lock.
        _ = fs::remove_file(self.folder.path.join(ENDPOINT));
    }
}

/// Returns options for writing a file that, if it is created, only its owner can read.
pub(crate) fn owner_only() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

/// Puts `from` in the place of `to`. It blocks.
///
/// Windows may refuse that while `to` is being read, as by the watch on the config or a virus scanner. So there it is
/// tried for a second.
pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let retries = if cfg!(windows) { 50 } else { 0 };
    for _ in 0..retries {
        match fs::rename(from, to) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                std::thread::sleep(Duration::from_millis(20));
            }
            result => return result,
        }
    }
    fs::rename(from, to)
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn file_error(path: &Path) -> impl FnOnce(io::Error) -> StartError {
    move |error| StartError::File { path: path.to_owned(), error }
}
