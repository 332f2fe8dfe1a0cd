//! The `search_files` tool.
//!
//! It walks through directory handles and follows no link, so it cannot leave the folder in which it starts.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    fmt::Write as _,
    io::{self, Read as _},
    ops::ControlFlow,
    path::Path,
    time::{Duration, Instant},
};

use cap_fs_ext::{DirExt as _, FollowSymlinks};
use cap_std::fs::{Dir, File};
use claw_media::{Content, Reader, decode_text};
use claw_protocol::tool::{Caller, ToolError};
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use super::confined::{ConfinedPath, open_file};
use crate::MAX_RESULT_BYTES;

/// The longest pattern.
const MAX_PATTERN_BYTES: usize = 1000;
/// The most memory for a compiled pattern. It also bounds the time that one line can take.
const MAX_COMPILED_BYTES: usize = 2 << 20;
/// The most lines in a result.
pub(super) const MAX_MATCHES: usize = 200;
/// How much of a matching line is shown.
const MAX_SHOWN_BYTES: usize = 400;
/// How much of a line is searched.
pub(super) const MAX_LINE_BYTES: usize = 64 << 10;
/// How much of a file is searched.
const MAX_FILE_BYTES: u64 = Reader::MAX_TEXT_BYTES as u64;
/// How much of a file is read to tell whether it is text.
const SNIFFED_BYTES: u64 = 8 << 10;
/// How many folders deep a search goes.
pub(super) const MAX_DEPTH: usize = 64;
/// How much of a path is shown in a note.
const MAX_EXAMPLE_BYTES: usize = 150;
/// Folders in which toolchains keep what they download. A folder with a `CACHEDIR.TAG` is such a cache too.
const CACHE_FOLDERS: [&str; 4] = [".cache", ".cargo", ".npm", "node_modules"];

#[derive(Deserialize, JsonSchema)]
pub(super) struct SearchArguments {
    pattern: String,
    path: Option<String>,
}

/// What one search may use in all.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub(super) bytes: u64,
    pub(super) time: Duration,
}

impl Budget {
    pub(super) const DEFAULT: Self = Self { bytes: 256 << 20, time: Duration::from_secs(10) };
}

/// Returns the lines that match a pattern, each as `path:line:text`.
pub(super) fn files(caller: &Caller, arguments: SearchArguments) -> Result<String, ToolError> {
    within(Budget::DEFAULT, caller, arguments)
}

/// Searches until `budget` is used up.
pub(super) fn within(
    budget: Budget,
    caller: &Caller,
    arguments: SearchArguments,
) -> Result<String, ToolError> {
    let pattern = compile(&arguments.pattern)?;
    let path = arguments.path.unwrap_or_default();
    let target = ConfinedPath::readable(caller, &path)?;
    let mut search = Search {
        target: &target,
        pattern,
        budget,
        started: Instant::now(),
        bytes_read: 0,
        matches: 0,
        lines: String::new(),
        omissions: BTreeMap::new(),
    };
    let flow = match target.open_folder() {
        Ok(folder) => search.folder(&folder, path.trim_end_matches('/'), 0),
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => {
            let (file, _) = target.open()?;
            search.file(file, &path)
        }
        Err(error) => return Err(target.io_error(error)),
    };
    Ok(search.report(flow.break_value()))
}

fn compile(pattern: &str) -> Result<Regex, ToolError> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(ToolError::new(format!(
            "the pattern is longer than {MAX_PATTERN_BYTES} bytes"
        )));
    }
    let compiled = RegexBuilder::new(pattern).size_limit(MAX_COMPILED_BYTES).build();
    compiled.map_err(|error| ToolError::new(format!("the pattern cannot be used: {error}")))
}

/// Why something was not searched, or only in part.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Omission {
    Cache,
    Link,
    NotText,
    Unreadable,
    TooDeep,
    LongFile,
    LongLine,
}

impl Omission {
    fn describe(self) -> String {
        match self {
            Self::Cache => "caches, searched only if given as path".into(),
            Self::Link => "links, not followed".into(),
            Self::NotText => "files that are not text, skipped".into(),
            Self::Unreadable => "files or folders that could not be read".into(),
            Self::TooDeep => format!("folders more than {MAX_DEPTH} deep, skipped"),
            Self::LongFile => format!("files searched only in their first {MAX_FILE_BYTES} bytes"),
            Self::LongLine => format!("lines searched only in their first {MAX_LINE_BYTES} bytes"),
        }
    }
}

/// Whether a search goes on. If it does not, this names the limit that it reached.
type Flow = ControlFlow<String>;

/// A search that is under way.
struct Search<'a> {
    target: &'a ConfinedPath,
    pattern: Regex,
    budget: Budget,
    started: Instant,
    bytes_read: u64,
    matches: usize,
    lines: String,
    /// How often each omission happened, and the first path at which it did.
    omissions: BTreeMap<Omission, (usize, String)>,
}

