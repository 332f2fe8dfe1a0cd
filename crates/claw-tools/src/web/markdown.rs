//! From HTML to Markdown for a model to read.
//!
//! It works on the tokens and builds no tree: building one takes quadratic time on deep nesting, and walking it takes
//! stack.

use std::{cell::RefCell, time::Instant};

use claw_transport::http::Url;
use html5ever::tokenizer::{
    BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, states::RawKind,
};

use crate::MAX_RESULT_BYTES;

/// How much HTML is read between two looks at the limits.
const STEP_BYTES: usize = 2048;
/// Deeper lists are shown at this depth.
const MAX_LIST_DEPTH: usize = 8;
/// A longer address is left out, and its text kept.
const MAX_LINK_BYTES: usize = 500;

pub(super) struct Converted {
    pub(super) text: String,
    /// Whether the whole page was read, before the text grew too long or the deadline passed.
    pub(super) is_whole: bool,
}

pub(super) fn convert(mut html: &str, base: &Url, deadline: Instant) -> Converted {
    let tokenizer = Tokenizer::new(Sink { base, writer: RefCell::default() }, Default::default());
    let input = BufferQueue::default();
    let has_room = || tokenizer.sink.writer.borrow().text.len() <= MAX_RESULT_BYTES;
    while !html.is_empty() && has_room() && Instant::now() < deadline {
        let (step, rest) = html.split_at(html.floor_char_boundary(STEP_BYTES));
        input.push_back(step.into());
        _ = tokenizer.feed(&input);
        html = rest;
    }
    tokenizer.end();
    Converted { text: tokenizer.sink.writer.take().text, is_whole: html.is_empty() }
}

struct Sink<'a> {
    base: &'a Url,
    writer: RefCell<Writer>,
}

#[derive(Default)]
struct Writer {
    text: String,
    /// Line breaks, a space and markup that are written only if text follows, so that empty elements leave nothing.
    breaks: usize,
    space: bool,
    marker: String,
    opening: String,
    /// The element whose content is being left out, and how many of its name are open.
    hidden: Option<(String, usize)>,
    link: Option<Url>,
    /// For each open list, the last number if it has numbers.
    lists: Vec<Option<u32>>,
    in_pre: bool,
    in_cell: bool,
}

impl TokenSink for Sink<'_> {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        let mut writer = self.writer.borrow_mut();
        match token {
            Token::CharacterTokens(text) if writer.hidden.is_none() => writer.words(&text),
            Token::TagToken(tag) => {
                if writer.is_shown(&tag) {
                    writer.tag(&tag, self.base);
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
    fn is_shown(&mut self, tag: &Tag) -> bool {
        let (name, opens) = (&*tag.name, tag.kind == TagKind::StartTag);
        match &mut self.hidden {
            // A menu that was never closed must not take the page with it.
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

    fn tag(&mut self, tag: &Tag, base: &Url) {
        let opens = tag.kind == TagKind::StartTag;
        let attribute = |name| tag.attrs.iter().find(|a| &*a.name.local == name).map(|a| &*a.value);
        match &*tag.name {
            "pre" if opens != self.in_pre => self.fence(opens),
            "br" if self.in_pre => self.words("\n"),
            _ if self.in_pre => {}
            "a" => {
                if let Some(url) = self.link.take() {
                    self.close("[", &format!("]({url})"));
                }
                let href = attribute("href").filter(|href| !href.starts_with('#'));
                self.link = href.and_then(|href| base.join(href).ok()).filter(|url| {
                    matches!(url.scheme(), "http" | "https" | "mailto")
                        && url.as_str().len() <= MAX_LINK_BYTES
                });
                self.opening.extend(self.link.as_ref().map(|_| '['));
            }
            "code" if opens => self.opening.push('`'),
            "code" => self.close("`", "`"),
            "del" | "s" if opens => self.opening.push_str("~~"),
            "del" | "s" => self.close("~~", "~~"),
            "sup" if opens => self.opening.push('^'),
            "sup" => self.close("^", ""),
            "img" => {
                if let Some(alt) = attribute("alt").filter(|alt| !alt.trim().is_empty()) {
                    self.words(&format!(" (image: {alt}) "));
                }
            }
            name @ ("title" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6") => {
                let level = name.trim_start_matches('h').parse().unwrap_or(1);
                self.block(2);
                self.marker = if opens { "#".repeat(level) + " " } else { String::new() };
            }
            name @ ("ul" | "ol") => {
                let first =
                    attribute("start").and_then(|start| start.parse().ok()).unwrap_or(1_u32);
                if opens {
                    self.lists.push((name == "ol").then_some(first.saturating_sub(1)));
                } else {
                    self.lists.pop();
                }
                self.block(if self.lists.len() > usize::from(opens) { 1 } else { 2 });
            }
            "li" if opens => {
                self.block(1);
                self.marker = "  ".repeat(self.lists.len().clamp(1, MAX_LIST_DEPTH) - 1);
                match self.lists.last_mut() {
                    Some(Some(number)) => {
                        *number = number.saturating_add(1);
                        self.marker += &format!("{number}. ");
                    }
                    _ => self.marker += "- ",
                }
            }
            name @ ("li" | "blockquote") => {
                self.block(if name == "li" { 1 } else { 2 });
                self.marker = if opens { "> ".into() } else { String::new() };
            }
            "td" | "th" if opens => {
                self.words(" | ");
                self.in_cell = true;
            }
            name @ ("tr" | "table") => {
                self.in_cell = false;
                self.block(if name == "tr" { 1 } else { 2 });
            }
            "p" | "hr" | "dl" | "article" | "section" | "main" | "header" | "footer" | "aside"
            | "figure" => self.block(2),
            "br" | "div" | "dt" | "dd" | "caption" | "figcaption" | "summary" | "form"
            | "address" => self.block(1),
            "button" | "label" => self.space = true,
            _ => {}
        }
    }

    fn words(&mut self, text: &str) {
        if self.in_pre {
            return self.text.push_str(text);
        }
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            self.space |= index > 0;
            if !word.is_empty() {
                self.write(word);
            }
        }
    }

    fn write(&mut self, word: &str) {
        if !self.text.is_empty() {
            self.text += match self.breaks {
                0 if self.space => " ",
                0 => "",
                1 => "\n",
                _ => "\n\n",
            };
        }
        (self.breaks, self.space) = (0, false);
        self.text.extend(self.marker.drain(..).chain(self.opening.drain(..)).chain(word.chars()));
    }

    /// Ends a line or a paragraph, except in a table, where a row stays one line.
    fn block(&mut self, breaks: usize) {
        self.space = true;
        if !self.in_cell {
            self.breaks = self.breaks.max(breaks);
        }
    }

    fn close(&mut self, opening: &str, closing: &str) {
        match self.opening.strip_suffix(opening) {
            Some(rest) => self.opening.truncate(rest.len()),
            None => self.text += closing,
        }
    }

    fn fence(&mut self, opens: bool) {
        self.breaks = if opens { 2 } else { usize::from(!self.text.ends_with('\n')) };
        self.write(if opens { "```\n" } else { "```" });
        self.breaks = if opens { 0 } else { 2 };
        self.in_pre = opens;
    }
}
