//! Every bound that the adapter keeps.

use std::time::Duration;

/// Code points in one message. Encoded as JSON twice, each takes at most seven bytes, which fits [`CONTENT_BYTES`].
pub(crate) const MESSAGE_CHARS: usize = 4000;
/// Bytes of a card or a post within a request, which Feishu caps at 30 KB. A larger card goes as text.
pub(crate) const CONTENT_BYTES: usize = 29_000;
/// Bytes in an outgoing image. A larger one goes as a file.
pub(crate) const IMAGE_BYTES: usize = 10 << 20;
/// Bytes in an outgoing file.
pub(crate) const FILE_BYTES: usize = 30 << 20;
/// Bytes in one event, with its parts joined.
pub(crate) const EVENT_BYTES: usize = 1 << 20;
/// Parts of one event.
pub(crate) const PARTS: usize = 64;
/// Events that may wait for more parts. One more drops the oldest, which Feishu delivers again.
pub(crate) const PARTIAL_EVENTS: usize = 16;
/// How long an event waits for its other parts.
pub(crate) const PARTS_WITHIN: Duration = Duration::from_secs(10);
/// Events on the long connection that may wait to be stored. Feishu is asked to deliver further ones again.
pub(crate) const UNACKNOWLEDGED: usize = 512;
/// Bytes in an answer of the API.
pub(crate) const ANSWER_BYTES: u64 = 8 << 20;
/// How long a call may take.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(20);
/// How long finding a message's topic may take. Feishu wants its acknowledgement within 3 s.
pub(crate) const PLACE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long an upload or a download may take.
pub(crate) const TRANSFER_TIMEOUT: Duration = Duration::from_secs(120);
/// Messages whose chat is remembered, and people whose name is. The least recently used is forgotten.
pub(crate) const REMEMBERED: usize = 1024;
/// Names that may wait to be looked up. A further one is asked for at that person's next message.
pub(crate) const WANTED_NAMES: usize = 64;
/// Lines of a forwarded bundle that are read.
pub(crate) const FORWARDED_LINES: usize = 100;
/// Wiki pages whose titles are searched.
pub(crate) const WIKI_PAGES: usize = 2000;
/// Calls in one walk of the wiki.
pub(crate) const WIKI_CALLS: usize = 100;
/// How long the wiki's titles are kept.
pub(crate) const WIKI_FRESH_FOR: Duration = Duration::from_secs(600);
/// Results of one wiki search.
pub(crate) const WIKI_RESULTS: usize = 20;
/// Code points of a document that one call returns.
pub(crate) const DOCUMENT_CHARS: usize = 12_000;
