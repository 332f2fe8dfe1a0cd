#![cfg_attr(feature = "sqlite", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "sqlite"), doc = "claw's durable state behind one trait, [`Store`].")]

mod batch;
mod document;
mod error;
mod explain;
mod filter;
mod id;
mod journal;
mod node;
mod outbox;
mod outcome;
mod question;
mod session;
mod shared_text;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod sql;
mod step;
mod store;
mod task;
mod timer;
mod wait;

pub use {claw_memory as memory, claw_protocol as protocol};

#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub use self::sql::SqlStore;
pub use self::{
    batch::{Batch, Change},
    document::Document,
    error::StoreError,
    explain::{Anchoring, Explanation, explain, find},
    filter::{Filter, Listing, records_since},
    id::{Id, Ids, NotAnId},
    journal::{Cause, Followup, Grant, Job, OpenJob, Record, SessionKey, Settled},
    node::{Lease, Node, Peer, Standing},
    outbox::{Fate, Part, PartKey},
    outcome::{Outcome, Verdict},
    question::{Audience, Closure, Inquiry},
    session::{Logged, Session},
    shared_text::SharedText,
    step::{Action, Step},
    store::Store,
    task::{Asker, StandingApproval, Task},
    timer::Timer,
    wait::{Wait, WaitFilter},
};
