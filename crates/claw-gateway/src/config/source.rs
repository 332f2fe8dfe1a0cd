//! Where the config is, and how its bytes become text.

use std::{
    fs::File,
    io::{self, Read as _},
    path::{Path, PathBuf},
};

use super::{
    ConfigError, Env,
    env::{claw_home, expand_home},
};
use crate::error::Problem;

/// The config file.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Source {
    path: PathBuf,
    /// Whether the user named it, so that it has to exist.
    named: bool,
}

impl Source {
    /// The largest config, in bytes.
    pub const MAX_BYTES: usize = 1 << 20;

    /// Returns the file that `flag` names, else `$CLAW_HOME/claw.yaml`, else `~/.claw/claw.yaml`.
    pub fn locate(flag: Option<PathBuf>, env: Env<'_>) -> Self {
        match flag {
            // Shells leave the `~` in `--config=~/claw.yaml` alone.
            Some(path) => Self { path: expand_home(&path, env).unwrap_or(path), named: true },
            None => {
                let home = claw_home(env).unwrap_or_else(|| ".claw".into());
                Self { path: home.join("claw.yaml"), named: false }
            }
        }
    }

    /// Returns the file's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns `secrets.env` beside the file, which need not exist.
    pub fn secrets(&self) -> Self {
        Self { path: self.path.with_file_name("secrets.env"), named: false }
    }

    /// Returns whether the file's mode lets anyone but its owner read it. Only Unix has modes.
    pub fn is_open_to_others(&self) -> bool {
        #[cfg(unix)]
        return self
            .path
            .metadata()
            .is_ok_and(|file| std::os::unix::fs::MetadataExt::mode(&file) & 0o044 != 0);
        #[cfg(not(unix))]
        false
    }

    /// Reads the file. A missing one is empty, unless the user named it.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read, or is missing although the user named it.
    pub fn read(&self) -> Result<Vec<u8>, ConfigError> {
        let mut bytes = Vec::new();
        let limit = Self::MAX_BYTES as u64 + 1;
        match File::open(&self.path).and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
            Ok(_) => Ok(bytes),
            Err(error) if error.kind() == io::ErrorKind::NotFound && !self.named => Ok(bytes),
            Err(error) => {
                let problem = Problem::new(None, format!("cannot be read: {error}"));
                Err(ConfigError::new(self.path(), vec![problem]))
            }
        }
    }

    /// Returns the folder that relative paths start from.
    pub(super) fn folder(&self) -> PathBuf {
        let mut path = std::path::absolute(&self.path).unwrap_or_else(|_| self.path.clone());
        path.pop();
        path
    }
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark, which is what Windows tools mean by "Unicode".
pub(super) fn decode(bytes: &[u8]) -> Result<String, Problem> {
    const SAVE_AS_UTF8: &str = "this is not UTF-8 text; save the file as UTF-8";
    if bytes.len() > Source::MAX_BYTES {
        return Err(Problem::new(None, format!("is larger than {} bytes", Source::MAX_BYTES)));
    }
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks();
        let units: Vec<_> = pairs.iter().copied().map(unit).collect();
        let text = String::from_utf16(&units).ok().filter(|_| odd.is_empty());
        text.ok_or_else(|| Problem::new(None, SAVE_AS_UTF8))
    };
    let line_after = |text: &str| text.matches('\n').count() + 1;
    let text = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => match bytes.utf8_chunks().next() {
            Some(chunk) if chunk.invalid().is_empty() => chunk.valid().to_owned(),
            Some(chunk) => return Err(Problem::new(line_after(chunk.valid()), SAVE_AS_UTF8)),
            None => String::new(),
        },
    };
    // YAML parsers take a NUL for the end of the file, and would drop the rest.
    if let Some((before, _)) = text.split_once('\0') {
        return Err(Problem::new(line_after(before), SAVE_AS_UTF8));
    }
    Ok(text.trim_start_matches('\u{FEFF}').to_owned())
}
