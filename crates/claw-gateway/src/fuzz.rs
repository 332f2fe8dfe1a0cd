//! Properties of translation that hold for any message. Tests and `cargo xtask fuzz` supply the messages.

use std::sync::LazyLock;

use claw_agent::Language;

use crate::locale::Translator;

static CHINESE: LazyLock<Translator> = LazyLock::new(|| Translator::new(Language::Zh, &[]));

/// Any message can be translated, and keeps the signs that no catalog has: those come from its blanks.
pub fn translation(text: &str) {
    let translated = CHINESE.translate(text);
    for sign in text.chars().filter(|sign| *sign > '\u{ffff}') {
        assert!(translated.contains(sign), "{text:?} became {translated:?}");
    }
}
