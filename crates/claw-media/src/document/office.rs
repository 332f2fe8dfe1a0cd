//! Reads the files of Word, Excel and PowerPoint.

use std::io::Cursor;

use office_oxide::{
    Document, DocumentFormat, OfficeError, doc::DocError, limits::Limits, ppt::PptError,
    pptx::PptxDocument, xls::XlsError,
};

use crate::{MediaError, format::COMPOUND_FILE, task::Task};

/// The name of the stream in which a compound file holds an encrypted docx, xlsx or pptx.
const ENCRYPTED_STREAM: &str = "EncryptedPackage";

pub(super) fn read(task: Task, bytes: Vec<u8>) -> Result<String, MediaError> {
    Limits::strict().apply();
    let is_compound = bytes.starts_with(COMPOUND_FILE);
    if is_compound && has_stream(&bytes, ENCRYPTED_STREAM) {
        return Err(MediaError::Password);
    }
    let format = match (task, is_compound) {
        (Task::Excel, false) => DocumentFormat::Xlsx,
        (Task::Excel, true) => DocumentFormat::Xls,
        (Task::PowerPoint, false) => DocumentFormat::Pptx,
        (Task::PowerPoint, true) => DocumentFormat::Ppt,
        (_, false) => DocumentFormat::Docx,
        (_, true) => DocumentFormat::Doc,
    };
    let document =
        Document::from_reader(Cursor::new(bytes), format).map_err(|error| match error {
            OfficeError::Doc(DocError::Encrypted)
            | OfficeError::Xls(XlsError::Encrypted)
            | OfficeError::Ppt(PptError::Encrypted) => MediaError::Password,
            error => MediaError::damaged(error),
        })?;
    // The library itself says in the text which parts it could not read.
    Ok(document.as_pptx().map_or_else(|| document.to_markdown(), numbered_slides))
}

fn numbered_slides(deck: &PptxDocument) -> String {
    let slides = (0..).map_while(|index| deck.slide_to_markdown(index));
    let numbered =
        slides.zip(1..).map(|(text, number)| format!("[slide {number}]\n{}", text.trim()));
    numbered.collect::<Vec<_>>().join("\n\n")
}

/// Returns whether a compound file has a stream called `name`. Its directory has 128 bytes for each, the name first.
fn has_stream(bytes: &[u8], name: &str) -> bool {
    let name: Vec<u8> = name.encode_utf16().chain([0]).flat_map(u16::to_le_bytes).collect();
    bytes.chunks(128).any(|entry| entry.starts_with(&name))
}
