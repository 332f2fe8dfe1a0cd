//! The adapter's limits.

use std::time::Duration;

/// The most characters in one outgoing message, before it is rendered.
pub(crate) const MESSAGE_CHARS: usize = 3000;
/// The most buttons under one message. A question with more choices has none.
pub(crate) const BUTTONS: usize = 25;
/// The largest frame that is read. A larger one is reported and dropped.
pub(crate) const FRAME_BYTES: usize = 1 << 20;
/// The largest answer from the Web API.
pub(crate) const ANSWER_BYTES: u64 = 8 << 20;
/// The most names of people that are cached. The least recently used is dropped first.
pub(crate) const CACHED_NAMES: usize = 1024;
/// The most channels whose names are looked up for one message. Further ones keep their ids.
pub(crate) const NAMED_CHANNELS: usize = 8;
/// How many recently active chats are checked for missed messages after a reconnection.
pub(crate) const CATCH_UP_CHATS: usize = 20;
/// How long a live message waits for the missed ones before it. Slack wants it acknowledged within three seconds.
pub(crate) const CATCH_UP_HOLD: Duration = Duration::from_secs(2);
/// How far back a chat is checked for missed messages.
pub(crate) const CATCH_UP_AGE: Duration = Duration::from_secs(24 * 3600);
/// The most pages, of up to 100 messages, that are read from one chat.
pub(crate) const HISTORY_PAGES: usize = 5;

/// How long a call may take.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// How long an upload or a download may take.
pub(crate) const FILE_TIMEOUT: Duration = Duration::from_secs(120);
