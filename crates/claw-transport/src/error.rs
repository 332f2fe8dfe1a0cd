//! The error type for requests, connection attempts and listeners.

use std::error::Error;

/// Why something could not be fetched, sent or listened for.
///
/// Its text includes the whole chain of causes. It holds no URL and no proxy credential, since either may be a secret.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum TransportError {
    /// A URL, a proxy or a header cannot work. Trying again will not help.
    #[error("{0}")]
    Invalid(String),
    /// No connection was made, so no request was sent.
    #[error("could not connect: {0}")]
    Connect(String),
    /// The peer took too long.
    #[error("timed out")]
    Timeout,
    /// The connection broke, or the peer broke the protocol.
    #[error("{0}")]
    Broken(String),
    /// The peer answered with this HTTP status instead of what was asked for.
    #[error("the server answered HTTP {0}")]
    Status(u16),
    /// The answer is larger than the caller allows.
    #[error("larger than the limit of {limit} bytes")]
    TooLarge {
        /// The limit, in bytes.
        limit: u64,
    },
    /// The host is, or resolves to, an address that is not on the public internet.
    #[error("the address is not public")]
    NotPublic,
    /// The address could not be listened on.
    #[error("{0}")]
    Listen(String),
}

impl From<reqwest::Error> for TransportError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        // reqwest's own message only says "error sending request", so the text starts at its cause.
        let causes = describe_with_causes(error.source().unwrap_or(&error));
        match error.status() {
            Some(status) => Self::Status(status.as_u16()),
            None if error.is_connect() => Self::Connect(causes),
            None if error.is_timeout() => Self::Timeout,
            None if error.is_builder() => Self::Invalid(causes),
            None => Self::Broken(causes),
        }
    }
}

/// Joins the messages of `error` and its causes, and redacts any URL in them.
pub(crate) fn describe_with_causes(error: &(dyn Error + 'static)) -> String {
    let mut text = String::new();
    for cause in std::iter::successors(Some(error), |&error| error.source()) {
        let cause = cause.to_string();
        if text.contains(&cause) {
            continue;
        }
        if !text.is_empty() {
            text.push_str(": ");
        }
        text.push_str(&cause);
    }
    let words = text.split(' ').map(|word| if word.contains("://") { "(URL)" } else { word });
    words.collect::<Vec<_>>().join(" ")
}
