//! Converts HTML to Markdown for a model to read.
//!
//! It works on the stream of tokens, and builds no tree. On a deeply nested page, building a tree takes quadratic time,
//! and walking one could overflow the stack.

use std::{cell::RefCell, time::Instant};

use html5ever::tokenizer::{
    BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, states::RawKind,
};
use url::Url;

/// How much HTML is read between two checks of the size limit and the deadline.
const STEP_BYTES: usize = 2048;
/// Deeper lists are shown at this depth.
const MAX_LIST_DEPTH: usize = 8;
/// A longer address is left out, and its text kept.
const MAX_LINK_BYTES: usize = 500;

/// A page as Markdown.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Converted {
    /// The Markdown.
    pub text: String,
    /// Whether the whole page was read, before the text grew too long or the deadline passed.
    pub is_whole: bool,
}

/// Converts `html`, and stops soon after the text has passed `max_bytes` or the time has passed `deadline`.
///
/// Relative links are resolved against `base`. Without one, only their text is kept.
///
/// ```
/// let page = claw_media::html::to_markdown("<h1>Tea</h1><p>Green, <b>mostly</b>.", None, 1000, None);
/// assert_eq!(page.text, "# Tea\n\nGreen, mostly.");
/// ```
pub fn to_markdown(
    mut html: &str,
    base: Option<&Url>,
    max_bytes: usize,
    deadline: Option<Instant>,
) -> Converted {
    let tokenizer = Tokenizer::new(Sink { base, writer: RefCell::default() }, Default::default());
    let input = BufferQueue::default();
    let has_room = || tokenizer.sink.writer.borrow().text.len() <= max_bytes;
    while !html.is_empty()
        && has_room()
        && deadline.is_none_or(|deadline| Instant::now() < deadline)
    {
        let (step, rest) = html.split_at(html.floor_char_boundary(STEP_BYTES));
        input.push_back(step.into());
        _ = tokenizer.feed(&input);
        html = rest;
    }
    tokenizer.end();
    Converted { text: tokenizer.sink.writer.take().text, is_whole: html.is_empty() }
}

struct Sink<'a> {
    base: Option<&'a Url>,
    writer: RefCell<Writer>,
}

/// Builds the Markdown.
///
/// The `pending_` fields are written only once some text follows them, so that an empty element leaves no trace.
#[derive(Default)]
struct Writer {
    text: String,
    /// How many line breaks go before the next word.
    pending_breaks: usize,
    pending_space: bool,
    /// The start of a heading, a list item or a quote, such as `## `.
    pending_prefix: String,
    /// The inline markup that has been opened, such as `[`.
    pending_markup: String,
    /// The element whose content is being left out, and how many elements of that name are open.
    hidden: Option<(String, usize)>,
    /// The target of the open link.
    link: Option<Url>,
    /// One entry for each open list. A numbered list has the number of its latest item.
    lists: Vec<Option<u32>>,
    in_pre: bool,
    in_cell: bool,
}

impl TokenSink for Sink<'_> {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        let mut writer = self.writer.borrow_mut();
        match token {
            Token::CharacterTokens(text) if writer.hidden.is_none() => writer.write_text(&text),
            Token::TagToken(tag) => {
                if writer.track_hidden(&tag) {
                    writer.write_tag(&tag, self.base);
                }
                if tag.kind == TagKind::StartTag && !tag.self_closing {
                    return match &*tag.name {
                        "script" => TokenSinkResult::RawData(RawKind::ScriptData),
                        "style" | "iframe" => TokenSinkResult::RawData(RawKind::Rawtext),
                        "title" | "textarea" => TokenSinkResult::RawData(RawKind::Rcdata),
                        _ => TokenSinkResult::Continue,
                    };
                }
            }
            _ => {}
        }
        TokenSinkResult::Continue
    }
}

impl Writer {
    /// Follows the start and end of hidden elements, and returns whether `tag` is outside them.
    fn track_hidden(&mut self, tag: &Tag) -> bool {
        let name = &*tag.name;
        let opens = tag.kind == TagKind::StartTag;
        match &mut self.hidden {
            // A menu that was never closed must not hide the rest of the page.
            Some((hidden, _)) if hidden == "nav" && name == "main" => self.hidden = None,
            Some((hidden, depth)) if hidden == name && !tag.self_closing => {
                *depth = if opens { *depth + 1 } else { *depth - 1 };
                self.hidden.take_if(|(_, depth)| *depth == 0);
            }
            None if opens && !tag.self_closing => {
                let hides = matches!(
                    name,
                    "script" | "style" | "svg" | "nav" | "template" | "iframe" | "select"
                );
                self.hidden = hides.then(|| (name.into(), 1));
            }
            _ => {}
        }
        self.hidden.is_none()
    }

