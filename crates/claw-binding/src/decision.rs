//! The results of answers and of questions.

use std::fmt;

use claw_protocol::{Choice, UserId};
use serde::{Deserialize, Serialize};

/// How a question ended.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// Someone answered.
    Chosen {
        /// Who did.
        user: UserId,
        /// What they chose.
        choice: Choice,
    },
    /// A poll reached its quorum or, having none, its deadline.
    Tally(Tally),
    /// The deadline came before an answer, or before the quorum.
    TimedOut,
}

/// The votes for each choice, in the order offered. It displays as `ship_it=2 hold_it=0`.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Tally(pub(crate) Vec<(Choice, usize)>);

/// The effect that an answer had on a [`Ballot`](crate::Ballot).
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
#[doc(alias = "VoteResult")]
pub enum Cast {
    /// It ended the question.
    Decided(Decision),
    /// It is now this person's vote.
    Counted,
    /// The reaction was taken back, and does not count. Their later vote for another choice still does.
    Withdrawn,
    /// It will decide if the same person gives it again.
    AwaitingConfirmation,
}

/// Why an answer changed nothing.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, thiserror::Error)]
#[error("{}", self.as_str())]
#[non_exhaustive]
pub enum Ignored {
    /// No question is bound to the message.
    NoBinding,
    /// The emoji or the text is not on offer.
    NotAChoice,
    /// This person may not answer.
    NotAllowed,
    /// The deadline has passed.
    Expired,
    /// The question was decided or cancelled earlier.
    Closed,
    /// It is the bot's own: offering the choices makes it react, and some platforms echo that.
    OwnReaction,
    /// It comes from another bot.
    FromBot,
    /// The same reaction was seen before.
    Repeated,
    /// A later reaction by this person has already arrived.
    OutOfOrder,
    /// A reaction was taken back that was not a vote.
    Removed,
    /// [`Ballot::MAX_VOTERS`](crate::Ballot::MAX_VOTERS) other people have answered.
    TooManyVoters,
    /// No question is bound to the message, and there is no room to hold the reaction until one is.
    TooManyHeld,
    /// The question names a predicate that is not known here, so nobody may answer.
    UnknownPredicate,
    /// The binding names a callback that is not known here, so it was left open.
    UnknownCallback,
}

impl Tally {
    /// Returns every choice with its votes, zeros too.
    pub fn iter(&self) -> impl Iterator<Item = (&Choice, usize)> {
        self.0.iter().map(|(choice, votes)| (choice, *votes))
    }

    /// Returns how many people voted.
    pub fn voters(&self) -> usize {
        self.iter().map(|(_, votes)| votes).sum()
    }

    /// Returns the choice with the most votes, or `None` if there is a tie or nobody voted.
    pub fn winner(&self) -> Option<&Choice> {
        let (choice, most) = self.iter().max_by_key(|(_, votes)| *votes)?;
        let leaders = self.iter().filter(|(_, votes)| *votes == most).count();
        (most > 0 && leaders == 1).then_some(choice)
    }
}

impl Ignored {
    /// Returns the reason's name in logs and metrics, such as `not_a_choice`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NoBinding => "no_binding",
            Self::NotAChoice => "not_a_choice",
            Self::NotAllowed => "not_allowed",
            Self::Expired => "expired",
            Self::Closed => "closed",
            Self::OwnReaction => "own_reaction",
            Self::FromBot => "from_bot",
            Self::Repeated => "repeated",
            Self::OutOfOrder => "out_of_order",
            Self::Removed => "removed",
            Self::TooManyVoters => "too_many_voters",
            Self::TooManyHeld => "too_many_held",
            Self::UnknownPredicate => "unknown_predicate",
            Self::UnknownCallback => "unknown_callback",
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Chosen { user, choice } => write!(f, "{} by {user}", choice.value),
            Self::Tally(tally) => tally.fmt(f),
            Self::TimedOut => f.write_str("timed_out"),
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (choice, votes)) in self.iter().enumerate() {
            let separator = if index == 0 { "" } else { " " };
            write!(f, "{separator}{}={votes}", choice.value)?;
        }
        Ok(())
    }
}
