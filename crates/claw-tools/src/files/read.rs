//! The `read_file` and `list_directory` tools.

use std::{
    fmt::Write as _,
    io::{BufRead as _, BufReader, Read as _},
    path::Path,
};

use cap_std::fs::DirEntry;
use claw_protocol::tool::ToolError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::confined::ConfinedPath;
use crate::MAX_RESULT_BYTES;

/// How far into a file `offset` may reach.
pub(super) const MAX_SKIPPED_BYTES: u64 = 256 << 20;
/// The most entries of a folder that are read.
pub(super) const MAX_ENTRIES: usize = 1000;

/// The comments on these fields go to the model with every request, so they are short.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadArguments {
    path: String,
    /// First line, from 1
    offset: Option<usize>,
    /// Most lines
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ListArguments {
    #[serde(default)]
    path: String,
}

/// Returns one page of a text file.
pub(super) fn file(workspace: &Path, arguments: ReadArguments) -> Result<String, ToolError> {
    let target = ConfinedPath::readable(workspace, &arguments.path)?;
    let io_error = |error| target.io_error(error);
    let (file, size) = target.open()?;
    if size == 0 {
        return Ok("[empty file]".into());
    }
    let mut reader = BufReader::new(file);
    if reader.fill_buf().map_err(io_error)?.contains(&0) {
        return Err(target.error(format!("is not text ({size} bytes)")));
    }

    let first_line = arguments.offset.unwrap_or(1).max(1);
    let mut skipped = reader.by_ref().take(MAX_SKIPPED_BYTES);
    for line in 1..first_line {
        skipped.skip_until(b'\n').map_err(io_error)?;
        if skipped.limit() == 0 {
            return Err(
                target.error(format!("only the first {MAX_SKIPPED_BYTES} bytes can be read"))
            );
        } else if skipped.fill_buf().map_err(io_error)?.is_empty() {
            return Err(target.error(format!("ends at line {line}")));
        }
    }
    let mut bytes = Vec::new();
    // Reading one character past the limit, of up to four bytes, shows whether the file goes on.
    reader.take(MAX_RESULT_BYTES as u64 + 4).read_to_end(&mut bytes).map_err(io_error)?;
    let max_lines = arguments.limit.unwrap_or(usize::MAX).max(1);
    Ok(page(&bytes, first_line, max_lines, size))
}

/// Lists a folder, one entry a line.
pub(super) fn directory(workspace: &Path, arguments: ListArguments) -> Result<String, ToolError> {
    let target = ConfinedPath::readable(workspace, &arguments.path)?;
    let entries = target.root.read_dir(&target.path).map_err(|error| target.io_error(error))?;
    let mut lines = Vec::new();
    for entry in entries.take(MAX_ENTRIES + 1) {
        let entry = entry.map_err(|error| target.io_error(error))?;
        lines.push(describe(&entry));
    }
    if lines.is_empty() {
        return Ok("[empty folder]".into());
    }
    lines.sort_unstable();
    let found = lines.len();
    lines.truncate(MAX_ENTRIES);
    let mut bytes = 0;
    lines.retain(|line| {
        bytes += line.len() + 1;
        bytes <= MAX_RESULT_BYTES
    });
    if lines.len() < found {
        lines.push(format!("[there are more entries than these {}]", lines.len()));
    }
    Ok(lines.join("\n"))
}

/// Returns as many whole lines of `bytes` as fit, with a note on how to read the next page.
fn page(bytes: &[u8], first_line: usize, max_lines: usize, size: u64) -> String {
    let text = String::from_utf8_lossy(bytes);
    let mut page = String::new();
    let mut next = first_line;
    for line in text.split_inclusive('\n').take(max_lines) {
        if page.len() + line.len() > MAX_RESULT_BYTES {
            break;
        }
        page.push_str(line);
        next += 1;
    }
    let is_whole = page.len() == text.len();
    if page.is_empty() {
        page.push_str(text.split_at(text.floor_char_boundary(MAX_RESULT_BYTES)).0);
        _ = write!(page, "\n[line {first_line} is too long and was cut]\n");
        next += 1;
    }
    if !is_whole {
        _ = write!(page, "[the file has {size} bytes; go on with offset {next}]");
    }
    // An error without a length only means that the last character was cut in two.
    if str::from_utf8(bytes).is_err_and(|error| error.error_len().is_some()) {
        page.push_str("\n[bytes that are not UTF-8 are shown as \u{fffd}]");
    }
    page
}

/// Returns the line that a listing shows for `entry`.
fn describe(entry: &DirEntry) -> String {
    let name = entry.file_name().to_string_lossy().replace('\n', "\\n");
    match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => format!("{name}/"),
        Ok(metadata) if metadata.is_file() => format!("{name} ({} B)", metadata.len()),
        Ok(metadata) if metadata.is_symlink() => format!("{name} (link)"),
        _ => name,
    }
}
