//! Why a call to a platform failed, and what that means for a send.

use std::time::Duration;

use claw_protocol::adapter::{CallError, SendError};
use claw_transport::TransportError;

/// How long to wait after an HTTP 429 for which the adapter has read no time.
const DEFAULT_WAIT: Duration = Duration::from_secs(5);

/// Why a call to a platform failed. `?` turns it into a [`SendError`], a [`CallError`] or a
/// [`Disconnect`](crate::Disconnect).
///
/// ```
/// use claw_adapter::{Failure, protocol::adapter::SendError, transport::TransportError};
///
/// // The request was sent, so the message may have been posted.
/// let error = SendError::from(Failure::from(TransportError::Timeout));
/// assert!(matches!(error, SendError::Unconfirmed(_)));
/// ```
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// The call had no effect, and would have none if it were repeated.
    #[error("{reason}")]
    #[non_exhaustive]
    Refused {
        /// The platform's own code for the refusal, or an empty string.
        code: String,
        /// What went wrong and what the operator can do, without any secret.
        reason: String,
    },
    /// The call had no effect, and may be repeated after this wait.
    #[error("the platform's rate limit holds for another {0:.0?}")]
    RateLimited(Duration),
    /// The call had no effect, and may be repeated once the platform can be reached.
    #[error("{0}")]
    Unavailable(String),
    /// The platform's answer does not show whether the call took effect.
    #[error("{0}")]
    Unconfirmed(String),
    /// The request could not be made, or its answer did not arrive whole.
    #[error(transparent)]
    Transport(#[from] TransportError),
}

impl Failure {
    /// Returns a refusal that has no code.
    pub fn refused(reason: impl Into<String>) -> Self {
        Self::refused_with("", reason)
    }

    /// Returns a refusal with the platform's own `code`.
    pub fn refused_with(code: impl ToString, reason: impl Into<String>) -> Self {
        Self::Refused { code: code.to_string(), reason: reason.into() }
    }

    /// Returns the platform's code for a refusal, and an empty string for any other failure.
    pub fn code(&self) -> &str {
        match self {
            Self::Refused { code, .. } => code,
            _ => "",
        }
    }

    /// Returns whether the call may have taken effect, so that repeating it could do the same thing twice.
    pub fn is_unconfirmed(&self) -> bool {
        matches!(self.classify(), SendError::Unconfirmed(_))
    }

    /// Returns what this means for a send if it has happened in a call before it, such as an upload. Whatever became of
    /// that call, no message was posted.
    #[must_use]
    pub fn before_send(self) -> Self {
        if self.is_unconfirmed() {
            Self::refused(format!("the upload failed: {self}"))
        } else {
            self
        }
    }

    /// Returns what the failure means for whoever would repeat the call.
    pub(crate) fn classify(&self) -> SendError {
        use TransportError::{Connect, Invalid, NotPublic, Status};

        match self {
            Self::Unavailable(_) | Self::Transport(Connect(_)) => SendError::NotConnected,
            Self::RateLimited(wait) => SendError::RateLimited { retry_after: *wait },
            Self::Transport(Status(429)) => SendError::RateLimited { retry_after: DEFAULT_WAIT },
            Self::Refused { .. } | Self::Transport(Invalid(_) | NotPublic | Status(300..500)) => {
                SendError::Refused(self.to_string())
            }
            Self::Unconfirmed(_) | Self::Transport(_) => SendError::Unconfirmed(self.to_string()),
        }
    }
}

/// [`SendError::NotConnected`] has no place for a reason, so that one is logged.
impl From<Failure> for SendError {
    fn from(failure: Failure) -> Self {
        let error = failure.classify();
        if error == Self::NotConnected {
            tracing::warn!("the platform could not be reached for a send: {failure}");
        }
        error
    }
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Transport(TransportError::Connect(_)) => Self::NotConnected,
            Failure::Transport(TransportError::TooLarge { limit }) => Self::TooLarge { limit },
            failure => Self::Failed(failure.to_string()),
        }
    }
}
