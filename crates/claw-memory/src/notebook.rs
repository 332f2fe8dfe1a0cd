//! A scope's two files, which the operator may edit at any time.

use std::{
    collections::HashSet,
    fs::{self, File, OpenOptions},
    io::{self, ErrorKind, Read as _, Seek as _, SeekFrom, Write as _},
    path::{Path, PathBuf},
    time::SystemTime,
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use crate::{Memory, MemoryError, Scope, decode_text};

const MEMORY_FILE: &str = "MEMORY.md";
/// The next `MEMORY.md` is written here, and then renamed.
const DRAFT_FILE: &str = ".MEMORY.md.new";
const HISTORY_FILE: &str = "HISTORY.md";
/// The most bytes of `MEMORY.md` that can be read. An operator may write more than a model may.
const MAX_READ_BYTES: u64 = 64 << 10;
/// How much of the end of `HISTORY.md` is searchable.
const MAX_HISTORY_BYTES: u64 = 8 << 20;
const HEADING_TIME: &str = "%Y-%m-%d %H:%M";

/// A scope's two Markdown files: `MEMORY.md`, which is rewritten whole, and `HISTORY.md`, which only grows.
///
/// Its methods block, and only one caller at a time may write.
///
/// ```
/// use claw_memory::{Notebook, Scope};
///
/// let workspace = tempfile::tempdir()?;
/// let notebook = Notebook::new(workspace.path(), &Scope::from("main"));
/// assert!(notebook.replace("", "Mei likes oolong.\n")?);
///
/// // A writer that has not seen the current text changes nothing.
/// assert!(!notebook.replace("", "Mei likes coffee.\n")?);
/// assert_eq!(notebook.read()?, "Mei likes oolong.\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Notebook {
    folder: PathBuf,
}

/// The size and modification time of `HISTORY.md`. Comparing two stamps shows whether the file has changed.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[doc(alias = "FileVersion")]
pub struct Stamp(Option<(u64, SystemTime)>);

impl Notebook {
    /// The most bytes that are written to `MEMORY.md`.
    pub const MAX_BYTES: usize = 8 << 10;
    /// The [`Memory::conversation`] of what [`history`](Self::history) returns.
    pub const CONVERSATION: &str = HISTORY_FILE;

    /// The notebook of `scope` in an agent's workspace. Nothing is created before the first write.
    pub fn new(workspace: &Path, scope: &Scope) -> Self {
        Self { folder: workspace.join(scope.folder()) }
    }

    /// Reads every notebook in an agent's workspace, and returns an error for each file that cannot be used.
    pub fn check_all(workspace: &Path) -> Vec<MemoryError> {
        let shared = workspace.join("memory");
        let chats = fs::read_dir(shared.join("chats")).into_iter().flatten().flatten();
        let folders = std::iter::once(shared).chain(chats.map(|chat| chat.path()));
        let mut errors = Vec::new();
        for folder in folders.filter(|folder| folder.is_dir()) {
            let notebook = Self { folder };
            errors.extend(notebook.read().err());
            errors.extend(notebook.history_text().err());
        }
        errors
    }

    /// Returns `MEMORY.md`; a missing one is empty.
    ///
    /// # Errors
    ///
    /// Fails with [`MemoryError::Notebook`] if the file cannot be read, is too large, or is not in UTF-8 or UTF-16.
    pub fn read(&self) -> Result<String, MemoryError> {
        self.with_path(MEMORY_FILE, |path| {
            let (bytes, is_whole) = read_tail(path, MAX_READ_BYTES)?;
            if !is_whole {
                return Err(io::Error::other(format!(
                    "larger than the limit of {MAX_READ_BYTES} bytes"
                )));
            }
            decode_text(&bytes)
        })
    }

