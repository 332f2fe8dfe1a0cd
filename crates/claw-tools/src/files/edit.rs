//! The `edit_file` tool.

use std::io::Read as _;

use claw_protocol::tool::{Caller, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    confined::ConfinedPath,
    write::{self, MAX_FILE_BYTES},
};

#[derive(Deserialize, JsonSchema)]
pub(super) struct EditArguments {
    path: String,
    old_text: String,
    new_text: String,
}

/// Replaces one passage of a file.
pub(super) fn file(caller: &Caller, arguments: EditArguments) -> Result<String, ToolError> {
    let target = ConfinedPath::writable(caller, &arguments.path)?;
    let mut bytes = Vec::new();
    let (file, _) = target.open()?;
    file.take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| target.io_error(error))?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(target.error(format!("is larger than {MAX_FILE_BYTES} bytes")));
    }
    let text = String::from_utf8(bytes).map_err(|_| target.error("is not UTF-8 text"))?;
    let (edited, line) = apply(&text, &arguments.old_text, &arguments.new_text)
        .map_err(|problem| target.error(problem))?;
    write::replace(&target, &edited)?;
    Ok(format!("edited {} at line {line}", arguments.path))
}

/// Replaces the only occurrence of `old` in `text` with `new`. Returns the result, and the line of the change.
pub(super) fn apply(text: &str, old: &str, new: &str) -> Result<(String, usize), String> {
    let Some(first_char) = old.chars().next() else {
        return Err("old_text is empty; use write_file for a whole file".into());
    };
    // Models end lines with LF, even when the file uses CRLF.
    let to_crlf = |text: &str| text.replace("\r\n", "\n").replace('\n', "\r\n");
    let all_crlf =
        text.contains("\r\n") && text.matches('\n').count() == text.matches("\r\n").count();
    let needs_crlf = all_crlf || !text.contains(old);
    let old = if needs_crlf { to_crlf(old) } else { old.to_owned() };
    let new = if needs_crlf { to_crlf(new) } else { new.to_owned() };

    let line_at = |offset| text.split_at(offset).0.matches('\n').count() + 1;
    let start = text.find(&old).ok_or_else(|| not_found(text, &old))?;
    // Searching on from the next character also finds a match that overlaps the first.
    let (passed, rest) = text.split_at(start + first_char.len_utf8());
    if let Some(again) = rest.find(&old) {
        let first = line_at(start);
        let second = line_at(passed.len() + again);
        return Err(format!(
            "old_text is at line {first} and again at line {second}; include more around it"
        ));
    }
    Ok((text.replacen(&old, &new, 1), line_at(start)))
}

/// Tells the model that `old` is missing, and where a near match is, if there is one.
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
