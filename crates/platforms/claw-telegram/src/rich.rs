//! Reads a rich message, whose content is a tree of blocks, as lines of text.
//!
//! Blocks and spans are read by their fields rather than by their type, so that the text of a new type is not lost.

use claw_protocol::{Segment, adapter::json::Lenient as _};
use serde_json::Value;

use crate::{
    content::{self, Content},
    entities,
    wire::BotUser,
};

/// The fields of a block whose rich text comes before the block's children.
const LEADING_KEYS: [&str; 3] = ["summary", "text", "expression"];
/// The fields of a block whose rich text comes after the block's children.
const TRAILING_KEYS: [&str; 2] = ["caption", "credit"];

struct Writer<'a> {
    me: &'a BotUser,
    content: &'a mut Content,
    /// What goes before the next words: a line break, the marker of a list item or the bar between cells.
    pending: String,
    /// How many pieces have been written, which shows whether a block gave any.
    written: usize,
}

/// Appends a `RichMessage` to `content`.
pub(crate) fn read(message: &Value, me: &BotUser, content: &mut Content) {
    let mut writer = Writer { me, content, pending: String::new(), written: 0 };
    writer.blocks(&message["blocks"]);
}

impl Writer<'_> {
    fn blocks(&mut self, blocks: &Value) {
        for block in blocks.items() {
            self.block(block);
        }
    }

    fn block(&mut self, block: &Value) {
        let kind = block["type"].as_str().unwrap_or("block");
        let before = self.written;
        match kind {
            "heading" => self.pending.push_str("# "),
            "blockquote" | "expandable_blockquote" | "pullquote" => self.pending.push_str("> "),
            "pre" => self.line(&format!("```{}", block["language"].text())),
            "divider" => self.line("---"),
            _ => {}
        }
        for key in LEADING_KEYS {
            self.paragraph(&block[key]);
        }
        self.blocks(&block["blocks"]);
        for item in block["items"].items() {
            self.item(item);
        }
        for row in block["cells"].items() {
            self.row(row);
        }
        self.row(&block["buttons"]);
        for attachment in content::attachments(block) {
            self.segment(attachment);
        }
        for key in TRAILING_KEYS {
            self.paragraph(&block[key]);
        }
        match kind {
            "pre" => self.line("```"),
            // These may be empty.
            "anchor" | "paragraph" => {}
            _ if self.written == before => self.segment(Segment::unreadable(kind)),
            _ => {}
        }
    }

    fn item(&mut self, item: &Value) {
        let label = item["label"].as_str().unwrap_or("-");
        let checkbox = match (item["has_checkbox"] == true, item["is_checked"] == true) {
            (_, true) => "[x] ",
            (true, false) => "[ ] ",
            (false, false) => "",
        };
        self.pending.push_str(&format!("{label} {checkbox}"));
        self.blocks(&item["blocks"]);
        self.end_line();
    }

    fn row(&mut self, cells: &Value) {
        for (index, cell) in cells.items().iter().enumerate() {
            if index > 0 {
                self.pending.push_str(" | ");
            }
            self.span(cell);
        }
        if !cells.items().is_empty() {
            self.end_line();
        }
    }

    fn paragraph(&mut self, text: &Value) {
        let before = self.written;
        self.span(text);
        if self.written > before {
            self.end_line();
        }
    }

    /// Writes a `RichText`: a string, a list of rich texts, or an object that wraps one.
    fn span(&mut self, span: &Value) {
        match span {
            Value::Array(spans) => spans.iter().for_each(|span| self.span(span)),
            Value::Object(_) => self.span_object(span),
            _ => self.words(&span.text()),
        }
    }

    fn span_object(&mut self, span: &Value) {
        let words = span["text"].text();
        if matches!(span["type"].as_str(), Some("mention" | "text_mention" | "bot_command")) {
            let written = match span["username"].as_str() {
                Some(username) if words.is_empty() => {
                    format!("@{}", username.trim_start_matches('@'))
                }
                _ => words.into_owned(),
            };
            if !written.is_empty() {
                self.start_piece();
                return entities::read_entity(span, &written, self.me, self.content);
            }
        }
        for key in ["text", "alternative_text", "expression", "button"] {
            self.span(&span[key]);
        }
        if let Some(url) = span["url"].as_str().filter(|url| span["text"] != *url) {
            self.words(&format!(" ({url})"));
        }
        if !span["credit"].is_null() {
            self.pending.push_str(" - ");
            self.span(&span["credit"]);
        }
    }

    fn line(&mut self, text: &str) {
        self.words(text);
        self.end_line();
    }

    fn words(&mut self, text: &str) {
        if !text.is_empty() {
            self.start_piece();
            self.content.push_text(text);
        }
    }

    fn segment(&mut self, segment: Segment) {
        self.start_piece();
        self.content.segments.push(segment);
        self.end_line();
    }

    /// Writes what is pending before a piece of content, and counts that piece.
    fn start_piece(&mut self) {
        self.content.push_text(&self.pending);
        self.pending.clear();
        self.written += 1;
    }

    fn end_line(&mut self) {
        self.pending = if self.written > 0 { "\n".into() } else { String::new() };
    }
}
