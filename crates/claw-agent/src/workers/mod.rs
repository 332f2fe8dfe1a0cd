//! Tasks and queues. Every task of the engine starts here, so a panic is always recorded and costs at most one item.

mod fence;
mod gauge;
mod incidents;
mod queues;
mod supervisor;

pub(crate) use self::{
    fence::fenced,
    queues::{Activity, Item, Next, Queues, Worker},
    supervisor::{Backoff, Busy, Panic, Supervisor},
};
