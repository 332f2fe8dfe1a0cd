//! The way in. Each event is judged and stored in one commit, and only then acknowledged.

mod admission;
mod changes;
mod commands;
mod door;
mod flood;
mod inbox;
mod judge;
mod notices;
mod quotes;
mod twins;
mod waking;

pub(crate) use self::{
    admission::calls_agent, commands::Commands, door::Door, inbox::AccountInbox, judge::Intake,
};
