//! Reading a chat backwards, with the history actions that implementations add to the standard.

use std::collections::HashSet;

use claw_protocol::{Chat, Event, MessageId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    account::Account,
    connection::Failure,
    limits::{FIRST_PAGE, HISTORY_PAGES, PAGE},
    wire::{Field, Frame, Target},
};

/// How far back to read.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct Since {
    /// Stop at this message, and leave it out.
    pub message: Option<MessageId>,
    /// Failing that, stop at the first one that is older than this.
    pub at: Timestamp,
}

/// The newest part of a chat.
pub(crate) struct Stretch {
    /// Oldest first, the bot's own included.
    pub messages: Vec<Event>,
    /// How many could not be read.
    pub unreadable: usize,
    pub end: End,
}

/// Why the reading stopped.
#[derive(Debug, Eq, PartialEq)]
pub(crate) enum End {
    Reached,
    /// The implementation has nothing older.
    Exhausted,
    PageLimit,
    Failed(Failure),
}

#[derive(Serialize)]
struct Query<'a> {
    #[serde(flatten)]
    target: Target,
    count: usize,
    #[serde(flatten)]
    anchor: Option<Anchor<'a>>,
}

/// Asks for one message and those before it.
#[derive(Serialize)]
struct Anchor<'a> {
    /// The message's own `message_seq`, which is a sequence number in LLBot and the id in NapCat.
    message_seq: Number<'a>,
    /// Lagrange reads this instead.
    message_id: Number<'a>,
    reverse_order: bool,
    #[serde(rename = "reverseOrder")]
    older_spelling: bool,
}

/// An id, written as a number where it is one.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Number<'a> {
    Integer(i64),
    Other(&'a str),
}

/// A message of a page.
struct Listed {
    event: Event,
    seq: Option<i64>,
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(borrow)]
    messages: Option<Vec<Field<'a>>>,
}

pub(crate) async fn read_back(account: &Account, chat: &Chat, since: &Since) -> Stretch {
    let mut stretch = Stretch { messages: Vec::new(), unreadable: 0, end: End::PageLimit };
    let mut seen = HashSet::new();
    let mut anchor = None;
    for _ in 0..HISTORY_PAGES {
        let (mut page, unreadable) = match page(account, chat, anchor.as_ref()).await {
            Ok(page) => page,
            Err(failure) => {
                stretch.end = End::Failed(failure);
                break;
            }
        };
        let is_long = page.len() >= FIRST_PAGE;
        page.retain(|Listed { event, .. }| seen.insert((event.message_id().clone(), event.at)));
        stretch.unreadable += unreadable;
        let Some(oldest) = page.first() else {
            // At the start of a chat only the anchor comes back. A long page of repeats shows that it was ignored.
            stretch.end = if is_long {
                End::Failed(Failure::Invalid(
                    "the implementation does not page back through history".into(),
                ))
            } else {
                End::Exhausted
            };
            break;
        };
        anchor = Some((oldest.event.message_id().clone(), oldest.seq));
        let mut page: Vec<_> = page.into_iter().map(|listed| listed.event).collect();
        // Times are not strictly ordered within a page, so the id decides where it is found.
        let last_known =
            page.iter().rposition(|event| Some(event.message_id()) == since.message.as_ref());
        let last_known = last_known.or_else(|| page.iter().rposition(|event| event.at < since.at));
        stretch.messages.extend(page.drain(last_known.map_or(0, |index| index + 1)..).rev());
        if last_known.is_some() {
            stretch.end = End::Reached;
            break;
        }
    }
    stretch.messages.reverse();
    stretch
}

/// Returns one page, oldest first, and the count of its unreadable messages.
async fn page(
    account: &Account,
    chat: &Chat,
    anchor: Option<&(MessageId, Option<i64>)>,
) -> Result<(Vec<Listed>, usize), Failure> {
    let target = Target::of(chat).map_err(Failure::Invalid)?;
    let action = target.action("get_group_msg_history", "get_friend_msg_history");
    let query = Query {
        target,
        count: if anchor.is_some() { PAGE } else { FIRST_PAGE },
        anchor: anchor.map(|(id, seq)| Anchor {
            message_seq: seq.map_or_else(|| id.into(), Number::Integer),
            message_id: id.into(),
            reverse_order: true,
            older_spelling: true,
        }),
    };
    let data = match account.calls.call(action, query).await {
        // NapCat's word for an empty history is "message does not exist", under the code that it gives every error.
        Err(Failure::Refused { retcode: 1200, reason })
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
        .ok_or_else(|| Failure::unreadable(action))?;
    let frames: Vec<Frame<'_>> = listed.iter().filter_map(|item| item.object()).collect();
    // A message without a time takes its neighbour's, which is the same each time that the page is read.
    let mut at = frames.iter().find_map(|frame| frame.at().ok());
    let mut page = Vec::new();
    for frame in &frames {
        at = frame.at().ok().or(at);
        if let Some((id, at)) = frame.message_id.filled().zip(at)
            && let Ok(event) = frame.event_with(account.address(chat.clone()), &id, at)
        {
            page.push(Listed { event, seq: frame.message_seq.int().filter(|&seq| seq > 0) });
        }
    }
    if anchor.is_some_and(|(id, _)| is_newest_first(&page, id)) {
        page.reverse();
    }
    let unreadable = listed.len() - page.len();
    Ok((page, unreadable))
}

/// LLBot and older builds of NapCat take `reverseOrder` to mean the order of the page.
fn is_newest_first(page: &[Listed], anchor: &MessageId) -> bool {
    let [first, .., last] = page else { return false };
    if first.event.message_id() == anchor || last.event.message_id() == anchor {
        return first.event.message_id() == anchor;
    }
    // The anchor may have been recalled. NapCat's `message_seq` is a hash, so it says nothing of the order.
    let position = |Listed { event, seq }: &Listed| {
        (event.at, seq.filter(|seq| event.message_id().as_str().parse() != Ok(*seq)))
    };
    position(first) > position(last)
}

impl<'a> From<&'a MessageId> for Number<'a> {
    fn from(id: &'a MessageId) -> Self {
        id.as_str().parse().map_or(Self::Other(id.as_str()), Self::Integer)
    }
}

impl Since {
    /// Widens this to cover `other` too.
    pub(crate) fn extend(&mut self, other: Self) {
        if other.at < self.at {
            *self = other;
        } else if other.at == self.at && other.message != self.message {
            // Ids have no order, so only the whole second is sure to cover both.
            self.message = None;
        }
    }
}
