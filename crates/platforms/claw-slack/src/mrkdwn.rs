//! Reading and writing mrkdwn, which is Slack's markup.
//!
//! Slack has no list of allowed mentions: escaping `<` is all that keeps a model's text from pinging a channel.

use claw_protocol::Segment;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

const FENCE: &str = "```";

/// Escapes the three characters that Slack treats as control characters.
pub(crate) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub(crate) fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// Reads a received text. Tokens are resolved before escapes, so that a typed `<@U…>` is no mention.
pub(crate) fn parse(mut text: &str) -> Vec<Segment> {
    let mut segments = Vec::new();
    let mut push = |segment| match (segments.last_mut(), segment) {
        (_, Segment::Text(more)) if more.is_empty() => {}
        (Some(Segment::Text(last)), Segment::Text(more)) => last.push_str(&more),
        (_, segment) => segments.push(segment),
    };
    while let Some((before, rest)) = text.split_once('<')
        && let Some((inner, after)) = rest.split_once('>')
    {
        push(Segment::Text(unescape(before)));
        push(parse_token(inner));
        text = after;
    }
    push(Segment::Text(unescape(text)));
    segments
}

/// Reads what stands between `<` and `>`: a mention, a channel or a link.
fn parse_token(inner: &str) -> Segment {
    let (target, label) = inner.split_once('|').unwrap_or((inner, ""));
    let target = unescape(target);
    let label = Some(unescape(label)).filter(|label| !label.is_empty());
    Segment::Text(match (target.split_at_checked(1), label) {
        (Some(("@", user)), name) => return Segment::Mention { user: user.into(), name },
        (Some(("!", "here" | "channel" | "everyone")), _) => return Segment::MentionAll,
        (Some(("#", _)), Some(name)) => format!("#{name}"),
        (Some(("!", _)), Some(label)) => label,
        // Slack makes a link of a bare `example.com`, and keeps what was typed as its label.
        (_, Some(label)) if target.ends_with(&label) => label,
        (_, Some(label)) => format!("{label} ({target})"),
        (_, None) => target,
    })
}

/// Turns Markdown into mrkdwn. The only `<` in the result opens a link.
pub(crate) fn render(markdown: &str) -> String {
    let mut writer = Writer::default();
    for event in events(markdown) {
        writer.event(event);
    }
    writer.out.trim_end().into()
}

/// Parses Markdown with the extensions that [`render`] supports.
pub(crate) fn events(markdown: &str) -> Parser<'_> {
    Parser::new_ext(markdown, Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES)
}

/// Cuts mrkdwn into pieces of at most `limit` bytes, at line ends where it can. A code block that is cut is reopened.
pub(crate) fn split(text: &str, limit: usize) -> Vec<String> {
    let room = limit - 2 * (FENCE.len() + 1);
    let mut pieces = Vec::new();
    let mut rest = text;
    let mut in_code = false;
    while !rest.is_empty() {
        let head = rest.get(..rest.floor_char_boundary(room)).unwrap_or(rest);
        let end = if rest.len() > room { cut_position(head) } else { rest.len() };
        let (piece, after) = rest.split_at(end);
        let opening = if in_code { "```\n" } else { "" };
        in_code ^= piece.matches(FENCE).count() % 2 == 1;
        let closing = if in_code { "\n```" } else { "" };
        pieces.push(format!("{opening}{}{closing}", piece.strip_suffix('\n').unwrap_or(piece)));
        rest = after;
    }
    pieces.retain(|piece| !piece.trim().is_empty());
    pieces
}

/// Returns where to end a piece that has room for `head`. The cut is never inside an escape, nor inside a link that
/// could fit in a piece.
fn cut_position(head: &str) -> usize {
    let after = |mark| head.rfind(mark).map(|at| at + 1).filter(|at| *at > head.len() / 2);
    // A link at the very start cannot be left to the next piece.
    let first_link = head.find('>').filter(|_| head.starts_with('<')).map_or(0, |at| at + 1);
    let end = after('\n').or_else(|| after(' ')).unwrap_or(head.len()).max(first_link);
    let unclosed = |open, close| {
        let piece = head.get(..end)?;
        piece.rfind(open).filter(|at| *at > 0 && piece.rfind(close) < Some(*at))
    };
    unclosed('<', '>').or_else(|| unclosed('&', ';')).unwrap_or(end)
}

