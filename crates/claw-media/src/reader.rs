//! Runs the parsers, a few at a time and within limits.

use std::{sync::Arc, time::Duration};

use claw_protocol::transcript::Image;
use tokio::{sync::Semaphore, time::timeout};

use crate::{MediaError, format::document_task, picture::as_image, task::Task, worker};

/// The most files that one reader parses at once.
const MAX_RUNNING: usize = 2;

/// Reads documents and pictures. It parses two files at a time, and a clone shares that limit.
///
/// Its calls need a Tokio runtime, and may be cancelled. See [`isolate_parsers`](crate::isolate_parsers) for where the
/// parsers run.
#[derive(Clone, Debug)]
pub struct Reader {
    slots: Arc<Semaphore>,
}

impl Reader {
    /// The most bytes in a file.
    pub const MAX_FILE_BYTES: usize = 64 << 20;
    /// The most bytes of a document's text. A longer text is cut, and says so.
    pub const MAX_TEXT_BYTES: usize = 8 << 20;
    /// The most bytes in a scaled picture.
    pub const MAX_PICTURE_BYTES: usize = 1 << 20;
    /// How long a parser may take for one file.
    pub const TIME_LIMIT: Duration = Duration::from_secs(30);
    /// The most bytes of memory that an isolated parser may use. Only Linux enforces it.
    pub const MEMORY_LIMIT: u64 = 768 << 20;

    /// Returns a reader. It starts nothing until it is given a file.
    pub fn new() -> Self {
        Self { slots: Arc::new(Semaphore::new(MAX_RUNNING)) }
    }

    /// Returns the text of a document. `name` is its file name, and may be empty.
    ///
    /// A text file or a CSV file is given as it is. Any other becomes Markdown, in which a line such as `[page 3]` starts
    /// each page or slide, and a line in square brackets says where something could not be read.
    ///
    /// # Errors
    ///
    /// The error names the cause, such as a password, a scan or an unknown format.
    pub async fn document(&self, name: &str, bytes: Vec<u8>) -> Result<String, MediaError> {
        let text = self.run(document_task(name, &bytes)?, bytes).await?;
        String::from_utf8(text).map_err(MediaError::damaged)
    }

    /// Returns a picture that is upright and small enough for any model. Of an animation, it is the first frame.
    ///
    /// # Errors
    ///
    /// Fails if the picture is damaged, in an unknown format, or has too many pixels to decode.
    pub async fn picture(&self, bytes: Vec<u8>) -> Result<Image, MediaError> {
        as_image(self.run(Task::Picture, bytes).await?)
    }

    /// Returns an image for bytes that [`picture`](Self::picture) gave earlier, without decoding them again.
    ///
    /// # Errors
    ///
    /// Fails if they are in no format that a model takes.
    pub fn scaled_picture(bytes: Vec<u8>) -> Result<Image, MediaError> {
        as_image(bytes)
    }

    async fn run(&self, task: Task, bytes: Vec<u8>) -> Result<Vec<u8>, MediaError> {
        if bytes.len() > Self::MAX_FILE_BYTES {
            let detail = format!("at most {} bytes are read", Self::MAX_FILE_BYTES);
            return Err(MediaError::TooLarge { detail });
        }
        // This cannot fail, since the semaphore is never closed.
        let slot = Arc::clone(&self.slots).acquire_owned().await;
        // Decoding text takes time and memory in proportion to its length, so it needs no process of its own.
        let program = worker::program().filter(|_| task != Task::Text);
        let parse = async {
            if let Some(program) = program {
                return worker::run(program, task, &bytes).await;
            }
            // A thread cannot be stopped, so it keeps the slot until it ends.
            let thread = tokio::task::spawn_blocking(move || {
                let _slot = slot;
                task.run(bytes)
            });
            thread.await.map_err(|_| MediaError::Crashed { detail: "a panic".into() })?
        };
        timeout(Self::TIME_LIMIT, parse).await.unwrap_or(Err(MediaError::Timeout))
    }
}

impl Default for Reader {
    fn default() -> Self {
        Self::new()
    }
}
