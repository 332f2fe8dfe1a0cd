//! The limits of one account.

use std::time::Duration;

/// The most bytes of Markdown that WeCom takes in one message.
pub const TEXT_BYTES: usize = 20_480;
/// The length to which answers are split. Rendering makes at most four bytes of a character, and adds a code fence.
pub const TEXT_CHARS: usize = 5000;
/// The most buttons on a card. A question with more choices is answered by typing.
pub const BUTTONS: usize = 6;
/// The smallest file that WeCom takes.
pub const MIN_FILE_BYTES: usize = 5;
/// The largest file that WeCom takes.
pub const FILE_BYTES: usize = 20 << 20;
/// The size of the pieces of an upload.
pub const CHUNK_BYTES: usize = 512 << 10;
/// A larger incoming frame is dropped and counted.
pub const FRAME_BYTES: usize = 1 << 20;
/// How many events may wait for the store. Further ones are dropped, logged and counted.
pub const BACKLOG: usize = 1024;
/// How many requests may await a response. Further ones are told to wait.
pub const CALLS: usize = 256;
/// How many received messages, and how many previews, are remembered. Older ones are answered proactively.
pub const REMEMBERED: usize = 4096;
/// How long a response may take.
pub const RESPONSE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a download may take.
pub const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(60);
/// How often the heartbeat is sent.
pub const HEARTBEAT: Duration = Duration::from_secs(30);
/// How long WeCom may be silent, which is two missed heartbeats and some slack.
pub const DEAD_AFTER: Duration = Duration::from_secs(75);
/// The time between updates of a preview. It stays within a chat's 30 messages a minute, should updates count.
pub const PREVIEW_INTERVAL: Duration = Duration::from_secs(3);
/// How long to wait when WeCom says that the bot is too fast. It names no time itself.
pub const RATE_LIMIT_WAIT: Duration = Duration::from_secs(20);
