//! What is asked, of whom, and for how long.

use std::{collections::BTreeSet, num::NonZeroUsize, sync::Arc, time::Duration};

use claw_protocol::{Choice, Emoji, Reaction, UserId};
use serde::{Deserialize, Serialize};

/// The answers on offer, and the rules for giving one. It is cheap to clone.
///
/// Unless told otherwise, anyone may answer for five minutes, and the first answer decides.
///
/// ```
/// # use std::time::Duration;
/// # use claw_binding::Question;
/// let lunch = Question::new([("🍜", "noodles"), ("🥟", "dumplings")])?
///     .poll()
///     .ttl(Duration::from_secs(600));
///
/// assert_eq!(lunch.typed("2").unwrap().value, "dumplings");
/// # Ok::<(), claw_binding::InvalidQuestion>(())
/// ```
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(transparent)]
#[must_use]
pub struct Question(Arc<Rules>);

/// Who may answer a [`Question`].
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Audience {
    /// Whoever can see it.
    Anyone,
    /// These people. An empty set admits nobody.
    Only(BTreeSet<UserId>),
    /// Those whom the predicate of this name accepts at the time that they answer.
    Predicate(String),
}

/// Why some choices do not make a [`Question`].
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidQuestion {
    /// There are none, or too many.
    #[error("a question needs 1 to {} choices", Question::MAX_CHOICES)]
    Count,
    /// The emoji of the choice with this number, from 1, is blank or too long.
    #[error("choice {0} needs an emoji of 1 to {max} bytes", max = Question::MAX_EMOJI_BYTES)]
    Emoji(usize),
    /// The value of the choice with this number, from 1, is blank, too long or not one line.
    #[error("choice {0} needs a value of one line and 1 to {max} characters", max = Question::MAX_VALUE_CHARS)]
    Value(usize),
    /// The choices with these numbers, from 1, could not be told apart.
    #[error("choices {0} and {1} have the same emoji or the same value")]
    Duplicate(usize, usize),
}

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
struct Rules {
    choices: Choices,
    ttl: Duration,
    mode: Mode,
    audience: Audience,
}

/// A valid list of choices. It is checked wherever it comes from, storage included.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(try_from = "Vec<Choice>")]
struct Choices(Vec<Choice>);

/// How answers end a question: with the first one, with one that is given twice, or by a count of votes.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mode {
    First,
    Confirmed,
    Poll { quorum: Option<NonZeroUsize> },
}

impl Question {
    /// How long a question stays open unless [`ttl`](Self::ttl) says otherwise.
    pub const DEFAULT_TTL: Duration = Duration::from_secs(300);
    /// The most choices that a question offers.
    pub const MAX_CHOICES: usize = 20;
    /// The longest emoji, or platform's name for a reaction.
    pub const MAX_EMOJI_BYTES: usize = 64;
    /// The longest value.
    pub const MAX_VALUE_CHARS: usize = 200;

    /// Offers these pairs of an emoji and the value that it stands for, in this order.
    ///
    /// # Errors
    ///
    /// Fails if there are no choices or too many, if one is blank or too long, or if two cannot be told apart.
    pub fn new(
        choices: impl IntoIterator<Item = (impl Into<Emoji>, impl Into<String>)>,
    ) -> Result<Self, InvalidQuestion> {
        let choices: Vec<_> = choices
            .into_iter()
            .take(Self::MAX_CHOICES + 1)
            .map(|(emoji, value)| Choice::new(emoji, value))
            .collect();
        Ok(Self(Arc::new(Rules {
            choices: choices.try_into()?,
            ttl: Self::DEFAULT_TTL,
            mode: Mode::First,
            audience: Audience::Anyone,
        })))
    }

    /// Sets how long it stays open.
    pub fn ttl(self, ttl: Duration) -> Self {
        self.with(|rules| rules.ttl = ttl)
    }

    /// Makes it a poll, which counts each person's latest vote until the deadline.
    pub fn poll(self) -> Self {
        if self.is_poll() { self } else { self.quorum(0) }
    }

    /// Makes it a poll that ends once `voters` people have voted, and times out if fewer do. Zero sets no quorum.
    pub fn quorum(self, voters: usize) -> Self {
        self.with(|rules| rules.mode = Mode::Poll { quorum: NonZeroUsize::new(voters) })
    }

