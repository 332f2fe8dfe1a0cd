//! What can be wrong with one thing in a workspace.

use std::{fmt, path::PathBuf};

/// Something in a workspace that an agent cannot use as it is. The agent works without it.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct WorkspaceProblem {
    /// The file or folder, relative to the workspace.
    pub path: PathBuf,
    /// What is wrong, and what follows from that.
    pub message: String,
    /// Whether the problem makes a persona file, a skill or a folder unusable. If not, it is only a warning.
    pub is_unusable: bool,
}

impl WorkspaceProblem {
    pub(super) fn unusable(path: impl Into<PathBuf>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into(), is_unusable: true }
    }

    pub(super) fn warning(path: impl Into<PathBuf>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into(), is_unusable: false }
    }
}

impl fmt::Display for WorkspaceProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path.display(), self.message)
    }
}
