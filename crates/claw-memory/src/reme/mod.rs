//! [ReMe](https://github.com/agentscope-ai/ReMe) as a [`Backend`](crate::Backend).
//!
//! The client needs the feature `reme`. Its settings do not, so that every build reads the same config.

#[cfg(feature = "reme")]
mod client;
mod settings;
#[cfg(feature = "reme-stand-in")]
pub mod stand_in;
#[cfg(all(test, feature = "reme-stand-in"))]
mod tests;
#[cfg(feature = "reme")]
mod wire;

#[cfg(feature = "reme")]
pub use self::client::Reme;
pub use self::settings::RemeSettings;
