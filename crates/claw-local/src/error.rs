//! The error type of this crate.

use std::{
    error::Error,
    path::{Path, PathBuf},
};

/// Why a model could not be fetched, loaded or run.
///
/// Its text includes the whole chain of causes. It never holds a URL, which may contain a password.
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

/// Any error, or a message.
type Cause = Box<dyn Error + Send + Sync>;

impl LocalError {
    pub(crate) fn file(path: &Path, cause: impl Into<Cause>) -> Self {
        Self::File { path: path.into(), reason: with_causes(&*cause.into()) }
    }

    pub(crate) fn inference(cause: impl Into<Cause>) -> Self {
        Self::Inference(with_causes(&*cause.into()))
    }
}

/// Returns the text of `error`, followed by that of each cause which the text does not already include.
fn with_causes(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