    /// Replaces `MEMORY.md` with `new` if it still is `old`, and returns whether it now is `new`.
    ///
    /// # Errors
    ///
    /// Fails with [`MemoryError::Notebook`] if `new` is over [`MAX_BYTES`](Self::MAX_BYTES), or the file cannot be read
    /// or written.
    pub fn replace(&self, old: &str, new: &str) -> Result<bool, MemoryError> {
        if new == old {
            return Ok(true);
        }
        if new.len() > Self::MAX_BYTES {
            return Err(MemoryError::Notebook(format!(
                "{MEMORY_FILE} may have at most {} bytes",
                Self::MAX_BYTES
            )));
        }
        let draft = self.with_path(DRAFT_FILE, |path| {
            fs::create_dir_all(&self.folder)?;
            let mut file = File::create(path)?;
            file.write_all(new.as_bytes())?;
            file.sync_all()?;
            Ok(path.to_owned())
        })?;
        // The comparison comes last, to leave the least time for an edit between it and the rename.
        let current = self.read();
        let is_unchanged = current.as_deref() == Ok(old);
        self.with_path(MEMORY_FILE, |path| {
            if is_unchanged { fs::rename(&draft, path) } else { fs::remove_file(&draft) }
        })?;
        Ok(is_unchanged || current? == new)
    }

    /// Adds an entry to `HISTORY.md`, unless one with this `id` is there already.
    ///
    /// # Errors
    ///
    /// Fails with [`MemoryError::Notebook`] if the file cannot be read or written.
    pub fn append(&self, id: &str, time: DateTime, text: &str) -> Result<(), MemoryError> {
        self.with_path(HISTORY_FILE, |path| {
            let mark = format!("<!-- {id} -->");
            let (bytes, _) = read_tail(path, MAX_HISTORY_BYTES)?;
            // A line in another encoding must not keep new entries from being saved.
            let (written, encoding, _) = UTF_8.decode(&bytes);
            if written.lines().any(|line| is_heading(line) && line.ends_with(&mark)) {
                return Ok(());
            }
            // A line of the text must not be mistaken for the heading of another entry.
            let lines: Vec<_> = text
                .trim()
                .lines()
                .map(|line| if is_heading(line) { format!("\\{line}") } else { line.into() })
                .collect();
            fs::create_dir_all(&self.folder)?;
            let mut file = OpenOptions::new().create(true).append(true).open(path)?;
            let entry =
                format!("\n## {} {mark}\n{}\n", time.strftime(HEADING_TIME), lines.join("\n"));
            let length = file.metadata()?.len();
            // A full disk could otherwise leave half a character, and so a file that is not text.
            file.write_all(&encode(&entry, encoding)).inspect_err(|_| _ = file.set_len(length))?;
            file.sync_all()
        })
    }

    /// Returns the current stamp of `HISTORY.md`, or `None` if there is no notebook at all.
    pub fn stamp(&self) -> Option<Stamp> {
        fs::metadata(&self.folder).ok()?;
        let metadata = fs::metadata(self.folder.join(HISTORY_FILE));
        let version = metadata.and_then(|file| Ok((file.len(), file.modified()?)));
        Some(Stamp(version.ok()))
    }

    /// Returns each paragraph of `HISTORY.md`, dated by the heading above it. An id stays the same while its text does.
    ///
    /// # Errors
    ///
    /// Fails with [`MemoryError::Notebook`] if the file cannot be read or decoded.
    pub fn history(&self, zone: &TimeZone) -> Result<Vec<Memory>, MemoryError> {
        let text = self.history_text()?;
        let mut memories = Vec::new();
        let mut time = None;
        let mut ids = HashSet::new();
        let lines: Vec<_> = text.lines().collect();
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
                    memories.push(Memory {
                        time,
                        conversation: Some(HISTORY_FILE.into()),
                        ..memory
                    });
                }
            }
        }
        Ok(memories)
    }

    /// Deletes both files.
    ///
    /// # Errors
    ///
    /// Fails with [`MemoryError::Notebook`] if a file is there and cannot be deleted.
    pub fn erase(&self) -> Result<(), MemoryError> {
        [MEMORY_FILE, HISTORY_FILE, DRAFT_FILE].into_iter().try_for_each(|name| {
            self.with_path(name, |path| match fs::remove_file(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                result => result,
            })
        })
    }

    fn history_text(&self) -> Result<String, MemoryError> {
        self.with_path(HISTORY_FILE, |path| match read_tail(path, MAX_HISTORY_BYTES)? {
            (bytes, true) => decode_text(&bytes),
            (bytes, false) => decode_text(&bytes).map_err(|error| {
                io::Error::other(format!("in its last {MAX_HISTORY_BYTES} bytes, {error}"))
            }),
        })
    }

    /// Runs `work` on the path of the file `name`, and adds that path to any error.
    fn with_path<T>(
        &self,
        name: &str,
        work: impl FnOnce(&Path) -> io::Result<T>,
    ) -> Result<T, MemoryError> {
        let path = self.folder.join(name);
        work(&path).map_err(|error| MemoryError::Notebook(format!("{}: {error}", path.display())))
    }
}

