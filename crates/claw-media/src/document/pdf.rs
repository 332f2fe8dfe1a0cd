//! Reads a PDF.

use std::fmt::Write as _;

use unpdf::{Document, Page, RenderOptions};

use crate::MediaError;

// Writing to a string cannot fail, so the results of `write!` are dropped.
pub(super) fn read(bytes: &[u8]) -> Result<String, MediaError> {
    let options = unpdf::ParseOptions { parallel: false, ..Default::default() };
    let mut document =
        unpdf::parse_bytes_with_options(bytes, options).map_err(|error| match error {
            unpdf::Error::Encrypted | unpdf::Error::InvalidPassword => MediaError::Password,
            error => MediaError::damaged(error),
        })?;
    let pages = std::mem::take(&mut document.pages);
    let has_pictures = pages.iter().any(|page| page.image_op_count > 0);

    let mut text = String::new();
    let mut has_words = false;
    for page in pages {
        _ = writeln!(text, "[page {}]", page.number);
        let loss = loss(&page);
        let words = render(page)?;
        has_words |= !words.is_empty();
        for part in [words.as_str(), loss].into_iter().filter(|part| !part.is_empty()) {
            _ = write!(text, "{part}\n\n");
        }
    }
    for field in &document.form_fields {
        has_words = true;
        _ = writeln!(text, "{}: {}", field.name, field.display_value());
    }
    let quality = &document.extraction_quality;
    if quality.pages_incomplete {
        text.push_str("[The file is damaged, and some of its pages are missing.]");
    }
    if has_words {
        Ok(text.trim_end().to_owned())
    } else if quality.suppressed_text_runs > 0 {
        Err(MediaError::unsupported("a PDF whose fonts do not say which characters they show"))
    } else if quality.is_scan_pdf || has_pictures {
        Err(MediaError::Scanned)
    } else {
        Err(MediaError::damaged("no page of it holds any text"))
    }
}

fn render(page: Page) -> Result<String, MediaError> {
    let mut document = Document::new();
    document.add_page(page);
    // The clean-up drops lines that look like page numbers, and so may drop figures. A model needs no escapes.
    let options =
        RenderOptions { cleanup: None, escape_special_chars: false, ..Default::default() };
    let markdown = unpdf::render::to_markdown(&document, &options).map_err(MediaError::damaged)?;
    Ok(markdown.trim().to_owned())
}

/// Returns a line that says what could not be read on `page`, or nothing.
fn loss(page: &Page) -> &'static str {
    if page.suppressed_text_runs > 0 || page.undecodable_content_streams > 0 {
        "[Some of the text on this page could not be read.]"
    } else if page.ocr_text_suppressed || (page.text_op_count == 0 && page.image_op_count > 0) {
        "[This page is a picture, and holds no text.]"
    } else {
        ""
    }
}