    /// Guards against an accidental tap: an answer decides only when the same person gives it again, later.
    ///
    /// They may take the reaction back in between, as most platforms require. A poll is left as it is, since
    /// its votes can be changed.
    pub fn confirm(self) -> Self {
        if self.is_poll() { self } else { self.with(|rules| rules.mode = Mode::Confirmed) }
    }

    /// Lets only `users` answer, in place of any earlier rule on who may.
    pub fn only(self, users: impl IntoIterator<Item = impl Into<UserId>>) -> Self {
        let users = users.into_iter().map(Into::into).collect();
        self.with(|rules| rules.audience = Audience::Only(users))
    }

    /// Lets only those answer whom `predicate` accepts, in place of any earlier rule on who may.
    ///
    /// The predicate is given by name, so that the question can be stored.
    pub fn only_if(self, predicate: impl Into<String>) -> Self {
        self.with(|rules| rules.audience = Audience::Predicate(predicate.into()))
    }

    /// Returns the answers on offer.
    pub fn choices(&self) -> &[Choice] {
        &self.0.choices.0
    }

    /// Returns how long it stays open.
    pub fn time_to_live(&self) -> Duration {
        self.0.ttl
    }

    /// Returns whether it counts votes.
    pub fn is_poll(&self) -> bool {
        matches!(self.0.mode, Mode::Poll { .. })
    }

    /// Returns who may answer.
    pub fn audience(&self) -> &Audience {
        &self.0.audience
    }

    /// Returns the choice whose value, emoji or number (from 1) is exactly `text`, tried in that order.
    ///
    /// Surrounding space, ASCII case and full-width digits make no difference.
    pub fn typed(&self, text: &str) -> Option<&Choice> {
        let text = text.trim();
        let choices = self.choices();
        if let Some(choice) = choices.iter().find(|choice| is_same_text(text, &choice.value)) {
            return Some(choice);
        }
        let emoji = Emoji::from(text);
        if let Some(choice) = choices.iter().find(|choice| choice.emoji == emoji) {
            return Some(choice);
        }
        let index =
            (1..=choices.len()).position(|number| is_same_text(text, &number.to_string()))?;
        choices.get(index)
    }

    pub(crate) fn mode(&self) -> Mode {
        self.0.mode
    }

    /// Returns the index of the choice that `reaction` selects.
    pub(crate) fn position(&self, reaction: &Reaction) -> Option<usize> {
        let position_of =
            |emoji: &Emoji| self.choices().iter().position(|choice| choice.emoji == *emoji);
        position_of(&reaction.emoji).or_else(|| position_of(reaction.stands_for.as_ref()?))
    }

    fn with(mut self, change: impl FnOnce(&mut Rules)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }
}

impl TryFrom<Vec<Choice>> for Choices {
    type Error = InvalidQuestion;

    fn try_from(choices: Vec<Choice>) -> Result<Self, InvalidQuestion> {
        if !(1..=Question::MAX_CHOICES).contains(&choices.len()) {
            return Err(InvalidQuestion::Count);
        }
        for (number, Choice { emoji, value, .. }) in (1..).zip(&choices) {
            if emoji.as_str().len() > Question::MAX_EMOJI_BYTES
                || emoji.base().all(char::is_whitespace)
                || emoji.base().any(breaks_a_line)
            {
                return Err(InvalidQuestion::Emoji(number));
            }
            if value.trim().is_empty()
                || value.chars().count() > Question::MAX_VALUE_CHARS
                || value.contains(breaks_a_line)
            {
                return Err(InvalidQuestion::Value(number));
            }
            let duplicate = (1..number)
                .zip(&choices)
                .find(|(_, other)| other.emoji == *emoji || is_same_text(&other.value, value));
            if let Some((first, _)) = duplicate {
                return Err(InvalidQuestion::Duplicate(first, number));
            }
        }
        Ok(Self(choices))
    }
}

fn breaks_a_line(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}')
}

/// Compares two texts, ignoring surrounding space, ASCII case and the width of digits.
fn is_same_text(a: &str, b: &str) -> bool {
    let normalise = |c: char| match c {
        '０'..='９' => u32::from(c) - u32::from('０') + u32::from('0'),
        _ => c.to_ascii_lowercase().into(),
    };
    a.trim().chars().map(normalise).eq(b.trim().chars().map(normalise))
}
