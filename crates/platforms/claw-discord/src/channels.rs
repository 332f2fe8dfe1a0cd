//! Mapping between Discord's channels and claw's chats.
//!
//! A private chat has the id of the person in it. A Discord thread becomes a thread of its parent channel's chat, so
//! that a rule for a channel covers its threads.

use std::sync::Mutex;

use claw_adapter::Failure;
use claw_protocol::Chat;
use claw_transport::http::Method;
use hashlink::LruCache;
use serde_json::{Value, json};

use crate::{
    api::{Api, Call, id},
    limits::MAX_CACHED,
    lock,
    roles::Roles,
    wire::{Channel, Id, Object},
};

/// A cache of what is known about channels.
pub(crate) struct Channels {
    /// The parent of each thread, and `None` for other channels.
    parents: Mutex<LruCache<Id, Option<Id>>>,
    /// The private channel of each person.
    private: Mutex<LruCache<Id, Id>>,
    /// The roles of the guilds that the channels are in.
    pub roles: Roles,
}

impl Channels {
    pub(crate) fn new() -> Self {
        Self {
            parents: Mutex::new(LruCache::new(MAX_CACHED)),
            private: Mutex::new(LruCache::new(MAX_CACHED)),
            roles: Roles::new(),
        }
    }

    /// Remembers a guild's channel, and returns its parent if it is a thread.
    pub(crate) fn remember(&self, channel: &Channel) -> Option<Id> {
        // The parent of a channel that is not a thread is only a category.
        let is_thread = matches!(channel.kind, 10..=12);
        let parent = channel.parent_id.filter(|_| is_thread);
        lock(&self.parents).insert(channel.id, parent);
        parent
    }

    /// Returns whether `channel` is remembered as part of a guild.
    pub(crate) fn is_in_guild(&self, channel: Id) -> bool {
        lock(&self.parents).contains_key(&channel)
    }

    /// Returns the person whose private channel `channel` is, or `None` if it is not private.
    pub(crate) async fn person_in(&self, api: &Api, channel: Id) -> Result<Option<Id>, Failure> {
        if let Some((person, _)) = lock(&self.private).iter().find(|(_, known)| **known == channel)
        {
            return Ok(Some(*person));
        }
        let fetched: Value = api.call(Call::channel(Method::GET, "channel", channel, "")).await?;
        Ok(Id::read(&fetched["recipients"][0]["id"]))
    }

    /// Returns the chat that `channel` is: the private chat with `person`, or without one a channel of a guild.
    pub(crate) async fn chat(
        &self,
        api: &Api,
        person: Option<Id>,
        channel: Id,
    ) -> Result<Chat, Failure> {
        if let Some(person) = person {
            lock(&self.private).insert(person, channel);
            return Ok(Chat::private(person.to_string()));
        }
        let known = lock(&self.parents).get(&channel).copied();
        let parent = match known {
            Some(parent) => parent,
            None => {
                let fetched = api.call(Call::channel(Method::GET, "channel", channel, "")).await?;
                Channel::read(&fetched).and_then(|channel| self.remember(&channel))
            }
        };
        Ok(match parent {
            Some(parent) => Chat::group(parent.to_string()).in_thread(channel.to_string()),
            None => Chat::group(channel.to_string()),
        })
    }

    /// Returns the channel that holds the messages of `chat`.
    pub(crate) async fn channel(&self, api: &Api, chat: &Chat) -> Result<Id, Failure> {
        if !chat.is_private() {
            return id(chat.thread.as_ref().map_or(chat.id.as_str(), |thread| thread.as_str()));
        }
        let person = id(chat.id.as_str())?;
        if let Some(channel) = lock(&self.private).get(&person) {
            return Ok(*channel);
        }
        let call = Call::new(Method::POST, "open", "/users/@me/channels")
            .json(&json!({ "recipient_id": person }));
        let channel = api.call_once::<Object>(&call).await.map_err(|failure| match failure {
            // Opening a channel posts nothing, so it is safe to try again.
            failure if failure.is_unconfirmed() => Failure::Unavailable(failure.to_string()),
            failure => failure,
        })?;
        lock(&self.private).insert(person, channel.id);
        Ok(channel.id)
    }
}

#[cfg(all(test, feature = "stand-in"))]
mod tests {
    use claw_protocol::{AccountId, adapter::AccountSettings};

    use super::*;
    use crate::{
        settings::Settings,
        stand_in::{CHANNEL, PERSON, PRIVATE, StandIn, THREAD},
    };

    const BOT: &str = "100000000000010001";

    #[tokio::test]
    async fn the_oldest_thread_and_private_chat_are_learnt_again() {
        let server = StandIn::start(&[BOT]).await.unwrap();
        let account =
            AccountSettings::new(AccountId::new("discord", "default"), server.settings(BOT));
        let (settings, http) = Settings::read(&account).unwrap();
        let api = Api::new(http, &settings);
        let [thread, person] = [THREAD, PERSON].map(|text| id(text).unwrap());
        let capacity = MAX_CACHED as u64;
        // The cache is filled with the id `1`, which the server never returns. That tells a cached answer from a
        // fetched one.
        for (others, parent, private) in [(capacity - 1, "1", "1"), (capacity, CHANNEL, PRIVATE)] {
            let channels = Channels::new();
            for (channel, person) in [(thread, person)]
                .into_iter()
                .chain((0..others).map(|number| (Id(number), Id(number))))
            {
                channels.remember(&Channel { id: channel, kind: 11, parent_id: Some(Id(1)) });
                channels.chat(&api, Some(person), Id(1)).await.unwrap();
            }
            let chat = channels.chat(&api, None, thread).await.unwrap();
            assert_eq!(chat, Chat::group(parent).in_thread(THREAD));
            let channel = channels.channel(&api, &Chat::private(PERSON)).await.unwrap();
            assert_eq!(channel.to_string(), private);
        }
    }
}
