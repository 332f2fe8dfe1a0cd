//! What is wrong with a config, and where.

use std::{
    fmt::{self, Write as _},
    path::{Path, PathBuf},
};

use claw_protocol::Masker;

/// Everything that is wrong with a config. It displays one problem a line, as `path/claw.yaml:LINE: ...`.
#[derive(Clone, Debug)]
pub struct ConfigError {
    path: PathBuf,
    problems: Vec<Problem>,
}

/// One mistake.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd, serde::Serialize)]
pub(crate) struct Problem {
    line: Option<usize>,
    message: String,
}

impl ConfigError {
    /// The most problems that are displayed. The rest are counted.
    pub const MAX_SHOWN: usize = 100;

    pub(crate) fn new(path: &Path, mut problems: Vec<Problem>) -> Self {
        // A mistake under an anchor or in inherited keys is found once for each use, and is reported only once.
        problems.sort();
        problems.dedup();
        Self { path: path.to_owned(), problems }
    }

    /// Returns a list of `{line, message}`.
    pub(crate) fn to_json(&self) -> serde_json::Value {
        serde_json::json!(self.problems.iter().take(Self::MAX_SHOWN).collect::<Vec<_>>())
    }

    /// Hides secrets that another crate's message quoted.
    pub(crate) fn masked(mut self, masker: &Masker) -> Self {
        for problem in &mut self.problems {
            problem.message = masker.mask(&problem.message).into_owned();
        }
        self
    }
}

impl Problem {
    pub(crate) fn new(line: impl Into<Option<usize>>, message: impl Into<String>) -> Self {
        Self { line: line.into(), message: message.into() }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.display();
        for (index, problem) in self.problems.iter().take(Self::MAX_SHOWN).enumerate() {
            if index > 0 {
                f.write_char('\n')?;
            }
            match problem.line {
                Some(line) => write!(f, "{path}:{line}: ")?,
                None => write!(f, "{path}: ")?,
            }
            f.write_str(&problem.message.replace(char::is_control, " "))?;
        }
        match self.problems.len().saturating_sub(Self::MAX_SHOWN) {
            0 => Ok(()),
            more => write!(f, "\n{path}: and {more} more"),
        }
    }
}

impl std::error::Error for ConfigError {}
