//! Renders a draft as Telegram's HTML, or as plain text.
//!
//! Telegram turns any `@name` outside code into a mention that notifies that person, so both forms mark such names as
//! code.

use std::{iter, ops::Range};

use claw_protocol::{Segment, UserId, readable};
use claw_transport::http::parse_url;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TextMergeStream};
use serde::Serialize;

/// The text of a message, as `sendMessage` and `editMessageText` take it.
#[derive(Serialize)]
pub(crate) struct Text {
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    parse_mode: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    entities: Vec<Entity>,
}

#[derive(Serialize)]
struct Entity {
    #[serde(rename = "type")]
    kind: &'static str,
    offset: usize,
    length: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
}

#[derive(Default)]
struct HtmlWriter {
    out: String,
    /// What closes each open element, innermost last.
    open: Vec<Closing>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// The line breaks to write before anything else.
    pending_breaks: usize,
    /// Whether the current block has any content yet.
    has_content: bool,
}

#[derive(PartialEq)]
enum Closing {
    Inline(&'static str),
    Block(&'static str),
    Link,
    /// A URL that cannot be a link, and is written after its label instead.
    Address(String),
    Quote,
    Code,
    List,
    Item,
}

/// Renders text as Markdown. HTML in it stays text.
pub(crate) fn html(segments: &[Segment]) -> Text {
    let mut html = HtmlWriter::default();
    for segment in segments {
        match segment {
            Segment::Text(text) if segments.len() == 1 => html.markdown(text),
            // Markdown would drop the spaces between this text and its neighbours, so they are copied as they are.
            Segment::Text(text) => {
                let leading = text.strip_suffix(text.trim_start()).unwrap_or_default();
                let trailing = text.trim_start().strip_prefix(text.trim()).unwrap_or_default();
                html.out.push_str(leading);
                html.markdown(text.trim());
                html.out.push_str(trailing);
            }
            Segment::Mention { user, .. } => {
                html.out.push_str("<a href=\"");
                escape(&mut html.out, &profile_url(user));
                html.out.push_str("\">");
                escape(&mut html.out, &readable([segment]));
                html.out.push_str("</a>");
            }
            other => html.text(&readable([other])),
        }
    }
    Text { text: html.out, parse_mode: Some("HTML"), entities: Vec::new() }
}

/// Renders text without formatting, and keeps every character as it is.
pub(crate) fn plain(segments: &[Segment]) -> Text {
    let mut text = String::new();
    let mut entities = Vec::new();
    let mut units = 0;
    let mut push = |words: &str, kind: Option<&'static str>, url| {
        let length = words.encode_utf16().count();
        entities.extend(kind.map(|kind| Entity { kind, offset: units, length, url }));
        text.push_str(words);
        units += length;
    };
    for (index, segment) in segments.iter().enumerate() {
        let words = readable([segment]);
        match segment {
            Segment::Mention { user, .. } => {
                push(&words, Some("text_link"), Some(profile_url(user)))
            }
            _ => {
                for (piece, pings) in split_at_mentions(&words, index > 0) {
                    push(piece, pings.then_some("code"), None);
                }
            }
        }
    }
    Text { text, parse_mode: None, entities }
}

impl Text {
    pub(crate) fn is_html(&self) -> bool {
        self.parse_mode.is_some()
    }

    /// Adds `line` under the text as code, in which Telegram finds no mention, link or command.
    pub(crate) fn with_code_line(mut self, line: &str) -> Self {
        self.text.push_str("\n\n");
        if self.is_html() {
            self.text.push_str("<code>");
            escape(&mut self.text, line);
            self.text.push_str("</code>");
        } else {
            let offset = self.text.encode_utf16().count();
            let length = line.encode_utf16().count();
            self.entities.push(Entity { kind: "code", offset, length, url: None });
            self.text.push_str(line);
        }
        self
    }
}

impl HtmlWriter {
    fn markdown(&mut self, source: &str) {
        for event in TextMergeStream::new(parse(source)) {
            match event {
                Event::Start(tag) => {
                    let end = self.start(tag);
                    self.open.push(end);
                }
                Event::End(_) => self.end(),
                // A link cannot hold code.
                Event::Code(code) if !self.open.contains(&Closing::Link) => {
                    self.write("<code>");
                    escape(&mut self.out, &code);
                    self.out.push_str("</code>");
                }
                Event::Text(text)
                | Event::Code(text)
                | Event::Html(text)
                | Event::InlineHtml(text) => self.text(&text),
                Event::SoftBreak | Event::HardBreak => self.write("\n"),
                Event::Rule => {
                    self.request_breaks(2);
                    self.write("———");
                    self.request_breaks(2);
                }
                // The rest belong to extensions that are off.
                _ => {}
            }
        }
        self.pending_breaks = 0;
        self.has_content = false;
    }

