//! Writes a backup.

use std::{
    fs::File,
    io::{self, BufWriter, ErrorKind, Read as _},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context as _, Result, ensure};
use claw_gateway::config::{Config, Source, process_env};
use claw_store::SqlStore;
use flate2::{Compression, GzBuilder, read::GzDecoder, write::GzEncoder};
use indicatif::HumanBytes;
use jiff::Timestamp;
use tar::Header;
use walkdir::{DirEntry, WalkDir};

use super::{
    BackupArgs, CONFIG, DATA, FORMAT, GZIP_NAME, HOME, Layout, MANIFEST, Manifest, SECRETS, STORE,
    TEMPORARY, WORKSPACES, folder_of,
};
use crate::{Context, output};

/// How the names begin of the data folder's entries that are left out: the store, which is copied whole instead, and
/// the files of the running gateway.
const NOT_DATA: [&str; 4] = ["claw.db", "gateway.lock", "gateway.json", "gateway.key"];
/// Where models are downloaded to if the system has no cache folder.
const MODEL_CACHE: &str = "cache";

/// The file that is being written.
struct Archive(tar::Builder<GzEncoder<BufWriter<File>>>);

/// A folder that is backed up.
struct Root {
    /// Its name in the archive.
    name: PathBuf,
    /// Its path without symbolic links, so that it is recognised inside another root.
    path: PathBuf,
}

/// Decides which files of the roots are left out.
struct Selection {
    roots: Vec<Root>,
    home: Option<PathBuf>,
    data: Option<PathBuf>,
    /// The folder that the backup is written to.
    destination: PathBuf,
    /// The names of the config and of its secrets.
    config_names: Vec<String>,
}

pub(crate) async fn backup(args: BackupArgs, context: &Context) -> Result<ExitCode> {
    let BackupArgs { file, with_secrets } = args;
    ensure!(!file.exists(), "{} exists already", file.display());
    let source = &context.source;
    let layout = Layout::of(source, &process_env)?;
    let store = layout.data.store().await?;
    ensure!(
        store.is_some() || source.path().exists(),
        "{} has no config and no store",
        layout.home.display()
    );

    // The file gets its name only when it is whole, since half of one could be taken for a backup.
    let destination = folder_of(&file)?;
    let cannot_write = || format!("cannot write {}", file.display());
    let temporary = tempfile::Builder::new()
        .prefix(TEMPORARY)
        .tempfile_in(&destination)
        .with_context(cannot_write)?;
    let mut archive = Archive::new(temporary.reopen()?);
    let manifest = Manifest {
        format: FORMAT,
        version: env!("CARGO_PKG_VERSION").into(),
        made_at: Timestamp::now(),
        has_secrets: with_secrets,
        home: layout.home.clone(),
    };
    archive.add_bytes(MANIFEST, &serde_json::to_vec_pretty(&manifest)?)?;
    add_config(&mut archive, context, with_secrets)?;
    // The store comes first. Files are written before the store names them, so all that it names is then taken too.
    if let Some(store) = store {
        let folder = tempfile::Builder::new().prefix(TEMPORARY).tempdir_in(&destination)?;
        let copy = folder.path().join(STORE);
        let tables = store.copy_to(&SqlStore::open(&copy)?).await?;
        archive.add_file(STORE.as_ref(), &copy).with_context(cannot_write)?;
        output::print(format_args!(
            "the store: {} rows",
            tables.iter().map(|(_, rows)| rows).sum::<u64>()
        ))?;
    }
    let selection = Selection::new(&layout, source, &destination)?;
    for root in &selection.roots {
        let files = archive.add_root(root, &selection)?;
        output::print(format_args!("{}: {}", root.path.display(), output::counted(files, "file")))?;
    }
    archive.finish().with_context(cannot_write)?;
    let size = temporary.persist_noclobber(&file).with_context(cannot_write)?.metadata()?.len();

    let secrets = if with_secrets {
        "It holds your secrets."
    } else {
        "Secrets are left out; --with-secrets takes them."
    };
    output::print(format_args!("Wrote {}, {}. {secrets}", file.display(), HumanBytes(size)))?;
    Ok(ExitCode::SUCCESS)
}

fn add_config(archive: &mut Archive, context: &Context, with_secrets: bool) -> Result<()> {
    let source = &context.source;
    if source.path().exists() {
        let text = if with_secrets {
            source.read()?
        } else {
            Config::text_without_secrets(source, &context.platforms)?.into_bytes()
        };
        archive.add_bytes(CONFIG, &text)?;
        output::print(format_args!("the config: {}", source.path().display()))?;
    }
    if with_secrets && source.secrets().path().exists() {
        archive.add_bytes(SECRETS, &source.secrets().read()?)?;
    }
    Ok(())
}

impl Archive {
    fn new(file: File) -> Self {
        let gzip =
            GzBuilder::new().filename(GZIP_NAME).write(BufWriter::new(file), Compression::fast());
        let mut builder = tar::Builder::new(gzip);
        builder.follow_symlinks(false);
        Self(builder)
    }

