//! What a call returns.

use std::sync::Arc;

/// The text of a call's result, and the pictures and files that come with it.
///
/// The engine saves each file in the agent's workspace and tells the model its path, so that the model can read it or
/// send it to the chat. The model is also shown each picture.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct ToolOutput {
    /// What the model reads.
    pub text: String,
    /// The pictures and files, in order.
    pub files: Vec<ToolFile>,
}

/// A picture or another file that a tool has made. Its first bytes tell which it is.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct ToolFile {
    /// A file name such as `chart.png`. Characters that are not safe in a path are replaced when it is saved.
    pub name: String,
    /// The content.
    pub bytes: Arc<[u8]>,
}

impl ToolFile {
    /// Returns the file called `name`.
    pub fn new(name: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }
}

impl ToolOutput {
    /// A result with `text` and no files.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), files: Vec::new() }
    }

    /// Adds a picture or another file.
    #[must_use]
    pub fn with_file(mut self, name: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Self {
        self.files.push(ToolFile { name: name.into(), bytes: bytes.into() });
        self
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<&str> for ToolOutput {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}
