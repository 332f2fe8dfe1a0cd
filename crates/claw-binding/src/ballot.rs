//! A question and the answers so far.

use std::{collections::BTreeMap, time::Duration};

use claw_protocol::{Choice, Reaction, UserId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Audience, Cast, Decision, Ignored, Question, Tally, question::Mode, voter::Voter};

/// A [`Question`] and its state. It does no I/O and reads no clock, so it can live in any store.
///
/// ```
/// # use claw_binding::{Ballot, Question};
/// # use claw_protocol::Reaction;
/// let now = jiff::Timestamp::now();
/// let mut ballot = Ballot::new(Question::new([("👍", "ship_it"), ("👎", "hold_it")])?.poll());
/// ballot.start(now);
/// ballot.cast(&"200001".into(), &Reaction::new("7", "👍🏽"), now, now)?;
///
/// assert_eq!(ballot.close().to_string(), "ship_it=1 hold_it=0");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Ballot {
    question: Question,
    deadline: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    voters: BTreeMap<UserId, Voter>,
    /// Whose answer ended the question, and the position of their choice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    decided: Option<(UserId, usize)>,
}

impl Ballot {
    /// The most people whose answers one ballot keeps.
    pub const MAX_VOTERS: usize = 5_000;

    /// A ballot that takes answers at once, and has no deadline until it is [started](Self::start).
    pub fn new(question: Question) -> Self {
        Self { question, deadline: None, voters: BTreeMap::new(), decided: None }
    }

    /// Sets the deadline to the question's time to live after `now`.
    pub fn start(&mut self, now: Timestamp) {
        self.deadline = Some(saturating_add(now, self.question.time_to_live()));
    }

    /// Returns the first moment at which an answer is too late.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.deadline
    }

    /// Returns what was asked.
    pub fn question(&self) -> &Question {
        &self.question
    }

    /// Takes one answer. The ballot has changed if and only if the result is `Ok`.
    ///
    /// `at` is the platform's time, which orders one person's reactions. Equal times are ordered by arrival. `now` is
    /// compared with the deadline. A question that names a predicate needs [`cast_with`](Self::cast_with).
    ///
    /// # Errors
    ///
    /// Returns why the answer does not count.
    pub fn cast(
        &mut self,
        user: &UserId,
        reaction: &Reaction,
        at: Timestamp,
        now: Timestamp,
    ) -> Result<Cast, Ignored> {
        self.cast_with(user, reaction, at, now, |_| None)
    }

    /// Like [`cast`](Self::cast), for a question that names a predicate.
    ///
    /// `accepts` is given the predicate's name. It returns whether `user` may answer, or `None` for an unknown name.
    ///
    /// # Errors
    ///
    /// Returns why the answer does not count.
    pub fn cast_with(
        &mut self,
        user: &UserId,
        reaction: &Reaction,
        at: Timestamp,
        now: Timestamp,
        accepts: impl FnOnce(&str) -> Option<bool>,
    ) -> Result<Cast, Ignored> {
        if self.decided.is_some() {
            return Err(Ignored::Closed);
        }
        if self.deadline.is_some_and(|deadline| now >= deadline) {
            return Err(Ignored::Expired);
        }
        let choice = self.question.position(reaction).ok_or(Ignored::NotAChoice)?;
        let allowed = match self.question.audience() {
            Audience::Anyone => true,
            Audience::Only(users) => users.contains(user),
            Audience::Predicate(name) => accepts(name).ok_or(Ignored::UnknownPredicate)?,
        };
        if !allowed {
            return Err(Ignored::NotAllowed);
        }
        match self.question.mode() {
            Mode::Poll { .. } if reaction.removed => return self.voter(user)?.remove(choice, at),
            Mode::Poll { quorum } => {
                let cast = self.voter(user)?.add(choice, at)?;
                if quorum.is_none_or(|quorum| self.votes().count() < quorum.get()) {
                    return Ok(cast);
                }
            }
            _ if reaction.removed => return Err(Ignored::Removed),
            Mode::Confirmed if !self.voter(user)?.confirms(choice, at) => {
                self.voter(user)?.add(choice, at)?;
                return Ok(Cast::AwaitingConfirmation);
            }
            Mode::First | Mode::Confirmed => {}
        }
        self.decided = Some((user.clone(), choice));
        Ok(Cast::Decided(self.close()))
    }

    /// Returns how the question ends if no further answer comes: call it at the deadline.
    pub fn close(&self) -> Decision {
        match (&self.decided, self.question.mode()) {
            (Some(_), Mode::Poll { .. }) | (None, Mode::Poll { quorum: None }) => {
                Decision::Tally(self.tally())
            }
            (Some((user, choice)), _) => match self.question.choices().get(*choice) {
                Some(choice) => Decision::Chosen { user: user.clone(), choice: choice.clone() },
                None => Decision::TimedOut,
            },
            (None, _) => Decision::TimedOut,
        }
    }

    /// Returns the votes so far or, outside a poll, the answers that await confirmation.
    pub fn tally(&self) -> Tally {
        let count = |choice| self.votes().filter(|vote| *vote == choice).count();
        Tally(self.question.choices().iter().cloned().zip((0..).map(count)).collect())
    }

    /// Returns each person whose answer is in the [tally](Self::tally), with their choice, in the order of their ids.
    pub fn voters(&self) -> impl Iterator<Item = (&UserId, &Choice)> {
        let choices = self.question.choices();
        self.voters.iter().filter_map(|(user, voter)| Some((user, choices.get(voter.vote()?)?)))
    }

    fn votes(&self) -> impl Iterator<Item = usize> {
        self.voters.values().filter_map(Voter::vote)
    }

    /// Returns the record of `user`, and adds one if there is room.
    fn voter(&mut self, user: &UserId) -> Result<&mut Voter, Ignored> {
        if self.voters.len() >= Self::MAX_VOTERS && !self.voters.contains_key(user) {
            return Err(Ignored::TooManyVoters);
        }
        Ok(self.voters.entry(user.clone()).or_default())
    }
}

/// Returns the time `wait` after `now`, or the latest possible time if that overflows.
pub(crate) fn saturating_add(now: Timestamp, wait: Duration) -> Timestamp {
    now.checked_add(wait).unwrap_or(Timestamp::MAX)
}
