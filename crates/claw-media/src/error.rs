//! Why a file could not be read.

use std::io;

/// Why a file could not be read. Its text is a clause that a person or a model can be shown.
///
/// A parser may run in another process, so its own error is kept as text.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MediaError {
    /// The document is encrypted.
    #[error("it is protected by a password")]
    Password,
    /// The document's pages are pictures.
    #[error("it is scanned: its pages are pictures, and hold no text")]
    Scanned,
    /// The file is in a format that is not read.
    #[error("it is {what}, which cannot be read")]
    #[non_exhaustive]
    Unsupported {
        /// What it is, such as `a zip file`.
        what: String,
    },
    /// The file is in a known format, but its parser refused it.
    #[error("it is damaged or unusual: {detail}")]
    #[non_exhaustive]
    Damaged {
        /// What the parser said.
        detail: String,
    },
    /// The file or its content is over a limit.
    #[error("it is too large: {detail}")]
    #[non_exhaustive]
    TooLarge {
        /// The limit.
        detail: String,
    },
    /// The parser took longer than [`Reader::TIME_LIMIT`](crate::Reader::TIME_LIMIT).
    #[error("reading it took too long")]
    Timeout,
    /// The parser crashed, or needed more than [`Reader::MEMORY_LIMIT`](crate::Reader::MEMORY_LIMIT).
    #[error("its parser crashed or ran out of memory ({detail})")]
    #[non_exhaustive]
    Crashed {
        /// How the parser ended.
        detail: String,
    },
    /// The parser's process could not be started or talked to.
    #[error("its parser could not be run")]
    Process(#[from] io::Error),
}

impl MediaError {
    pub(crate) fn unsupported(what: impl Into<String>) -> Self {
        Self::Unsupported { what: what.into() }
    }

    pub(crate) fn damaged(detail: impl ToString) -> Self {
        // A parser may quote any amount of the file.
        Self::Damaged { detail: detail.to_string().chars().take(200).collect() }
    }
}
