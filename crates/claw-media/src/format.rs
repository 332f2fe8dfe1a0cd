//! Tells what a file is. Its bytes decide, since a name is often missing or wrong.

use encoding_rs::Encoding;
use infer::MatcherType;

use crate::{MediaError, task::Task};

/// How far into a file a NUL byte is looked for. Text has none.
const SNIFFED_BYTES: usize = 8 << 10;
/// How a zip archive and a compound file begin. Office uses the first today, and used the second before 2007.
const ZIP: &[u8] = b"PK\x03\x04";
pub(crate) const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

/// What a file holds.
///
/// ```
/// use claw_media::Content;
///
/// assert_eq!(Content::of(b"BMW sales, 2026"), Content::Text);
/// assert_eq!(Content::of(b"%PDF-1.7"), Content::Other);
/// ```
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Content {
    /// Text in any encoding. That includes CSV and HTML.
    Text,
    /// A picture.
    Picture,
    /// Sound.
    #[non_exhaustive]
    Audio {
        /// The usual ending of such a file's name, without the dot.
        extension: &'static str,
    },
    /// A video, or sound in a container that is also used for videos.
    #[non_exhaustive]
    Video {
        /// The usual ending of such a file's name, without the dot.
        extension: &'static str,
    },
    /// Anything else, such as a PDF, a spreadsheet or an archive.
    Other,
}

impl Content {
    /// Tells what a file holds from its first bytes. 8 KiB of them are enough.
    pub fn of(bytes: &[u8]) -> Self {
        let start = bytes.get(..SNIFFED_BYTES).unwrap_or(bytes);
        if Encoding::for_bom(start).is_some() {
            return Self::Text;
        }
        if is_pdf(start) || start.starts_with(ZIP) || start.starts_with(COMPOUND_FILE) {
            return Self::Other;
        }
        // Some signatures are ordinary letters, such as `BM`, so they count only in a file that is not text.
        let has_clear_signature = infer::image::is_png(start) || infer::image::is_jpeg(start);
        if !has_clear_signature && !start.contains(&0) {
            return Self::Text;
        }
        match infer::get(start).map(|found| (found.matcher_type(), found.extension())) {
            Some((MatcherType::Image, _)) => Self::Picture,
            // Speech services know Opus by the name of its container.
            Some((MatcherType::Audio, "opus")) => Self::Audio { extension: "ogg" },
            Some((MatcherType::Audio, extension)) => Self::Audio { extension },
            Some((MatcherType::Video, extension)) => Self::Video { extension },
            _ => Self::Other,
        }
    }
}

/// Returns the task that turns the file into text.
pub(crate) fn document_task(name: &str, bytes: &[u8]) -> Result<Task, MediaError> {
    let extension = extension_of(name);
    if Content::of(bytes) == Content::Text {
        if bytes.starts_with(b"{\\rtf") {
            return Err(MediaError::unsupported("an RTF file"));
        }
        // Many programs export a web page under the name of a spreadsheet.
        let may_be_page = matches!(extension.as_str(), "" | "xls" | "doc");
        let is_page = matches!(extension.as_str(), "html" | "htm" | "xhtml")
            || (may_be_page && infer::text::is_html(bytes));
        return Ok(if is_page && cfg!(feature = "html") { Task::Html } else { Task::Text });
    }
    if is_pdf(bytes) {
        return Ok(Task::Pdf);
    }
    let is_compound = bytes.starts_with(COMPOUND_FILE);
    let found = infer::get(bytes).map(|found| found.extension());
    let office = office_task(&extension).or_else(|| office_task(found?));
    match office {
        Some(task) if is_compound || bytes.starts_with(ZIP) => Ok(task),
        _ => Err(MediaError::unsupported(describe(bytes))),
    }
}

/// Returns the words for a file that cannot be read, such as `a zip file`.
pub(crate) fn describe(bytes: &[u8]) -> String {
    match infer::get(bytes) {
        Some(found) => format!("a file of the type {}", found.extension()),
        None => "in an unknown format".into(),
    }
}

/// Returns the ending of `name` in lower case, without the dot.
pub(crate) fn extension_of(name: &str) -> String {
    name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).unwrap_or_default()
}

fn is_pdf(bytes: &[u8]) -> bool {
    bytes.trim_ascii_start().starts_with(b"%PDF-")
}

/// The last ending of each kind is that of WPS Office, which uses Microsoft's formats.
fn office_task(extension: &str) -> Option<Task> {
    match extension {
        "docx" | "docm" | "dotx" | "doc" | "wps" => Some(Task::Word),
        "xlsx" | "xlsm" | "xltx" | "xls" | "et" => Some(Task::Excel),
        "pptx" | "pptm" | "ppsx" | "ppt" | "dps" => Some(Task::PowerPoint),
        _ => None,
    }
}
