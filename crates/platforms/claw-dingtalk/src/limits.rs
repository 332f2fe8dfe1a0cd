//! The adapter's limits.

use std::time::Duration;

/// The most code points in one message. JSON needs at most six bytes for each, so they fit in [`MESSAGE_BYTES`].
pub(crate) const MESSAGE_CHARS: usize = 2400;
/// The most bytes of one message as JSON. Markdown that would be larger is sent as plain text.
pub(crate) const MESSAGE_BYTES: usize = 15_000;
/// The largest attachment that is sent.
pub(crate) const UPLOAD_BYTES: usize = 20 << 20;
/// The largest voice message that is sent. A larger one is sent as a file.
pub(crate) const VOICE_BYTES: usize = 2 << 20;
/// How many names of groups are kept, and how many of people. The least recently used is dropped.
pub(crate) const NAMES: usize = 4096;
/// The most characters of a name that is kept.
pub(crate) const NAME_CHARS: usize = 100;
/// The largest frame that is read, and the largest answer to a call.
pub(crate) const FRAME_BYTES: usize = 1 << 20;
/// How many chats' session webhooks are kept. The other chats are answered through the robot API.
pub(crate) const WEBHOOKS: usize = 4096;
/// How long a call may take.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(20);
/// How long an upload or a download may take.
pub(crate) const TRANSFER_TIMEOUT: Duration = Duration::from_secs(120);