    fn add_bytes(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut header = Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o600);
        header.set_mtime(Timestamp::now().as_second().unsigned_abs());
        self.0.append_data(&mut header, name, bytes)
    }

    /// Adds a file that may be changing. The entry must have the length that its header states, whatever happens.
    fn add_file(&mut self, name: &Path, path: &Path) -> io::Result<()> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let mut header = Header::new_gnu();
        header.set_metadata(&metadata);
        let mut content = file.take(metadata.len());
        self.0.append_data(
            &mut header,
            name,
            (&mut content).chain(io::repeat(0)).take(metadata.len()),
        )?;
        if content.limit() > 0 {
            output::warn(format_args!(
                "{} got shorter while it was read, so its copy ends in zeros",
                path.display()
            ));
        }
        Ok(())
    }

    /// Adds what `selection` takes of `root`, and returns the number of files. Symbolic links are not followed.
    fn add_root(&mut self, root: &Root, selection: &Selection) -> Result<usize> {
        let mut files = 0;
        let walk = WalkDir::new(&root.path).min_depth(1).sort_by_file_name();
        for entry in walk.into_iter().filter_entry(|entry| selection.takes(entry)) {
            // What is deleted while the backup is made is no longer part of the home.
            let entry = match entry {
                Err(error)
                    if error
                        .io_error()
                        .is_some_and(|error| error.kind() == ErrorKind::NotFound) =>
                {
                    continue;
                }
                entry => entry?,
            };
            let path = entry.path();
            let name = root.name.join(path.strip_prefix(&root.path)?);
            let kind = entry.file_type();
            let added = if kind.is_file() {
                self.add_file(&name, path)
            } else if kind.is_dir() || kind.is_symlink() {
                self.0.append_path_with_name(path, name)
            } else {
                output::warn(format_args!(
                    "{} is a socket, pipe or device, and is left out",
                    path.display()
                ));
                continue;
            };
            match added {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => {
                    return Err(error)
                        .with_context(|| format!("cannot back up {}", path.display()));
                }
                Ok(()) => files += usize::from(!kind.is_dir()),
            }
        }
        Ok(files)
    }

    fn finish(self) -> io::Result<()> {
        self.0.into_inner()?.finish()?.into_inner()?.sync_all()
    }
}

impl Selection {
    fn new(layout: &Layout, source: &Source, destination: &Path) -> Result<Self> {
        let home = real_path(&layout.home)?;
        let data = real_path(layout.data.path())?;
        let mut roots: Vec<Root> = Vec::new();
        let mut add = |name: PathBuf, path: Option<PathBuf>| {
            if let Some(path) = path.filter(|path| roots.iter().all(|root| root.path != *path)) {
                roots.push(Root { name, path });
            }
        };
        // A config that `--config` names may lie among files that have nothing to do with claw.
        let claw_home = real_path(&folder_of(Source::locate(None, &process_env).path())?)?;
        if home == claw_home || home == data {
            add(HOME.into(), home.clone());
        }
        add(DATA.into(), data.clone());
        for (id, workspace) in &layout.workspaces {
            add(Path::new(WORKSPACES).join(id.as_str()), real_path(workspace)?);
        }
        let name_of = |file: &Source| Some(file.path().file_name()?.to_string_lossy().into_owned());
        let config_names = [source, &source.secrets()].into_iter().filter_map(name_of).collect();
        Ok(Self { roots, home, data, destination: destination.canonicalize()?, config_names })
    }

    fn takes(&self, entry: &DirEntry) -> bool {
        let name = entry.file_name().to_string_lossy();
        let folder = entry.path().parent();
        // Copies such as `claw.yaml.bak` hold secrets too.
        let is_config = folder == self.home.as_deref()
            && self.config_names.iter().any(|config| name.contains(config));
        let is_not_data = folder == self.data.as_deref()
            && (name == MODEL_CACHE || NOT_DATA.iter().any(|start| name.starts_with(start)));
        let is_root = self.roots.iter().any(|root| root.path == entry.path());
        // Otherwise each backup would hold all those before it.
        let is_backup = folder == Some(&self.destination)
            && entry.file_type().is_file()
            && is_backup(entry.path());
        !(is_config || is_not_data || is_root || is_backup || name.starts_with(TEMPORARY))
    }
}

/// Returns the path of `folder` without symbolic links, or `None` if there is no such folder.
fn real_path(folder: &Path) -> Result<Option<PathBuf>> {
    match folder.canonicalize() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        path => path.map(Some).with_context(|| format!("cannot read {}", folder.display())),
    }
}

fn is_backup(path: &Path) -> bool {
    let is_named = |file| {
        GzDecoder::new(file)
            .header()
            .is_some_and(|header| header.filename() == Some(GZIP_NAME.as_bytes()))
    };
    File::open(path).is_ok_and(is_named)
}
