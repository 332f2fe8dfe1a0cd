//! The adapter against the stand-in, over real sockets on loopback.

mod answers;
mod backfill;
mod conformance;
mod connecting;
mod harness;
#[path = "../../src/limits.rs"]
#[allow(dead_code, reason = "the adapter's private limits, of which the tests name only some")]
mod limits;
mod media;
mod names;
mod notices;
mod reacting;
mod receiving;
mod sending;
mod settings;
