//! Notices that a file was saved.
//!
//! It polls. By default the config shares its folder with the database, so a watch on that folder would wake a thread
//! at every commit. Polling also follows symbolic links and network mounts, and waits for a folder that is not there.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

const POLL_EVERY: Duration = Duration::from_millis(250);

pub(crate) struct Watch {
    files: Vec<(PathBuf, Option<Stamp>)>,
}

/// The facts about a file that change when it is saved.
#[derive(PartialEq)]
struct Stamp {
    len: u64,
    modified: Option<SystemTime>,
    /// Tools that copy or deploy a file may keep its length and its time, but not these.
    #[cfg(unix)]
    inode_and_change: (u64, i64, i64),
}

impl Watch {
    /// Starts to watch `path`. Call this before reading the file, so that no edit falls between the two.
    pub(crate) fn new(path: &Path) -> Self {
        Self { files: Vec::new() }.and(path)
    }

    /// Watches `path` too.
    pub(crate) fn and(mut self, path: &Path) -> Self {
        self.files.push((path.to_owned(), Stamp::of(path)));
        self
    }

    /// Waits until a file has changed and then stayed the same for one poll, so that a save is seldom read half done.
    pub(super) async fn saved(&mut self) {
        while !self.poll().await {}
        while self.poll().await {}
    }

    /// Waits for one interval, and returns whether any file has changed.
    async fn poll(&mut self) -> bool {
        tokio::time::sleep(POLL_EVERY).await;
        let mut has_changed = false;
        for (path, seen) in &mut self.files {
            let current = Stamp::of(path);
            has_changed |= current != *seen;
            *seen = current;
        }
        has_changed
    }
}

impl Stamp {
    /// Returns `None` for a missing file, and for a pipe, which cannot be read twice.
    fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt as _;

        let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some(Self {
            len: file.len(),
            modified: file.modified().ok(),
            #[cfg(unix)]
            inode_and_change: (file.ino(), file.ctime(), file.ctime_nsec()),
        })
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    async fn notices(watch: &mut Watch) -> bool {
        tokio::time::timeout(Duration::from_secs(1), watch.saved()).await.is_ok()
    }

    #[tokio::test(start_paused = true)]
    async fn a_new_file_an_edit_and_a_swapped_link_are_noticed_and_neighbours_are_not() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        let mut watch = Watch::new(&at("current/claw.yaml"));
        for release in ["one", "two"] {
            fs::create_dir(at(release)).unwrap();
            fs::write(at(release).join("claw.yaml"), "a").unwrap();
            assert!(!notices(&mut watch).await);
            symlink(at(release), at("next")).unwrap();
            fs::rename(at("next"), at("current")).unwrap();
            assert!(notices(&mut watch).await);
        }
        fs::write(at("two/claw.db"), "a").unwrap();
        assert!(!notices(&mut watch).await);
        fs::write(at("two/claw.yaml"), "ab").unwrap();
        assert!(notices(&mut watch).await);
    }
}
