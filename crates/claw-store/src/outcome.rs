//! How a journal record ends.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Serialize};

use crate::Fate;

/// What happened to an incoming event, as one word.
///
/// A [`Verdict`] adds the reason. A [`Fate`] is the delivery status of a single outgoing message.
#[doc(alias = "status")]
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// Its turn has not ended, or a part of its reply is still waiting for review or delivery.
    Pending,
    /// Every part of the reply was sent.
    Replied,
    /// Some parts were sent and others were not.
    Partial,
    /// A part may or may not have arrived.
    Unconfirmed,
    /// The reply was logged in place of being sent.
    DryRun,
    /// It became part of another event's turn.
    Merged,
    /// Its turn was stopped.
    Cancelled,
    /// It, or its reply, had waited too long.
    Expired,
    /// The model chose to say nothing.
    Silent,
    /// It answered a question.
    Decided,
    /// It was a subagent's task, and its report went to the parent.
    Reported,
    /// It was not meant for the agent, or not allowed to wake it.
    Ignored,
    /// Something went wrong.
    Failed,
    /// An outcome that only a newer release knows. The verdict's reason has its name.
    Unknown,
    /// It was a withdrawal or an edit, and has been carried out.
    Applied,
}

/// An event's [`Outcome`] together with the reason for it.
///
/// The verdict that is stored says how the event's handling ended. [`given`](Self::given) combines it with the
/// [`Fate`] of each part of the reply:
///
/// ```
/// use claw_store::{Fate, Outcome, Verdict};
///
/// let handled = Verdict::from(Outcome::Replied);
/// let parts = [Fate::Sent { message_id: None }, Fate::Expired];
/// assert_eq!(handled.given(parts.iter()).outcome, Outcome::Partial);
/// ```
#[doc(alias = "OutcomeWithReason")]
#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// What became of the event.
    pub outcome: Outcome,
    /// A fixed word, such as `not_mentioned`.
    pub reason: Option<Cow<'static, str>>,
}

impl Outcome {
    /// Returns the word that logs, metrics and `claw why` use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Replied => "replied",
            Self::Partial => "partial",
            Self::Unconfirmed => "unconfirmed",
            Self::DryRun => "dry_run",
            Self::Merged => "merged",
            Self::Cancelled => "cancelled",
            Self::Expired => "expired",
            Self::Silent => "silent",
            Self::Decided => "decided",
            Self::Reported => "reported",
            Self::Applied => "applied",
            Self::Ignored => "ignored",
            Self::Failed => "failed",
            Self::Unknown => "unknown",
        }
    }
}

impl Verdict {
    /// Returns a verdict with this outcome and reason.
    pub fn because(outcome: Outcome, reason: &'static str) -> Self {
        Self { outcome, reason: Some(reason.into()) }
    }

    /// Returns the outcome of an event whose handling ended in this verdict and whose parts had these fates.
    ///
    /// Only a success can be changed by its parts. So if the notice of a failure is lost, the outcome is still that failure.
    pub fn given<'a>(&self, fates: impl Iterator<Item = &'a Fate> + Clone) -> Self {
        let any = |test: fn(&Fate) -> bool| fates.clone().any(test);
        if any(Fate::is_open) {
            return Outcome::Pending.into();
        }
        if any(|fate| *fate == Fate::Held) {
            return Self::because(Outcome::Pending, "review");
        }
        if any(|fate| *fate == Fate::Waiting) {
            return Self::because(Outcome::Pending, "window");
        }
        if !matches!(self.outcome, Outcome::Replied | Outcome::Silent) {
            return self.clone();
        }
        for fate in fates.clone() {
            if let Fate::Unknown { name, .. } = fate {
                return Self { outcome: Outcome::Unknown, reason: Some(name.clone().into()) };
            }
        }
        let sent = any(|fate| matches!(fate, Fate::Sent { .. }));
        let refused = any(|fate| matches!(fate, Fate::Refused { .. }));
        let expired = any(|fate| matches!(fate, Fate::Expired));
        let dry_run = any(|fate| matches!(fate, Fate::DryRun));
        let unconfirmed = any(|fate| matches!(fate, Fate::Unconfirmed { .. }));
        if unconfirmed {
            Outcome::Unconfirmed.into()
        } else if sent && (refused || expired || dry_run) {
            Outcome::Partial.into()
        } else if refused {
            Self::because(Outcome::Failed, "send_failed")
        } else if expired {
            Outcome::Expired.into()
        } else if dry_run {
            Outcome::DryRun.into()
        } else {
            self.clone()
        }
    }

    claw_protocol::setters! {
        some_into with_reason(reason: Cow<'static, str>);
    }
}

impl From<Outcome> for Verdict {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, reason: None }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.outcome.as_str())?;
        self.reason.as_ref().map_or(Ok(()), |reason| write!(f, " ({reason})"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outcome_follows_from_the_parts() {
        let sent = || Fate::Sent { message_id: None };
        let refused = || Fate::Refused { reason: String::new() };
        let unconfirmed = || Fate::Unconfirmed { reason: String::new() };
        for (verdict, fates, expected) in [
            (Outcome::Replied, vec![sent(), sent()], Outcome::Replied),
            (Outcome::Replied, vec![sent(), Fate::Queued], Outcome::Pending),
            (Outcome::Replied, vec![sent(), refused()], Outcome::Partial),
            (Outcome::Replied, vec![sent(), Fate::Expired], Outcome::Partial),
            (Outcome::Replied, vec![refused(), unconfirmed()], Outcome::Unconfirmed),
            (Outcome::Replied, vec![refused()], Outcome::Failed),
            (Outcome::Replied, vec![Fate::DryRun], Outcome::DryRun),
            (Outcome::Replied, vec![sent(), Fate::Held], Outcome::Pending),
            (Outcome::Replied, vec![sent(), Fate::Waiting], Outcome::Pending),
            (Outcome::Silent, vec![], Outcome::Silent),
            (Outcome::Silent, vec![Fate::Expired], Outcome::Expired),
            (Outcome::Failed, vec![Fate::Sending], Outcome::Pending),
            (Outcome::Failed, vec![unconfirmed()], Outcome::Failed),
        ] {
            assert_eq!(
                Verdict::from(verdict).given(fates.iter()).outcome,
                expected,
                "{verdict:?} {fates:?}"
            );
        }
    }
}
