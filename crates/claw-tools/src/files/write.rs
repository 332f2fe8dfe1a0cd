//! The `write_file` tool.

use std::io::{self, Write as _};

use cap_std::fs::OpenOptions;
use claw_protocol::tool::{Caller, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::confined::ConfinedPath;

/// The largest file that is written or edited.
pub(super) const MAX_FILE_BYTES: usize = 8 << 20;

#[derive(Deserialize, JsonSchema)]
pub(super) struct WriteArguments {
    path: String,
    content: String,
}

/// Creates or replaces a file.
pub(super) fn file(caller: &Caller, arguments: WriteArguments) -> Result<String, ToolError> {
    if arguments.path.ends_with('/') {
        return Err(ToolError::new(format!("{}: names a folder, not a file", arguments.path)));
    }
    let target = ConfinedPath::creatable(caller, &arguments.path)?;
    replace(&target, &arguments.content)?;
    Ok(format!("wrote {} bytes to {}", arguments.content.len(), arguments.path))
}

/// Writes `content` to `target` atomically, so that the file is never half written, even after a crash.
pub(super) fn replace(target: &ConfinedPath, content: &str) -> Result<(), ToolError> {
    if content.len() > MAX_FILE_BYTES {
        return Err(target.error(format!("would be larger than {MAX_FILE_BYTES} bytes")));
    }
    rename_over(target, content).map_err(|error| target.io_error(error))
}

/// Writes a temporary file beside `target`, and renames it to `target`. An existing file keeps its permissions.
fn rename_over(target: &ConfinedPath, content: &str) -> io::Result<()> {
    let root = &target.root;
    let path = &target.path;
    let follows_links = target.follows_links();
    let metadata = if follows_links { root.metadata(path) } else { root.symlink_metadata(path) };
    let existing = match metadata {
        Ok(metadata) if metadata.is_file() => Some(metadata),
        Ok(_) => return Err(io::Error::other("is not a regular file")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    // If the path is a link, the file that it leads to is replaced, and the link stays.
    let may_be_link = follows_links && existing.is_some();
    let path = if may_be_link { root.canonicalize(path)? } else { path.to_owned() };
    if let Some(parent) = path.parent() {
        root.create_dir_all(parent)?;
    }
    let temporary = path.with_file_name(format!(".claw-{:016x}", fastrand::u64(..)));
    let mut file = root.open_with(&temporary, OpenOptions::new().write(true).create_new(true))?;
    let write_and_rename = || {
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        file.write_all(content.as_bytes())?;
        file.sync_all()?;
        root.rename(&temporary, root, &path)
    };
    write_and_rename().inspect_err(|_| _ = root.remove_file(&temporary))
}
