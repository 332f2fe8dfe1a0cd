//! The roles that messages mention.
//!
//! Discord gives a bot a role with the bot's own name, and typing that name often completes to the role.

use std::sync::Mutex;

use claw_adapter::Failure;
use claw_protocol::adapter::json::Lenient as _;
use claw_transport::http::Method;
use hashlink::LruCache;
use serde_json::Value;

use crate::{
    api::{Api, Call},
    limits::MAX_CACHED,
    lock,
    wire::Id,
};

#[derive(Clone)]
pub(crate) struct Role {
    pub id: Id,
    pub name: String,
    /// The bot that Discord made this role for. Nobody else can have it.
    pub bot: Option<Id>,
}

/// A cache of roles by their ids.
pub(crate) struct Roles(Mutex<LruCache<Id, Role>>);

impl Roles {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(LruCache::new(MAX_CACHED)))
    }

    /// Remembers a role, or a list of them.
    pub(crate) fn remember(&self, roles: &Value) {
        for role in roles.items() {
            if let Some(id) = Id::read(&role["id"]) {
                let bot = Id::read(&role["tags"]["bot_id"]);
                lock(&self.0).insert(id, Role { id, name: role["name"].text().into(), bot });
            }
        }
    }

    /// Returns the name of a role that is in the cache.
    pub(crate) fn name(&self, role: Id) -> Option<String> {
        lock(&self.0).get(&role).map(|role| role.name.clone())
    }

    /// Returns the roles that `message` mentions, leaving out any that are not in the cache.
    pub(crate) fn mentioned(&self, message: &Value) -> Vec<Role> {
        mentioned_ids(message).filter_map(|id| lock(&self.0).get(&id).cloned()).collect()
    }

    /// Asks for the server's roles if `message` mentions an unknown one, as happens when a restart resumes a session.
    pub(crate) async fn fetch_unknown(
        &self,
        api: &Api,
        channel: Id,
        message: &Value,
    ) -> Result<(), Failure> {
        if mentioned_ids(message).all(|id| lock(&self.0).contains_key(&id)) {
            return Ok(());
        }
        // A message from history does not name its server.
        let mut guild = Id::read(&message["guild_id"]);
        if guild.is_none() {
            let channel: Value =
                api.call(Call::channel(Method::GET, "channel", channel, "")).await?;
            guild = Id::read(&channel["guild_id"]);
        }
        if let Some(guild) = guild {
            let call = Call::new(Method::GET, "roles", format!("/guilds/{guild}/roles"));
            self.remember(&api.call(call.limited_by(guild)).await?);
        }
        Ok(())
    }
}

fn mentioned_ids(message: &Value) -> impl Iterator<Item = Id> {
    message["mention_roles"].items().iter().filter_map(Id::read)
}
