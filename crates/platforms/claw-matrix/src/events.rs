//! Reads a room's events. Any member can send any content, so nothing in one is trusted to be well formed.

use claw_adapter::{Failure, lock};
use claw_protocol::{
    Address, Chat, Event, Message, MessageId, Notice, NoticeKind, Payload, Quote, Reaction,
    Segment, Sender, UserId, Withdrawal,
    adapter::{BadInput, Inbox, json::Lenient as _},
};
use jiff::Timestamp;
use serde_json::Value;

use crate::{account::Account, content};

/// The types of event that are asked for.
pub(crate) const TYPES: [&str; 10] = [
    "m.room.message",
    "m.sticker",
    "m.reaction",
    "m.room.redaction",
    "m.room.encrypted",
    "m.room.member",
    "m.room.name",
    "m.room.canonical_alias",
    "m.poll.start",
    "org.matrix.msc3381.poll.start",
];

impl Account {
    /// Returns what `event` means to the gateway, if anything. It fails if the homeserver must be asked again later.
    pub(crate) async fn read(
        &self,
        room: &str,
        event: &Value,
        bot: &UserId,
        inbox: &dyn Inbox,
    ) -> Result<Option<Event>, Failure> {
        let id = event["event_id"].text();
        let user = UserId::from(&*event["sender"].text());
        if id.is_empty() || user.as_str().is_empty() {
            inbox.bad_input(BadInput::Malformed, "an event lacks its id or its sender");
            return Ok(None);
        }
        let Some(payload) = self.payload(event, id.as_ref().into(), bot, inbox) else {
            return Ok(None);
        };
        // The bot may have been put out of the room since. What it heard there still counts, as a group's talk.
        let is_private = unless_refused(self.room(room).await)?.person.as_ref() == Some(&user);
        let name = unless_refused(self.name_in(room, &user).await)?;
        if is_private
            && matches!(&payload, Payload::Notice(notice) if notice.kind == NoticeKind::Join)
        {
            return Ok(None);
        }
        let mut chat = if is_private { Chat::private(room) } else { Chat::group(room) };
        let relation = &event["content"]["m.relates_to"];
        if relation["rel_type"] == "m.thread" {
            chat.thread =
                relation["event_id"].as_str().filter(|root| root.starts_with('$')).map(Into::into);
        }
        // A notice is what bots send, so that they do not answer each other.
        let sender = Sender::new(user, name.unwrap_or_default())
            .with_is_bot(event["content"]["msgtype"] == "m.notice");
        let at =
            event["origin_server_ts"].integer().and_then(|at| Timestamp::from_millisecond(at).ok());
        let address = Address { account: self.id.clone(), chat };
        let mut read = Event::new(address, sender, at.unwrap_or_else(Timestamp::now), payload);
        if read.message_id().as_str() != id {
            read.key = id.into_owned();
        }
        Ok(Some(read))
    }

    fn payload(
        &self,
        event: &Value,
        id: MessageId,
        bot: &UserId,
        inbox: &dyn Inbox,
    ) -> Option<Payload> {
        let content = &event["content"];
        let relation = &content["m.relates_to"];
        let target = relation["event_id"].as_str();
        let kind = event["type"].text();
        // A redacted event has no content left. Its redaction follows, or has come.
        if event["unsigned"]["redacted_because"].is_object() {
            return None;
        }
        let payload = match &*kind {
            "m.room.message" if relation["rel_type"] == "m.replace" => target.map(|target| {
                Payload::Edit(Message::new(target, content::read(&content["m.new_content"], bot)))
            }),
            "m.room.message" | "m.sticker" => {
                let mut message = Message::new(id, content::read(content, bot));
                message.quote = content::quoted(content).map(Quote::new);
                Some(message.into())
            }
            "m.poll.start" | "org.matrix.msc3381.poll.start" => {
                Some(Message::new(id, vec![Segment::unreadable("poll")]).into())
            }
            "m.reaction" => target.zip(relation["key"].as_str()).map(|(target, key)| {
                let reaction = Reaction::new(target, key);
                lock(&self.known).reactions.insert(id, reaction.clone());
                reaction.into()
            }),
            // From room version 11 on, the target is in the content.
            "m.room.redaction" => event["redacts"].as_str().or(content["redacts"].as_str()).map(
                |target| match lock(&self.known).reactions.get(&MessageId::from(target)) {
                    Some(reaction) => reaction.clone().with_removed(true).into(),
                    None => Withdrawal::new(target).into(),
                },
            ),
            "m.room.encrypted" => Some(Notice::new(id, NoticeKind::Encrypted).into()),
            "m.room.member" => {
                let has_joined = content["membership"] == "join"
                    && event["unsigned"]["prev_content"]["membership"] != "join";
                return has_joined.then(|| Notice::new(id, NoticeKind::Join).into());
            }
            _ => return None,
        };
        if payload.is_none() {
            inbox.bad_input(
                BadInput::Malformed,
                &format!("an event of type {kind} names no other event"),
            );
        }
        payload
    }
}

/// Takes a refusal for knowing nothing. Any other failure may pass, and so is kept.
fn unless_refused<T: Default>(result: Result<T, Failure>) -> Result<T, Failure> {
    match result {
        Err(failure @ Failure::Refused { .. }) => {
            tracing::warn!("a room's state could not be read: {failure}");
            Ok(T::default())
        }
        result => result,
    }
}
