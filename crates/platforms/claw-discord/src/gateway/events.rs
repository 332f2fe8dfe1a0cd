//! Turning Gateway events into claw's events.

use claw_adapter::Failure;
use claw_protocol::{
    Address, Chat, Event, Reaction, Sender,
    adapter::{
        BadInput,
        json::{Lenient as _, parse},
    },
};
use jiff::Timestamp;
use serde_json::Value;

use super::{Gateway, changes::is_join, dispatch::Dispatch};
use crate::{
    message,
    wire::{Channel, Guild, Id},
};

/// The fields without which a message can be neither stored nor answered.
struct MessageHeader {
    id: Id,
    channel: Id,
    person: Id,
    sender: Sender,
}

impl Gateway<'_> {
    /// Reads one Gateway event. Returns `None` if it has nothing to store, as when it only updates a cache.
    pub(super) async fn read_dispatch(
        &self,
        bot: Id,
        dispatch: &Dispatch,
    ) -> Result<Option<Event>, Failure> {
        let json = dispatch.json();
        let data = || parse(json.as_bytes()).unwrap_or_default();
        match dispatch.name.as_str() {
            "MESSAGE_CREATE" => {
                let wire = data();
                if is_join(&wire) {
                    return self.join(&wire, bot).await;
                }
                return self.live_message(&wire, bot).await;
            }
            "MESSAGE_UPDATE" => return self.edit(&data(), bot).await,
            "MESSAGE_DELETE" => return self.deletion(&data()).await,
            "MESSAGE_REACTION_ADD" | "MESSAGE_REACTION_REMOVE" => {
                return self.reaction(&data(), dispatch, bot).await;
            }
            "INTERACTION_CREATE" => return self.button_press(&data()).await,
            "GUILD_CREATE" | "THREAD_LIST_SYNC" => {
                // What cannot be read here is asked for when a message needs it.
                let guild: Guild = serde_json::from_str(json).unwrap_or_default();
                self.remember_channels(&guild.channels);
                self.remember_channels(&guild.threads);
                self.account.channels.roles.remember(&guild.roles);
            }
            "CHANNEL_CREATE" | "THREAD_CREATE" => self.remember_channels(&data()),
            "GUILD_ROLE_CREATE" | "GUILD_ROLE_UPDATE" => {
                self.account.channels.roles.remember(&data()["role"])
            }
            // The intents also bring many other events, such as pins. None of them is a new message.
            _ => {}
        }
        Ok(None)
    }

    /// Reads a message that came as a Gateway event.
    pub(super) async fn live_message(
        &self,
        wire: &Value,
        bot: Id,
    ) -> Result<Option<Event>, Failure> {
        let Some(header) = self.header(wire, bot) else { return Ok(None) };
        let chat = self.chat(wire, header.channel, header.person).await?;
        Ok(Some(self.message(chat, header, wire, bot).await))
    }

    /// Reads a message from the history of `chat`.
    pub(super) async fn read_missed(&self, chat: &Chat, wire: &Value, bot: Id) -> Option<Event> {
        let header = self.header(wire, bot)?;
        Some(self.message(chat.clone(), header, wire, bot).await)
    }

    fn remember_channels(&self, channels: &Value) {
        for channel in channels.items().iter().filter_map(Channel::read) {
            self.account.channels.remember(&channel);
        }
    }

    /// Reads a message's header. Returns `None` for a notice, for an echo of the bot's own message, and for a message
    /// that cannot be used.
    fn header(&self, wire: &Value, bot: Id) -> Option<MessageHeader> {
        if message::is_notice(wire) {
            tracing::debug!(account = %self.account.id, kind = %wire["type"], "a notice needs no answer");
            return None;
        }
        let ids = [&wire["id"], &wire["channel_id"], &wire["author"]["id"]].map(Id::read);
        let ([Some(id), Some(channel), Some(person)], Some(sender)) = (ids, message::author(wire))
        else {
            self.inbox.bad_input(BadInput::Malformed, "a message lacks its id, channel or author");
            return None;
        };
        (person != bot).then_some(MessageHeader { id, channel, person, sender })
    }

    async fn message(&self, chat: Chat, header: MessageHeader, wire: &Value, bot: Id) -> Event {
        let account = self.account;
        if let Err(failure) =
            account.channels.roles.fetch_unknown(&account.api, header.channel, wire).await
        {
            tracing::warn!(account = %account.id, %chat, "a mentioned role is unknown, so it does not count as a mention of the bot: {failure}");
        }
        let roles = account.channels.roles.mentioned(wire);
        let message = message::read(header.id, wire, &roles, bot);
        Event::new(self.address(chat), header.sender, header.id.time(), message)
    }

    async fn reaction(
        &self,
        wire: &Value,
        dispatch: &Dispatch,
        bot: Id,
    ) -> Result<Option<Event>, Failure> {
        let ids = ["user_id", "channel_id", "message_id"].map(|key| Id::read(&wire[key]));
        let [Some(person), Some(channel), Some(message)] = ids else {
            self.inbox
                .bad_input(BadInput::Malformed, "a reaction lacks its user, channel or message");
            return Ok(None);
        };
        if person == bot {
            return Ok(None);
        }
        let chat = self.chat(wire, channel, person).await?;
        let name = wire["emoji"]["name"].text();
        let emoji = Id::read(&wire["emoji"]["id"])
            .map_or_else(|| name.to_string(), |id| format!("{name}:{id}"));
        let mut reaction = Reaction::new(message.to_string(), emoji.as_str());
        reaction.removed = dispatch.name.ends_with("REMOVE");
        let sender = message::sender(&wire["member"]["user"], &wire["member"]);
        let sender = sender.unwrap_or_else(|| Sender::new(person.to_string(), ""));
        let mut event = Event::new(self.address(chat), sender, Timestamp::now(), reaction);
        // A reaction has neither an id nor a time. Its key is its sequence number in the session, which a replay keeps.
        event.key = format!("{}:{}", dispatch.session, dispatch.sequence);
        Ok(Some(event))
    }

    /// Turns a button press into a reaction.
    async fn button_press(&self, wire: &Value) -> Result<Option<Event>, Failure> {
        let member = &wire["member"];
        let user = if member["user"].is_object() { &member["user"] } else { &wire["user"] };
        let ids =
            [&wire["id"], &wire["channel_id"], &wire["message"]["id"], &user["id"]].map(Id::read);
        let ([Some(id), Some(channel), Some(message), Some(person)], Some(sender), Some(emoji)) =
            (ids, message::sender(user, member), wire["data"]["custom_id"].as_str())
        else {
            self.inbox.bad_input(BadInput::Unknown, "an interaction that is not a button press");
            return Ok(None);
        };
        let address = self.address(self.chat(wire, channel, person).await?);
        let reaction = Reaction::new(message.to_string(), emoji).with_is_press(true);
        let mut event = Event::new(address, sender, id.time(), reaction);
        event.key = id.to_string();
        Ok(Some(event))
    }

    /// Returns the chat of the event `wire`.
    async fn chat(&self, wire: &Value, channel: Id, person: Id) -> Result<Chat, Failure> {
        let channels = &self.account.channels;
        // Any sign of a guild counts, since a channel that was mistaken for a private chat would get private answers.
        let is_in_guild = Id::read(&wire["guild_id"]).is_some()
            || wire["member"].is_object()
            || channels.is_in_guild(channel);
        self.chat_with((!is_in_guild).then_some(person), channel).await
    }

    /// Returns the chat that `channel` is: the private chat with `person`, or without one a channel of a guild.
    pub(super) async fn chat_with(&self, person: Option<Id>, channel: Id) -> Result<Chat, Failure> {
        match self.account.channels.chat(&self.account.api, person, channel).await {
            // Asking again would not help, and would hold up every other chat.
            Err(Failure::Refused { reason: why, .. }) => {
                tracing::warn!(account = %self.account.id, %channel, "a channel cannot be looked up, so it is assumed not to be a thread: {why}");
                Ok(Chat::group(channel.to_string()))
            }
            result => result,
        }
    }

    pub(super) fn address(&self, chat: Chat) -> Address {
        Address { account: self.account.id.clone(), chat }
    }
}