    fn start(&mut self, tag: Tag<'_>) -> Closing {
        let (markup, end) = match tag {
            Tag::Strong => ("<b>", Closing::Inline("</b>")),
            Tag::Emphasis => ("<i>", Closing::Inline("</i>")),
            Tag::Strikethrough => ("<s>", Closing::Inline("</s>")),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                return self.link(&dest_url);
            }
            Tag::Heading { .. } => {
                self.request_breaks(1);
                ("<b>", Closing::Block("</b>"))
            }
            // Quotes cannot nest.
            Tag::BlockQuote(_) if !self.open.contains(&Closing::Quote) => {
                self.request_breaks(1);
                self.write("<blockquote>");
                self.has_content = false;
                return Closing::Quote;
            }
            Tag::CodeBlock(kind) => return self.code(&kind),
            Tag::List(first) => {
                self.lists.push(first);
                return Closing::List;
            }
            Tag::Item => return self.item(),
            _ => {
                self.request_breaks(1);
                return Closing::Block("");
            }
        };
        self.write(markup);
        end
    }

    fn link(&mut self, url: &str) -> Closing {
        // Only a web URL becomes a link, and links cannot nest. Other schemes include `tg:`, which mentions people.
        if parse_url(url).is_err() || self.open.contains(&Closing::Link) {
            return Closing::Address(url.into());
        }
        self.write("<a href=\"");
        escape(&mut self.out, url);
        self.out.push_str("\">");
        Closing::Link
    }

    fn code(&mut self, kind: &CodeBlockKind<'_>) -> Closing {
        self.request_breaks(1);
        self.write("<pre><code");
        if let CodeBlockKind::Fenced(info) = kind
            && let Some(language) = info.split_whitespace().next()
        {
            self.out.push_str(" class=\"language-");
            escape(&mut self.out, language);
            self.out.push('"');
        }
        self.out.push('>');
        Closing::Code
    }

    fn item(&mut self) -> Closing {
        self.request_breaks(1);
        let indent = "  ".repeat(self.lists.len().saturating_sub(1));
        let marker = match self.lists.last_mut() {
            Some(Some(number)) => {
                *number += 1;
                format!("{indent}{}. ", *number - 1)
            }
            _ => format!("{indent}• "),
        };
        self.write(&marker);
        self.has_content = false;
        Closing::Item
    }

    fn end(&mut self) {
        let (markup, breaks) = match self.open.pop() {
            Some(Closing::Inline(markup)) => (markup, 0),
            Some(Closing::Block(markup)) => (markup, 2),
            Some(Closing::Link) => ("</a>", 0),
            Some(Closing::Address(url)) => return self.text(&format!(" ({url})")),
            Some(Closing::Quote) => ("</blockquote>", 2),
            Some(Closing::Code) => {
                if self.out.ends_with('\n') {
                    self.out.pop();
                }
                ("</code></pre>", 2)
            }
            Some(Closing::List) => {
                self.lists.pop();
                ("", if self.lists.is_empty() { 2 } else { 1 })
            }
            Some(Closing::Item) | None => ("", 1),
        };
        self.out.push_str(markup);
        self.has_content = true;
        self.request_breaks(breaks);
    }

    fn text(&mut self, text: &str) {
        self.write("");
        if self.open.last() == Some(&Closing::Code) {
            escape(&mut self.out, text);
            return;
        }
        for (words, pings) in split_at_mentions(text, self.is_in_word()) {
            if !pings {
                escape(&mut self.out, words);
            } else if self.open.contains(&Closing::Link) {
                // A link cannot hold code. If Telegram drops the link its label would ping, so use a full-width `＠`.
                self.out.push_str(&words.replace('@', "＠"));
            } else {
                self.out.extend(["<code>", words, "</code>"]);
            }
        }
    }

