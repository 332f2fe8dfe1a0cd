//! The bots of one gateway, so that each can tell the others from people.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use crate::lock;

#[derive(Default)]
pub(crate) struct BotRegistry(Mutex<Vec<Weak<Bot>>>);

pub(crate) struct Bot {
    pub app_id: String,
    pub profile: OnceLock<Profile>,
}

/// A bot as its own app sees it. Other apps may know it by another open id.
pub(crate) struct Profile {
    pub open_id: String,
    pub name: String,
}

impl BotRegistry {
    /// Adds a bot, which stays registered until it is dropped.
    pub(crate) fn register(&self, app_id: &str) -> Arc<Bot> {
        let bot = Arc::new(Bot { app_id: app_id.into(), profile: OnceLock::new() });
        let mut members = lock(&self.0);
        members.retain(|member| member.strong_count() > 0);
        members.push(Arc::downgrade(&bot));
        bot
    }

    pub(crate) fn find(&self, predicate: impl Fn(&Bot) -> bool) -> Option<Arc<Bot>> {
        lock(&self.0).iter().filter_map(Weak::upgrade).find(|bot| predicate(bot))
    }
}

impl Bot {
    /// Returns whether `id` is the bot's app id or its open id.
    pub(crate) fn has_id(&self, id: &str) -> bool {
        self.app_id == id || self.open_id() == Some(id)
    }

    pub(crate) fn open_id(&self) -> Option<&str> {
        self.profile.get().map(|profile| profile.open_id.as_str())
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.profile.get().map(|profile| profile.name.as_str())
    }
}
