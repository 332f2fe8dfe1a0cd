//! The personas that `claw init` and the console offer to start from.

use claw_agent::Language;

/// A first text for `persona/base.md`.
#[derive(Clone, Copy, Debug)]
pub struct Persona {
    /// What `claw init --persona` calls it.
    pub name: &'static str,
    /// A few words on its manner.
    pub hint: &'static str,
    english: &'static str,
    chinese: &'static str,
}

/// Every persona. The first is the default.
pub const PERSONAS: &[Persona] = &[
    Persona {
        name: "assistant",
        hint: "brief and helpful",
        english: include_str!("assistant.en.md"),
        chinese: include_str!("assistant.zh.md"),
    },
    Persona {
        name: "friend",
        hint: "a relaxed member of a group chat",
        english: include_str!("friend.en.md"),
        chinese: include_str!("friend.zh.md"),
    },
    Persona {
        name: "engineer",
        hint: "a careful colleague on a software team",
        english: include_str!("engineer.en.md"),
        chinese: include_str!("engineer.zh.md"),
    },
];

impl Persona {
    /// Returns its text in `language`.
    pub fn text(&self, language: Language) -> &'static str {
        if language == Language::Zh { self.chinese } else { self.english }
    }
}
