//! Turns the files that an operator writes, such as notebooks and personas, into text.

use std::io::{self, ErrorKind};

/// Decodes UTF-8, or UTF-16 with a byte-order mark. The text has no such mark, and its lines end in `\n`.
///
/// Any other encoding is an error that names the first line at fault, since a wrong guess would go unnoticed.
///
/// # Errors
///
/// Fails if the bytes are in neither encoding.
pub fn decode_text(bytes: &[u8]) -> io::Result<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // UTF-16 without its mark can be valid UTF-8, in which every other character is a NUL.
    let is_fault = |c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER);
    match text.lines().position(|line| line.contains(is_fault)) {
        None => Ok(text),
        Some(index) => Err(io::Error::new(
            ErrorKind::InvalidData,
            format!("line {} is not UTF-8 text; save the file as UTF-8", index + 1),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_the_same_however_an_editor_saved_it() {
        let marked = "\u{feff}茶\r\ntea";
        for bytes in [
            "茶\ntea".into(),
            "茶\rtea".into(),
            marked.into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ] {
            assert_eq!(decode_text(&bytes).unwrap(), "茶\ntea", "{bytes:?}");
        }
    }

    #[test]
    fn another_encoding_is_refused_with_its_line() {
        for bytes in [&b"tea\n\xc4\xe3\xba\xc3"[..], b"tea\r\ncaf\xe9", b"\n\0t\0e\0a\0"] {
            let error = decode_text(bytes).unwrap_err().to_string();
            assert!(error.starts_with("line 2 is not UTF-8"), "{error}");
        }
    }
}
