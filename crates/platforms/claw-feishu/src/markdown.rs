//! Converts a model's Markdown to the Markdown of a card.
//!
//! The text is parsed and written again, so that a card contains only markup that this module wrote.

use std::fmt::Write as _;

use claw_adapter::markdown::{fence, keeps_letters, letters};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::limits::MAX_CONTENT_BYTES;

#[derive(Default)]
struct Writer {
    out: String,
    /// What each line starts with inside the open quotes and list items.
    line_prefixes: Vec<&'static str>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// What ends each open link.
    links: Vec<String>,
    /// The language and the text of the open code block.
    code: Option<(String, String)>,
    /// The columns of the open table.
    columns: Option<usize>,
    /// The line breaks that are due before anything else is written.
    pending_breaks: usize,
    /// Whether a quote or an item has only its marker so far.
    has_only_marker: bool,
}

/// Returns whether `source` reads the same as plain text.
pub(crate) fn is_plain(source: &str) -> bool {
    parse(source).into_offset_iter().all(|(event, range)| match event {
        Event::Text(text) => source.get(range) == Some(&*text),
        Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) | Event::SoftBreak => true,
        _ => false,
    })
}

/// Converts `source`. It returns `None` as soon as the result is too large for a card, since nesting multiplies its
/// size.
pub(crate) fn render(source: &str) -> Option<String> {
    let mut writer = Writer::default();
    for event in parse(source) {
        writer.event(event);
        if writer.out.len() > MAX_CONTENT_BYTES {
            return None;
        }
    }
    // Pieces that are harmless alone could join into markup, so the result is parsed again. If it fails that check, the
    // source is escaped as a whole.
    Some(if is_safe_and_complete(&writer.out, source) { writer.out } else { escape(source) })
}

/// Returns whether `out` has no tag and no image, and shows every letter that `source` does.
fn is_safe_and_complete(out: &str, source: &str) -> bool {
    let is_tag_or_image = |event| {
        matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }))
    };
    !parse(out).any(is_tag_or_image) && keeps_letters(parse(source), letters(parse(out)))
}

/// Writes each character that a card could take for markup as an entity.
pub(crate) fn escape(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if "&<>*_~`[]\\|#".contains(c) {
            _ = write!(out, "&#{};", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out
}

pub(crate) fn parse(source: &str) -> Parser<'_> {
    Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
}

/// Breaks up each mention tag in `code` with a zero-width space. Escaping would not work, because code shows entities
/// as they are.
fn break_mentions(code: &str) -> String {
    let mut pieces = code.split('<');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let tag = piece.trim_start().split(|c: char| !c.is_ascii_alphanumeric()).next();
        let is_mention = tag.is_some_and(|tag| tag.eq_ignore_ascii_case("at"));
        out.extend([if is_mention { "<\u{200b}" } else { "<" }, piece]);
    }
    out
}

impl Writer {
    fn write(&mut self, text: &str) {
        for _ in 0..std::mem::take(&mut self.pending_breaks) {
            self.out.push('\n');
            self.out.extend(self.line_prefixes.iter().copied());
        }
        self.out.push_str(text);
        self.has_only_marker = false;
    }

    /// Asks for at least `count` line breaks before the next text, unless that text is the first of its block.
    fn request_breaks(&mut self, count: usize) {
        if !self.out.is_empty() && !self.has_only_marker {
            self.pending_breaks = self.pending_breaks.max(count);
        }
    }

    /// Starts a quote or a list item with `marker`. Its later lines start with `line_prefix`.
    fn open_container(&mut self, marker: &str, line_prefix: &'static str) {
        self.write(marker);
        self.line_prefixes.push(line_prefix);
        self.has_only_marker = true;
    }

