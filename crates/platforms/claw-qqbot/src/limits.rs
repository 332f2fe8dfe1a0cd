//! The adapter's limits. `docs/platforms/qqbot.md` lists them.

use std::time::Duration;

/// The most code points in one message. QQ publishes no limit, and other clients cut here.
pub(crate) const MAX_CHARS: usize = 4000;
/// How many replies one message allows, and for how long, in a group and in a direct chat.
pub(crate) const GROUP_WINDOW: (u32, Duration) = (5, Duration::from_mins(5));
pub(crate) const DIRECT_WINDOW: (u32, Duration) = (4, Duration::from_hours(1));
/// A keyboard has at most this many rows, of at most as many buttons.
pub(crate) const KEYBOARD_SIDE: usize = 5;
/// The most bytes in a frame, and in an answer of the API.
pub(crate) const MAX_FRAME_BYTES: usize = 1 << 20;
/// The largest file that is uploaded in one call. As Base64 it stays under QQ's 5 MB.
pub(crate) const MAX_INLINE_BYTES: usize = 3 << 20;
/// The largest file that is sent.
pub(crate) const MAX_FILE_BYTES: usize = 100 << 20;
/// How many messages, chats and previews are remembered. The least recently used is forgotten.
pub(crate) const CACHE_ENTRIES: usize = 4096;
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(30);
pub(crate) const TRANSFER_TIMEOUT: Duration = Duration::from_secs(120);
