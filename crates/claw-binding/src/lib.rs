//! Questions and anchors.

pub mod anchor;

mod ballot;
mod decision;
mod question;
mod voter;

pub use self::{
    ballot::Ballot,
    decision::{Cast, Decision, Ignored, Tally},
    question::{Audience, InvalidQuestion, Question},
};
