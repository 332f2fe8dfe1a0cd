//! Checks that an agent's persona is finished, and reads its description of the world.

use std::{
    fs,
    io::{self, ErrorKind},
    path::Path,
};

use crate::{WorldError, state::one_line};

/// The most bytes in one file of the persona.
const MAX_BYTES: u64 = 64 << 10;

/// Checks that the persona in `workspace` lets a world start: its files can be read, and no line has `TODO`.
///
/// This function blocks the thread.
///
/// # Errors
///
/// Fails with [`WorldError::Persona`], which says what is wrong.
pub fn check_persona(workspace: &Path) -> Result<(), WorldError> {
    read_world(workspace).map(drop).map_err(WorldError::Persona)
}

/// Returns the text of `persona/world.md`, if the persona passes [`check_persona`]. Empty files pass.
pub(crate) async fn description(workspace: &Path) -> Result<String, WorldError> {
    let workspace = workspace.to_owned();
    tokio::task::spawn_blocking(move || read_world(&workspace))
        .await
        .map_err(|error| error.to_string())
        .flatten()
        .map_err(WorldError::Persona)
}

fn read_world(workspace: &Path) -> Result<String, String> {
    let folder = workspace.join("persona");
    read_finished(&folder.join("base.md"))?;
    read_finished(&folder.join("profile.md"))?;
    read_finished(&folder.join("world.md"))
}

/// Reads one file of the persona, and fails if a line has `TODO`.
fn read_finished(path: &Path) -> Result<String, String> {
    let text = read(path).map_err(|error| format!("{}: {error}", path.display()))?;
    match text.lines().zip(1..).find(|(line, _)| line.contains("TODO")) {
        Some((line, number)) => {
            Err(format!("{}:{number} is not written yet: {}", path.display(), one_line(line, 200)))
        }
        None => Ok(text.trim().to_owned()),
    }
}

/// Reads one file; a missing one is empty.
fn read(path: &Path) -> io::Result<String> {
    let file = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
        file => file?,
    };
    // Opening a named pipe would wait for ever.
    if !file.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    if file.len() > MAX_BYTES {
        return Err(io::Error::other(format!("larger than {MAX_BYTES} bytes")));
    }
    claw_memory::decode_text(&fs::read(path)?)
}
