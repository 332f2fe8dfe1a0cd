//! The adapter's limits. `docs/platforms/weixin.md` lists them.

use std::time::Duration;

/// The most code points in one message. The server's limit is not known, and Tencent's client cuts at 4,000 UTF-16 units.
pub(crate) const MAX_CHARS: usize = 2000;
/// How many messages the bot may send after a person's last, and for how long.
pub(crate) const WINDOW_SENDS: u32 = 10;
pub(crate) const WINDOW_LASTS: Duration = Duration::from_hours(24);
/// The most bytes in an answer of the API.
pub(crate) const MAX_ANSWER_BYTES: u64 = 16 << 20;
/// The largest file that is sent.
pub(crate) const MAX_FILE_BYTES: usize = 100 << 20;
/// How many people's typing tickets are remembered.
pub(crate) const CACHE_ENTRIES: usize = 256;
/// How many QR codes one login shows.
pub(crate) const MAX_CODES: u32 = 3;
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a call that the server holds open may take. It answers within about 35 s.
pub(crate) const POLL_TIMEOUT: Duration = Duration::from_secs(45);
pub(crate) const TRANSFER_TIMEOUT: Duration = Duration::from_secs(120);
