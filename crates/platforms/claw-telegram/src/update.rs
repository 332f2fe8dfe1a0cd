//! Turns updates into events.

use claw_protocol::{
    Address, Chat, Emoji, Event, Message, Notice, NoticeKind, Payload, Quote, Reaction, Segment,
    Sender,
    adapter::{BadInput, json::Lenient as _},
};
use jiff::Timestamp;
use serde_json::Value;

use crate::{account::Account, chats::Target, commands, content, kinds, reaction, wire};

/// Why an update gives no event.
pub(crate) type Unusable = (BadInput, &'static str);

const NO_CHAT: Unusable = (BadInput::Malformed, "an update without a chat");
const NO_ID: Unusable = (BadInput::Malformed, "an update without a message id");
const NO_SENDER: Unusable = (BadInput::Malformed, "an update without a sender");

/// Reads the updates of one bot.
pub(crate) struct Reader<'a> {
    pub account: &'a Account,
    pub me: wire::BotUser,
}

impl Reader<'_> {
    /// Appends the events of `update`, whose id is `id`, to `events`. Most notices about a chat have none.
    pub(crate) fn read(
        &self,
        id: i64,
        update: &Value,
        events: &mut Vec<Event>,
    ) -> Result<(), Unusable> {
        if update["message"].is_object() {
            events.extend(self.message(&update["message"])?);
            self.joins(&update["message"], events)?;
        } else if update["edited_message"].is_object() {
            events.extend(self.edit(id, &update["edited_message"])?);
        } else if update["message_reaction"].is_object() {
            self.reactions(id, &update["message_reaction"], events)?;
        } else if update["callback_query"].is_object() {
            events.push(self.press(&update["callback_query"])?);
        } else if let Some(kind) = kinds::routine_update(update) {
            tracing::debug!(account = %self.account.id, kind, "an update needs no answer");
        } else {
            return Err((BadInput::Unknown, "an update of a kind that was not asked for"));
        }
        Ok(())
    }

    fn message(&self, wire: &Value) -> Result<Option<Event>, Unusable> {
        let wire_chat = wire::Chat::read(&wire["chat"]).ok_or(NO_CHAT)?;
        if let Some(supergroup) = wire["migrate_to_chat_id"].integer() {
            self.account.chats.migrate(wire_chat.id, supergroup);
        } else if let Some(group) = wire["migrate_from_chat_id"].integer() {
            self.account.chats.migrate(group, wire_chat.id);
        }
        if let Some(kind) = kinds::notice(wire) {
            tracing::debug!(account = %self.account.id, kind, "a notice about a chat needs no answer");
            return Ok(None);
        }
        let (chat, target) = self.account.chats.resolve(&wire_chat, wire::topic(wire));
        let id = target.message_id(wire["message_id"].integer().ok_or(NO_ID)?);
        // A private chat has the id and the name of the only person who can write in it.
        let sender = author(wire)
            .or_else(|| sender(&wire["chat"]).filter(|_| chat.is_private()))
            .ok_or(NO_SENDER)?;
        let content = content::read(wire, &self.me);
        let mut message = Message::new(id, content.segments);
        message.mentions_other_bot = content.mentions_other_bot;
        let album = wire["media_group_id"].text();
        message.album = (!album.is_empty()).then(|| album.into());
        self.add_reply(target, wire, &mut message);
        commands::adapt(&mut message, &self.me, chat.is_private());
        Ok(Some(self.event(chat, sender, time(wire), message)))
    }

    /// Reads an edited message. Returns `None` if nobody has edited it.
    fn edit(&self, update: i64, wire: &Value) -> Result<Option<Event>, Unusable> {
        // Telegram also reports each move of a live location, and changes to fields that a bot does not see.
        let Some(edited_at) = wire["edit_date"].integer() else { return Ok(None) };
        if wire["location"].is_object() || wire["from"]["id"].integer() == Some(self.me.id) {
            return Ok(None);
        }
        let Some(mut event) = self.message(wire)? else { return Ok(None) };
        if let Payload::Message(message) = event.payload {
            event.payload = Payload::Edit(message);
        }
        event.at = Timestamp::from_second(edited_at).unwrap_or(event.at);
        event.key = format!("edit:{update}");
        Ok(Some(event))
    }

    /// Appends a notice for each newcomer that `wire` announces, except the bot.
    fn joins(&self, wire: &Value, events: &mut Vec<Event>) -> Result<(), Unusable> {
        let members = wire["new_chat_members"].items().iter();
        let others = members.filter(|member| member["id"].integer() != Some(self.me.id));
        for newcomer in others.filter_map(sender) {
            let wire_chat = wire::Chat::read(&wire["chat"]).ok_or(NO_CHAT)?;
            let (chat, target) = self.account.chats.resolve(&wire_chat, wire::topic(wire));
            let id = target.message_id(wire["message_id"].integer().ok_or(NO_ID)?);
            let mut event =
                self.event(chat, newcomer, time(wire), Notice::new(id, NoticeKind::Join));
            event.key = format!("join:{}", event.sender.id);
            events.push(event);
        }
        Ok(())
    }

    /// Adds the message that `wire` replies to, as a quote or as a forward.
    fn add_reply(&self, target: Target, wire: &Value, message: &mut Message) {
        let parent = &wire["reply_to_message"];
        let external = &wire["external_reply"];
        let excerpt = wire["quote"]["text"].text();
        // In a topic, a message that replies to nothing is given the topic's opening notice as its parent.
        let has_parent = parent.is_object() && parent["forum_topic_created"].is_null();
        if has_parent && !external.is_object() {
            let segments = content::quoted(parent, &excerpt, &self.me);
            if let Some(id) = parent["message_id"].integer() {
                let quote = message.quote.insert(Quote::new(target.message_id(id)));
                quote.sender = author(parent);
                quote.segments = segments;
            } else {
                let name = author(parent).map(|author| author.name).unwrap_or_default();
                message.segments.extend(content::as_forward(&name, segments));
            }
        } else if external.is_object() || !excerpt.is_empty() {
            // A quote names a message of this chat, so one from elsewhere is shown like a forward.
            let segments = content::quoted(external, &excerpt, &self.me);
            message
                .segments
                .extend(content::as_forward(&content::origin(&external["origin"]), segments));
        }
        if wire["reply_to_story"].is_object() {
            message.segments.push(Segment::unreadable("quoted story"));
        }
    }

    fn reactions(
        &self,
        update: i64,
        change: &Value,
        events: &mut Vec<Event>,
    ) -> Result<(), Unusable> {
        let wire_chat = wire::Chat::read(&change["chat"]).ok_or(NO_CHAT)?;
        let (chat, target) = self.account.chats.resolve(&wire_chat, None);
        let message = target.message_id(change["message_id"].integer().ok_or(NO_ID)?);
        let sender =
            sender(&change["actor_chat"]).or_else(|| sender(&change["user"])).ok_or(NO_SENDER)?;
        // Each list is all that this person has on the message. A custom emoji has only a number, and a paid
        // reaction has nothing.
        let [old, new] = ["old_reaction", "new_reaction"].map(|list| {
            let emoji = change[list]
                .items()
                .iter()
                .map(|reaction| reaction.first_text(&["emoji", "custom_emoji_id"]));
            emoji.filter(|emoji| !emoji.is_empty()).collect::<Vec<_>>()
        });
        for (these, others, removed) in [(&old, &new, true), (&new, &old, false)] {
            for emoji in these.iter().filter(|emoji| !others.contains(emoji)) {
                let mut reaction = Reaction::new(message.clone(), Emoji::from(&**emoji));
                reaction.stands_for = reaction::meaning(&reaction.emoji);
                reaction.removed = removed;
                let mut event = self.event(chat.clone(), sender.clone(), time(change), reaction);
                event.key = format!("{update}:{emoji}");
                events.push(event);
            }
        }
        Ok(())
    }

    fn press(&self, press: &Value) -> Result<Event, Unusable> {
        let message = &press["message"];
        let data = press["data"].text();
        if data.is_empty() || message.is_null() {
            return Err((BadInput::Unknown, "a press of an unknown button"));
        }
        let wire_chat = wire::Chat::read(&message["chat"]).ok_or(NO_CHAT)?;
        let (chat, target) = self.account.chats.resolve(&wire_chat, wire::topic(message));
        let id = target.message_id(message["message_id"].integer().ok_or(NO_ID)?);
        let sender = sender(&press["from"]).ok_or(NO_SENDER)?;
        let reaction = Reaction::new(id, &*data).with_is_press(true);
        // A press has no time of its own.
        let mut event = self.event(chat, sender, Timestamp::now(), reaction);
        event.key = press["id"].text().into();
        Ok(event)
    }

    fn event(
        &self,
        chat: Chat,
        sender: Sender,
        at: Timestamp,
        payload: impl Into<Payload>,
    ) -> Event {
        Event::new(Address { account: self.account.id.clone(), chat }, sender, at, payload)
    }
}

/// Returns the author of a message. If someone writes as a chat, the author is that chat, because `from` is then a
/// placeholder that many people share.
fn author(message: &Value) -> Option<Sender> {
    sender(&message["sender_chat"]).or_else(|| sender(&message["from"]))
}

fn sender(who: &Value) -> Option<Sender> {
    let mut sender = Sender::new(who["id"].integer()?.to_string(), wire::name(who));
    sender.is_bot = who["is_bot"] == true;
    Some(sender)
}

/// Returns the date of a message or a reaction, or the present if it has none that can be read.
fn time(wire: &Value) -> Timestamp {
    let date = wire["date"].integer().and_then(|seconds| Timestamp::from_second(seconds).ok());
    date.unwrap_or_else(Timestamp::now)
}
