//! Keys and tokens, and how they are kept out of text.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use secrecy::{ExposeSecret as _, SecretString};
use serde::{Deserialize, Deserializer};

/// Values that are never masked: booleans, and what people type where a local server needs no key.
///
/// They are in lower case, without `-`, `_` and spaces. Weak passwords, such as `admin`, do not belong here.
const NOT_SECRET: &[&str] = &[
    "anything",
    "disabled",
    "dummy",
    "dummykey",
    "empty",
    "enabled",
    "false",
    "llamacpp",
    "lmstudio",
    "localai",
    "nokey",
    "nokeyrequired",
    "none",
    "notneeded",
    "notrequired",
    "notused",
    "null",
    "ollama",
    "placeholder",
    "skdummy",
    "sknokeyrequired",
    "sknone",
    "skxxx",
    "true",
    "unused",
    "vllm",
    "xxxx",
    "yourapikey",
];

/// A key or a token. It has no `Display`, and its `Debug` is redacted.
///
/// Its schema is marked `writeOnly`, which is how the gateway finds the values to mask.
#[derive(Clone, Debug)]
pub struct Secret(SecretString);

/// Replaces known secrets in text with `***`.
///
/// ```
/// use claw_protocol::{Masker, Secret};
///
/// let masker = Masker::new([Secret::from("test-key")]);
/// assert_eq!(masker.mask("The key is test-key."), "The key is ***.");
/// ```
#[derive(Clone, Debug, Default)]
#[doc(alias = "Redactor")]
pub struct Masker {
    /// Sorted longest first, so that a secret which contains another is masked whole.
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

    /// Creates a masker for `secrets`. It skips any for which [`hides`](Self::hides) is false.
    pub fn new(secrets: impl IntoIterator<Item = Secret>) -> Self {
        let mut secrets: Vec<_> = secrets.into_iter().filter(Self::hides).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.expose().len()));
        Self { secrets }
    }

    /// Returns whether a masker takes `secret` out of text. It leaves very short ones, booleans, and well-known
    /// placeholders such as `ollama` and `EMPTY`, since those are everyday words too.
    pub fn hides(secret: &Secret) -> bool {
        let secret = secret.expose();
        let letters = secret.bytes().filter(|byte| !matches!(byte, b'-' | b'_' | b' '));
        let letters = letters.map(|byte| byte.to_ascii_lowercase());
        secret.len() >= Self::MIN_LEN
            && !NOT_SECRET.iter().any(|word| letters.clone().eq(word.bytes()))
    }

    /// Returns `text` without any of the secrets.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut masked = Cow::Borrowed(text);
        for secret in self.secrets.iter().map(Secret::expose) {
            if masked.contains(secret) {
                masked = Cow::Owned(masked.replace(secret, "***"));
            }
        }
        masked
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

    #[test]
    fn booleans_and_placeholders_stay_but_weak_secrets_do_not() {
        let kept = ["true", "False", "ollama", "EMPTY", "none", "lm-studio", "not_needed"];
        let hidden = ["admin", "20270104", "/test/key", "ollama-test-key"];
        let masker = Masker::new(kept.into_iter().chain(hidden).map(Secret::from));
        assert_eq!(masker.mask(&kept.join(" ")), kept.join(" "));
        assert_eq!(masker.mask(&hidden.join(" ")), "*** *** *** ***");
    }
}
