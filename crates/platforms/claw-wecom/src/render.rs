//! Preparing text for WeCom, which shows every message as Markdown and has tags of its own, such as `<@user>` and
//! `<font>`.
//!
//! WeCom documents no escapes, so unwanted markup is broken with a zero-width space. That works however its parser
//! behaves.

use claw_protocol::Draft;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

pub(crate) const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// Returns the text of `draft` as Markdown that is safe to send.
pub(crate) fn render(draft: &Draft) -> String {
    if draft.is_literal { literal(&draft.text()) } else { markdown(&draft.text()) }
}

/// Keeps the formatting of `text`, but breaks tags and images. Readers' clients would fetch an image's URL.
fn markdown(text: &str) -> String {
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
    let safe = break_markup(text, |at| {
        while code_spans.next_if(|span| span.end <= at).is_some() {}
        code_spans.peek().is_some_and(|span| span.contains(&at))
    });
    // A backtick in a broken tag can pair with a later one, and expose markup that was inside code. If so, markup is
    // broken everywhere.
    if parse(&safe).any(|event| is_html_or_image(&event)) {
        break_markup(text, |_| false)
    } else {
        safe
    }
}

/// Shows `text` exactly, by putting it in a code block unless it is a single line without markup.
fn literal(text: &str) -> String {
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
    let fence = claw_adapter::markdown::fence(text, 3);
    format!("{fence}\n{}\n{fence}", break_markup(text, |_| true))
}

/// Puts a zero-width space after each character that would open a tag or an image. `is_code` says whether a byte offset
/// is inside code, where only WeCom's own tags are broken.
fn break_markup(text: &str, mut is_code: impl FnMut(usize) -> bool) -> String {
    let mut out = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        out.push(character);
        let rest = || text.get(at + 1..).unwrap_or_default();
        let opens_markup = match character {
            // WeCom may look for these before it parses any Markdown.
            '<' if ["@", "think>", "/think>"].iter().any(|tag| rest().starts_with(tag)) => true,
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

pub(crate) fn parse(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES)
}

pub(crate) fn is_html_or_image(event: &Event<'_>) -> bool {
    matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formatting_and_code_are_left_alone() {
        let text = "**a** < b `Vec<u8>` <https://example.com>\n```\n<b>![x](y)\n```";
        assert_eq!(markdown(text), text);
        assert_eq!(literal("The model is away."), "The model is away.");
    }

    #[test]
    fn any_text_stays_whole_inert_and_within_four_bytes_a_character() {
        let pieces = [
            "<", ">", "<@u>", "<b x=\"", "\">", "<font>", "`", "```", "\n", "\n\n", " ", "!",
            "[a](b)", "*", "\\", "👍", "|", "&lt;",
        ];
        claw_testkit::random_texts(&pieces).for_each(|text| crate::fuzz::wecom(&text));
    }
}
