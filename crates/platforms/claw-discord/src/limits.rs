//! The adapter's limits.

use std::time::Duration;

/// The most code points in one message. After escaping they take at most twice as many UTF-16 units, which fit in an
/// embed.
pub(crate) const MAX_CHARS: usize = 1900;
/// The most buttons on one message. A question with more choices has none.
pub(crate) const MAX_BUTTONS: usize = 25;
/// The largest file that is sent. Discord takes less unless the server is boosted.
pub(crate) const MAX_UPLOAD: usize = 25 << 20;
/// The largest Gateway frame or API answer that is read.
pub(crate) const MAX_FRAME: usize = 16 << 20;
/// How many stored button presses may wait to be answered. Further ones count, but Discord shows them as failed.
pub(crate) const MAX_PRESSES: usize = 100;
/// The size of each cache: channels, private chats, roles and rate-limit buckets. A dropped entry is learnt again when
/// needed.
pub(crate) const MAX_CACHED: usize = 4096;
/// The most channels and roles whose names are looked up for one message. Further ones keep their ids.
pub(crate) const MAX_NAMED: usize = 8;
/// How many recently active chats are checked for missed messages after a start, and when a new session begins.
pub(crate) const CATCH_UP_CHATS: usize = 50;
/// How many pages of 100 messages are read back from one chat.
pub(crate) const MAX_PAGES: usize = 5;
/// How many of the day's sessions are left unused. Discord resets the token of a bot that uses them all.
pub(crate) const IDENTIFY_RESERVE: u64 = 20;
/// The least time between two new sessions.
pub(crate) const IDENTIFY_INTERVAL: Duration = Duration::from_secs(5);
/// How long a call may take.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(20);
/// How long an upload or a download may take.
pub(crate) const FILE_TIMEOUT: Duration = Duration::from_secs(120);
/// The most messages that are read from one bulk deletion. Discord lets a bot delete 100 at once.
pub(crate) const MAX_BULK_DELETIONS: usize = 1000;
