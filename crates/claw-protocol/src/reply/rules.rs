//! The settings under `reply`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How an answer becomes chat messages.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ReplyRules {
    /// The most code points in one message. Each platform has its own default, and its own limit holds too.
    #[schemars(range(min = 20))]
    pub max_chars: usize,
    /// The most messages that quoted lines make. Further lines join the last one.
    #[schemars(range(min = 1))]
    pub max_parts: usize,
    /// The pause between the parts of one answer, in milliseconds.
    #[schemars(range(max = 60_000))]
    pub gap_ms: u64,
    /// Whether a line in straight or curly double quotes is a message of its own. On by default for OneBot only.
    pub quoted_lines: bool,
    /// Whether such a line is sent without its quotes.
    pub strip_quotes: bool,
    /// What becomes of bare lines among quoted ones.
    pub mixed_lines: MixedLines,
    /// Whether the first part mentions whoever is answered, in groups.
    pub mention_sender: bool,
    /// An answer of more parts than this is sent as one merged forward, on QQ. `0` turns that off.
    #[schemars(range(max = 49))]
    pub forward_after_parts: usize,
}

/// What becomes of bare lines among quoted ones.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MixedLines {
    /// They are sent too, in order.
    KeepAll,
    /// They are not sent.
    QuotedOnly,
}

impl ReplyRules {
    crate::setters! {
        set with_max_chars(max_chars: usize);
        set with_max_parts(max_parts: usize);
        set with_gap_ms(gap_ms: u64);
        set with_quoted_lines(quoted_lines: bool);
        set with_strip_quotes(strip_quotes: bool);
        set with_mixed_lines(mixed_lines: MixedLines);
        set with_mention_sender(mention_sender: bool);
        set with_forward_after_parts(forward_after_parts: usize);
    }
}

impl Default for ReplyRules {
    fn default() -> Self {
        Self {
            max_chars: 1500,
            max_parts: 4,
            gap_ms: 600,
            quoted_lines: false,
            strip_quotes: true,
            mixed_lines: MixedLines::KeepAll,
            mention_sender: false,
            forward_after_parts: 0,
        }
    }
}
