//! Resolves a path for a caller that may see only its own chat's folder in `files/received/`.
//!
//! Checking a path and then opening it would not be safe, because a command may change a link in between. So the
//! path is walked one name at a time, through handles, and the system is never asked to follow a link.

use std::{
    ffi::{OsStr, OsString},
    io,
    path::{Component, Path, PathBuf},
};

use cap_fs_ext::{DirExt as _, MetadataExt as _};
use cap_std::fs::Dir;

use crate::received::RECEIVED;

/// The most links in one path. Linux has the same limit.
const MAX_LINKS: usize = 40;
/// The most folders in one path. Each holds a descriptor during the walk.
const MAX_DEPTH: usize = 128;

/// The folder `files/` as one chat may see it.
pub(super) struct ChatView {
    files: Dir,
    own_folder: OsString,
}

/// What to do about a folder on the way that does not exist.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum MissingFolders {
    Fail,
    Create,
}

impl ChatView {
    pub(super) fn new(files: Dir, own_folder: &OsStr) -> Self {
        Self { files, own_folder: own_folder.into() }
    }

    /// Returns the only name that may be seen in `folder` if that is `files/received/`, and otherwise `None`.
    pub(super) fn only_name_in(&self, folder: &Dir) -> io::Result<Option<&OsStr>> {
        let received = match self.files.metadata(RECEIVED) {
            Ok(received) => received,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(error),
        };
        // Names are not compared, because some file systems accept several spellings of one.
        let folder = folder.dir_metadata()?;
        let is_received = folder.dev() == received.dev() && folder.ino() == received.ino();
        Ok(is_received.then_some(&self.own_folder))
    }

    /// Returns the folder that holds `path`, and its name there. For a folder, it returns that folder and `.`.
    pub(super) fn resolve(
        &self,
        path: &Path,
        missing: MissingFolders,
    ) -> io::Result<(Dir, PathBuf)> {
        let mut folder = self.files.try_clone()?;
        let mut parents = Vec::new();
        let mut remaining = names_in_reverse(path)?;
        let mut links = 0;
        while let Some(name) = remaining.pop() {
            if name == ".." {
                folder = parents.pop().ok_or_else(outside)?;
                continue;
            }
            if self.only_name_in(&folder)?.is_some_and(|own| own != name) {
                return Err(io::Error::other("only this chat's folder in received/ can be used"));
            }
            let is_last = remaining.is_empty();
            match folder.symlink_metadata(&name) {
                Ok(metadata) if metadata.is_symlink() => {
                    links += 1;
                    if links > MAX_LINKS {
                        return Err(io::Error::other(format!("has more than {MAX_LINKS} links")));
                    }
                    remaining.extend(names_in_reverse(&folder.read_link(&name)?)?);
                    continue;
                }
                Ok(metadata) if is_last && !metadata.is_dir() => return Ok((folder, name.into())),
                Ok(_) => {}
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                Err(_) if is_last => return Ok((folder, name.into())),
                Err(_) if missing == MissingFolders::Create => folder.create_dir_all(&name)?,
                Err(error) => return Err(error),
            }
            if parents.len() == MAX_DEPTH {
                return Err(io::Error::other(format!("is more than {MAX_DEPTH} folders deep")));
            }
            let child = folder.open_dir_nofollow(&name)?;
            parents.push(std::mem::replace(&mut folder, child));
        }
        Ok((folder, ".".into()))
    }
}

/// Returns the names in a relative path, with the last one first.
fn names_in_reverse(path: &Path) -> io::Result<Vec<OsString>> {
    let mut names = Vec::new();
    for part in path.components().rev() {
        match part {
            Component::CurDir => {}
            Component::Normal(_) | Component::ParentDir => names.push(part.as_os_str().into()),
            Component::Prefix(_) | Component::RootDir => return Err(outside()),
        }
    }
    Ok(names)
}

/// Returns the same error as cap-std does for a path that leads outside.
fn outside() -> io::Error {
    io::ErrorKind::PermissionDenied.into()
}
