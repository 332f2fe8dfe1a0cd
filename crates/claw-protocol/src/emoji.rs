//! Emoji, which are equal whatever their skin tone.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

/// An emoji, or a platform's name for a reaction that has none.
///
/// Skin tones and variation selectors are kept for display, and make no difference to equality: 👍🏽 is 👍.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Emoji(Arc<str>);

impl Emoji {
    /// Returns the emoji as it was given.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns its characters without skin tones and variation selectors.
    pub fn base(&self) -> impl Iterator<Item = char> {
        self.0.chars().filter(|c| !matches!(c, '\u{fe0e}' | '\u{fe0f}' | '\u{1f3fb}'..='\u{1f3ff}'))
    }
}

impl PartialEq for Emoji {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.base().eq(other.base())
    }
}

impl Eq for Emoji {}

impl From<&str> for Emoji {
    fn from(emoji: &str) -> Self {
        Self(emoji.into())
    }
}

impl fmt::Display for Emoji {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tones_and_selectors_make_no_difference() {
        assert_eq!(Emoji::from("👍🏽"), "👍".into());
        assert_eq!(Emoji::from("❤\u{fe0f}"), "❤".into());
        assert_ne!(Emoji::from("👍"), "👎".into());
    }
}