    fn lines(&mut self, text: &str) {
        for (index, line) in text.split('\n').enumerate() {
            self.pending_breaks += usize::from(index > 0);
            if !line.is_empty() {
                self.write(line);
            }
        }
    }

    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.code
            {
                Some((_, code)) => code.push_str(&text),
                None => self.lines(&escape(&text)),
            },
            Event::Code(code) => {
                let fence = fence(&code, 1);
                let mut code = break_mentions(&code);
                if self.columns.is_some() {
                    code = code.replace('|', "\\|");
                }
                let pad = if fence.len() > 1 { " " } else { "" };
                self.write(&format!("{fence}{pad}{code}{pad}{fence}"));
            }
            Event::SoftBreak | Event::HardBreak => self.request_breaks(1),
            Event::Rule => {
                self.request_breaks(2);
                self.write("---");
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.request_breaks(2),
            Tag::Heading { level, .. } => {
                self.request_breaks(2);
                self.write(&format!("{} ", "#".repeat(level as usize)));
            }
            Tag::BlockQuote(_) => {
                self.request_breaks(2);
                self.open_container("> ", "> ");
            }
            Tag::CodeBlock(kind) => {
                let info = if let CodeBlockKind::Fenced(info) = &kind { info } else { "" };
                let language =
                    info.chars().take_while(|c| c.is_ascii_alphanumeric() || "+#-".contains(*c));
                self.code = Some((language.collect(), String::new()));
            }
            Tag::List(first) => {
                self.request_breaks(if self.lists.is_empty() { 2 } else { 1 });
                self.lists.push(first);
            }
            Tag::Item => {
                self.request_breaks(1);
                let mut marker = "- ".to_owned();
                if let Some(Some(number)) = self.lists.last_mut() {
                    marker = format!("{number}. ");
                    *number += 1;
                }
                self.open_container(&marker, "    ");
            }
            Tag::Table(columns) => {
                self.request_breaks(2);
                self.columns = Some(columns.len());
            }
            Tag::TableHead | Tag::TableRow => {
                self.request_breaks(1);
                self.write("|");
            }
            Tag::Emphasis => self.write("*"),
            Tag::Strong => self.write("**"),
            Tag::Strikethrough => self.write("~~"),
            // A card refuses any image that was not uploaded, so an image becomes a link.
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                let is_web = dest_url.starts_with("https://") || dest_url.starts_with("http://");
                if !is_web || !self.links.is_empty() {
                    return self.links.push(format!(" ({})", escape(&dest_url)));
                }
                if self.out.ends_with('!') {
                    self.out.pop();
                    self.out.push_str("&#33;");
                }
                self.write("[");
                let mut end = "](".to_owned();
                for c in dest_url.chars() {
                    if c.is_ascii_control() || " <>()\"\\`|".contains(c) {
                        _ = write!(end, "%{:02X}", u32::from(c));
                    } else {
                        end.push(c);
                    }
                }
                self.links.push(end + ")");
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.line_prefixes.pop();
                self.has_only_marker = false;
            }
            TagEnd::CodeBlock => {
                let (language, code) = self.code.take().unwrap_or_default();
                let fence = fence(&code, 3);
                let code = break_mentions(code.strip_suffix('\n').unwrap_or(&code));
                self.request_breaks(2);
                self.lines(&format!("{fence}{language}\n{code}\n{fence}"));
                self.request_breaks(1);
            }
            TagEnd::List(_) => _ = self.lists.pop(),
            TagEnd::Table => self.columns = None,
            TagEnd::TableHead => {
                self.request_breaks(1);
                self.write(&format!("|{}", "---|".repeat(self.columns.unwrap_or(1))));
            }
            TagEnd::TableCell => self.write(" |"),
            TagEnd::Emphasis => self.write("*"),
            TagEnd::Strong => self.write("**"),
            TagEnd::Strikethrough => self.write("~~"),
            TagEnd::Link | TagEnd::Image => {
                let mut end = self.links.pop().unwrap_or_default();
                if self.out.ends_with('[') {
                    end.insert_str(0, "link");
                }
                self.write(&end);
            }
            _ => {}
        }
    }
}
