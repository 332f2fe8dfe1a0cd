//! Feishu's names for reactions.

use claw_protocol::{Emoji, MessageId, Reaction};

/// Each of Feishu's names, with its emoji. Where an emoji has several names, the first is the one that is sent.
const NAMES: &[(&str, &str)] = &[
    ("CheckMark", "✅"),
    ("DONE", "✅"),
    ("Yes", "✅"),
    ("CrossMark", "❌"),
    ("No", "❌"),
    ("THUMBSUP", "👍"),
    ("ThumbsDown", "👎"),
    ("OK", "👌"),
    ("GLANCE", "👀"),
    ("THINKING", "🤔"),
    ("HEART", "❤"),
    ("SMILE", "😊"),
    ("APPLAUSE", "👏"),
    ("THANKS", "🙏"),
    ("MUSCLE", "💪"),
    ("PARTY", "🎉"),
    ("Fire", "🔥"),
    ("Hundred", "💯"),
    ("OneSecond", "⏳"),
    ("Typing", "⌨"),
];

/// Returns Feishu's name for `emoji`, which may be such a name already.
pub(crate) fn name(emoji: &Emoji) -> Option<&str> {
    let given = emoji.as_str();
    if !given.is_empty() && given.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Some(given);
    }
    NAMES.iter().find(|(_, known)| known.chars().eq(emoji.base())).map(|(name, _)| *name)
}

/// Reads a reaction by its Feishu name. The common signs of yes and no also count as ✅ and ❌.
pub(crate) fn reaction(message: MessageId, name: &str) -> Reaction {
    let emoji = NAMES.iter().find(|(known, _)| *known == name).map_or(name, |(_, emoji)| emoji);
    let mut reaction = Reaction::new(message, emoji);
    reaction.stands_for = match name {
        "THUMBSUP" | "OK" | "LGTM" | "JIAYI" => Some("✅".into()),
        "ThumbsDown" | "MinusOne" => Some("❌".into()),
        _ => None,
    };
    reaction
}
