//! Whether an agent's persona is written, and what it says of its world.

use std::{io::ErrorKind, path::Path};

use crate::{WorldError, state::one_line};

const MAX_BYTES: u64 = 64 << 10;

/// Returns `persona/world.md`. A persona counts as written when no line of its files has `TODO`, even if they are empty.
pub(crate) async fn world(workspace: &Path) -> Result<String, WorldError> {
    let folder = workspace.join("persona");
    let read = move || {
        ["base.md", "profile.md", "world.md"]
            .into_iter()
            .try_fold(String::new(), |_, name| written(&folder.join(name)))
    };
    tokio::task::spawn_blocking(read)
        .await
        .map_err(|error| error.to_string())
        .flatten()
        .map_err(WorldError::Persona)
}

fn written(path: &Path) -> Result<String, String> {
    let text = match std::fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
        Ok(file) if file.len() > MAX_BYTES => {
            return Err(format!("{} is larger than {MAX_BYTES} bytes", path.display()));
        }
        _ => {
            std::fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?
        }
    };
    match text.lines().zip(1..).find(|(line, _)| line.contains("TODO")) {
        Some((line, number)) => {
            Err(format!("{}:{number} is not written yet: {}", path.display(), one_line(line, 200)))
        }
        None => Ok(text.trim_start_matches('\u{feff}').trim().to_owned()),
    }
}