    /// Returns whether what is written next would be shown as the rest of a word.
    fn is_in_word(&self) -> bool {
        let mut shown = self.out.as_str();
        while let Some((before, _)) = shown.strip_suffix('>').and_then(|tag| tag.rsplit_once('<')) {
            shown = before;
        }
        shown.ends_with(|c: char| c.is_ascii_alphanumeric())
    }

    /// Asks for at least this many line breaks before the next text, unless that text is the first of its block.
    fn request_breaks(&mut self, breaks: usize) {
        if self.has_content {
            self.pending_breaks = self.pending_breaks.max(breaks);
        }
    }

    fn write(&mut self, markup: &str) {
        self.out.extend(iter::repeat_n('\n', std::mem::take(&mut self.pending_breaks)));
        self.out.push_str(markup);
        self.has_content = true;
    }
}

pub(crate) fn parse(source: &str) -> Parser<'_> {
    Parser::new_ext(source, Options::ENABLE_STRIKETHROUGH)
}

fn profile_url(user: &UserId) -> String {
    format!("tg://user?id={user}")
}

fn escape(out: &mut String, text: &str) {
    out.reserve(text.len());
    for character in text.chars() {
        match character {
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '&' => out.push_str("&amp;"),
            '"' => out.push_str("&quot;"),
            _ => out.push(character),
        }
    }
}

/// Splits `text` into pieces, and says of each whether it could ping someone. `may_continue_word` says whether `text`
/// might directly follow a letter or a digit.
fn split_at_mentions(text: &str, may_continue_word: bool) -> impl Iterator<Item = (&str, bool)> {
    let names =
        text.match_indices('@').filter_map(move |(at, _)| name_at(text, at, may_continue_word));
    // An empty name at the end gives the text after the last real one.
    let names = names.chain(iter::once(text.len()..text.len()));
    let mut previous_end = 0;
    let ranges = names.flat_map(move |name| {
        let before = previous_end..name.start;
        previous_end = name.end;
        [(before, false), (name, true)]
    });
    ranges.filter_map(|(range, pings)| {
        let piece = text.get(range)?;
        (!piece.is_empty()).then_some((piece, pings))
    })
}

/// Returns the range of the `@name` that starts at byte `at`, if Telegram could make a mention of it.
fn name_at(text: &str, at: usize, may_continue_word: bool) -> Option<Range<usize>> {
    let is_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let before = text.get(..at)?;
    let after = text.get(at + 1..)?;
    let length = after.len() - after.trim_start_matches(is_word).len();
    // An `@` at the very end counts too, because the name may follow in another style.
    let is_name = (length > 0 || after.is_empty()) && !before.ends_with(is_word);
    (is_name && !ends_in_url(before, may_continue_word)).then_some(at..at + 1 + length)
}

/// Returns whether `text` ends inside the path of a URL, where an `@` pings nobody and code would break the link.
fn ends_in_url(text: &str, may_continue_word: bool) -> bool {
    let word = text.rsplit(|c: char| !c.is_ascii_alphanumeric() && !":/.-_".contains(c)).next();
    let word = word.filter(|word| !may_continue_word || word.len() < text.len());
    let host = word.and_then(|word| word.strip_prefix("https://")?.split_once('/'));
    host.is_some_and(|(host, _)| {
        let is_label =
            |label: &str| !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphabetic());
        host.split('.').all(is_label) && host.rsplit_once('.').is_some_and(|(_, top)| top.len() > 1)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz;

    #[test]
    fn any_text_is_taken_shown_whole_and_pings_nobody() {
        let pieces = "@|a|好| |\n|\n\n|**|`|\n```\n|> |- |[|](tg:a)|](https://a.example)|https://a.example/|<|&";
        let pieces: Vec<_> = pieces.split('|').collect();
        claw_testkit::random_texts(&pieces).for_each(|text| fuzz::telegram(&text));
    }

    #[test]
    fn a_name_is_safe_in_a_url_only_if_that_starts_a_word() {
        let rendered = |text| html(&[Segment::text(text)]).text;
        assert_eq!(rendered("a **https://example.com/@b**"), "a <b>https://example.com/@b</b>");
        assert_eq!(
            rendered("a**https://example.com/@b**"),
            "a<b>https://example.com/<code>@b</code></b>"
        );
    }
}
