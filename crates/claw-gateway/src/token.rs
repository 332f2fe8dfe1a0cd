//! The API's bearer token, and the passes that are signed with it.

use std::{io, time::Duration};

use aws_lc_rs::hmac;
use axum::http::{HeaderMap, header::AUTHORIZATION};
use claw_protocol::Secret;
use jiff::Timestamp;
use subtle::ConstantTimeEq as _;

/// A signed, expiring stand-in for the token. Passes are not stored, so any process that has the token can issue and
/// check them.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pass {
    /// The code in a link that logs a browser in.
    Link,
    /// The cookie of a browser that is logged in.
    Cookie,
}

impl Pass {
    pub(crate) fn lifetime(self) -> Duration {
        match self {
            Self::Link => Duration::from_hours(1),
            Self::Cookie => Duration::from_hours(7 * 24),
        }
    }

    pub(crate) fn issue(self, token: &Secret, now: Timestamp) -> String {
        self.sign(token, self.clock(now.checked_add(self.lifetime()).unwrap_or(now)))
    }

    pub(crate) fn is_valid(self, pass: &str, token: &Secret, now: Timestamp) -> bool {
        Self::end(pass).is_some_and(|end| {
            self.clock(now) < end && constant_time_eq(pass.as_bytes(), &self.sign(token, end))
        })
    }

    /// Returns when `pass` claims to expire.
    pub(crate) fn end(pass: &str) -> Option<i64> {
        i64::from_str_radix(pass.split_once('-')?.0, 16).ok()
    }

    /// Returns `time` in the unit of this kind of pass. That of cookies is so fine that each login gets another.
    pub(crate) fn clock(self, time: Timestamp) -> i64 {
        match self {
            Self::Link => time.as_second(),
            Self::Cookie => time.as_microsecond(),
        }
    }

    /// Returns a pass that expires at `end`.
    fn sign(self, token: &Secret, end: i64) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, token.expose().as_bytes());
        let tag = hmac::sign(&key, format!("{self:?} {end}").as_bytes());
        format!("{end:x}-{}", hex(tag.as_ref().iter().take(16)))
    }
}

pub(crate) fn generate() -> io::Result<Secret> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(hex(bytes.iter()).into())
}

/// Returns whether `headers` carry `token`.
pub(crate) fn is_presented(token: &Secret, headers: &HeaderMap) -> bool {
    const SCHEME: &[u8] = b"bearer ";
    let value = headers.get(AUTHORIZATION).map(|value| value.as_bytes());
    value.and_then(|value| value.split_at_checked(SCHEME.len())).is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case(SCHEME) && constant_time_eq(given.trim_ascii(), token.expose())
    })
}

/// Returns whether `signature` is what GitHub sends as `X-Hub-Signature-256` for `body`, with `token` as its secret.
pub(crate) fn is_signed(token: &Secret, body: &[u8], signature: &[u8]) -> bool {
    let key = hmac::Key::new(hmac::HMAC_SHA256, token.expose().as_bytes());
    let expected = format!("sha256={}", hex(hmac::sign(&key, body).as_ref().iter()));
    constant_time_eq(&signature.to_ascii_lowercase(), &expected)
}

/// Compares in a time that reveals nothing about the secret but its length.
pub(crate) fn constant_time_eq(given: &[u8], secret: &str) -> bool {
    given.ct_eq(secret.as_bytes()).into()
}

/// Returns a hash that identifies the contents of a file. It is keyed with the token, so it does not help anyone to
/// guess a secret in the file.
pub(crate) fn version(token: &Secret, bytes: &[u8]) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, format!("version {}", token.expose()).as_bytes());
    hex(hmac::sign(&key, bytes).as_ref().iter().take(12))
}

/// Returns a keyed hash of `secret` that has at most eight digits.
pub(crate) fn short_hash(token: &Secret, secret: &str) -> u32 {
    let key = hmac::Key::new(hmac::HMAC_SHA256, format!("mark {}", token.expose()).as_bytes());
    let tag = hmac::sign(&key, secret.as_bytes());
    tag.as_ref().iter().take(4).fold(0, |number, byte| number << 8 | u32::from(*byte)) % 100_000_000
}

fn hex<'a>(bytes: impl Iterator<Item = &'a u8>) -> String {
    bytes.map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_token_as_a_bearer_passes() {
        let passes = |value: &str| {
            let headers = HeaderMap::from_iter([(AUTHORIZATION, value.parse().unwrap())]);
            is_presented(&"test-token".into(), &headers)
        };
        assert!(passes("Bearer test-token") && passes("bearer  test-token"));
        for wrong in ["", "Bearer ", "Bearer test", "Bearer test-token2", "Digest test-token"] {
            assert!(!passes(wrong), "{wrong}");
        }
    }

    /// The values are the example in GitHub's manual.
    #[test]
    fn githubs_signature_is_accepted_for_its_own_body_only() {
        let token = Secret::from("It's a Secret to Everybody");
        let signature = b"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        assert!(is_signed(&token, b"Hello, World!", signature));
        assert!(!is_signed(&token, b"Hello, World?", signature));
        assert!(!is_signed(&token, b"Hello, World!", b"sha256="));
    }

    #[test]
    fn a_pass_is_good_only_for_its_purpose_its_token_and_its_time() {
        let token = Secret::from("test-token");
        let now = Timestamp::UNIX_EPOCH;
        let link = Pass::Link.issue(&token, now);
        assert!(Pass::Link.is_valid(&link, &token, now + Duration::from_secs(3599)));
        assert!(!Pass::Link.is_valid(&link, &token, now + Duration::from_secs(3600)));
        assert!(!Pass::Link.is_valid(&link, &"test-other".into(), now));
        assert!(!Pass::Link.is_valid(&format!("f{link}"), &token, now));
        assert!(!Pass::Cookie.is_valid(&link, &token, now));
    }
}
