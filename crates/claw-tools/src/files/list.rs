//! The `list_directory` tool.

use cap_std::fs::DirEntry;
use claw_protocol::tool::{Caller, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::confined::ConfinedPath;
use crate::MAX_RESULT_BYTES;

/// The most entries of a folder that are read.
pub(super) const MAX_ENTRIES: usize = 1000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct ListArguments {
    #[serde(default)]
    path: String,
}

/// Lists a folder, one entry a line.
pub(super) fn directory(caller: &Caller, arguments: ListArguments) -> Result<String, ToolError> {
    let target = ConfinedPath::readable(caller, &arguments.path)?;
    let folder = target.open_folder().map_err(|error| target.io_error(error))?;
    let entries = target.visible_entries(&folder).map_err(|error| target.io_error(error))?;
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
