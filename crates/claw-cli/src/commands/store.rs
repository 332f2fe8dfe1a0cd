//! `claw store`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context as _, Result, bail, ensure};
use claw_gateway::DataDir;
use claw_store::SqlStore;

use crate::{Context, context::Presence, output};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write the store, as it is at one moment, to a new SQLite file. Gateways may be running
    Backup {
        /// The file to create
        file: PathBuf,
    },
    /// Move to another store, or restore a backup. No gateway may be running on either side
    Copy {
        /// An empty store: a postgres:// URL, or the path of a SQLite file
        target: String,
        /// The store to read, in the same form [default: the config's]
        #[arg(long, value_name = "SOURCE")]
        from: Option<String>,
    },
}

pub(super) async fn run(command: Command, context: &Context) -> Result<ExitCode> {
    let tables = match command {
        Command::Backup { file } => {
            ensure!(!file.exists(), "{} exists already", file.display());
            copy_to_new_file(&context.store().await?, &file).await?
        }
        Command::Copy { target, from } => {
            let source = match from.as_deref() {
                Some(source) => open(source).await?,
                None => {
                    ensure_idle(&context.data_dir()?).await?;
                    context.store().await?
                }
            };
            match database(&target) {
                None if !Path::new(&target).exists() => {
                    copy_to_new_file(&source, target.as_ref()).await?
                }
                _ => source.copy_to(&open(&target).await?).await?,
            }
        }
    };
    for (table, rows) in &tables {
        output::print(format_args!("{rows:>10}  {table}"))?;
    }
    output::print(
        "Each table was read back, and its count and checksum match. Workspaces are not part of the store.",
    )?;
    Ok(ExitCode::SUCCESS)
}

/// Copies `source` into a new file. A failed copy is removed, since it could be taken for a backup.
async fn copy_to_new_file(source: &SqlStore, path: &Path) -> Result<Vec<(&'static str, u64)>> {
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
        .write(true)
        .create_new(true)
        .open(path)
        .with_context(|| format!("cannot create {}", path.display()))?;
    let copied = async { source.copy_to(&SqlStore::open(path)?).await }.await;
    Ok(copied.inspect_err(|_| _ = fs::remove_file(path))?)
}

/// Opens a store that exists and that no gateway is using.
async fn open(location: &str) -> Result<SqlStore> {
    if let Some(folder) = database(location) {
        ensure_idle(&folder).await?;
        return Ok(folder.create_store().await?);
    }
    let path = Path::new(location);
    ensure!(path.is_file(), "there is no file {location}");
    if let Some(folder) = path.parent().filter(|_| path.ends_with("claw.db")) {
        ensure_idle(&DataDir::new(folder)).await?;
    }
    SqlStore::open(path).with_context(|| format!("cannot open {location}"))
}

/// Returns the store at `location` if that is a URL, and `None` if it is a path.
fn database(location: &str) -> Option<DataDir> {
    // A database has no data folder of its own, so it gets one that does not exist and therefore holds no lock.
    location
        .contains("://")
        .then(|| DataDir::new("/nonexistent").with_database(Some(location.into())))
}

async fn ensure_idle(folder: &DataDir) -> Result<()> {
    match Presence::of(folder).await? {
        Presence::Nothing => Ok(()),
        _ => bail!(
            "a gateway is using that store, and what it wrote next would be left behind; stop it first"
        ),
    }
}
