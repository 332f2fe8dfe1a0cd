//! Makes text safe for a platform that shows Markdown, has tags of its own, and documents no escapes.
//!
//! Unwanted markup is broken with a zero-width space, which works however the platform's parser behaves.

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

use super::fence;

/// What is put into unwanted markup.
pub const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// Keeps the formatting of `text`, but breaks tags and images. Readers' clients would fetch an image's URL.
///
/// `own_tags` are what follows the `<` in the platform's own tags. Those are broken in code too.
///
/// ```
/// use claw_adapter::markdown::without_tags;
///
/// assert_eq!(without_tags("`<b>` `<@all>`", &["@"]), "`<b>` `<\u{200b}@all>`");
/// ```
pub fn without_tags(text: &str, own_tags: &[&str]) -> String {
    if !text.contains(['<', '!']) {
        return text.into();
    }
    let mut code_spans = parse(text)
        .into_offset_iter()
        .filter(|(event, _)| {
            matches!(
                event,
                Event::Code(_)
                    | Event::Start(
                        Tag::CodeBlock(_) | Tag::Link { link_type: LinkType::Autolink, .. }
                    )
            )
        })
        .map(|(_, span)| span)
        .peekable();
    let safe = break_markup(text, own_tags, |at| {
        while code_spans.next_if(|span| span.end <= at).is_some() {}
        code_spans.peek().is_some_and(|span| span.contains(&at))
    });
    // A backtick in a broken tag can pair with a later one, and expose markup that was inside code. If so, markup is
    // broken everywhere.
    if parse(&safe).any(|event| is_html_or_image(&event)) {
        break_markup(text, own_tags, |_| false)
    } else {
        safe
    }
}

/// Shows `text` exactly, by putting it in a code block unless it is a single line without markup.
pub fn literal(text: &str, own_tags: &[&str]) -> String {
    let is_one_text_node = || {
        let events: Vec<_> = parse(text).collect();
        matches!(&events[..], [Event::Start(Tag::Paragraph), Event::Text(all), _] if **all == *text)
    };
    let is_plain = text.trim() == text
        && !text.contains(['<', '\n', '`', '*', '_', '~', '$'])
        && is_one_text_node();
    if is_plain {
        return text.into();
    }
    let fence = fence(text, 3);
    format!("{fence}\n{}\n{fence}", break_markup(text, own_tags, |_| true))
}

/// Breaks the platform's own tags in a text that it does not read as Markdown.
pub fn plain(text: &str, own_tags: &[&str]) -> String {
    break_markup(text, own_tags, |_| true)
}

/// Puts a zero-width space after each character that would open a tag or an image. `is_code` says whether a byte offset
/// is inside code, where only the platform's own tags are broken.
fn break_markup(text: &str, own_tags: &[&str], mut is_code: impl FnMut(usize) -> bool) -> String {
    let mut out = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        out.push(character);
        let rest = || text.get(at + 1..).unwrap_or_default();
        let opens_markup = match character {
            // A platform may look for these before it parses any Markdown.
            '<' if own_tags.iter().any(|tag| rest().starts_with(tag)) => true,
            '<' => rest().starts_with(|character: char| !character.is_whitespace()) && !is_code(at),
            '!' => rest().starts_with('[') && !is_code(at),
            _ => false,
        };
        if opens_markup {
            out.push(ZERO_WIDTH_SPACE);
        }
    }
    out
}

/// Parses Markdown as the functions here do.
pub fn parse(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES)
}

/// Returns whether `event` is something that [`without_tags`] breaks.
pub fn is_html_or_image(event: &Event<'_>) -> bool {
    matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }))
}
