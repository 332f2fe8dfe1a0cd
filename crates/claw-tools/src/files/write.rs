//! `write_file`.

use std::{
    io::{self, Write as _},
    path::Path,
};

use cap_std::fs::{Dir, OpenOptions};
use claw_protocol::tool::ToolError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::place::Place;

/// The largest file that is written or edited.
pub(super) const MAX_FILE_BYTES: usize = 8 << 20;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Write {
    path: String,
    content: String,
}

pub(super) fn file(workspace: &Path, call: Write) -> Result<String, ToolError> {
    let place = Place::writable(workspace, &call.path)?;
    if call.path.ends_with('/') {
        return Err(place.error("names a folder, not a file"));
    }
    replace(&place, &call.content)?;
    Ok(format!("wrote {} bytes to {}", call.content.len(), call.path))
}

/// Puts `content` at `place` in one step, so that neither a reader nor a crash sees half of it.
pub(super) fn replace(place: &Place, content: &str) -> Result<(), ToolError> {
    if content.len() > MAX_FILE_BYTES {
        return Err(place.error(format!("would be larger than {MAX_FILE_BYTES} bytes")));
    }
    rename_over(&place.root, &place.path, content).map_err(|error| place.failed(error))
}

fn rename_over(root: &Dir, path: &Path, content: &str) -> io::Result<()> {
    // A link is written through, not replaced.
    let (path, old) = match root.metadata(path) {
        Ok(old) if old.is_file() => (root.canonicalize(path)?, Some(old)),
        Ok(_) => return Err(io::Error::other("is not a regular file")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => (path.to_owned(), None),
        Err(error) => return Err(error),
    };
    if let Some(parent) = path.parent() {
        root.create_dir_all(parent)?;
    }
    let draft = path.with_file_name(format!(".claw-{:016x}", fastrand::u64(..)));
    let mut file = root.open_with(&draft, OpenOptions::new().write(true).create_new(true))?;
    old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))
        .and_then(|()| file.write_all(content.as_bytes()))
        .and_then(|()| file.sync_all())
        .and_then(|()| root.rename(&draft, root, &path))
        .inspect_err(|_| _ = root.remove_file(&draft))
}
