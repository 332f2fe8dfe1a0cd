//! Help with rewriting a model's Markdown in a platform's own markup.

mod inert;

use pulldown_cmark::Event;

pub use self::inert::{ZERO_WIDTH_SPACE, is_html_or_image, literal, parse, plain, without_tags};

/// Returns a run of at least `min_length` backticks that is longer than any in `code`, and so can enclose it.
pub fn fence(code: &str, min_length: usize) -> String {
    let longest_run = code.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(min_length.max(longest_run + 1))
}

/// Returns the letters that a reader of the parsed Markdown would see.
pub fn letters<'a>(events: impl Iterator<Item = Event<'a>>) -> impl Iterator<Item = char> {
    events.flat_map(|event| match event {
        Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) => {
            text.chars().filter(|letter| letter.is_alphabetic()).collect()
        }
        _ => Vec::new(),
    })
}

/// Returns whether `shown` has, in order, every letter of the parsed Markdown. If not, rewriting it has lost words.
pub fn keeps_letters<'a>(
    source: impl Iterator<Item = Event<'a>>,
    mut shown: impl Iterator<Item = char>,
) -> bool {
    letters(source).all(|letter| shown.any(|other| other == letter))
}