    fn write_tag(&mut self, tag: &Tag, base: Option<&Url>) {
        let opens = tag.kind == TagKind::StartTag;
        let attribute = |name| {
            let found = tag.attrs.iter().find(|attribute| &*attribute.name.local == name)?;
            Some(&*found.value)
        };
        match &*tag.name {
            "pre" if opens != self.in_pre => self.write_fence(opens),
            "br" if self.in_pre => self.write_text("\n"),
            _ if self.in_pre => {}
            "a" => {
                if let Some(url) = self.link.take() {
                    self.close_markup("[", &format!("]({url})"));
                }
                let href = attribute("href").filter(|href| !href.starts_with('#'));
                let parser = Url::options().base_url(base);
                self.link = href.and_then(|href| parser.parse(href).ok()).filter(|url| {
                    matches!(url.scheme(), "http" | "https" | "mailto")
                        && url.as_str().len() <= MAX_LINK_BYTES
                });
                if self.link.is_some() {
                    self.pending_markup.push('[');
                }
            }
            "code" if opens => self.pending_markup.push('`'),
            "code" => self.close_markup("`", "`"),
            "del" | "s" if opens => self.pending_markup.push_str("~~"),
            "del" | "s" => self.close_markup("~~", "~~"),
            "sup" if opens => self.pending_markup.push('^'),
            "sup" => self.close_markup("^", ""),
            "img" => {
                if let Some(alt) = attribute("alt").filter(|alt| !alt.trim().is_empty()) {
                    self.write_text(&format!(" (image: {alt}) "));
                }
            }
            name @ ("title" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6") => {
                let level = name.trim_start_matches('h').parse().unwrap_or(1);
                self.end_block(2);
                self.pending_prefix = if opens { "#".repeat(level) + " " } else { String::new() };
            }
            name @ ("ul" | "ol") => {
                let first =
                    attribute("start").and_then(|start| start.parse().ok()).unwrap_or(1_u32);
                if opens {
                    self.lists.push((name == "ol").then_some(first.saturating_sub(1)));
                } else {
                    self.lists.pop();
                }
                let is_nested = self.lists.len() > usize::from(opens);
                self.end_block(if is_nested { 1 } else { 2 });
            }
            "li" if opens => {
                self.end_block(1);
                self.pending_prefix = "  ".repeat(self.lists.len().clamp(1, MAX_LIST_DEPTH) - 1);
                match self.lists.last_mut() {
                    Some(Some(number)) => {
                        *number = number.saturating_add(1);
                        self.pending_prefix += &format!("{number}. ");
                    }
                    _ => self.pending_prefix += "- ",
                }
            }
            name @ ("li" | "blockquote") => {
                self.end_block(if name == "li" { 1 } else { 2 });
                self.pending_prefix = if opens { "> ".into() } else { String::new() };
            }
            "td" | "th" if opens => {
                self.write_text(" | ");
                self.in_cell = true;
            }
            name @ ("tr" | "table") => {
                self.in_cell = false;
                self.end_block(if name == "tr" { 1 } else { 2 });
            }
            "p" | "hr" | "dl" | "article" | "section" | "main" | "header" | "footer" | "aside"
            | "figure" => self.end_block(2),
            "br" | "div" | "dt" | "dd" | "caption" | "figcaption" | "summary" | "form"
            | "address" => self.end_block(1),
            "button" | "label" => self.pending_space = true,
            _ => {}
        }
    }

    /// Writes text from the page. Outside `pre`, each run of white space becomes one space.
    fn write_text(&mut self, text: &str) {
        if self.in_pre {
            return self.text.push_str(text);
        }
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            self.pending_space |= index > 0;
            if !word.is_empty() {
                self.write_word(word);
            }
        }
    }

    /// Writes whatever is pending, and then `word`.
    fn write_word(&mut self, word: &str) {
        if !self.text.is_empty() {
            self.text += match self.pending_breaks {
                0 if self.pending_space => " ",
                0 => "",
                1 => "\n",
                _ => "\n\n",
            };
        }
        self.pending_breaks = 0;
        self.pending_space = false;
        self.text.extend(self.pending_prefix.drain(..));
        self.text.extend(self.pending_markup.drain(..));
        self.text.push_str(word);
    }

    /// Ends a line or a paragraph, except in a table, where a row stays one line.
    fn end_block(&mut self, breaks: usize) {
        self.pending_space = true;
        if !self.in_cell {
            self.pending_breaks = self.pending_breaks.max(breaks);
        }
    }

    /// Closes inline markup. If no text came since it was opened, it is taken back instead.
    fn close_markup(&mut self, opening: &str, closing: &str) {
        match self.pending_markup.strip_suffix(opening) {
            Some(rest) => self.pending_markup.truncate(rest.len()),
            None => self.text += closing,
        }
    }

    /// Opens or closes a code block.
    fn write_fence(&mut self, opens: bool) {
        self.pending_breaks = if opens { 2 } else { usize::from(!self.text.ends_with('\n')) };
        self.write_word(if opens { "```\n" } else { "```" });
        self.pending_breaks = if opens { 0 } else { 2 };
        self.in_pre = opens;
    }
}
