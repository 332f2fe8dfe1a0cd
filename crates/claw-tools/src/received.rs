//! The folder `files/received/`, which has a folder for the files of each chat.

use std::{
    ffi::OsStr,
    io,
    path::{Component, Path},
};

use claw_protocol::tool::Caller;

/// The folder's name in `files/`.
pub(crate) const RECEIVED: &str = "received";

/// Returns the name of the only folder in `files/received/` that `caller` may see, or `None` if it may see them all.
///
/// It fails if [`Caller::only_received`] names anything else, so that a mistake there never shows too much.
pub(crate) fn own_folder(caller: &Caller) -> io::Result<Option<&OsStr>> {
    let Some(path) = &caller.only_received else { return Ok(None) };
    let parts: Vec<_> = path.components().collect();
    match parts[..] {
        [Component::Normal(parent), Component::Normal(name)] if parent == Path::new(RECEIVED) => {
            Ok(Some(name))
        }
        _ => Err(io::Error::other(format!(
            "this chat's folder is given as {}, which is not a folder in {RECEIVED}/",
            path.display()
        ))),
    }
}
