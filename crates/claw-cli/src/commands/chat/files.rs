//! Reads the files that the user attaches, and saves those that the agent sends.

use std::{
    env,
    fs::{self, File},
    io::{self, Read as _, Write as _},
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use claw_gateway::terminal::MAX_FILE_BYTES;

/// The most characters of a saved file's name. At four bytes each, they leave room for a number within 255 bytes.
const MAX_NAME_CHARS: usize = 60;
/// How many numbers are tried for a name that is taken.
const MAX_COPIES: u32 = 10_000;

/// Returns what follows `/attach` in `line`, or `None` if the line is a message.
///
/// The path may be in quotes, as a terminal writes a file that is dropped on it, and may start with `~/`.
pub(super) fn attach_command(line: &str) -> Option<PathBuf> {
    let rest = line.trim().strip_prefix("/attach")?;
    if rest.starts_with(|character: char| !character.is_whitespace()) {
        return None;
    }
    let rest = rest.trim();
    let unquoted =
        ['"', '\''].into_iter().find_map(|quote| rest.strip_prefix(quote)?.strip_suffix(quote));
    let path = unquoted.unwrap_or(rest);
    Some(match path.strip_prefix("~/").zip(env::home_dir()) {
        Some((under_home, home)) => home.join(under_home),
        None => path.into(),
    })
}

/// Returns the name and the content of a file. Of one that is too large, it reads only enough to show that.
pub(super) fn read(path: &Path) -> Result<(String, Vec<u8>)> {
    // Opening a pipe could wait for ever.
    if !fs::metadata(path)?.is_file() {
        bail!("it is not a regular file");
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok((path.file_name().unwrap_or_default().to_string_lossy().into_owned(), bytes))
}

/// Saves a file in `folder` under a name like `name`, and returns its path. It never replaces a file.
pub(super) fn save(folder: &Path, name: &str, bytes: &[u8]) -> Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let name = safe_name(name);
    for number in 1..=MAX_COPIES {
        let path = folder.join(if number == 1 { name.clone() } else { format!("{number}-{name}") });
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            file => return Ok(file?.write_all(bytes).map(|()| path)?),
        }
    }
    bail!("{MAX_COPIES} files there have its name already")
}

/// Turns a name that a model chose into one that is neither a path, nor hidden, nor an option. The ending is kept.
fn safe_name(name: &str) -> String {
    let surplus = name.chars().count().saturating_sub(MAX_NAME_CHARS);
    let end: String = name.chars().skip(surplus).collect();
    let safe = end
        .replace(|character: char| !character.is_alphanumeric() && !".-".contains(character), "_");
    match safe.trim_start_matches(['.', '-']) {
        "" => "file".into(),
        safe => safe.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_word_attach_is_the_command() {
        for (line, path) in [
            ("/attach a b.png", Some("a b.png")),
            (" /attach  'a b.png' ", Some("a b.png")),
            ("/attach", Some("")),
            ("/attachment a", None),
            ("use /attach a", None),
        ] {
            assert_eq!(attach_command(line), path.map(PathBuf::from), "{line}");
        }
    }

    #[test]
    fn a_name_cannot_leave_its_folder_or_hide() {
        for (name, safe) in [
            ("周报 1.pdf", "周报_1.pdf"),
            ("../../.bashrc", "_.._.bashrc"),
            ("..", "file"),
            ("-rf\u{1b}", "rf_"),
        ] {
            assert_eq!(safe_name(name), safe);
        }
        assert_eq!(
            safe_name(&format!("{}.txt", "a".repeat(99))),
            format!("{}.txt", "a".repeat(56))
        );
    }
}
