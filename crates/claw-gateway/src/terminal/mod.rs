//! The built-in channels that `claw chat` and the console talk through. Each is one private chat with an admin.
//!
//! Several terminals may be open. A reply goes to the one that asked, or else to the oldest, and with none it waits in
//! the outbox. It counts as sent only when a terminal [confirms](Terminal::confirm) that it has shown it.

mod channel;
mod client;
mod error;
mod files;
mod folder;
mod registry;
mod wire;

use std::time::Duration;

pub(crate) use self::{channel::Channel, error::ChannelError, files::sent_file_id, wire::Say};
pub use self::{
    client::{Terminal, TerminalError},
    wire::{Accepted, SentFile, Update, Uploaded},
};

pub use crate::config::built_in::accounts;

/// The most terminals that may be open.
pub const MAX_TERMINALS: usize = 16;
/// The most messages of one terminal that may be without an outcome.
pub const MAX_UNSETTLED: usize = 32;
/// The most updates that may wait for one terminal to read them. A terminal that falls further behind is closed.
const MAX_UNREAD: usize = 128;
/// The largest file that a terminal may send, in bytes.
pub const MAX_FILE_BYTES: usize = 20 << 20;
/// The most files that go with one message.
pub const MAX_FILES: usize = 10;
/// The most bytes in all the files of one message.
const MAX_MESSAGE_BYTES: u64 = 50 << 20;
/// The most uploads to one channel that are read at a time. Each is held in memory.
const MAX_UPLOADS: usize = 8;
/// The largest file that a terminal is sent, in bytes.
const MAX_SENT_FILE_BYTES: u64 = 64 << 20;
/// The largest request to the API other than an upload, in bytes.
pub const MAX_REQUEST_BYTES: usize = 1 << 20;
/// The largest update or answer that a [`Terminal`] reads, in bytes.
pub(crate) const MAX_RESPONSE_BYTES: usize = 16 << 20;
/// How long a terminal has to confirm a message. After that the terminal is closed, and the message is unconfirmed.
const RECEIPT_TIMEOUT: Duration = Duration::from_secs(30);
