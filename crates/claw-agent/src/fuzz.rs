//! Properties of the reader of skills that hold for any file. Tests and `cargo xtask fuzz` supply the files.

use crate::workspace::front_matter::{description, one_line};

/// Any `SKILL.md` gives one line or an error, and any text that is quoted as a description keeps its words.
pub fn skills(text: &str) {
    assert!(!description(text).unwrap_or_default().contains('\n'));

    // YAML refuses some control characters that JSON writes as they are.
    let words = one_line(&text.replace(|c: char| c.is_control() || c > '\u{fffd}', " "));
    let file = format!("---\ndescription: {}\n---\n", serde_json::json!(words));
    assert_eq!(description(&file), Ok(words));
}
