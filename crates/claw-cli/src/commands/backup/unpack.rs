//! Restores a backup. It is unpacked and checked whole before anything is put in place, and no file is replaced.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind, Write as _},
    path::{MAIN_SEPARATOR, Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context as _, Result, bail, ensure};
use claw_gateway::config::{Secrets, Source, process_env};
use claw_protocol::AgentId;
use claw_store::SqlStore;
use flate2::read::GzDecoder;
use tempfile::NamedTempFile;
use walkdir::WalkDir;

use super::{
    CONFIG, DATA, FORMAT, HOME, Layout, MANIFEST, Manifest, RestoreArgs, SECRETS, STORE, TEMPORARY,
    WORKSPACES, folder_of,
};
use crate::{Context, context::Presence, output};

const ADVICE: &str = "restore into an empty home, or first write a config there that names empty folders and an empty store";

/// A file or folder that is unpacked, and the place where it belongs.
struct Move {
    from: PathBuf,
    to: PathBuf,
    is_folder: bool,
}

pub(crate) async fn restore(
    RestoreArgs { file }: RestoreArgs,
    context: &Context,
) -> Result<ExitCode> {
    let source = &context.source;
    let home = folder_of(source.path())?;
    create_private_folder(&home)?;
    let folder = tempfile::Builder::new().prefix(TEMPORARY).tempdir_in(&home)?;
    let unpacked = folder.path();
    let manifest = unpack(&file, unpacked)?;

    // The config says where the rest goes. Its relative paths start at its folder, so it is read from there.
    let config = config_for(&home, unpacked, &manifest)?;
    let keeps_config = source.path().exists();
    let in_force = match &config {
        Some(config) if !keeps_config => Source::locate(Some(config.path().into()), &process_env),
        _ => source.clone(),
    };
    let secrets = Secrets::read(&Source::locate(Some(unpacked.join(CONFIG)), &process_env))?;
    let has_secrets_file = source.secrets().path().exists();
    let env = |name: &str| {
        if has_secrets_file { process_env(name) } else { secrets.after(&process_env, name) }
    };
    let layout = Layout::of(&in_force, &env)
        .with_context(|| format!("the config does not say where things go; {ADVICE}"))?;

    let presence = Presence::of(&layout.data).await?;
    ensure!(
        presence == Presence::Nothing,
        "a gateway is using {}; {ADVICE}",
        layout.data.path().display()
    );
    let mut moves = plan(unpacked, &layout)?;
    let mut configs = Vec::from_iter(
        config.as_ref().map(|config| (config.path().to_owned(), source.path().to_owned())),
    );
    configs.push((unpacked.join(SECRETS), source.secrets().path().to_owned()));
    for (from, to) in configs.into_iter().filter(|(from, _)| from.exists()) {
        let to = if to.exists() { to.with_added_extension("restored") } else { to };
        moves.push(Move { from, to, is_folder: false });
    }
    if let Some(taken) = moves.iter().find(|planned| planned.is_taken()) {
        bail!("{} exists already; {ADVICE}", taken.to.display());
    }

    if unpacked.join(STORE).exists() {
        let store =
            SqlStore::open(&unpacked.join(STORE)).context("the backup's store cannot be opened")?;
        let copied = store.copy_to(&layout.data.create_store().await?).await;
        copied.with_context(|| format!("the store cannot be restored; {ADVICE}"))?;
    }
    for planned in &moves {
        planned.run().with_context(|| {
            format!("cannot write {}, so the home is only partly restored", planned.to.display())
        })?;
    }

    output::print(format_args!(
        "Restored the backup of {} to {}.",
        output::time(manifest.made_at),
        home.display()
    ))?;
    if keeps_config && config.is_some() {
        output::print(format_args!(
            "Kept {0}. The backup's config is {0}.restored.",
            source.path().display()
        ))?;
    } else if !manifest.has_secrets {
        output::print(
            "It has no secrets: write secrets.env again, and any key that the config has as <hidden:N>.",
        )?;
    }
    output::print(
        "Run `claw check`. Stop the old gateway before you start this one, or both will answer.",
    )?;
    Ok(ExitCode::SUCCESS)
}

fn unpack(file: &Path, folder: &Path) -> Result<Manifest> {
    let opened = File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
    let mut archive = tar::Archive::new(GzDecoder::new(opened));
    // The checksum is at the very end, which tar does not read.
    let read =
        archive.unpack(folder).and_then(|()| io::copy(&mut archive.into_inner(), &mut io::sink()));
    read.with_context(|| format!("{} is damaged, or is not from `claw backup`", file.display()))?;

    let foreign = || format!("{} is not from `claw backup`", file.display());
    let manifest: Manifest =
        serde_json::from_slice(&fs::read(folder.join(MANIFEST)).with_context(foreign)?)
            .with_context(foreign)?;
    ensure!(
        manifest.format <= FORMAT,
        "{} is from claw {}, and needs that release or a later one",
        file.display(),
        manifest.version
    );
    Ok(manifest)
}