impl Search<'_> {
    /// Searches `folder`, which the model knows as `path`, in the order of its names.
    fn folder(&mut self, folder: &Dir, path: &str, depth: usize) -> Flow {
        let Ok(entries) = self.target.visible_entries(folder) else {
            return self.omit(Omission::Unreadable, path);
        };
        let mut names = Vec::new();
        for entry in entries {
            self.check_time()?;
            match entry {
                Ok(entry) => names.push(entry.file_name()),
                Err(_) => self.omit(Omission::Unreadable, path)?,
            }
        }
        names.sort_unstable();
        for name in names.iter().filter(|name| *name != ".git") {
            self.check_time()?;
            let shown = name.to_string_lossy().replace('\n', "\\n");
            let shown = if matches!(path, "" | ".") { shown } else { format!("{path}/{shown}") };
            match self.entry(folder, name.as_ref(), &shown, depth) {
                Ok(flow) => flow?,
                Err(_) => self.omit(Omission::Unreadable, &shown)?,
            }
        }
        Flow::Continue(())
    }

    /// Searches the file or folder `name` in `parent`.
    fn entry(&mut self, parent: &Dir, name: &Path, path: &str, depth: usize) -> io::Result<Flow> {
        let metadata = parent.symlink_metadata(name)?;
        if metadata.is_symlink() {
            return Ok(self.omit(Omission::Link, path));
        } else if metadata.is_file() {
            return Ok(self.file(open_file(parent, name, FollowSymlinks::No)?, path));
        } else if !metadata.is_dir() {
            return Ok(self.omit(Omission::NotText, path));
        } else if depth == MAX_DEPTH {
            return Ok(self.omit(Omission::TooDeep, path));
        }
        let folder = parent.open_dir_nofollow(name)?;
        let has_cache_name = CACHE_FOLDERS.iter().any(|cache| name == Path::new(cache));
        if has_cache_name || folder.symlink_metadata("CACHEDIR.TAG").is_ok() {
            return Ok(self.omit(Omission::Cache, path));
        }
        Ok(self.folder(&folder, path, depth + 1))
    }

    fn file(&mut self, file: File, path: &str) -> Flow {
        if self.bytes_read >= self.budget.bytes {
            return Flow::Break(format!("{} bytes read", self.budget.bytes));
        }
        let mut bytes = match read_text(file) {
            Ok(Some(bytes)) => bytes,
            Ok(None) => return self.omit(Omission::NotText, path),
            Err(_) => return self.omit(Omission::Unreadable, path),
        };
        self.bytes_read += bytes.len() as u64;
        // As in `read_file`, a large text is taken to be UTF-8, and the encoding of any other is detected.
        let text = if bytes.len() as u64 > MAX_FILE_BYTES {
            self.omit(Omission::LongFile, path)?;
            bytes.pop();
            String::from_utf8_lossy(&bytes)
        } else if let Ok(text) = str::from_utf8(&bytes) {
            Cow::Borrowed(text.strip_prefix('\u{feff}').unwrap_or(text))
        } else {
            Cow::Owned(decode_text(&bytes))
        };
        for (index, line) in text.lines().enumerate() {
            self.check_time()?;
            self.line(line, path, index + 1)?;
        }
        Flow::Continue(())
    }

    fn line(&mut self, line: &str, path: &str, number: usize) -> Flow {
        if line.len() > MAX_LINE_BYTES {
            self.omit(Omission::LongLine, path)?;
        }
        let Some(found) = self.pattern.find(prefix(line, MAX_LINE_BYTES)) else {
            return Flow::Continue(());
        };
        let shown = format!("{path}:{number}:{}\n", excerpt(line, found.start()));
        if self.matches == MAX_MATCHES {
            return Flow::Break(format!("{MAX_MATCHES} matches"));
        } else if self.lines.len() + shown.len() > MAX_RESULT_BYTES {
            return Flow::Break(format!("{MAX_RESULT_BYTES} bytes of results"));
        }
        self.matches += 1;
        self.lines.push_str(&shown);
        Flow::Continue(())
    }

    fn check_time(&self) -> Flow {
        if self.started.elapsed() >= self.budget.time {
            return Flow::Break(format!("{} s", self.budget.time.as_secs()));
        }
        Flow::Continue(())
    }

    /// Records that `path` was not searched in full. The search goes on.
    fn omit(&mut self, omission: Omission, path: &str) -> Flow {
        let first = || (0, prefix(path, MAX_EXAMPLE_BYTES).to_owned());
        let (count, _) = self.omissions.entry(omission).or_insert_with(first);
        *count += 1;
        Flow::Continue(())
    }

    /// Returns the matches, followed by a note on each thing that was left out.
    fn report(self, limit_reached: Option<String>) -> String {
        let mut report = if self.matches == 0 { "[no matches]\n".into() } else { self.lines };
        for (omission, (count, example)) in self.omissions {
            _ = writeln!(report, "[{}: {count}, such as {example}]", omission.describe());
        }
        if let Some(limit) = limit_reached {
            _ = writeln!(
                report,
                "[stopped at the limit of {limit}; narrow the pattern or the path]"
            );
        }
        report.pop();
        report
    }
}

/// Reads `file` up to one byte past the limit. It returns `None` if the file is not text.
fn read_text(mut file: File) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    (&mut file).take(SNIFFED_BYTES).read_to_end(&mut bytes)?;
    if Content::of(&bytes) != Content::Text {
        return Ok(None);
    }
    file.take(MAX_FILE_BYTES + 1 - bytes.len() as u64).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// Returns `line`, or for a long one the part around the match that starts at `match_start`.
fn excerpt(line: &str, match_start: usize) -> Cow<'_, str> {
    if line.len() <= MAX_SHOWN_BYTES {
        return line.into();
    }
    let start = line.floor_char_boundary(match_start.saturating_sub(MAX_SHOWN_BYTES / 4));
    let part = prefix(line.split_at(start).1, MAX_SHOWN_BYTES);
    format!("{part} [part of a line of {} bytes]", line.len()).into()
}

/// Returns as many whole characters from the start of `text` as fit in `max_bytes`.
fn prefix(text: &str, max_bytes: usize) -> &str {
    text.split_at(text.floor_char_boundary(max_bytes)).0
}