/// Builds mrkdwn from Markdown events.
#[derive(Default)]
struct Writer {
    out: String,
    /// The next number of each open list, or `None` for a list with bullets.
    lists: Vec<Option<u64>>,
    /// Where each open quote starts in `out`.
    quotes: Vec<usize>,
    /// Where each open link starts in `out`, and its target.
    links: Vec<(usize, String)>,
    /// How many headings and strong spans are open. Only the outermost is marked.
    bold_depth: usize,
    in_code: bool,
}

impl Writer {
    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.text(&text),
            Event::Code(code) if code.contains('`') || !self.links.is_empty() => self.text(&code),
            Event::Code(code) => self.text(&format!("`{code}`")),
            Event::SoftBreak | Event::HardBreak => self.out.push('\n'),
            Event::Rule => self.out += "———\n\n",
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => self.mark('_'),
            Event::Start(Tag::Strikethrough) | Event::End(TagEnd::Strikethrough) => self.mark('~'),
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::Strong | Tag::Heading { .. } => {
                if self.bold_depth == 0 {
                    self.mark('*');
                }
                self.bold_depth += 1;
            }
            Tag::CodeBlock(_) => {
                self.break_line();
                self.out += "```\n";
                self.in_code = true;
            }
            Tag::BlockQuote(_) => {
                self.break_line();
                self.quotes.push(self.out.len());
            }
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                self.break_line();
                self.out += &"    ".repeat(self.lists.len().saturating_sub(1).min(4));
                match self.lists.last_mut() {
                    Some(Some(number)) => {
                        self.out += &format!("{number}. ");
                        *number += 1;
                    }
                    _ => self.out += "• ",
                }
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((self.out.len(), dest_url.into_string()))
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Strong | TagEnd::Heading(_) => {
                self.bold_depth = self.bold_depth.saturating_sub(1);
                if self.bold_depth == 0 {
                    self.mark('*');
                }
            }
            TagEnd::CodeBlock => {
                self.break_line();
                self.out += FENCE;
                self.in_code = false;
            }
            // Slack's quotes have one level, and cannot hold a code block.
            TagEnd::BlockQuote(_) => {
                if let Some(start) = self.quotes.pop().filter(|_| self.quotes.is_empty()) {
                    let mut in_code = false;
                    for line in self.out.split_off(start).trim_end().lines() {
                        in_code ^= line == FENCE;
                        let mark = if in_code || line == FENCE { "" } else { "> " };
                        self.out.extend([mark, line, "\n"]);
                    }
                }
            }
            TagEnd::List(_) => _ = self.lists.pop(),
            TagEnd::TableCell => self.out += " | ",
            TagEnd::TableHead | TagEnd::TableRow => {
                self.out.truncate(self.out.strip_suffix(" | ").map_or(self.out.len(), str::len));
                self.out.push('\n');
            }
            TagEnd::Link | TagEnd::Image => self.link(),
            _ => {}
        }
        if matches!(
            tag,
            TagEnd::Paragraph
                | TagEnd::Heading(_)
                | TagEnd::CodeBlock
                | TagEnd::HtmlBlock
                | TagEnd::BlockQuote(_)
                | TagEnd::List(_)
                | TagEnd::Table
        ) {
            self.break_line();
            if self.lists.is_empty() && !self.out.ends_with("\n\n") {
                self.out.push('\n');
            }
        }
    }

    /// Closes the innermost link. Only web and mail addresses become links, because Slack treats a target such as
    /// `!channel` or `@U…` as a ping.
    fn link(&mut self) {
        let Some((start, url)) = self.links.pop() else { return };
        let label = self.out.split_off(start).replace('\n', " ");
        let is_link = self.links.is_empty()
            && ["https://", "http://", "mailto:"].iter().any(|scheme| url.starts_with(scheme));
        let url = escape(&url)
            .replace('|', "%7C")
            .replace('`', "%60")
            .replace(char::is_whitespace, "%20");
        self.out += &match (is_link, label.is_empty() || label == url) {
            (true, true) => format!("<{url}>"),
            (true, false) => format!("<{url}|{label}>"),
            (false, true) => url,
            (false, false) => format!("{label} ({url})"),
        };
    }

    fn text(&mut self, text: &str) {
        for character in escape(text).chars() {
            // mrkdwn has no escape for a fence, so a third backtick in a row gets a zero-width space before it.
            if character == '`' && self.out.ends_with("``") {
                self.out.push('\u{200b}');
            }
            self.out.push(character);
        }
    }

    /// Writes a style marker, except inside a link or a code block.
    fn mark(&mut self, mark: char) {
        if self.links.is_empty() && !self.in_code {
            self.out.push(mark);
        }
    }

    /// Starts a new line, unless the output is already at the start of one.
    fn break_line(&mut self) {
        if !self.out.is_empty() && !self.out.ends_with('\n') {
            self.out.push('\n');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples() -> impl Iterator<Item = String> {
        const PIECES: &[&str] = &[
            "<",
            ">",
            "&",
            "&lt;",
            "&#60;",
            "!channel",
            "@U0000001",
            "[",
            "](",
            ")",
            "![",
            "https://example.com",
            "|",
            "`",
            "```",
            "\n",
            "\n\n",
            "> ",
            "- ",
            "**",
            "_",
            "# ",
            " ",
            "值",
            "\\",
            "|-|\n",
        ];
        let mut rng = fastrand::Rng::with_seed(19);
        (0..3000)
            .map(move |_| (0..rng.usize(..40)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect())
    }

    #[test]
    fn markdown_becomes_mrkdwn() {
        for (markdown, expected) in [
            ("# A **b**\n**c** *d* ~~e~~ `<f>`", "*A b*\n\n*c* _d_ ~e~ `&lt;f&gt;`"),
            ("[a **b**](https://example.com/?x=1&y=|)", "<https://example.com/?x=1&amp;y=%7C|a b>"),
            ("[all](!channel)", "all (!channel)"),
            ("3. a\n   - b\n4. c", "3. a\n    • b\n4. c"),
            ("> a\n> b\n\nc", "> a\n> b\n\nc"),
            ("```rust\na && b\n```", "```\na &amp;&amp; b\n```"),
            ("|a|b|\n|-|-|\n|1|2|", "a | b\n1 | 2"),
        ] {
            assert_eq!(render(markdown), expected);
        }
    }

    #[test]
    fn any_text_is_taken_shown_whole_and_pings_nobody() {
        samples().for_each(|text| crate::fuzz::slack(&text));
    }

    #[test]
    fn no_run_of_backticks_becomes_a_fence() {
        assert_eq!(render("a`````"), "a``\u{200b}``\u{200b}`");
        assert_eq!(render("\\`\\``a`"), "``\u{200b}`a`");
    }

    #[test]
    fn a_cut_spares_a_link_and_sees_a_fence_after_a_mention() {
        let link = "<https://example.com|a b c d>";
        assert_eq!(split(&format!("words {link}"), 40), ["words ", link]);
        assert_eq!(split(&format!("{link}and-some-more"), 40), [link, "and-some-more"]);
        assert_eq!(
            split("<@U1>```\naaaaaaaa\nbbbbbbbb\n```", 30),
            ["<@U1>```\naaaaaaaa\n```", "```\nbbbbbbbb\n```"]
        );
    }

    #[test]
    fn tokens_are_resolved() {
        let read = parse(
            "<@U0000001><!here> <#C0000001|ops> <http://example.com|example.com> <https://example.com|docs>",
        );
        assert_eq!(
            read,
            [
                Segment::mention("U0000001"),
                Segment::MentionAll,
                Segment::text(" #ops example.com docs (https://example.com)")
            ]
        );
    }
}
