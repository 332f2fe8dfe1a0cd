//! Recalls, pokes, joins and friend requests.

use claw_protocol::{
    AccountId, Address, Chat, Event, Notice, NoticeKind, Payload, Sender, Withdrawal,
};
use jiff::Timestamp;
use serde::Deserialize;

use super::{Field, Frame, truncate};
use crate::limits::MAX_LINE_CHARS;

/// The prefix of the id that we give a notice. QQ gives none.
pub(crate) const NOTICE_ID_PREFIX: &str = "notice-";

/// The notices and requests that become events.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Happening {
    GroupRecall,
    FriendRecall,
    Poke,
    Join,
    FriendRequest,
}

/// One piece of the line that QQ shows for a poke: a person, a picture or words.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct PokePiece<'a> {
    txt: Field<'a>,
}

impl Frame<'_> {
    /// Reads a notice or a request. Returns `None` for a poke of someone else, and for what the bot has done itself.
    /// The error is the name of a missing or unusable field.
    pub(crate) fn happening(
        &self,
        what: Happening,
        account: &AccountId,
        bot: Option<i64>,
    ) -> Result<Option<Event>, &'static str> {
        let user = self.user_id.qq_number().ok_or("user_id");
        let group = self.group_id.qq_number().map(|id| Chat::group(&*id)).ok_or("group_id");
        let (chat, sender) = match what {
            Happening::GroupRecall => (group?, self.operator_id.qq_number().unwrap_or_default()),
            Happening::Join => (group?, user?),
            Happening::FriendRecall | Happening::FriendRequest => {
                (Chat::private(&*user.clone()?), user?)
            }
            Happening::Poke if self.target_id.int() != bot => return Ok(None),
            Happening::Poke => {
                // In a private chat, NapCat's `user_id` is the other person, whichever of the two has poked.
                let user = user?;
                let chat = group.unwrap_or_else(|_| Chat::private(&*user));
                (chat, self.sender_id.qq_number().unwrap_or(user))
            }
        };
        if what != Happening::GroupRecall && sender.parse().ok() == bot {
            return Ok(None);
        }

        let at = self.at().unwrap_or_else(|_| Timestamp::now());
        // The id and the key are the same on every connection that carries the event.
        let notice = |kind: NoticeKind, text: &str| {
            let id = format!("{NOTICE_ID_PREFIX}{}-{sender}-{}", kind.as_str(), at.as_second());
            Payload::from(Notice::new(id, kind).with_text(truncate(text, MAX_LINE_CHARS)))
        };
        let payload = match what {
            Happening::GroupRecall | Happening::FriendRecall => {
                Withdrawal::new(&*self.message_id.non_empty().ok_or("message_id")?).into()
            }
            Happening::Poke => notice(NoticeKind::Poke, &self.poke_wording()),
            Happening::Join => notice(NoticeKind::Join, ""),
            Happening::FriendRequest => {
                notice(NoticeKind::FriendRequest, &self.comment.text().unwrap_or_default())
            }
        };
        let is_withdrawal = matches!(payload, Payload::Withdrawal(_));
        let address = Address { account: account.clone(), chat };
        let mut event = Event::new(address, Sender::new(&*sender, ""), at, payload);
        if is_withdrawal {
            // Message ids collide in a busy chat, so the time is part of the key.
            event.key = format!("withdrawal-{}", at.as_second());
        }
        event.self_id = self.bot();
        Ok(Some(event))
    }

    /// Returns the words of a poke, such as `拍了拍 … 的头`. The ellipsis stands for the bot's name.
    fn poke_wording(&self) -> String {
        let pieces: Vec<Field<'_>> = self.raw_info.parse().unwrap_or_default();
        let words =
            pieces.into_iter().filter_map(|piece| piece.object::<PokePiece<'_>>()?.txt.non_empty());
        words.collect::<Vec<_>>().join(" … ")
    }
}
