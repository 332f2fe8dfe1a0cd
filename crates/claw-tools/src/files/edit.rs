//! `edit_file`.

use std::{io::Read as _, path::Path};

use claw_protocol::tool::ToolError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    place::Place,
    write::{self, MAX_FILE_BYTES},
};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Edit {
    path: String,
    old_text: String,
    new_text: String,
}

pub(super) fn file(workspace: &Path, call: Edit) -> Result<String, ToolError> {
    let place = Place::writable(workspace, &call.path)?;
    let mut bytes = Vec::new();
    let mut file = place.open()?.0.take(MAX_FILE_BYTES as u64 + 1);
    file.read_to_end(&mut bytes).map_err(|error| place.failed(error))?;
    drop(file);
    if bytes.len() > MAX_FILE_BYTES {
        return Err(place.error(format!("is larger than {MAX_FILE_BYTES} bytes")));
    }
    let text = String::from_utf8(bytes).map_err(|_| place.error("is not UTF-8 text"))?;
    let (edited, line) =
        apply(&text, &call.old_text, &call.new_text).map_err(|why| place.error(why))?;
    write::replace(&place, &edited)?;
    Ok(format!("edited {} at line {line}", call.path))
}

/// Returns `text` with its one `old` replaced by `new`, and the line where that happened.
pub(super) fn apply(text: &str, old: &str, new: &str) -> Result<(String, usize), String> {
    let Some(initial) = old.chars().next() else {
        return Err("old_text is empty; use write_file for a whole file".into());
    };
    // Models write LF whatever the file has.
    let crlf = |text: &str| text.replace("\r\n", "\n").replace('\n', "\r\n");
    let all_crlf =
        text.contains("\r\n") && text.matches('\n').count() == text.matches("\r\n").count();
    let (old, new) = if all_crlf || !text.contains(old) {
        (crlf(old), crlf(new))
    } else {
        (old.into(), new.into())
    };

    let line_at = |at| text.split_at(at).0.matches('\n').count() + 1;
    let at = text.find(&old).ok_or_else(|| not_found(text, &old))?;
    // Searching on from the next character also finds a match that overlaps the first.
    let (passed, rest) = text.split_at(at + initial.len_utf8());
    if let Some(again) = rest.find(&old) {
        let (first, second) = (line_at(at), line_at(passed.len() + again));
        return Err(format!(
            "old_text is at line {first} and again at line {second}; include more around it"
        ));
    }
    Ok((text.replacen(&old, &new, 1), line_at(at)))
}

fn not_found(text: &str, old: &str) -> String {
    let start = old.lines().map(str::trim).find(|line| !line.is_empty());
    match start.and_then(|start| text.lines().position(|line| line.contains(start))) {
        Some(index) => format!(
            "old_text was not found, though its first line is at line {}; check the spaces and what follows",
            index + 1
        ),
        None => "old_text was not found; read the file and copy the passage exactly".into(),
    }
}
