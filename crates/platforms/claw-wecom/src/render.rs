//! Text for WeCom, which shows every message as Markdown with tags of its own, such as `<@user>` and `<font>`.
//!
//! WeCom documents no escapes, so markup is broken with a zero-width space, which needs no help from its parser.

use claw_protocol::Draft;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

pub(crate) const BREAK: char = '\u{200b}';

pub(crate) fn render(draft: &Draft) -> String {
    if draft.is_literal { literal(&draft.text()) } else { markdown(&draft.text()) }
}

/// Keeps the formatting, and disarms tags, and images, which readers' clients would fetch.
fn markdown(text: &str) -> String {
    if !text.contains(['<', '!']) {
        return text.into();
    }
    let mut spans = parse(text)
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
    let safe = disarm(text, |at| {
        while spans.next_if(|span| span.end <= at).is_some() {}
        spans.peek().is_some_and(|span| span.contains(&at))
    });
    // A backtick in a broken tag can pair with a later one, and bring out what was code.
    if parse(&safe).any(|event| is_active(&event)) { disarm(text, |_| false) } else { safe }
}

/// Puts all but a line of plain words in a code block.
fn literal(text: &str) -> String {
    let is_plain = text.trim() == text
        && !text.contains(['<', '\n', '`', '*', '_', '~', '$'])
        && matches!(&parse(text).collect::<Vec<_>>()[..], [Event::Start(Tag::Paragraph), Event::Text(all), _] if **all == *text);
    if is_plain {
        return text.into();
    }
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", disarm(text, |_| true))
}

fn disarm(text: &str, mut is_code: impl FnMut(usize) -> bool) -> String {
    let mut out = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        out.push(c);
        let rest = || text.get(at + 1..).unwrap_or_default();
        let opens_markup = match c {
            // WeCom may look for these before it parses any Markdown.
            '<' if ["@", "think>", "/think>"].iter().any(|tag| rest().starts_with(tag)) => true,
            '<' => rest().starts_with(|c: char| !c.is_whitespace()) && !is_code(at),
            '!' => rest().starts_with('[') && !is_code(at),
            _ => false,
        };
        if opens_markup {
            out.push(BREAK);
        }
    }
    out
}

pub(crate) fn parse(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES)
}

pub(crate) fn is_active(event: &Event<'_>) -> bool {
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
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..4000 {
            let text: String =
                (0..rng.usize(1..16)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            crate::fuzz::wecom(&text);
        }
    }
}
