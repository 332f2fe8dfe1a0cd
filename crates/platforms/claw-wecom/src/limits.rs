//! The limits of one account.

use std::time::Duration;

/// The most bytes of Markdown that WeCom takes in one message.
pub(crate) const TEXT_BYTES: usize = 20_480;
/// The most characters in one message. Rendering turns a character into at most four bytes and may add a code fence,
/// which still fits in [`TEXT_BYTES`].
pub(crate) const TEXT_CHARS: usize = 5000;
/// The most buttons on a card. A question with more choices is answered by typing.
pub(crate) const BUTTONS: usize = 6;
/// The smallest file that WeCom takes.
pub(crate) const MIN_FILE_BYTES: usize = 5;
/// The largest file that WeCom takes.
pub(crate) const FILE_BYTES: usize = 20 << 20;
/// The size of the pieces of an upload.
pub(crate) const CHUNK_BYTES: usize = 512 << 10;
/// The largest incoming frame. A larger one is dropped and counted.
pub(crate) const FRAME_BYTES: usize = 1 << 20;
/// How many requests may await a response. Further sends are reported as rate limited.
pub(crate) const PENDING_CALLS: usize = 256;
/// How many received messages, and how many previews, are remembered. Older ones are answered proactively.
pub(crate) const CACHE_ENTRIES: usize = 4096;
/// How long a response may take.
pub(crate) const RESPONSE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a download may take.
pub(crate) const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a message waits for the names of its files. After that it is stored without them.
pub(crate) const NAME_TIMEOUT: Duration = Duration::from_secs(3);
/// How often the heartbeat is sent.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(30);
/// How long WeCom may be silent before the connection is given up. This is two missed heartbeats and some slack.
pub(crate) const DEAD_AFTER: Duration = Duration::from_secs(75);
/// The time between updates of a preview. It keeps within a chat's limit of 30 messages a minute, in case updates count
/// towards it.
pub(crate) const PREVIEW_INTERVAL: Duration = Duration::from_secs(3);
/// How long to wait when WeCom says that the bot is too fast. It names no time itself.
pub(crate) const RATE_LIMIT_WAIT: Duration = Duration::from_secs(20);
