//! A model's Markdown, rewritten in DingTalk's dialect.
//!
//! HTML becomes text, an image a link, and only web and mail links stay links: DingTalk's own schemes act in the name
//! of whoever taps them.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use crate::limits::MESSAGE_BYTES;

pub(crate) const TITLE_CHARS: usize = 30;

pub(crate) struct Rendered {
    /// What notifications and the chat list show.
    pub title: String,
    pub text: String,
}

/// Returns `None` where plain text is the better form: there is no markup, or it is too large or cannot be written safely.
pub(crate) fn render(source: &str) -> Option<Rendered> {
    let (mut title, mut out, mut has_markup) = (String::new(), String::new(), false);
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
                close(&tag, &inner, open.last_mut().map(|(parent, _)| parent), &mut out);
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                if title.is_empty() {
                    title.extend(text.trim().chars().take_while(|&c| c != '\n').take(TITLE_CHARS));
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
                let (ticks, pad) = (fence(&code, 1), if code.contains('`') { " " } else { "" });
                out.extend([&*ticks, pad, &code, pad, &ticks]);
            }
            // DingTalk joins lines that do not end in two spaces.
            Event::SoftBreak | Event::HardBreak => out.push_str("  \n"),
            Event::Rule => block("---", &mut out),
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
    // Pieces that are each harmless could join into markup, so the whole is read once more.
    (has_markup && !out.trim().is_empty() && is_faithful(&out, source))
        .then_some(Rendered { title, text: out })
}

/// Returns whether `out` has nothing active, and shows every letter that `source` does.
fn is_faithful(out: &str, source: &str) -> bool {
    let mut shown = letters(out);
    parse(out).all(|event| is_inert(&event))
        && letters(source).all(|letter| shown.any(|c| c == letter))
}

fn letters(markdown: &str) -> impl Iterator<Item = char> {
    parse(markdown).flat_map(|event| match event {
        Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) => {
            text.chars().filter(|c| c.is_alphabetic()).collect()
        }
        _ => Vec::new(),
    })
}

pub(crate) fn parse(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES)
}

fn close(tag: &Tag<'_>, inner: &str, parent: Option<&mut Tag<'_>>, out: &mut String) {
    match tag {
        Tag::Heading { level, .. } => {
            block(&format!("{} {}", "#".repeat(*level as usize), inner.replace("  \n", " ")), out)
        }
        Tag::BlockQuote(_) => block(&format!("> {}", inner.replace('\n', "\n> ")), out),
        Tag::CodeBlock(kind) => {
            let language = match kind {
                CodeBlockKind::Fenced(info) => {
                    info.split(|c: char| !c.is_ascii_alphanumeric()).next()
                }
                CodeBlockKind::Indented => None,
            };
            let (ticks, code) = (fence(inner, 3), inner.strip_suffix('\n').unwrap_or(inner));
            block(&format!("{ticks}{}\n{code}\n{ticks}", language.unwrap_or_default()), out);
        }
        Tag::Item => {
            let marker = match parent {
                Some(Tag::List(Some(number))) => {
                    format!("{}. ", std::mem::replace(number, *number + 1))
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
            for c in dest_url.chars() {
                if c.is_ascii_control() || " ()<>\\|`".contains(c) {
                    out.push_str(&format!("%{:02X}", u32::from(c)));
                } else {
                    out.push(c);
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
        _ => block(inner.trim_end(), out),
    }
}

fn block(text: &str, out: &mut String) {
    out.extend([if out.is_empty() { "" } else { "\n\n" }, text]);
}

fn escape(text: &str, out: &mut String) {
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let in_word = out.ends_with(char::is_alphanumeric)
            && chars.peek().is_some_and(|next| next.is_alphanumeric());
        match c {
            '<' => out.push_str("&lt;"),
            '&' if chars.peek() != Some(&' ') => out.push_str("&amp;"),
            '\r' if chars.peek() == Some(&'\n') => {}
            '\n' | '\r' => out.push_str("  \n"),
            '_' if in_word => out.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' => out.extend(['\\', c]),
            '#' | '>' | '-' | '+' | '=' | '~' if starts_line(out) => out.extend(['\\', c]),
            _ => out.push(c),
        }
    }
}

/// Returns whether only indentation stands before what is written next.
fn starts_line(out: &str) -> bool {
    matches!(out.trim_end_matches([' ', '\t']).chars().next_back(), None | Some('\n'))
}

/// Returns a run of backticks that is longer than any in `code`.
fn fence(code: &str, least: usize) -> String {
    "`".repeat(code.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

fn is_web(url: &str) -> bool {
    url.split_once(':').is_some_and(|(scheme, _)| {
        ["http", "https", "mailto"].iter().any(|web| scheme.eq_ignore_ascii_case(web))
    })
}

pub(crate) fn is_inert(event: &Event<'_>) -> bool {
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
        let check =
            |source, expected| assert_eq!(render(source).map(|it| it.text).as_deref(), expected);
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
        let (mut rng, mut rendered) = (fastrand::Rng::with_seed(1), 0);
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
        assert!(!is_faithful("~~~b", "b"));
    }
}
