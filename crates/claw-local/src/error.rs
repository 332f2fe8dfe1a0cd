//! The one error of this crate.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

/// Why a model could not be fetched, loaded or run. No message holds a URL, which may hold a password.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum LocalError {
    /// The environment names no folder to keep models in.
    #[error("there is no cache folder for models: set CLAW_CACHE")]
    NoCache,
    /// The hub did not deliver a file.
    #[error(
        "cannot download {file} of {model}: {reason}. Set HF_ENDPOINT to a mirror of Hugging Face, \
         or copy the model's files into {}",
        folder.display()
    )]
    Download {
        /// The model's name on the hub.
        model: String,
        /// The file's path in the model.
        file: String,
        /// Where the model's files belong.
        folder: PathBuf,
        /// What went wrong.
        reason: String,
    },
    /// A file cannot be read or written, or is not what it must be.
    #[error("{}: {reason}", path.display())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The model failed while it ran.
    #[error("the model failed: {0}")]
    Inference(String),
}

impl LocalError {
    pub(crate) fn file(path: &Path, reason: impl Display) -> Self {
        Self::File { path: path.into(), reason: reason.to_string() }
    }

    pub(crate) fn inference(reason: impl Display) -> Self {
        Self::Inference(reason.to_string())
    }
}
