//! One piece of work for a parser. It is done in the same way in this process and in a child.

use crate::{MediaError, document, picture};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Task {
    Text,
    Html,
    Pdf,
    Word,
    Excel,
    PowerPoint,
    Picture,
}

impl Task {
    const ALL: [Self; 7] = [
        Self::Text,
        Self::Html,
        Self::Pdf,
        Self::Word,
        Self::Excel,
        Self::PowerPoint,
        Self::Picture,
    ];

    /// Returns the word by which a child process is given the task.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Html => "html",
            Self::Pdf => "pdf",
            Self::Word => "word",
            Self::Excel => "excel",
            Self::PowerPoint => "powerpoint",
            Self::Picture => "picture",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|task| task.name() == name)
    }

    /// Returns the scaled picture, or the document's text as UTF-8. It may take long, and it may panic.
    pub(crate) fn run(self, bytes: Vec<u8>) -> Result<Vec<u8>, MediaError> {
        match self {
            Self::Picture => picture::scale(bytes),
            _ => document::read(self, bytes).map(String::into_bytes),
        }
    }
}
