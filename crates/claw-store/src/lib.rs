#![cfg_attr(feature = "sqlite", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "sqlite"), doc = "claw's durable state behind one trait, [`Store`].")]

mod batch;
mod document;
mod error;
mod explain;
mod filter;
mod id;
mod journal;
mod outbox;
mod outcome;
mod question;
mod session;
#[cfg(feature = "sqlite")]
mod sqlite;
mod step;
mod store;
mod timer;

#[cfg(feature = "sqlite")]
pub use self::sqlite::SqliteStore;
pub use self::{
    batch::{Batch, Change},
    document::Document,
    error::StoreError,
    explain::{Anchoring, Explanation, explain, find},
    filter::{Filter, Listing},
    id::{Id, Ids, NotAnId},
    journal::{Cause, Followup, Grant, Job, OpenJob, Record, SessionKey, Settled},
    outbox::{Fate, Part, PartKey},
    outcome::{Outcome, Verdict},
    question::{Audience, Closure, Inquiry},
    session::{Logged, Session},
    step::{Action, Step},
    store::Store,
    timer::Timer,
};
