//! Every bound that the adapter sets. Frames and pings follow the defaults of [`claw_transport::ws::SocketOptions`].

use std::time::Duration;

/// The most connections of one account. One more closes the oldest.
pub(crate) const CONNECTIONS: usize = 8;
/// The most actions that await a response. One more is told to wait.
pub(crate) const CALLS: usize = 1024;
/// How long an action other than a send may take.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a send may take, before the allowance for attachments. NapCat itself gives up after 10 s.
pub(crate) const SEND_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a download may take.
pub(crate) const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(60);
/// The most bytes attached to one message. In Base64 they stay under NapCat's frame limit of 50 MiB.
pub(crate) const ATTACHMENT_BYTES: usize = 32 << 20;

/// The most messages that wait for room in the inbox. Past it, reading pauses; or, if the store is down, messages
/// are left to be fetched from history.
pub(crate) const WAITING: usize = 4096;
/// The most live messages that wait for their chat's backfill. Past it, they go ahead of the backfill.
pub(crate) const HELD: usize = 2048;
/// How long live messages wait for a backfill.
pub(crate) const HOLD_TIME: Duration = Duration::from_secs(20);
/// The most chats that `backfill_chats` may name, and the most that await a backfill.
pub(crate) const GAPS: usize = 4096;
/// How many chats are backfilled at a time.
pub(crate) const BACKFILLS_AT_ONCE: usize = 4;
/// How often one chat's backfill is tried.
pub(crate) const BACKFILL_ATTEMPTS: u32 = 3;
/// The most pages read from one chat's history.
pub(crate) const HISTORY_PAGES: usize = 11;
/// The messages in the first page, which is nearly always the only one needed.
pub(crate) const FIRST_PAGE: usize = 10;
/// The messages in each later page.
pub(crate) const PAGE: usize = 50;

/// The most emoji in one reaction notice. One with more is bad input.
pub(crate) const LIKES: usize = 32;

/// The most merged forwards fetched for one message.
pub(crate) const FORWARDS: usize = 3;
/// The most messages shown from one merged forward.
pub(crate) const FORWARD_LINES: usize = 50;
/// How many levels of forwards within forwards are shown.
pub(crate) const FORWARD_DEPTH: usize = 3;
/// The most code points shown of a forwarded message, a card's title or a file name.
pub(crate) const LINE_CHARS: usize = 500;
/// The most code points shown of a card's text, of its link, and of a summary such as that of a Markdown segment.
pub(crate) const CARD_CHARS: usize = 4000;
