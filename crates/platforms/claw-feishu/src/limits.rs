//! The adapter's limits.

use std::time::Duration;

/// The most code points in one message. Encoded as JSON twice, each takes at most seven bytes, which fits
/// [`MAX_CONTENT_BYTES`].
pub(crate) const MAX_MESSAGE_CHARS: usize = 4000;
/// The most bytes of a card or a post in a request, which Feishu caps at 30 KB. A larger card is sent as text.
pub(crate) const MAX_CONTENT_BYTES: usize = 29_000;
/// The most bytes in an outgoing image. A larger one is sent as a file.
pub(crate) const MAX_IMAGE_BYTES: usize = 10 << 20;
/// The most bytes in an outgoing file.
pub(crate) const MAX_FILE_BYTES: usize = 30 << 20;
/// The most bytes in one event, with its parts joined.
pub(crate) const MAX_EVENT_BYTES: usize = 1 << 20;
/// The most parts of one event.
pub(crate) const MAX_PARTS: usize = 64;
/// The most events that wait for more parts. One more drops the oldest, which Feishu delivers again.
pub(crate) const MAX_PARTIAL_EVENTS: usize = 16;
/// How long an event waits for its other parts.
pub(crate) const PARTS_TIMEOUT: Duration = Duration::from_secs(10);
/// The most events on the long connection that wait to be stored. Feishu is asked to deliver further ones again.
pub(crate) const MAX_UNACKNOWLEDGED: usize = 512;
/// How long an event may wait to be stored before Feishu is asked to deliver it again. Feishu itself waits for 3 s.
pub(crate) const ACK_TIMEOUT: Duration = Duration::from_millis(2500);
/// The most bytes in a response of the API.
pub(crate) const MAX_RESPONSE_BYTES: u64 = 8 << 20;
/// How long a call may take.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(20);
/// How long finding a message's topic may take. Feishu wants its acknowledgement within 3 s.
pub(crate) const LOCATE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long an upload or a download may take.
pub(crate) const TRANSFER_TIMEOUT: Duration = Duration::from_secs(120);
/// The most entries in each cache: the chats of messages, and people's names. The least recently used entry is dropped.
pub(crate) const CACHE_CAPACITY: usize = 1024;
/// The most names that wait to be looked up. A further name is looked up after that person's next message.
pub(crate) const MAX_PENDING_NAMES: usize = 64;
/// The most pages, of 100 members each, in which a group is searched for a name.
pub(crate) const MAX_MEMBER_PAGES: usize = 5;
/// The most messages that are read from a forwarded bundle.
pub(crate) const MAX_FORWARDED_LINES: usize = 100;
/// The most wiki pages whose titles are searched.
pub(crate) const MAX_WIKI_PAGES: usize = 2000;
/// The most API calls in one walk of the wiki.
pub(crate) const MAX_WIKI_CALLS: usize = 100;
/// How long the wiki's titles are kept.
pub(crate) const WIKI_INDEX_TTL: Duration = Duration::from_secs(600);
/// The most results of one wiki search.
pub(crate) const MAX_WIKI_RESULTS: usize = 20;
/// The most code points of a document that one call returns.
pub(crate) const MAX_DOCUMENT_CHARS: usize = 12_000;
