//! Plans a command's private view of the file system.
//!
//! In the view, everything is read-only except the writable paths, `/tmp` and `/dev/shm` are the command's own, and
//! `files/received/` may hold only one chat's folder. The pieces are laid out in the scratch folder before the fork.

use std::{
    ffi::OsStr,
    fs, io,
    os::unix::fs::symlink,
    path::{Component, Path, PathBuf},
};

use super::{grants::Grants, mounts::Mounts};
use crate::{
    exec::{Plan, environment::SYSTEM_GIT_CONFIG},
    received::RECEIVED,
};

/// A planned view.
pub(super) struct View {
    pub(super) mounts: Mounts,
    /// The path at which the command finds its temporary folder.
    pub(super) temporary: PathBuf,
}

impl View {
    /// Plans the view, and adds the stand-ins that it creates to `grants`. It blocks.
    pub(super) fn new(
        plan: &Plan<'_>,
        grants: &mut Grants,
        own_folder: Option<&OsStr>,
    ) -> io::Result<Self> {
        let folders = plan.folders;
        let mut mounts = Mounts::new(&folders.files)?;
        for path in &grants.writable {
            mounts.bind(path, path)?;
            mounts.keep_writable(path)?;
        }
        if let Some(own_folder) = own_folder {
            hide_other_chats(&mut mounts, plan, own_folder)?;
        }
        let empty_file = blank_inherited_settings(&mut mounts, plan, grants)?;

        let shared_memory = folders.scratch.join("shm");
        fs::create_dir(&shared_memory)?;
        let mut replacements = Vec::new();
        let mut temporary = None;
        for (usual, own) in [("/tmp", &folders.temporary), ("/dev/shm", &shared_memory)] {
            // If the operator has opened the machine's own folder to commands, it stays in place.
            let Some(shared) =
                Path::new(usual).canonicalize().ok().filter(|path| !grants.opens(path))
            else {
                continue;
            };
            if *own == folders.temporary {
                temporary = Some(shared.clone());
            }
            replacements.push((shared, own));
        }
        if temporary.is_none() {
            grants.writable.push(folders.temporary.clone());
            mounts.bind(&folders.temporary, &folders.temporary)?;
            mounts.keep_writable(&folders.temporary)?;
        }
        // Covering the folder that holds the scratch folder puts the other pieces out of reach, so it comes last.
        replacements.sort_by_key(|(shared, _)| folders.scratch.starts_with(shared));
        for (shared, own) in &replacements {
            replace(&mut mounts, shared, own, grants)?;
        }
        grants.writable.extend(replacements.into_iter().map(|(_, own)| own.clone()));
        grants.readable.extend(empty_file);
        Ok(Self { mounts, temporary: temporary.unwrap_or_else(|| folders.temporary.clone()) })
    }
}

/// Covers `files/received/` with a read-only folder that holds nothing but `own_folder`.
///
/// Both folders are created if they are missing, since files may arrive while the command runs. The command cannot
/// move or remove them, because they are mount points.
fn hide_other_chats(mounts: &mut Mounts, plan: &Plan<'_>, own_folder: &OsStr) -> io::Result<()> {
    let received = plan.folders.files.join(RECEIVED);
    let own = received.join(own_folder);
    for folder in [&received, &own] {
        match fs::create_dir(folder) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ if folder.symlink_metadata()?.is_dir() => {}
            _ => {
                return Err(io::Error::other(format!(
                    "other chats' files cannot be hidden, because {} is a link or a file",
                    folder.display()
                )));
            }
        }
    }
    let cover = plan.folders.scratch.join(RECEIVED);
    fs::create_dir_all(cover.join(own_folder))?;
    mounts.bind(&own, &cover.join(own_folder))?;
    mounts.bind(&cover, &received)?;
    mounts.keep_writable(&own)
}

/// Covers each settings file that a toolchain would find but could not read. It returns the empty file that it used.
///
/// Cargo, for one, fails on an unreadable `~/.cargo/config.toml` whenever the workspace is in the home folder.
/// It also fails on an unreadable `/etc/gitconfig`, because its Git library ignores `GIT_CONFIG_SYSTEM`.
fn blank_inherited_settings(
    mounts: &mut Mounts,
    plan: &Plan<'_>,
    grants: &Grants,
) -> io::Result<Option<PathBuf>> {
    let settings = plan.toolchains.inherited_settings.iter().map(PathBuf::as_path);
    let settings = settings.chain([Path::new(SYSTEM_GIT_CONFIG)]);
    let settings = settings.filter_map(|path| path.canonicalize().ok());
    let closed: Vec<_> = settings.filter(|path| path.is_file() && !grants.allows(path)).collect();
    if closed.is_empty() {
        return Ok(None);
    }
    let empty_file = plan.folders.scratch.join("empty");
    fs::write(&empty_file, "")?;
    for path in closed {
        mounts.bind(&empty_file, &path)?;
    }
    Ok(Some(empty_file))
}

/// Puts the folder `own` in the place of `shared`, and keeps the granted paths beneath `shared` where they were.
///
/// Landlock lets a command do anything beneath `own`. So only granted paths may be mounted there, and it is their
/// read-only mounts that keep them from being changed.
fn replace(mounts: &mut Mounts, shared: &Path, own: &Path, grants: &Grants) -> io::Result<()> {
    let granted = grants.writable.iter().chain(&grants.readable).map(|path| (path, None));
    let links = grants.links.iter().map(|(path, target)| (path, Some(target)));
    let mut kept: Vec<_> = granted.chain(links).collect();
    // After sorting, the paths beneath a folder come right after it.
    kept.sort_unstable();
    let mut last_kept: Option<&Path> = None;
    for (path, link_target) in kept {
        let Ok(relative) = path.strip_prefix(shared) else { continue };
        let is_plain = relative.components().all(|part| matches!(part, Component::Normal(_)));
        let is_kept_already = last_kept.is_some_and(|last| path.starts_with(last));
        let Some(top) = relative.iter().next().filter(|_| is_plain && !is_kept_already) else {
            continue;
        };
        last_kept = Some(path);

        // The folders on the way get a read-only mount, so that a write to one fails instead of being lost.
        let top = own.join(top);
        let place = own.join(relative);
        if top != place && !top.exists() {
            fs::create_dir(&top)?;
            mounts.bind(&top, &top)?;
        }
        fs::create_dir_all(place.parent().unwrap_or(own))?;
        if let Some(target) = link_target {
            symlink(target, &place)?;
            continue;
        } else if path.is_dir() {
            fs::create_dir(&place)?;
        } else {
            fs::write(&place, "")?;
        }
        mounts.bind(path, &place)?;
    }
    mounts.bind(own, shared)?;
    mounts.keep_writable(shared)
}
