//! The marks with which models delimit reasoning, and tool calls that they write as text.
//!
//! Each model family has its own spelling, and a server passes on those that it does not parse.

use super::fence::slice;

/// The most bytes in a tag, attributes included.
const MAX_TAG_BYTES: usize = 200;

/// Tags that hold reasoning, even where they are never closed.
const THINK_TAGS: [&str; 2] = ["think", "thinking"];
/// More such tags. They are ordinary words too, so one that is never closed counts only at the start of a line.
const REASONING_TAGS: [&str; 9] = [
    "thought",
    "thoughts",
    "reasoning",
    "reflection",
    "scratchpad",
    "inner_monologue",
    "antthinking",
    "thought_process",
    "思考",
];
const CALL_TAGS: [&str; 8] = [
    "tool_call",
    "tool_calls",
    "toolcall",
    "tool_use",
    "tool_code",
    "function_call",
    "function_calls",
    "functioncall",
];
/// Tags that are calls only where they name a tool, as `<function=recall>` does.
const NAMED_CALL_TAGS: [&str; 2] = ["function", "invoke"];

/// Special tokens that are not shaped like tags. Each entry has what the pair holds, its opener and its closer.
const TOKEN_PAIRS: [(Kind, &str, &str); 13] = [
    (Kind::Reasoning, "◁think▷", "◁/think▷"),
    (Kind::Reasoning, "[THINK]", "[/THINK]"),
    (Kind::Reasoning, "<|channel|>analysis", "<|channel|>final<|message|>"),
    (Kind::Reasoning, "<|channel>thought", "<channel|>"),
    (Kind::Reasoning, "<|begin_of_thought|>", "<|end_of_thought|>"),
    (Kind::Reasoning, "<|START_THINKING|>", "<|END_THINKING|>"),
    (Kind::Call, "<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"),
    (Kind::Call, "<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"),
    (Kind::Call, "<|tool_call>", "<tool_call|>"),
    (Kind::Call, "<|FunctionCallBegin|>", "<|FunctionCallEnd|>"),
    (Kind::Call, "<|channel|>commentary to=", "<|call|>"),
    (Kind::Call, "<|python_tag|>", "<|eom_id|>"),
    (Kind::Call, "[TOOL_CALLS]", "[/TOOL_CALLS]"),
];

/// The characters with which a mark can begin.
pub(super) const FIRST_CHARS: [char; 3] = ['<', '[', '◁'];

/// What a block holds.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Kind {
    Reasoning,
    Call,
}

/// What was found at the start of a text.
pub(super) enum Mark<'a> {
    /// A whole block, and the text after it. A block that is never closed runs to the end.
    Block(Kind, &'a str),
    /// The end of reasoning whose opener the chat template wrote, and the text after it.
    ReasoningEnd(&'a str),
}

/// Finds marks in one answer.
#[derive(Default)]
pub(super) struct MarkFinder {
    /// The names of tags for which no closer was found. Searching only once for each keeps the work linear.
    unclosed: Vec<String>,
}

/// A tag such as `<think>`, `</seed:think>` or `<invoke name="x">`.
struct Tag<'a> {
    /// In lower case, and without a prefix such as `seed:`.
    name: String,
    is_closer: bool,
    attributes: &'a str,
    /// The text after the tag.
    after: &'a str,
}

impl MarkFinder {
    /// Returns the mark with which `text` starts, if it starts with one.
    pub(super) fn at<'a>(&mut self, text: &'a str, starts_line: bool) -> Option<Mark<'a>> {
        for (kind, opener, closer) in TOKEN_PAIRS {
            if let Some(inside) = text.strip_prefix(opener) {
                let after = inside.split_once(closer).map_or("", |(_, after)| after);
                return Some(Mark::Block(kind, after));
            }
            if let Some(after) = text.strip_prefix(closer).filter(|_| kind == Kind::Reasoning) {
                return Some(Mark::ReasoningEnd(after));
            }
        }
        let tag = Tag::at(text)?;
        let kind = tag.kind()?;
        if tag.is_closer {
            return (kind == Kind::Reasoning).then_some(Mark::ReasoningEnd(tag.after));
        }
        if let Some(after) = self.after_closer(&tag) {
            return Some(Mark::Block(kind, after));
        }
        let has_arguments =
            kind == Kind::Call && tag.after.trim_start().starts_with(['{', '[', '<']);
        let is_block = starts_line || has_arguments || THINK_TAGS.contains(&tag.name.as_str());
        is_block.then_some(Mark::Block(kind, ""))
    }

    fn after_closer<'a>(&mut self, opener: &Tag<'a>) -> Option<&'a str> {
        if self.unclosed.contains(&opener.name) {
            return None;
        }
        let inside = opener.after;
        // Models mix `<think>` with `</thinking>`.
        let is_think = |tag: &Tag<'_>| THINK_TAGS.contains(&tag.name.as_str());
        let closer = inside
            .match_indices("</")
            .filter_map(|(at, _)| Tag::at(slice(inside, at..inside.len())))
            .find(|tag| tag.name == opener.name || (is_think(tag) && is_think(opener)));
        if closer.is_none() {
            self.unclosed.push(opener.name.clone());
        }
        closer.map(|closer| closer.after)
    }
}

impl<'a> Tag<'a> {
    fn at(text: &'a str) -> Option<Self> {
        let rest = text.strip_prefix('<')?;
        let end = rest.bytes().take(MAX_TAG_BYTES).position(|byte| b"<>\n".contains(&byte))?;
        let (inside, after) = rest.split_at_checked(end)?;
        let after = after.strip_prefix('>')?;
        let closed = inside.strip_prefix('/');
        let inside = closed.unwrap_or(inside);
        let (name, attributes) = inside.split_at(inside.find([' ', '=']).unwrap_or(inside.len()));
        let name = name.rsplit([':', '|', '｜']).find(|piece| !piece.is_empty())?;
        Some(Self {
            name: name.to_ascii_lowercase().replace('-', "_"),
            is_closer: closed.is_some(),
            attributes: attributes.trim(),
            after,
        })
    }

    fn kind(&self) -> Option<Kind> {
        let name = self.name.as_str();
        // In `a <think so b> c` the brackets are comparison signs, not a tag.
        if !self.attributes.is_empty() && !self.attributes.contains('=') {
            return None;
        }
        if THINK_TAGS.contains(&name) || REASONING_TAGS.contains(&name) {
            return Some(Kind::Reasoning);
        }
        let names_tool = self.attributes.starts_with('=') || self.attributes.starts_with("name=");
        let is_call = CALL_TAGS.contains(&name) || (names_tool && NAMED_CALL_TAGS.contains(&name));
        is_call.then_some(Kind::Call)
    }
}
