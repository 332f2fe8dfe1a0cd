//! Keys and tokens, and how they are kept out of text.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use secrecy::{ExposeSecret as _, SecretString};
use serde::{Deserialize, Deserializer};

/// A key or a token. It has no `Display`, and its `Debug` is redacted.
///
/// Its schema is marked `writeOnly`, which is how the gateway finds the values to mask.
#[derive(Clone, Debug)]
pub struct Secret(SecretString);

/// Replaces known secrets in text with `***`.
#[derive(Clone, Debug, Default)]
pub struct Masker {
    /// Longest first, so that a secret which holds another leaves no remainder.
    secrets: Vec<Secret>,
}

impl Secret {
    /// Returns the secret itself.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl From<&str> for Secret {
    fn from(secret: &str) -> Self {
        Self(secret.into())
    }
}

impl From<String> for Secret {
    fn from(secret: String) -> Self {
        Self(secret.into())
    }
}

/// For telling whether a setting changed. It does not take constant time, so it must not check a caller's token.
impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}

impl JsonSchema for Secret {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Secret".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "writeOnly": true })
    }
}

impl Masker {
    /// Secrets shorter than this many bytes are left alone: masking `x` or `123` would garble all text.
    pub const MIN_LEN: usize = 4;

    /// A masker for `secrets`.
    pub fn new(secrets: impl IntoIterator<Item = Secret>) -> Self {
        let mut secrets: Vec<_> =
            secrets.into_iter().filter(|s| s.expose().len() >= Self::MIN_LEN).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.expose().len()));
        Self { secrets }
    }

    /// Returns `text` without any of the secrets.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.secrets.iter().map(Secret::expose).fold(Cow::Borrowed(text), |text, secret| {
            if text.contains(secret) { Cow::Owned(text.replace(secret, "***")) } else { text }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_holds_another_is_masked_whole() {
        let masker = Masker::new(["test-key", "test-key-two", "x"].map(Secret::from));
        assert_eq!(masker.mask("x test-key-two, test-key"), "x ***, ***");
        assert!(!format!("{masker:?}").contains("test-key"));
    }
}
