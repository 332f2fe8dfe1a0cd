//! QQ's ids for reactions. An id of up to three digits is a face, one of QQ's own emoticons. A longer id is a Unicode
//! code point.

use claw_protocol::{Emoji, MessageId, Reaction};

/// The default ids that approve: the faces thumbs up, like, OK and "right", and then 👍, 👌 and ⭕.
pub(crate) const APPROVE: [u32; 7] = [76, 201, 124, 478, 128_077, 128_076, 11_093];
/// The default ids that reject: the faces thumbs down, NO, refuse and "wrong", and then 👎.
pub(crate) const REJECT: [u32; 5] = [77, 123, 322, 479, 128_078];

const FIRST_CODE_POINT: u32 = 1000;

/// The common faces that have a close equivalent in Unicode.
const FACES: [(u32, &str); 20] = [
    (4, "😎"),
    (5, "😢"),
    (9, "😭"),
    (11, "😡"),
    (13, "😁"),
    (14, "🙂"),
    (53, "🎂"),
    (60, "☕"),
    (63, "🌹"),
    (66, "❤\u{fe0f}"),
    (67, "💔"),
    (76, "👍"),
    (77, "👎"),
    (78, "🤝"),
    (79, "✌\u{fe0f}"),
    (99, "👏"),
    (124, "👌"),
    (182, "😂"),
    (201, "👍"),
    (289, "👀"),
];

/// The ids that count as ✅, which QQ lacks, and as ❌.
pub(crate) struct ApprovalEmoji {
    pub approve: Vec<u32>,
    pub reject: Vec<u32>,
}

impl ApprovalEmoji {
    /// Reads the reaction `id` on `message`.
    pub(crate) fn reaction(&self, message: MessageId, id: u32) -> Reaction {
        let face = || Emoji::from(&*format!("face:{id}"));
        let emoji = match (FACES.iter().find(|(face, _)| *face == id), code_point(id)) {
            (Some(&(_, equivalent)), _) => equivalent.into(),
            (_, Some(character)) => Emoji::from(&*character.encode_utf8(&mut [0; 4])),
            _ => face(),
        };
        let stands_for = if self.approve.contains(&id) {
            Some("✅".into())
        } else if self.reject.contains(&id) {
            Some("❌".into())
        } else {
            // A question may have offered the face by its id.
            (id < FIRST_CODE_POINT).then(face)
        };
        let mut reaction = Reaction::new(message, emoji);
        reaction.stands_for = stands_for.filter(|other| *other != reaction.emoji);
        reaction
    }

    /// Returns the id that shows `emoji`, if QQ can have one.
    pub(crate) fn id(&self, emoji: &Emoji) -> Option<u32> {
        if let Some(face) = emoji.as_str().strip_prefix("face:") {
            return face.parse().ok().filter(|&id| id < FIRST_CODE_POINT);
        }
        let mut chars = emoji.base();
        match (chars.next()?, chars.next()) {
            ('✅', None) => self.approve.first().copied(),
            (character, None) => code_point(character.into()).map(u32::from),
            _ => None,
        }
    }
}

/// Returns whether `id` can name a reaction.
pub(crate) fn is_emoji_id(id: u32) -> bool {
    id < FIRST_CODE_POINT || code_point(id).is_some()
}

/// Returns the character for `id`. Only the Unicode blocks that hold emoji count, so that a reaction is never a letter
/// or an invisible character.
fn code_point(id: u32) -> Option<char> {
    char::from_u32(id).filter(|c| {
        matches!(c, '‼' | '⁉' | '\u{2122}'..='\u{2bff}' | '〰' | '〽' | '㊗' | '㊙' | '\u{1f000}'..='\u{1faff}')
    })
}
