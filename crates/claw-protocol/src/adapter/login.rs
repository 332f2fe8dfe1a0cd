//! Getting an account's credentials by scanning a code, on a platform that has no page to copy them from.

use async_trait::async_trait;

use super::CallError;
use crate::{Secret, UserId};

/// One attempt to log in. The terminal and the console both drive it.
#[async_trait]
pub trait Login: Send {
    /// Returns what happens next, within a minute. `typed` is the answer to a [`LoginStep::Ask`].
    ///
    /// # Errors
    ///
    /// Fails if the attempt cannot go on.
    async fn next(&mut self, typed: Option<&str>) -> Result<LoginStep, CallError>;
}

/// Where a [`Login`] stands.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum LoginStep {
    /// This link is to be shown as a QR code, in place of any earlier one.
    Scan(String),
    /// Nothing is to be done here. The sentence says what is awaited.
    Wait(&'static str),
    /// The operator must type what the sentence asks for.
    Ask(&'static str),
    /// It has succeeded.
    Done(Credentials),
}

/// What a [`Login`] yields.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Credentials {
    /// The answer to each of the platform's [questions](super::Setup::questions), by its key.
    pub answers: Vec<(&'static str, Secret)>,
    /// Who has logged in, and so is the account's natural admin.
    pub owner: Option<UserId>,
}

impl Credentials {
    /// Adds the answer to the question about `key`.
    #[must_use]
    pub fn with_answer(mut self, key: &'static str, answer: impl Into<Secret>) -> Self {
        self.answers.push((key, answer.into()));
        self
    }

    crate::setters! {
        some_into with_owner(owner: UserId);
    }
}
