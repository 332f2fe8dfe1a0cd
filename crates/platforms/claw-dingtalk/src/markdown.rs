//! Rewriting a model's Markdown in DingTalk's dialect.
//!
//! HTML becomes text, and an image becomes a link. Only web and mail links stay links, because a link with one of
//! DingTalk's own schemes acts in the name of whoever taps it.

use claw_adapter::markdown::{fence, keeps_letters, letters};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use crate::limits::MESSAGE_BYTES;

/// The most characters in a message's title.
pub(crate) const TITLE_CHARS: usize = 30;

/// A Markdown message as DingTalk takes it.
pub(crate) struct Rendered {
    /// What notifications and the chat list show.
    pub title: String,
    pub text: String,
}

/// Rewrites `source`. Returns `None` if it should be sent as plain text, because it has no markup, is too large or
/// cannot be written safely.
pub(crate) fn render(source: &str) -> Option<Rendered> {
    let mut title = String::new();
    let mut out = String::new();
    let mut has_markup = false;
    // Each open element, with all that was written before it.
    let mut open: Vec<(Tag<'_>, String)> = Vec::new();
    for event in parse(source) {
        match event {
            Event::Start(tag) => {
                has_markup |= !matches!(tag, Tag::Paragraph | Tag::HtmlBlock);
                open.push((tag, std::mem::take(&mut out)));
            }
            Event::End(_) => {
                let (tag, before) = open.pop()?;
                let inner = std::mem::replace(&mut out, before);
                write_element(&tag, &inner, open.last_mut().map(|(parent, _)| parent), &mut out);
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                if title.is_empty() {
                    title.extend(
                        text.trim()
                            .chars()
                            .take_while(|&character| character != '\n')
                            .take(TITLE_CHARS),
                    );
                }
                match open.last() {
                    Some((Tag::CodeBlock(_), _)) => out.push_str(&text),
                    _ => escape(&text, &mut out),
                }
            }
            Event::Code(code) => {
                has_markup = true;
                let in_table = open.iter().any(|(tag, _)| *tag == Tag::TableCell);
                let code = if in_table { code.replace('|', "\\|") } else { code.into_string() };
                let ticks = fence(&code, 1);
                let pad = if code.contains('`') { " " } else { "" };
                out.extend([&*ticks, pad, &code, pad, &ticks]);
            }
            // DingTalk joins lines that do not end in two spaces.
            Event::SoftBreak | Event::HardBreak => out.push_str("  \n"),
            Event::Rule => write_block("---", &mut out),
            _ => return None,
        }
        // Each level of nesting copies all that is inside it, and lengthens every line.
        if out.len() > MESSAGE_BYTES {
            return None;
        }
    }
    if title.is_empty() {
        title.push('…');
    }
    // Pieces that are each harmless could join into markup, so the whole result is parsed and checked again.
    (has_markup && !out.trim().is_empty() && is_safe_and_complete(&out, source))
        .then_some(Rendered { title, text: out })
}

/// Returns whether everything in `out` is harmless, and it shows every letter that `source` does.
fn is_safe_and_complete(out: &str, source: &str) -> bool {
    parse(out).all(|event| is_harmless(&event)) && keeps_letters(parse(source), letters(parse(out)))
}

pub(crate) fn parse(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES)
}

/// Appends an element that has just ended, whose rendered content is `inner`.
fn write_element(tag: &Tag<'_>, inner: &str, parent: Option<&mut Tag<'_>>, out: &mut String) {
    match tag {
        Tag::Heading { level, .. } => {
            let marks = "#".repeat(*level as usize);
            let one_line = inner.replace("  \n", " ");
            write_block(&format!("{marks} {one_line}"), out);
        }
        Tag::BlockQuote(_) => write_block(&format!("> {}", inner.replace('\n', "\n> ")), out),
        Tag::CodeBlock(kind) => {
            let language = match kind {
                CodeBlockKind::Fenced(info) => {
                    info.split(|character: char| !character.is_ascii_alphanumeric()).next()
                }
                CodeBlockKind::Indented => None,
            };
            let ticks = fence(inner, 3);
            let code = inner.strip_suffix('\n').unwrap_or(inner);
            write_block(&format!("{ticks}{}\n{code}\n{ticks}", language.unwrap_or_default()), out);
        }
        Tag::Item => {
            let marker = match parent {
                Some(Tag::List(Some(number))) => {
                    let marker = format!("{number}. ");
                    *number += 1;
                    marker
                }
                _ => "- ".into(),
            };
            let indented = inner.replace('\n', &format!("\n{}", " ".repeat(marker.len())));
            out.extend([&*marker, &indented, "\n"]);
        }
        Tag::TableHead => {
            let columns = if let Some(Tag::Table(columns)) = parent { columns.len() } else { 1 };
            out.extend(["|", inner, "\n|", &":-:|".repeat(columns), "\n"]);
        }
        Tag::TableRow => out.extend(["|", inner, "\n"]),
        Tag::TableCell => out.extend([" ", inner, " |"]),
        Tag::Emphasis => out.extend(["*", inner, "*"]),
        Tag::Strong => out.extend(["**", inner, "**"]),
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } if is_web(dest_url) => {
            out.extend(["[", if inner.is_empty() { "link" } else { inner }, "]("]);
            for character in dest_url.chars() {
                if character.is_ascii_control() || " ()<>\\|`".contains(character) {
                    out.push_str(&format!("%{:02X}", u32::from(character)));
                } else {
                    out.push(character);
                }
            }
            out.push(')');
        }
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
            out.push_str(inner);
            if !dest_url.is_empty() && **dest_url != *inner {
                escape(&format!(" ({dest_url})"), out);
            }
        }
        _ => write_block(inner.trim_end(), out),
    }
}

