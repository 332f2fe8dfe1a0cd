//! The adapter's limits. `docs/platforms/matrix.md` lists them.

use std::time::Duration;

/// The most code points in one message.
pub(crate) const MAX_CHARS: usize = 4000;
/// The most bytes of a message's HTML. A whole event may have 65,536, and past this it goes as plain text.
pub(crate) const MAX_HTML_BYTES: usize = 32 << 10;
/// The most events of one room that a sync or a page of history brings.
pub(crate) const PAGE_EVENTS: u32 = 100;
/// The most bytes in an answer of the API.
pub(crate) const MAX_ANSWER_BYTES: u64 = 64 << 20;
/// The most rooms that are looked through for a person's direct chat.
pub(crate) const MAX_SEARCHED_ROOMS: usize = 500;
/// How many rooms, names and reactions are remembered. The least recently used is forgotten.
pub(crate) const CACHE_ENTRIES: usize = 4096;
/// How long a homeserver is trusted to remember a transaction id. The specification names no time.
pub(crate) const TRANSACTION_MEMORY: Duration = Duration::from_mins(30);
/// How long the homeserver is asked to hold a sync open.
pub(crate) const SYNC_WAIT: Duration = Duration::from_secs(30);
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(60);
pub(crate) const TRANSFER_TIMEOUT: Duration = Duration::from_secs(120);
