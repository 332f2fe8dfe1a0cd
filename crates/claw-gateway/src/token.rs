//! The API's bearer token.

use std::io;

use axum::http::{HeaderMap, header::AUTHORIZATION};
use claw_protocol::Secret;
use subtle::ConstantTimeEq as _;

pub(crate) fn generate() -> io::Result<Secret> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into())
}

/// Returns whether `headers` carry `token`. How long that takes tells nothing but the token's length.
pub(crate) fn is_presented(token: &Secret, headers: &HeaderMap) -> bool {
    const SCHEME: &[u8] = b"bearer ";
    let value = headers.get(AUTHORIZATION).map(|value| value.as_bytes());
    value.and_then(|value| value.split_at_checked(SCHEME.len())).is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case(SCHEME)
            && given.trim_ascii().ct_eq(token.expose().as_bytes()).into()
    })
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
}
