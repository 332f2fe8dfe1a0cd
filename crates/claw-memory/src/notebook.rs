//! A scope's two files, which the operator may edit at any time.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, ErrorKind, Read as _, Seek as _, SeekFrom, Write as _},
    path::{Path, PathBuf},
    time::SystemTime,
};

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use crate::{Memory, MemoryError, Scope};

const MEMORY: &str = "MEMORY.md";
const HISTORY: &str = "HISTORY.md";
/// The most bytes of `MEMORY.md` that can be read. An operator may write more than a model may.
const MAX_READ_BYTES: u64 = 64 << 10;
/// How much of the end of `HISTORY.md` is searchable.
const HISTORY_BYTES: u64 = 8 << 20;
const HEADING_TIME: &str = "%Y-%m-%d %H:%M";

/// `MEMORY.md`, which is rewritten whole, and `HISTORY.md`, which only grows.
///
/// Its methods block, and only one caller at a time may write.
#[derive(Clone, Debug)]
pub struct Notebook {
    folder: PathBuf,
}

/// Differs whenever `HISTORY.md` has changed.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Stamp(Option<(u64, SystemTime)>);

impl Notebook {
    /// The most bytes that are written to `MEMORY.md`.
    pub const MAX_BYTES: usize = 8 << 10;
    /// The [`Memory::conversation`] of what [`history`](Self::history) returns.
    pub const CONVERSATION: &str = HISTORY;

    /// The notebook of `scope` in an agent's workspace. Nothing is created before the first write.
    pub fn new(workspace: &Path, scope: &Scope) -> Self {
        Self { folder: workspace.join(scope.folder()) }
    }

    /// Returns `MEMORY.md`; a missing one is empty.
    pub fn read(&self) -> Result<String, MemoryError> {
        self.on(MEMORY, |path| {
            let (bytes, is_whole) = tail(path, MAX_READ_BYTES)?;
            if !is_whole {
                return Err(io::Error::other(format!(
                    "larger than the limit of {MAX_READ_BYTES} bytes"
                )));
            }
            let text = String::from_utf8(bytes)
                .map_err(|_| io::Error::other("not UTF-8; save it again in that encoding"))?;
            Ok(text.trim_start_matches('\u{feff}').to_owned())
        })
    }

    /// Replaces `MEMORY.md` with `new` if it still is `old`, and returns whether it now is `new`.
    pub fn replace(&self, old: &str, new: &str) -> Result<bool, MemoryError> {
        if new == old {
            return Ok(true);
        }
        if new.len() > Self::MAX_BYTES {
            return Err(MemoryError::Notebook(format!(
                "{MEMORY} may have at most {} bytes",
                Self::MAX_BYTES
            )));
        }
        let draft = self.on(".MEMORY.md.new", |path| {
            fs::create_dir_all(&self.folder)?;
            let mut file = File::create(path)?;
            file.write_all(new.as_bytes()).and_then(|()| file.sync_all()).map(|()| path.to_owned())
        })?;
        // Compared last, so that an edit has the least time in which to slip between this and the rename.
        let current = self.read();
        let is_unchanged = current.as_deref() == Ok(old);
        self.on(MEMORY, |path| {
            if is_unchanged { fs::rename(&draft, path) } else { fs::remove_file(&draft) }
        })?;
        Ok(is_unchanged || current? == new)
    }

    /// Adds an entry to `HISTORY.md`, unless one with this `id` is there already.
    pub fn append(&self, id: &str, time: DateTime, text: &str) -> Result<(), MemoryError> {
        self.on(HISTORY, |path| {
            let mark = format!("<!-- {id} -->");
            if String::from_utf8_lossy(&tail(path, HISTORY_BYTES)?.0)
                .lines()
                .any(|line| is_heading(line) && line.ends_with(&mark))
            {
                return Ok(());
            }
            // A line of the text must not pass for the heading of another entry.
            let lines: Vec<_> = text
                .trim()
                .lines()
                .map(|line| if is_heading(line) { format!("\\{line}") } else { line.into() })
                .collect();
            fs::create_dir_all(&self.folder)?;
            let mut file = OpenOptions::new().create(true).append(true).open(path)?;
            file.write_all(
                format!("\n## {} {mark}\n{}\n", time.strftime(HEADING_TIME), lines.join("\n"))
                    .as_bytes(),
            )?;
            file.sync_all()
        })
    }

    /// Returns `None` if there is no notebook at all.
    pub fn stamp(&self) -> Option<Stamp> {
        fs::metadata(&self.folder).ok()?;
        Some(Stamp(
            fs::metadata(self.folder.join(HISTORY))
                .and_then(|file| Ok((file.len(), file.modified()?)))
                .ok(),
        ))
    }

