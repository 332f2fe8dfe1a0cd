//! `read_file` and `list_directory`.

use std::{
    fmt::Write as _,
    io::{BufRead as _, BufReader, Read as _},
    path::Path,
};

use cap_std::fs::DirEntry;
use claw_protocol::tool::ToolError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::place::Place;
use crate::MAX_RESULT_BYTES;

/// How far into a file `offset` may reach.
pub(super) const MAX_SKIPPED_BYTES: u64 = 256 << 20;
/// The most entries of a folder that are read.
pub(super) const MAX_ENTRIES: usize = 1000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Read {
    path: String,
    /// First line, from 1
    offset: Option<usize>,
    /// Most lines
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct List {
    #[serde(default)]
    path: String,
}

pub(super) fn file(workspace: &Path, call: Read) -> Result<String, ToolError> {
    let place = Place::readable(workspace, &call.path)?;
    let failed = |error| place.failed(error);
    let (file, size) = place.open()?;
    if size == 0 {
        return Ok("[empty file]".into());
    }
    let mut reader = BufReader::new(file);
    if reader.fill_buf().map_err(failed)?.contains(&0) {
        return Err(place.error(format!("is not text ({size} bytes)")));
    }

    let first = call.offset.unwrap_or(1).max(1);
    let mut skipped = reader.by_ref().take(MAX_SKIPPED_BYTES);
    for line in 1..first {
        skipped.skip_until(b'\n').map_err(failed)?;
        if skipped.limit() == 0 {
            return Err(
                place.error(format!("only the first {MAX_SKIPPED_BYTES} bytes can be read"))
            );
        } else if skipped.fill_buf().map_err(failed)?.is_empty() {
            return Err(place.error(format!("ends at line {line}")));
        }
    }
    let mut bytes = Vec::new();
    reader.take(MAX_RESULT_BYTES as u64 + 4).read_to_end(&mut bytes).map_err(failed)?;
    Ok(page(&bytes, first, call.limit.unwrap_or(usize::MAX).max(1), size))
}

pub(super) fn directory(workspace: &Path, call: List) -> Result<String, ToolError> {
    let place = Place::readable(workspace, &call.path)?;
    let entries = place.root.read_dir(&place.path).map_err(|error| place.failed(error))?;
    let mut lines = (entries.take(MAX_ENTRIES + 1).map(|entry| Ok(describe(&entry?))))
        .collect::<Result<Vec<_>, _>>()
        .map_err(|error| place.failed(error))?;
    if lines.is_empty() {
        return Ok("[empty folder]".into());
    }
    lines.sort_unstable();
    let (found, mut bytes) = (lines.len(), 0);
    lines.truncate(MAX_ENTRIES);
    lines.retain(|line| {
        bytes += line.len() + 1;
        bytes <= MAX_RESULT_BYTES
    });
    if lines.len() < found {
        lines.push(format!("[there are more entries than these {}]", lines.len()));
    }
    Ok(lines.join("\n"))
}

/// Returns as many whole lines of `bytes` as fit, and says how to go on.
fn page(bytes: &[u8], first: usize, limit: usize, size: u64) -> String {
    let text = String::from_utf8_lossy(bytes);
    let (mut page, mut next) = (String::new(), first);
    for line in text.split_inclusive('\n').take(limit) {
        if page.len() + line.len() > MAX_RESULT_BYTES {
            break;
        }
        page.push_str(line);
        next += 1;
    }
    let is_whole = page.len() == text.len();
    if page.is_empty() {
        page.push_str(text.split_at(text.floor_char_boundary(MAX_RESULT_BYTES)).0);
        _ = write!(page, "\n[line {first} is too long and was cut]\n");
        next += 1;
    }
    if !is_whole {
        _ = write!(page, "[the file has {size} bytes; go on with offset {next}]");
    }
    // A character that the end of the page cut in two has no error length.
    if str::from_utf8(bytes).is_err_and(|error| error.error_len().is_some()) {
        page.push_str("\n[bytes that are not UTF-8 are shown as \u{fffd}]");
    }
    page
}

fn describe(entry: &DirEntry) -> String {
    let name = entry.file_name().to_string_lossy().replace('\n', "\\n");
    match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => format!("{name}/"),
        Ok(metadata) if metadata.is_file() => format!("{name} ({} B)", metadata.len()),
        Ok(metadata) if metadata.is_symlink() => format!("{name} (link)"),
        _ => name,
    }
}
