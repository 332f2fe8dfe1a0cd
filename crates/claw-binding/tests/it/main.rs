//! The crate, through its public API.

#[cfg(feature = "router")]
mod inline;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "router")]
mod router;
mod rules;