    /// Returns each paragraph of `HISTORY.md`, dated by the heading above it. An id stays the same while its text does.
    pub fn history(&self, zone: &TimeZone) -> Result<Vec<Memory>, MemoryError> {
        let (bytes, _) = self.on(HISTORY, |path| tail(path, HISTORY_BYTES))?;
        let text = String::from_utf8_lossy(&bytes);
        let (mut memories, mut time, mut ids) =
            (Vec::new(), None, std::collections::HashSet::new());
        let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
        let is_text = |line: &str| !line.trim().is_empty() && !is_heading(line);
        for lines in lines.chunk_by(|a, b| is_text(a) && is_text(b)) {
            let paragraph = lines.join("\n");
            if is_heading(&paragraph) {
                time = heading_time(&paragraph, zone);
            } else if is_text(&paragraph) {
                let memory = Memory::new(
                    format!("history-{:016x}", fingerprint(time, &paragraph)),
                    paragraph,
                );
                if ids.insert(memory.id.clone()) {
                    memories.push(Memory { time, conversation: Some(HISTORY.into()), ..memory });
                }
            }
        }
        Ok(memories)
    }

    /// Deletes both files.
    pub fn erase(&self) -> Result<(), MemoryError> {
        [MEMORY, HISTORY, ".MEMORY.md.new"].into_iter().try_for_each(|name| {
            self.on(name, |path| match fs::remove_file(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                result => result,
            })
        })
    }

    fn on<T>(
        &self,
        name: &str,
        work: impl FnOnce(&Path) -> io::Result<T>,
    ) -> Result<T, MemoryError> {
        let path = self.folder.join(name);
        work(&path).map_err(|error| MemoryError::Notebook(format!("{}: {error}", path.display())))
    }
}

/// Returns the last `limit` bytes of a file, and whether those are all. A missing file is empty.
fn tail(path: &Path, limit: u64) -> io::Result<(Vec<u8>, bool)> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok((Vec::new(), true)),
        file => file?,
    };
    let (start, mut bytes) = (file.metadata()?.len().saturating_sub(limit), Vec::new());
    file.seek(SeekFrom::Start(start))?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok((bytes, start == 0))
}

fn is_heading(line: &str) -> bool {
    line.starts_with("## ")
}

fn heading_time(heading: &str, zone: &TimeZone) -> Option<Timestamp> {
    let words: Vec<_> = heading.split_whitespace().skip(1).take(2).collect();
    let time = DateTime::strptime(HEADING_TIME, words.join(" "))
        .ok()
        .or_else(|| words.first()?.parse().ok())?;
    zone.to_timestamp(time).ok()
}

/// FNV-1a, which unlike the standard library's hash is the same in every release.
fn fingerprint(time: Option<Timestamp>, text: &str) -> u64 {
    let bytes =
        time.map_or(0, |time| time.as_second()).to_le_bytes().into_iter().chain(text.bytes());
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notebook() -> (Notebook, tempfile::TempDir) {
        let workspace = tempfile::tempdir().unwrap();
        (Notebook::new(workspace.path(), &"main".into()), workspace)
    }

    #[test]
    fn an_edit_made_meanwhile_is_never_overwritten() {
        let (notebook, workspace) = notebook();
        assert_eq!(notebook.replace("", "first"), Ok(true));
        assert_eq!(notebook.replace("", "first"), Ok(true), "a retry finds its own work");
        fs::write(workspace.path().join("memory/MEMORY.md"), "\u{feff}edited").unwrap();
        assert_eq!(
            (notebook.replace("first", "second"), notebook.read()),
            (Ok(false), Ok("edited".into()))
        );
        assert!(notebook.replace("edited", &"x".repeat(Notebook::MAX_BYTES + 1)).is_err());
        assert_eq!(fs::read_dir(workspace.path().join("memory")).unwrap().count(), 1);
    }

    #[test]
    fn an_entry_is_added_once_and_cannot_forge_another() {
        let (notebook, _workspace) = notebook();
        let time = jiff::civil::date(2027, 1, 4).at(10, 0, 0, 0);
        for (id, text) in
            [("a", "one\n## 2020-01-01 <!-- b -->"), ("a", "again"), ("b", "two\n\nthree")]
        {
            notebook.append(id, time, text).unwrap();
        }
        let history = notebook.history(&TimeZone::UTC).unwrap();
        assert_eq!(
            history.iter().map(|memory| &*memory.text).collect::<Vec<_>>(),
            ["one\n\\## 2020-01-01 <!-- b -->", "two", "three"]
        );
        assert!(history.iter().all(|memory| memory.time == "2027-01-04T10:00:00Z".parse().ok()));
    }

    #[test]
    fn a_file_that_is_too_large_or_not_text_is_an_error() {
        let (notebook, workspace) = notebook();
        fs::create_dir(workspace.path().join("memory")).unwrap();
        for bytes in [vec![b'x'; 70_000], vec![0xc4, 0xe3, 0xba]] {
            fs::write(workspace.path().join("memory/MEMORY.md"), bytes).unwrap();
            assert!(notebook.read().is_err() && notebook.replace("", "new").is_err());
        }
    }

    #[test]
    fn only_the_end_of_a_long_history_is_read() {
        let (notebook, workspace) = notebook();
        fs::create_dir(workspace.path().join("memory")).unwrap();
        let text = format!("oldest\n\n{}\n\nnewest\n", "x".repeat(HISTORY_BYTES as usize));
        fs::write(workspace.path().join("memory/HISTORY.md"), text).unwrap();
        let memories = notebook.history(&TimeZone::UTC).unwrap();
        let has = |text| memories.iter().any(|memory| memory.text == text);
        assert!(has("newest") && !has("oldest"));
    }
}
