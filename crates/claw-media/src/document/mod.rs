//! Turns a document into Markdown.
//!
//! The start of each page or slide is a line such as `[page 3]`. Whatever is known to be missing is said in a line in
//! square brackets.

#[cfg(feature = "office")]
mod office;
#[cfg(feature = "pdf")]
mod pdf;

use crate::{MediaError, Reader, decode_text, task::Task};

pub(crate) fn read(task: Task, bytes: Vec<u8>) -> Result<String, MediaError> {
    let mut text = match task {
        Task::Text => decode_text(&bytes),
        #[cfg(feature = "html")]
        Task::Html => {
            crate::html::to_markdown(&decode_text(&bytes), None, Reader::MAX_TEXT_BYTES, None).text
        }
        #[cfg(feature = "pdf")]
        Task::Pdf => pdf::read(&bytes)?,
        #[cfg(feature = "office")]
        Task::Word | Task::Excel | Task::PowerPoint => office::read(task, bytes)?,
        _ => {
            let what = format!("in a format that this build lacks ({})", task.name());
            return Err(MediaError::unsupported(what));
        }
    };
    let is_cut = text.len() > Reader::MAX_TEXT_BYTES;
    text.truncate(text.floor_char_boundary(Reader::MAX_TEXT_BYTES));
    // PostgreSQL cannot store a NUL.
    let mut text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', "\u{fffd}");
    if is_cut {
        let limit = Reader::MAX_TEXT_BYTES;
        text.push_str(&format!("\n[The text is cut here, after {limit} bytes.]"));
    }
    Ok(text)
}