/// Appends `text` as a block, with a blank line before it unless it is the first.
fn write_block(text: &str, out: &mut String) {
    out.extend([if out.is_empty() { "" } else { "\n\n" }, text]);
}

/// Appends `text`, escaping whatever DingTalk would read as markup.
fn escape(text: &str, out: &mut String) {
    let mut chars = text.chars().peekable();
    while let Some(character) = chars.next() {
        let in_word = out.ends_with(char::is_alphanumeric)
            && chars.peek().is_some_and(|next| next.is_alphanumeric());
        match character {
            '<' => out.push_str("&lt;"),
            '&' if chars.peek() != Some(&' ') => out.push_str("&amp;"),
            '\r' if chars.peek() == Some(&'\n') => {}
            '\n' | '\r' => out.push_str("  \n"),
            '_' if in_word => out.push(character),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' => out.extend(['\\', character]),
            '#' | '>' | '-' | '+' | '=' | '~' if starts_line(out) => out.extend(['\\', character]),
            _ => out.push(character),
        }
    }
}

/// Returns whether only indentation stands before what is written next.
fn starts_line(out: &str) -> bool {
    matches!(out.trim_end_matches([' ', '\t']).chars().next_back(), None | Some('\n'))
}

fn is_web(url: &str) -> bool {
    url.split_once(':').is_some_and(|(scheme, _)| {
        ["http", "https", "mailto"].iter().any(|web| scheme.eq_ignore_ascii_case(web))
    })
}

/// Returns `false` for HTML, for an image, and for a link that is neither to the web nor to mail.
pub(crate) fn is_harmless(event: &Event<'_>) -> bool {
    match event {
        Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => false,
        Event::Start(Tag::Link { dest_url, .. }) => is_web(dest_url),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_is_rewritten_for_dingtalk() {
        let check = |source, expected| {
            assert_eq!(render(source).map(|rendered| rendered.text).as_deref(), expected)
        };
        check("a < b\nsnake_case", None);
        check("**a**\nb <font>", Some("**a**  \nb &lt;font>"));
        check("# T\n|a|b|\n|-|-|\n|1|2|", Some("# T\n\n| a | b |\n|:-:|:-:|\n| 1 | 2 |"));
        check("3. a\n4. `b`", Some("3. a\n4. `b`"));
        check(
            "![a](https://example.com/a) [yes](dtmd://x)",
            Some("[a](https://example.com/a) yes (dtmd://x)"),
        );
    }

    #[test]
    fn every_word_survives_and_nothing_becomes_active() {
        const PIECES: [&str; 19] = [
            "好",
            "好",
            " ",
            "\n",
            "\n\n",
            "**",
            "*",
            "`",
            "\n```\n",
            "> ",
            "- ",
            "# ",
            "<b>",
            "\\",
            "!",
            "[",
            "](dtmd://x)",
            "](https://example.com)",
            "&lt;",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut rendered = 0;
        for _ in 0..2000 {
            let source: String = (0..14).filter_map(|_| rng.choice(PIECES)).collect();
            crate::fuzz::dingtalk(&source);
            rendered += usize::from(render(&source).is_some());
        }
        assert!(rendered > 500);
    }

    #[test]
    fn nesting_that_outgrows_a_message_is_given_up() {
        assert!(render(&(">".repeat(1200) + &"a\n".repeat(600))).is_none());
    }

    #[test]
    fn text_cannot_open_a_fence_that_hides_it() {
        for (source, expected) in
            [("*a*&#13;~~~b", "*a*  \n\\~~~b"), ("&#32;~~~b *a*", " \\~~~b *a*")]
        {
            assert_eq!(render(source).unwrap().text, expected);
        }
        assert!(!is_safe_and_complete("~~~b", "b"));
    }
}
