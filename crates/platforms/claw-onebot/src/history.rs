//! Reads a chat backwards, with the history actions that implementations add to the standard.

use std::collections::HashSet;

use claw_protocol::{Chat, Event, MessageId, adapter::Gap};
use serde::{Deserialize, Serialize};

use crate::{
    account::Account,
    connection::ActionError,
    limits::{FIRST_PAGE_SIZE, MAX_HISTORY_PAGES, PAGE_SIZE},
    wire::{Field, Frame, Target},
};

/// The newest messages of a chat, as [`read_back`] found them.
pub(crate) struct HistoryRead {
    /// The messages, oldest first. The bot's own are included.
    pub messages: Vec<Event>,
    /// How many messages could not be read.
    pub unreadable: usize,
    pub end: StopReason,
}

/// Why the reading stopped.
#[derive(Debug)]
pub(crate) enum StopReason {
    /// It got back as far as was asked.
    Reached,
    /// The implementation has nothing older.
    Exhausted,
    /// It read [`MAX_HISTORY_PAGES`] pages without getting back far enough.
    PageLimit,
    Failed(ActionError),
}

#[derive(Serialize)]
struct Query<'a> {
    #[serde(flatten)]
    target: Target,
    count: usize,
    #[serde(flatten)]
    anchor: Option<Anchor<'a>>,
}

/// The message at which a page ends. The page holds that message and those before it.
#[derive(Serialize)]
struct Anchor<'a> {
    /// The message's own `message_seq`, which is a sequence number in LLBot and the id in NapCat.
    message_seq: WireId<'a>,
    /// Lagrange reads this instead.
    message_id: WireId<'a>,
    reverse_order: bool,
    #[serde(rename = "reverseOrder")]
    reverse_order_camel_case: bool,
}

/// A message id in an action's parameters. It is written as a number if it is one.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum WireId<'a> {
    Integer(i64),
    Other(&'a str),
}

/// One message in a page of history.
struct PageEntry {
    event: Event,
    seq: Option<i64>,
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(borrow)]
    messages: Option<Vec<Field<'a>>>,
}

/// Reads a chat page by page, from its newest message back to the start of `gap`.
pub(crate) async fn read_back(account: &Account, gap: &Gap) -> HistoryRead {
    let mut history =
        HistoryRead { messages: Vec::new(), unreadable: 0, end: StopReason::PageLimit };
    let mut seen = HashSet::new();
    let mut anchor = None;
    for _ in 0..MAX_HISTORY_PAGES {
        let (mut page, unreadable) = match fetch_page(account, &gap.chat, anchor.as_ref()).await {
            Ok(page) => page,
            Err(error) => {
                history.end = StopReason::Failed(error);
                break;
            }
        };
        let is_full_page = page.len() >= FIRST_PAGE_SIZE;
        page.retain(|PageEntry { event, .. }| seen.insert((event.message_id().clone(), event.at)));
        history.unreadable += unreadable;
        let Some(oldest) = page.first() else {
            // Nothing in the page is new. At the start of a chat, only the anchor comes back. A full page of repeats
            // means that the implementation ignored the anchor.
            history.end = if is_full_page {
                StopReason::Failed(ActionError::Invalid(
                    "the implementation does not page back through history".into(),
                ))
            } else {
                StopReason::Exhausted
            };
            break;
        };
        anchor = Some((oldest.event.message_id().clone(), oldest.seq));
        let mut page: Vec<_> = page.into_iter().map(|entry| entry.event).collect();
        // Times are not strictly ordered within a page, so look for the id first and use the time only without it.
        let last_known =
            page.iter().rposition(|event| Some(event.message_id()) == gap.after.as_ref());
        let last_known = last_known.or_else(|| page.iter().rposition(|event| event.at < gap.since));
        let first_new = last_known.map_or(0, |index| index + 1);
        history.messages.extend(page.drain(first_new..).rev());
        if last_known.is_some() {
            history.end = StopReason::Reached;
            break;
        }
    }
    history.messages.reverse();
    history
}

/// Returns one page, oldest first, and the count of its unreadable messages.
async fn fetch_page(
    account: &Account,
    chat: &Chat,
    anchor: Option<&(MessageId, Option<i64>)>,
) -> Result<(Vec<PageEntry>, usize), ActionError> {
    let target = Target::of(chat).map_err(ActionError::Invalid)?;
    let action = target.action("get_group_msg_history", "get_friend_msg_history");
    let query = Query {
        target,
        count: if anchor.is_some() { PAGE_SIZE } else { FIRST_PAGE_SIZE },
        anchor: anchor.map(|(id, seq)| Anchor {
            message_seq: seq.map_or_else(|| id.into(), WireId::Integer),
            message_id: id.into(),
            reverse_order: true,
            reverse_order_camel_case: true,
        }),
    };
    let data = match account.calls.call(action, query).await {
        // NapCat reports an empty history as "message does not exist", with the code that it uses for every error.
        Err(ActionError::Refused { retcode: 1200, reason })
            if anchor.is_none() && reason.contains("消息") && reason.contains("不存在") =>
        {
            return Ok((Vec::new(), 0));
        }
        outcome => outcome?,
    };
    let listed = data
        .field()
        .parse::<Page<'_>>()
        .and_then(|page| page.messages)
        .ok_or_else(|| ActionError::unreadable(action))?;
    let frames: Vec<Frame<'_>> = listed.iter().filter_map(|item| item.object()).collect();
    // A message without a time takes that of its neighbour, so that it gets the same time whenever the page is read.
    let mut at = frames.iter().find_map(|frame| frame.at().ok());
    let mut page = Vec::new();
    for frame in &frames {
        at = frame.at().ok().or(at);
        if let Some((id, at)) = frame.message_id.non_empty().zip(at)
            && let Ok(event) = frame.event_with(account.address(chat.clone()), &id, at)
        {
            page.push(PageEntry { event, seq: frame.message_seq.int().filter(|&seq| seq > 0) });
        }
    }
    if anchor.is_some_and(|(id, _)| is_newest_first(&page, id)) {
        page.reverse();
    }
    let unreadable = listed.len() - page.len();
    Ok((page, unreadable))
}

/// Returns whether `page` came in reverse. LLBot and older builds of NapCat take `reverseOrder` to mean the order of
/// the page.
fn is_newest_first(page: &[PageEntry], anchor: &MessageId) -> bool {
    let [first, .., last] = page else { return false };
    if first.event.message_id() == anchor || last.event.message_id() == anchor {
        return first.event.message_id() == anchor;
    }
    // The anchor may have been recalled. NapCat's `message_seq` is a hash, so it says nothing of the order.
    let position = |PageEntry { event, seq }: &PageEntry| {
        let is_real_seq = |seq: &i64| event.message_id().as_str().parse() != Ok(*seq);
        (event.at, seq.filter(is_real_seq))
    };
    position(first) > position(last)
}

impl<'a> From<&'a MessageId> for WireId<'a> {
    fn from(id: &'a MessageId) -> Self {
        id.as_str().parse().map_or(Self::Other(id.as_str()), Self::Integer)
    }
}
