//! A folder of bounded size, for the files that pass through a chat.

use std::{
    fs::{self, File},
    io::{self, Read as _, Write as _},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use tempfile::TempPath;

/// The most bytes in one folder.
pub(super) const MAX_FOLDER_BYTES: u64 = 512 << 20;
/// The most files in one folder.
pub(super) const MAX_FOLDER_FILES: usize = 1024;

/// The folder. It is created with its first file. All its methods block.
pub(super) struct Folder(pub(super) PathBuf);

/// One file in a [`Folder`].
pub(super) struct Entry {
    pub(super) name: String,
    /// The time since it was written.
    pub(super) age: Duration,
    size: u64,
}

impl Folder {
    /// Returns the files, oldest first.
    pub(super) fn list(&self) -> io::Result<Vec<Entry>> {
        let listing = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing?,
        };
        let now = SystemTime::now();
        let mut entries = Vec::new();
        for entry in listing {
            let entry = entry?;
            // A file may be removed while the folder is read.
            let Ok(metadata) = entry.metadata() else { continue };
            let name = entry.file_name().to_string_lossy().into_owned();
            if metadata.is_file() && is_plain(&name) {
                let age = now.duration_since(metadata.modified()?).unwrap_or_default();
                entries.push(Entry { name, age, size: metadata.len() });
            }
        }
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.age));
        Ok(entries)
    }

    /// Returns the names of the oldest files, as many as would have to go to make room for one of `size` bytes.
    pub(super) fn in_the_way(&self, size: u64) -> io::Result<Vec<String>> {
        let entries = self.list()?;
        let mut count = entries.len() + 1;
        let mut bytes = entries.iter().map(|entry| entry.size).sum::<u64>() + size;
        let mut names = Vec::new();
        for entry in entries {
            if count <= MAX_FOLDER_FILES && bytes <= MAX_FOLDER_BYTES {
                break;
            }
            count -= 1;
            bytes -= entry.size;
            names.push(entry.name);
        }
        Ok(names)
    }

    /// Writes a file that only its owner can read. It is removed when the result is dropped, unless it is
    /// [kept](Self::keep).
    pub(super) fn write(&self, bytes: &[u8]) -> io::Result<TempPath> {
        fs::create_dir_all(&self.0)?;
        let mut file = tempfile::Builder::new().prefix("new-").tempfile_in(&self.0)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        Ok(file.into_temp_path())
    }

    /// Gives a written file its `name`, under which it outlasts a crash. Its age starts again.
    pub(super) fn keep(&self, file: TempPath, name: &str) -> io::Result<()> {
        File::options().write(true).open(&file)?.set_modified(SystemTime::now())?;
        file.persist(self.path(name)?)?;
        sync(&self.0)
    }

    /// Reads a file, or returns `None` if it has more than `limit` bytes.
    pub(super) fn read(&self, name: &str, limit: u64) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        File::open(self.path(name)?)?.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
        Ok((bytes.len() as u64 <= limit).then_some(bytes))
    }

    /// Creates an empty file.
    pub(super) fn touch(&self, name: &str) -> io::Result<()> {
        File::create(self.path(name)?).map(drop)
    }

    /// Removes a file, which may be gone already.
    pub(super) fn remove(&self, name: &str) -> io::Result<()> {
        match fs::remove_file(self.path(name)?) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    /// Returns the path of the file `name`. A client may have chosen the name, so no other kind of name exists.
    fn path(&self, name: &str) -> io::Result<PathBuf> {
        if is_plain(name) { Ok(self.0.join(name)) } else { Err(io::ErrorKind::NotFound.into()) }
    }
}

fn is_plain(name: &str) -> bool {
    (1..=100).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// Makes the names in `folder` durable. Only Unix has a call for that.
fn sync(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_out_of_the_folder() {
        let root = tempfile::tempdir().unwrap();
        let outside = root.path().join("outside");
        fs::write(&outside, "private").unwrap();
        let folder = Folder(root.path().join("files"));
        folder.keep(folder.write(b"mine").unwrap(), "a-0").unwrap();
        assert_eq!(folder.read("a-0", 4).unwrap().unwrap(), b"mine");
        assert_eq!(folder.read("a-0", 3).unwrap(), None);
        for name in ["../outside", outside.to_str().unwrap(), "", "."] {
            assert_eq!(
                folder.read(name, 99).unwrap_err().kind(),
                io::ErrorKind::NotFound,
                "{name}"
            );
        }
    }

    #[test]
    fn the_oldest_files_are_in_the_way_of_one_too_many_or_too_large() {
        let root = tempfile::tempdir().unwrap();
        let folder = Folder(root.path().into());
        let oldest = File::create(root.path().join("oldest")).unwrap();
        oldest.set_len(1).unwrap();
        oldest.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        for number in 2..MAX_FOLDER_FILES {
            folder.touch(&number.to_string()).unwrap();
        }
        assert!(folder.in_the_way(MAX_FOLDER_BYTES - 1).unwrap().is_empty());
        assert_eq!(folder.in_the_way(MAX_FOLDER_BYTES).unwrap(), ["oldest"]);
        folder.touch("last").unwrap();
        assert_eq!(folder.in_the_way(0).unwrap(), ["oldest"]);
    }
}
