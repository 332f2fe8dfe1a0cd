#![doc = include_str!("../README.md")]

mod attachment;
mod audio;
mod bot;
mod cards;
mod cursor;
mod failure;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod intake;
mod links;
pub mod markdown;
mod reconnect;
pub mod settings;
mod socket;
#[cfg(feature = "stand-in")]
pub mod stand_in;
mod texts;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use claw_protocol as protocol;
pub use claw_transport as transport;
pub use serde_json::json;

pub use self::{
    attachment::sole_attachment,
    audio::opus_duration,
    bot::{Bot, ReplyError, Update},
    cards::result_line,
    cursor::Cursor,
    failure::Failure,
    intake::{CatchUp, Intake, MAX_GAPS, MAX_WAITING},
    links::handed_link,
    reconnect::{Disconnect, Reconnect, retry, until},
    socket::{Flow, next_frame, stay_connected},
    texts::texts_mut,
};

/// Locks `mutex` even if a panic has poisoned it. Use it for data that no code leaves half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns `bytes` in lower-case hexadecimal, as platforms take hashes and keys.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
