//! `claw backup` and `claw restore`.
//!
//! A backup is a gzipped tar file with these entries:
//!
//! - `backup.json`, the [`Manifest`];
//! - `store.db`, the store as SQLite, if there is one;
//! - `config/claw.yaml`, and `config/secrets.env` if it was asked for;
//! - the folders of [`Layout`]: `home/`, `data/` and `workspaces/ID/`.

mod pack;
mod unpack;

use std::{
    collections::BTreeMap,
    path::{self, Path, PathBuf},
};

use anyhow::{Context as _, Result};
use claw_gateway::{
    DataDir,
    config::{Config, Env, Source},
};
use claw_protocol::AgentId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(super) use self::{pack::backup, unpack::restore};

/// The version of the entries above. A release refuses a backup with a higher one.
const FORMAT: u32 = 1;
/// The name in a backup's gzip header, by which it is told from other files.
const GZIP_NAME: &str = "claw-backup.tar";
const MANIFEST: &str = "backup.json";
const STORE: &str = "store.db";
const CONFIG: &str = "config/claw.yaml";
const SECRETS: &str = "config/secrets.env";
const HOME: &str = "home";
const DATA: &str = "data";
const WORKSPACES: &str = "workspaces";
/// How the names of the temporary files of both commands begin.
const TEMPORARY: &str = ".claw-backup-";

#[derive(clap::Args)]
pub(crate) struct BackupArgs {
    /// The file to create, such as claw-2027-01-04.tar.gz
    file: PathBuf,
    /// Also take secrets.env, and the keys and tokens that are written in the config
    #[arg(long, alias = "secrets")]
    with_secrets: bool,
}

#[derive(clap::Args)]
pub(crate) struct RestoreArgs {
    /// The backup. It goes to $CLAW_HOME, or beside --config. A config that is there already is kept
    file: PathBuf,
}

/// What a backup says about itself. This is stored, so its names must not change.
#[derive(Deserialize, Serialize)]
struct Manifest {
    format: u32,
    /// The release that wrote it.
    version: String,
    made_at: Timestamp,
    has_secrets: bool,
    /// The folder that the config was in.
    home: PathBuf,
}

/// Where a config has things stored.
struct Layout {
    /// The config's folder.
    home: PathBuf,
    data: DataDir,
    workspaces: BTreeMap<AgentId, PathBuf>,
}

impl Layout {
    fn of(source: &Source, env: Env<'_>) -> Result<Self> {
        let data = Config::data_dir_only(source, env)?;
        let workspaces = Config::workspaces_only(source, env)?;
        Ok(Self { home: folder_of(source.path())?, data, workspaces })
    }
}

/// Returns the absolute path of the folder that `file` is in.
fn folder_of(file: &Path) -> Result<PathBuf> {
    let folder = path::absolute(file).ok().and_then(|file| Some(file.parent()?.to_owned()));
    folder.with_context(|| format!("{} is not the path of a file", file.display()))
}
