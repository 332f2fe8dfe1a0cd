//! The adapter's limits. Frame sizes and pings follow the defaults of [`claw_transport::ws::SocketOptions`].

use std::time::Duration;

/// The most connections of one account. One more closes the oldest.
pub(crate) const MAX_CONNECTIONS: usize = 8;
/// The most actions that await a response. One more fails as busy, and a send is then retried later.
pub(crate) const MAX_PENDING_CALLS: usize = 1024;
/// How long an action other than a send may take.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a send may take, before the allowance for attachments. NapCat itself gives up after 10 s.
pub(crate) const SEND_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a send waits for a name or a member list, before it goes ahead without.
pub(crate) const SEND_LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a download may take.
pub(crate) const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(60);
/// The most bytes attached to one message. In Base64 they stay under NapCat's frame limit of 50 MiB.
pub(crate) const MAX_ATTACHMENT_BYTES: usize = 32 << 20;

/// The most pages read from one chat's history.
pub(crate) const MAX_HISTORY_PAGES: usize = 11;
/// The messages in the first page, which is nearly always the only one needed.
pub(crate) const FIRST_PAGE_SIZE: usize = 10;
/// The messages in each later page.
pub(crate) const PAGE_SIZE: usize = 50;

/// The most emoji in one reaction notice. One with more is bad input.
pub(crate) const MAX_LIKES: usize = 32;

/// The most merged forwards fetched for one message.
pub(crate) const MAX_FORWARDS: usize = 3;
/// The most messages shown from one merged forward.
pub(crate) const MAX_FORWARD_LINES: usize = 50;
/// How many levels of forwards within forwards are shown.
pub(crate) const MAX_FORWARD_DEPTH: usize = 3;
/// The most code points shown of a forwarded message, a card's title or a file name.
pub(crate) const MAX_LINE_CHARS: usize = 500;
/// The most code points shown of a card's text, of its link, and of a summary such as that of a Markdown segment.
pub(crate) const MAX_CARD_CHARS: usize = 4000;

/// How long the notice of a file in a group waits for a message with the same file.
pub(crate) const UPLOAD_WAIT: Duration = Duration::from_secs(3);
/// How long after one report of a file the other kind of report counts as a repeat.
pub(crate) const UPLOAD_MEMORY: Duration = Duration::from_secs(60);
/// The most reports of files that are remembered. One more ends the wait of the oldest.
pub(crate) const MAX_UPLOADS: usize = 256;

/// The most groups whose members are remembered. One more drops the group that was used longest ago.
pub(crate) const MAX_CACHED_GROUPS: usize = 32;
/// The most members of a group in which names become mentions.
pub(crate) const MAX_MEMBERS: usize = 5000;
/// The most code points in a name that can become a mention.
pub(crate) const MAX_NAME_CHARS: usize = 64;
/// The most names in one message that become mentions. Further ones stay text.
pub(crate) const MAX_NAMED_MENTIONS: usize = 20;
/// How long the members of a group are remembered.
pub(crate) const MEMBERS_MEMORY: Duration = Duration::from_secs(300);
/// How long after a failure the members of a group are not asked for again.
pub(crate) const MEMBERS_RETRY: Duration = Duration::from_secs(60);
