//! The adapter's limits.

use std::time::Duration;

/// The most code points in one message. Telegram takes 4,096 UTF-16 units, and a code point may be two.
pub(crate) const MAX_CHARS: usize = 2048;
/// The most bytes in one response of the API. A larger page of updates is fetched again one update at a time.
pub(crate) const MAX_RESPONSE_BYTES: u64 = 8 << 20;
/// The largest file that Telegram lets a bot download.
pub(crate) const MAX_DOWNLOAD_BYTES: u64 = 20 << 20;
/// The largest file that Telegram lets a bot send.
pub(crate) const MAX_UPLOAD_BYTES: usize = 50 << 20;
/// The largest image that is sent as a photo. A larger one goes as a file.
pub(crate) const MAX_PHOTO_BYTES: usize = 10 << 20;
/// The most groups whose upgrade to a supergroup is remembered. Further ones appear under their new id.
pub(crate) const MAX_MIGRATIONS: usize = 4096;
/// The most button presses that wait to be answered. Further presses still take effect, but their spinner runs until it
/// times out.
pub(crate) const MAX_PRESSES: usize = 100;
/// The most messages with buttons that are remembered, so that their choices are not offered as reactions too.
pub(crate) const MAX_BUTTON_MESSAGES: usize = 256;
/// How long Telegram is asked to hold a poll.
pub(crate) const POLL_WAIT: Duration = Duration::from_secs(30);
/// How long a call may take, beyond any time for which Telegram is asked to hold it.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(20);
/// How long an upload or a download may take.
pub(crate) const FILE_TIMEOUT: Duration = Duration::from_secs(120);
