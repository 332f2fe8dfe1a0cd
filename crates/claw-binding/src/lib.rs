#![cfg_attr(feature = "router", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "router"), doc = "The rules for questions and anchors.")]

pub mod anchor;

mod ballot;
mod decision;
mod question;
#[cfg(feature = "router")]
mod router;
#[cfg(feature = "router")]
pub mod store;
mod voter;

pub use claw_protocol as protocol;

#[cfg(feature = "router")]
pub use self::router::{
    AskError, BindError, Builder, Call, Callback, CallbackError, Dispatcher, Outcome, Router,
};
pub use self::{
    ballot::Ballot,
    decision::{Cast, Decision, Ignored, Tally},
    question::{Audience, InvalidQuestion, Question},
};
