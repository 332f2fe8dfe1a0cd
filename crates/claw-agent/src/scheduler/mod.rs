//! What starts work when its time has come: the lanes, the timers, the end of an outage, and the pruning of old records.

mod lanes;
mod outages;
mod retention;
mod timers;

pub(crate) use self::{lanes::Lanes, outages::OutageWatch, retention::Retention, timers::Timers};
