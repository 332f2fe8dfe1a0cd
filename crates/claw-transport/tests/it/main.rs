//! The client and the listener, against servers on loopback.

mod http;
mod ws;
