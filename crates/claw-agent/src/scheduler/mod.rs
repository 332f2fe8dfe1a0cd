//! What starts work when its time has come: the lanes, the timers, and the pruning of old records.

mod lanes;
mod retention;
mod timers;

pub(crate) use self::{lanes::Lanes, retention::Retention, timers::Timers};
