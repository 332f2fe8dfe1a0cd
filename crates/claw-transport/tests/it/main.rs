//! The client and the listener, against servers on loopback.

mod http;
mod proxy;
// Only Linux has more than one IPv4 loopback address.
#[cfg(target_os = "linux")]
mod public;
mod ws;
