//! The names of groups and people, which a robot learns only from their messages.

use std::sync::Mutex;

use claw_protocol::{Chat, Event, UserId, adapter::json::Lenient as _};
use hashlink::LruCache;
use serde_json::Value;

use crate::{
    limits::{NAME_CHARS, NAMES},
    lock,
};

/// The names that recent messages gave.
pub(crate) struct Names {
    groups: Cache,
    people: Cache,
}

/// Names by their ids.
struct Cache(Mutex<LruCache<String, String>>);

impl Names {
    pub(crate) fn new() -> Self {
        let cache = || Cache(Mutex::new(LruCache::new(NAMES)));
        Self { groups: cache(), people: cache() }
    }

    /// Remembers the names in the robot message `wire`, of which `event` was made.
    pub(crate) fn remember(&self, event: &Event, wire: &Value) {
        let chat = &event.address.chat;
        if !chat.is_private() {
            self.groups.insert(chat.id.as_str(), &wire["conversationTitle"].text());
        }
        // A mention or a quote may give the opaque id in place of the staff id.
        for id in [event.sender.id.as_str(), &wire["senderId"].text()] {
            self.people.insert(id, &event.sender.name);
        }
    }

    pub(crate) fn of_chat(&self, chat: &Chat) -> Option<String> {
        self.groups.get(chat.id.as_str())
    }

    pub(crate) fn of_person(&self, user: &UserId) -> Option<String> {
        self.people.get(user.as_str())
    }
}

impl Cache {
    fn insert(&self, id: &str, name: &str) {
        if !id.is_empty() && !name.is_empty() {
            lock(&self.0).insert(id.into(), name.chars().take(NAME_CHARS).collect());
        }
    }

    fn get(&self, id: &str) -> Option<String> {
        lock(&self.0).get(id).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_many_names_are_kept_and_only_so_much_of_each() {
        let names = Names::new();
        for id in 0..=NAMES {
            names.people.insert(&id.to_string(), &"名".repeat(NAME_CHARS + 1));
        }
        assert_eq!(names.of_person(&"0".into()), None);
        assert_eq!(names.of_person(&"1".into()), Some("名".repeat(NAME_CHARS)));
    }
}
