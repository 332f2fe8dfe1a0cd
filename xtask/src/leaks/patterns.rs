//! What real identifiers look like, and which ones are placeholders.

use std::ops::RangeInclusive;

use anyhow::Result;
use regex_lite::Regex;

/// QQ bots, people and groups. Other platforms' numeric ids use the same ranges.
const PLACEHOLDERS: [RangeInclusive<u64>; 2] = [10_001..=10_099, 200_000..=399_999];

/// A key that names an account, a person or a chat. Only after one is a bare number taken for an id.
const ID_KEY: &str = concat!(
    r"(?i)(?:\b|_)(?:qq|uin|admins|allow_from|allow_groups|",
    r"(?:self|user|group|sender|chat|target|operator|bot|guild|channel|peer)[-_]?ids?)",
    r#"\\?["']?(?:\s*[:=(]\s*|["'],\s*)(?:Some\()?"#,
    r#"(\[[-\d\s,"'\\]*|\\?["']?-?\d[\d_]*\b)"#,
);

/// Each kind of identifier, with a pattern. The pattern's one group is the part that shows whether it is a placeholder.
const SHAPES: &[(&str, &str)] = &[
    ("a QQ or Telegram id", ID_KEY),
    ("a chat id", r"\b(?:group|private):(-?\d+)\b"),
    ("a QQ id", r"(?i)(?:\bQQ|群)[号 :：]+(\d+)\b"),
    ("a QQ mailbox", r"\b(\d+)@qq\.com"),
    ("a Telegram group id", r"-100(\d{10})\b"),
    ("a Telegram token", r"\d{6,}:([\w-]{35})"),
    ("a Feishu id", r"\b(?:ou|oc|on|om|cli)_([0-9a-f]{16,})\b"),
    ("a Slack id", r"\b[ABCDGTUW](0[0-9A-Z]{7,10})\b"),
    ("a Slack token", r"\b(?:xox[a-z]|xapp)-([\w-]{16,})"),
    ("a Discord id", r"(?:<[@#][!&]?|/(?:channels|guilds|users|webhooks)/)(\d{17,20})\b"),
    ("a Discord id", r#"["']id\\?["']:\s*\\?["'](\d{17,19})\\?["']"#),
    ("a Discord token", r"\b([MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,})"),
    ("a phone number", r"(?:^|[^\w.-])(?:\+?86[ -]?)?(1[3-9]\d[ -]?\d{4}[ -]?\d{4})\b"),
    ("a phone number", r"(?:^|[^\w+])\+([1-9]\d{0,2}(?:[ -]?\d){9,11})\b"),
    ("an API key", r"\b(?:sk-|gsk_|xai-|hf_|gh[pousr]_|github_pat_|AIza)([\w-]{24,})"),
    ("an AWS key", r"\bAKIA([0-9A-Z]{16})\b"),
    ("a private key", r"-----BEGIN ([A-Z ]*PRIVATE) KEY-----"),
    ("a token", r#"(?i)(?:secret|token|password|api_?key|bearer)["':= ]+([a-z\d]{24,})\b"#),
];

pub(super) struct Patterns(Vec<(&'static str, Regex)>);

impl Patterns {
    pub(super) fn new() -> Result<Self> {
        let compiled = SHAPES.iter().map(|(kind, pattern)| Ok((*kind, Regex::new(pattern)?)));
        Ok(Self(compiled.collect::<Result<_>>()?))
    }

    /// Returns the kind of the first real-looking identifier in `line`.
    pub(super) fn find(&self, line: &str) -> Option<&'static str> {
        // Every shape but a PEM header has a digit, and most lines have none.
        if !line.contains(|c: char| c.is_ascii_digit()) && !line.contains("-----") {
            return None;
        }
        let found = self.0.iter().find(|(_, pattern)| {
            let mut parts = pattern.captures_iter(line).filter_map(|found| found.get(1));
            parts.any(|part| !is_placeholder(part.as_str()))
        });
        found.map(|(kind, _)| *kind)
    }
}

fn is_placeholder(part: &str) -> bool {
    let part = part.to_ascii_lowercase();
    if part.contains(|c: char| c.is_ascii_alphabetic()) {
        return ["test", "example", "000000"].iter().any(|mark| part.contains(mark));
    }
    part.split(',').all(|number| {
        let digits: String = number.chars().filter(char::is_ascii_digit).collect();
        let in_range = |id| id < 10_000 || PLACEHOLDERS.iter().any(|range| range.contains(&id));
        digits.is_empty()
            || digits.parse().is_ok_and(in_range)
            || digits.len() >= 10 && digits.contains("000000")
    })
}