/// Returns the last `limit` bytes of a file, and whether those are all. A missing file is empty.
///
/// The end of a longer file starts at a whole line, after the file's byte-order mark, so that it can be decoded.
fn read_tail(path: &Path, limit: u64) -> io::Result<(Vec<u8>, bool)> {
    let length = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok((Vec::new(), true)),
        // Opening a named pipe would wait for ever.
        Ok(found) if !found.is_file() => return Err(io::Error::other("not a regular file")),
        found => found?.len(),
    };
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    if length <= limit {
        file.take(limit).read_to_end(&mut bytes)?;
        return Ok((bytes, true));
    }
    let mut head = [0; 3];
    file.read_exact(&mut head)?;
    let (encoding, mark_length) = Encoding::for_bom(&head).unwrap_or((UTF_8, 0));
    file.seek(SeekFrom::Start((length - limit).next_multiple_of(2)))?;
    file.take(limit).read_to_end(&mut bytes)?;
    let newline = encode("\n", encoding);
    let first_line = bytes.chunks(newline.len()).position(|unit| unit == newline);
    let start = first_line.map_or(bytes.len(), |units| units * newline.len());
    Ok(([&head[..mark_length], &bytes[start..]].concat(), false))
}

/// Returns `text` in the encoding that an editor has given the file. `encoding_rs` cannot write UTF-16.
fn encode(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    if encoding == UTF_16LE {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else if encoding == UTF_16BE {
        text.encode_utf16().flat_map(u16::to_be_bytes).collect()
    } else {
        text.into()
    }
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
    fn a_history_saved_as_utf_16_is_read_and_added_to() {
        let (notebook, workspace) = notebook();
        fs::create_dir(workspace.path().join("memory")).unwrap();
        let bytes = encode("\u{feff}## 2027-01-03\r\n喝茶\r\n", UTF_16LE);
        fs::write(workspace.path().join("memory/HISTORY.md"), bytes).unwrap();
        for _ in 0..2 {
            notebook.append("a", jiff::civil::date(2027, 1, 4).into(), "散步").unwrap();
        }
        assert_eq!(notebook.history_text().unwrap().matches("散步").count(), 1);
        let history = notebook.history(&TimeZone::UTC).unwrap();
        assert!(history.iter().map(|memory| &memory.text).eq(["喝茶", "散步"]));
    }

    #[test]
    fn the_end_of_a_file_never_starts_inside_a_character() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for encoding in [UTF_8, UTF_16LE, UTF_16BE] {
            fs::write(&file, encode("\u{feff}🍵🍵🍵🍵🍵\n茶", encoding)).unwrap();
            for limit in 6..16 {
                assert_eq!(decode_text(&read_tail(file.path(), limit).unwrap().0).unwrap(), "\n茶");
            }
        }
    }

    #[cfg(unix)]
    #[test]
    fn each_unusable_file_is_named_with_its_cause() {
        let (notebook, workspace) = notebook();
        let chat = workspace.path().join("memory/chats/one");
        fs::create_dir_all(&chat).unwrap();
        fs::write(workspace.path().join("memory/HISTORY.md"), b"tea\n\xc4\xe3").unwrap();
        let pipe = std::process::Command::new("mkfifo").arg(chat.join(MEMORY_FILE)).status();
        assert!(pipe.unwrap().success());
        assert!(notebook.history(&TimeZone::UTC).is_err());
        let errors = format!("{:?}", Notebook::check_all(workspace.path()));
        assert!(errors.contains("HISTORY.md: line 2 is not UTF-8"), "{errors}");
        assert!(errors.contains("one/MEMORY.md: not a regular file"), "{errors}");
    }

    #[test]
    fn only_the_end_of_a_long_history_is_read() {
        let (notebook, workspace) = notebook();
        fs::create_dir(workspace.path().join("memory")).unwrap();
        let text = format!("oldest\n\n{}\n\nnewest\n", "x".repeat(MAX_HISTORY_BYTES as usize));
        fs::write(workspace.path().join("memory/HISTORY.md"), text).unwrap();
        let memories = notebook.history(&TimeZone::UTC).unwrap();
        let has = |text| memories.iter().any(|memory| memory.text == text);
        assert!(has("newest") && !has("oldest"));
    }
}
