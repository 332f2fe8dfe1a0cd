//! What is known of rooms and their members, and which rooms count as private.
//!
//! Matrix has only rooms. One is private if it has no name, and nobody but the bot and one person is in it or invited.

use claw_adapter::{Failure, lock};
use claw_protocol::{Chat, MessageId, Reaction, UserId, adapter::json::Lenient as _};
use claw_transport::http::Method;
use hashlink::LruCache;
use serde_json::{Value, json};

use crate::{
    account::Account,
    api::NOT_FOUND,
    limits::{CACHE_ENTRIES, MAX_SEARCHED_ROOMS},
};

/// What the homeserver has been asked. An event that may change an entry removes it.
pub(crate) struct Known {
    rooms: LruCache<String, Room>,
    /// Each person's name, by room.
    names: LruCache<(String, UserId), Option<String>>,
    /// A redaction names only the reaction's own event, which is empty by then.
    pub reactions: LruCache<MessageId, Reaction>,
}

#[derive(Clone, Default)]
pub(crate) struct Room {
    pub name: Option<String>,
    /// The one person in a private room.
    pub person: Option<UserId>,
}

impl Default for Known {
    fn default() -> Self {
        Self {
            rooms: LruCache::new(CACHE_ENTRIES),
            names: LruCache::new(CACHE_ENTRIES),
            reactions: LruCache::new(CACHE_ENTRIES),
        }
    }
}

impl Known {
    /// Forgets what `event` may have changed.
    pub(crate) fn update(&mut self, room: &str, event: &Value) {
        if let Some(state_key) = event["state_key"].as_str() {
            self.forget_room(room);
            self.names.remove(&(room.to_owned(), state_key.into()));
        }
    }

    pub(crate) fn forget_room(&mut self, room: &str) {
        self.rooms.remove(room);
    }
}

/// Returns the server in a user id, or `None` if it is no user id.
pub(crate) fn server_of(user: &str) -> Option<&str> {
    let (name, server) = user.strip_prefix('@')?.split_once(':')?;
    (!name.is_empty() && !server.is_empty() && !user.contains(char::is_whitespace))
        .then_some(server)
}

impl Account {
    pub(crate) async fn room(&self, id: &str) -> Result<Room, Failure> {
        if let Some(room) = lock(&self.known).rooms.get(id) {
            return Ok(room.clone());
        }
        let name = match self.state_text(id, "m.room.name", "", "name").await? {
            None => self.state_text(id, "m.room.canonical_alias", "", "alias").await?,
            name => name,
        };
        // A room with a name may have thousands of members, and their list is not needed.
        let person = if name.is_some() { None } else { self.only_person(id).await? };
        let room = Room { name, person };
        lock(&self.known).rooms.insert(id.to_owned(), room.clone());
        Ok(room)
    }

    pub(crate) async fn name_in(
        &self,
        room: &str,
        user: &UserId,
    ) -> Result<Option<String>, Failure> {
        let key = (room.to_owned(), user.clone());
        if let Some(name) = lock(&self.known).names.get(&key) {
            return Ok(name.clone());
        }
        let name = self.state_text(room, "m.room.member", user.as_str(), "displayname").await?;
        lock(&self.known).names.insert(key, name.clone());
        Ok(name)
    }

    /// Returns the room to send to. A private chat may also go by its person's id, and is then found or made.
    pub(crate) async fn room_for(&self, chat: &Chat) -> Result<String, Failure> {
        let id = chat.id.as_str();
        if chat.is_private() && server_of(id).is_some() {
            return self.direct_room(id).await;
        }
        if chat.is_private() && self.room(id).await?.person.is_none() {
            return Err(Failure::refused(
                "the room is no longer private, so what was meant for one person is not sent there",
            ));
        }
        Ok(id.to_owned())
    }

    async fn direct_room(&self, user: &str) -> Result<String, Failure> {
        let joined = self.api.get(&self.api.url("joined_rooms", &[])).await?;
        let rooms = joined["joined_rooms"].items();
        for room in rooms.iter().take(MAX_SEARCHED_ROOMS).filter_map(Value::as_str) {
            let is_theirs =
                self.room(room).await?.person.is_some_and(|person| person.as_str() == user);
            if is_theirs
                && self.state_text(room, "m.room.encryption", "", "algorithm").await?.is_none()
            {
                return Ok(room.to_owned());
            }
        }
        if rooms.len() > MAX_SEARCHED_ROOMS {
            return Err(Failure::refused(format!(
                "the bot is in over {MAX_SEARCHED_ROOMS} rooms; name this chat by its room's id"
            )));
        }
        let room = json!({ "preset": "trusted_private_chat", "is_direct": true, "invite": [user] });
        let made = self.api.call(Method::POST, &self.api.url("createRoom", &[]), &room).await?;
        Ok(made["room_id"].text().into_owned())
    }

    async fn only_person(&self, room: &str) -> Result<Option<UserId>, Failure> {
        let mut url = self.api.url("rooms/{}/members", &[room]);
        url.set_query(Some("not_membership=leave"));
        let members = self.api.get(&url).await?;
        let bot = self.bot().await?;
        let is_there = |member: &&Value| {
            matches!(member["content"]["membership"].as_str(), Some("join" | "invite"))
        };
        let users = members["chunk"]
            .items()
            .iter()
            .filter(is_there)
            .filter_map(|member| member["state_key"].as_str());
        let others: Vec<_> = users.filter(|user| *user != bot.as_str()).collect();
        Ok(match others[..] {
            [person] => Some(person.into()),
            _ => None,
        })
    }

    /// Returns one field of a state event, unless that is missing or blank.
    async fn state_text(
        &self,
        room: &str,
        kind: &str,
        key: &str,
        field: &str,
    ) -> Result<Option<String>, Failure> {
        match self.api.get(&self.api.url("rooms/{}/state/{}/{}", &[room, kind, key])).await {
            Ok(content) => {
                Ok(Some(content.first_text(&[field]).into_owned()).filter(|text| !text.is_empty()))
            }
            Err(failure) if failure.code() == NOT_FOUND => Ok(None),
            Err(failure) => Err(failure),
        }
    }
}
