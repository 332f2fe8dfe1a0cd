//! The way in. Each event is judged and stored in one commit, and only then acknowledged.

mod admission;
mod commands;
mod door;
mod flood;
mod inbox;
mod judge;
mod quotes;

pub(crate) use self::{commands::Commands, door::Door, inbox::AccountInbox, judge::Intake};
