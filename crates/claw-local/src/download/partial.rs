//! A file that is not whole yet.

use std::{
    fs::{self, File},
    io::{self, Seek as _, SeekFrom, Write as _},
    path::PathBuf,
    sync::Arc,
};

use sha2::{Digest as _, Sha256};

use crate::{LocalError, blocking};

/// The bytes so far, kept beside their target under the name `<target>.part`.
pub(super) struct PartialFile {
    file: Arc<File>,
    len: u64,
    path: PathBuf,
    target: PathBuf,
}

impl PartialFile {
    pub(super) async fn open(target: PathBuf) -> Result<Self, LocalError> {
        blocking(move || {
            let path = target.with_added_extension("part");
            let open = || -> io::Result<_> {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                let mut file = File::options()
                    .read(true)
                    .write(true)
                    .create(true)
                    .truncate(false)
                    .open(&path)?;
                Ok((file.seek(SeekFrom::End(0))?, Arc::new(file)))
            };
            let (len, file) = open().map_err(|error| LocalError::file(&path, error))?;
            Ok(Self { file, len, path, target })
        })
        .await
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) async fn append(
        &mut self,
        bytes: impl AsRef<[u8]> + Send + 'static,
    ) -> Result<(), LocalError> {
        self.len += bytes.as_ref().len() as u64;
        self.with_file(move |mut file| file.write_all(bytes.as_ref())).await
    }

    pub(super) async fn clear(&mut self) -> Result<(), LocalError> {
        self.len = 0;
        self.with_file(|mut file| file.set_len(0).and_then(|()| file.rewind())).await
    }

    /// Returns the hash of what is on the disk, in hex.
    pub(super) async fn sha256(&self) -> Result<String, LocalError> {
        self.with_file(|mut file| {
            let mut hasher = Sha256::new();
            file.rewind()?;
            io::copy(&mut file, &mut hasher)?;
            Ok(format!("{:x}", hasher.finalize()))
        })
        .await
    }

    /// Gives the file its real name, which is the only record that it was checked.
    pub(super) async fn publish(self) -> Result<(), LocalError> {
        let path = self.path.clone();
        let target = self.target.clone();
        self.with_file(move |file| file.sync_all().and_then(|()| fs::rename(path, target))).await
    }

    async fn with_file<T: Send + 'static>(
        &self,
        work: impl FnOnce(&File) -> io::Result<T> + Send + 'static,
    ) -> Result<T, LocalError> {
        let file = self.file.clone();
        let path = self.path.clone();
        blocking(move || work(&file).map_err(|error| LocalError::file(&path, error))).await
    }
}
