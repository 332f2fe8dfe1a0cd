//! The adapter against the stand-in, over real sockets on loopback.

mod backfill;
mod connecting;
mod harness;
mod reacting;
mod receiving;
mod sending;
mod settings;