/// Writes the backup's config, if it has one, to a temporary file in `home`. Paths in the old home now lead to the new.
fn config_for(home: &Path, unpacked: &Path, manifest: &Manifest) -> Result<Option<NamedTempFile>> {
    let bytes = match fs::read(unpacked.join(CONFIG)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes?,
    };
    let relocated = match (str::from_utf8(&bytes), manifest.home.to_str(), home.to_str()) {
        (Ok(text), Some(old), Some(new)) if manifest.home.parent().is_some() => {
            // Windows takes a slash too, which needs no escape in any kind of YAML string.
            let new = new.replace(MAIN_SEPARATOR, "/");
            spellings(old)
                .iter()
                .fold(text.to_owned(), |text, old| relocate(&text, old, &new))
                .into_bytes()
        }
        _ => bytes.clone(),
    };
    if relocated != bytes {
        output::warn(format_args!(
            "In the backup's config, {} becomes {}.",
            manifest.home.display(),
            home.display()
        ));
    }
    let mut config = tempfile::Builder::new().prefix(TEMPORARY).tempfile_in(home)?;
    config.write_all(&relocated)?;
    Ok(Some(config))
}

/// Returns the ways in which a config may write `folder`. One from Windows has three.
fn spellings(folder: &str) -> Vec<String> {
    let mut spellings =
        Vec::from(["/", "\\\\", "\\"].map(|separator| folder.replace('\\', separator)));
    spellings.dedup();
    spellings
}

/// Replaces the folder `old` with `new` wherever a path in `text` begins with it.
fn relocate(text: &str, old: &str, new: &str) -> String {
    let is_edge = |c: char| c.is_whitespace() || "\"',[]{}=".contains(c);
    let mut pieces = text.split(old);
    let mut relocated = pieces.next().unwrap_or_default().to_owned();
    for rest in pieces {
        let begins_path = relocated.chars().next_back().is_none_or(is_edge);
        let ends_name = rest.chars().next().is_none_or(|c| is_edge(c) || matches!(c, '/' | '\\'));
        relocated.extend([if begins_path && ends_name { new } else { old }, rest]);
    }
    relocated
}

/// Returns the moves that put the unpacked folders where `layout` has them, each folder before what is in it.
fn plan(unpacked: &Path, layout: &Layout) -> Result<Vec<Move>> {
    let mut roots = vec![
        (unpacked.join(HOME), layout.home.clone()),
        (unpacked.join(DATA), layout.data.path().to_owned()),
    ];
    if unpacked.join(WORKSPACES).exists() {
        for entry in fs::read_dir(unpacked.join(WORKSPACES))? {
            let entry = entry?;
            // The workspace of an agent that the config does not have goes where it would be by default.
            let unused = || layout.data.path().join(WORKSPACES).join(entry.file_name());
            let id = AgentId::from(&*entry.file_name().to_string_lossy());
            roots.push((entry.path(), layout.workspaces.get(&id).cloned().unwrap_or_else(unused)));
        }
    }
    let mut moves = Vec::new();
    for (root, place) in roots.iter().filter(|(root, _)| root.exists()) {
        for entry in WalkDir::new(root).follow_root_links(false) {
            let entry = entry?;
            let to = place.join(entry.path().strip_prefix(root)?);
            moves.push(Move { is_folder: entry.file_type().is_dir(), from: entry.into_path(), to });
        }
    }
    Ok(moves)
}

impl Move {
    fn is_taken(&self) -> bool {
        self.to.symlink_metadata().is_ok() && !(self.is_folder && self.to.is_dir())
    }

    fn run(&self) -> Result<()> {
        if self.is_folder {
            return create_private_folder(&self.to);
        }
        match fs::rename(&self.from, &self.to) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => Ok(self.copy()?),
            moved => Ok(moved?),
        }
    }

    fn copy(&self) -> io::Result<()> {
        #[cfg(unix)]
        if self.from.is_symlink() {
            return std::os::unix::fs::symlink(fs::read_link(&self.from)?, &self.to);
        }
        fs::copy(&self.from, &self.to).map(drop)
    }
}

fn create_private_folder(path: &Path) -> Result<()> {
    let mut folders = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders
        .recursive(true)
        .create(path)
        .with_context(|| format!("cannot create {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_that_begin_with_the_old_home_are_moved() {
        let text = "a: /srv/claw\nb: \"/srv/claw/w\"\nc: [/srv/claw2, /mnt/srv/claw, /srv/claw]\nd: http://x/srv/claw";
        let moved =
            "a: /new\nb: \"/new/w\"\nc: [/srv/claw2, /mnt/srv/claw, /new]\nd: http://x/srv/claw";
        assert_eq!(relocate(text, "/srv/claw", "/new"), moved);
    }
}
