//! Edits and deletions by people.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{GUILD, PRIVATE, StandIn};

impl StandIn {
    /// Changes the text of `message` as its author would, and returns the message as it now is.
    pub fn edit(&self, message: &Value, text: &str) -> Value {
        let mut edited = message.clone();
        edited["content"] = text.into();
        edited["edited_timestamp"] = json!(Timestamp::now());
        self.state.change(|state| {
            if let Some(stored) =
                state.messages.iter_mut().find(|stored| stored["id"] == message["id"])
            {
                *stored = edited.clone();
            }
        });
        self.dispatch("MESSAGE_UPDATE", &with_guild(edited.clone()));
        edited
    }

    /// Deletes messages of `channel`. Several go as one bulk deletion.
    pub fn delete(&self, channel: &str, ids: &[&str]) {
        self.state.change(|state| {
            state.messages.retain(|message| ids.iter().all(|id| message["id"] != *id))
        });
        let (name, event) = match ids {
            [id] => ("MESSAGE_DELETE", json!({ "id": id, "channel_id": channel })),
            _ => ("MESSAGE_DELETE_BULK", json!({ "ids": ids, "channel_id": channel })),
        };
        self.dispatch(name, &with_guild(event));
    }
}

pub(super) fn with_guild(mut event: Value) -> Value {
    if event["channel_id"] != PRIVATE {
        event["guild_id"] = GUILD.into();
    }
    event
}
