//! Where an account has got to in its platform's stream of events.

use claw_protocol::adapter::Inbox;
use serde_json::{Value, json};

use crate::retry;

/// A place in a stream, which is stored for the next start.
///
/// Save it only after the events before it are stored. A crash between the two then repeats those events, which the
/// engine drops, and loses none.
pub struct Cursor<'a> {
    inbox: &'a dyn Inbox,
    owner: String,
    place: Value,
}

impl<'a> Cursor<'a> {
    /// Reads the stored place, waiting while the store is down.
    ///
    /// `owner` names the bot, and holds no secret. A place that was saved for another bot counts as none.
    pub async fn load(inbox: &'a dyn Inbox, owner: String) -> Self {
        let mut saved = retry("the stored cursor could not be read", || inbox.saved()).await;
        let place = if saved["owner"] == *owner { saved["place"].take() } else { Value::Null };
        Self { inbox, owner, place }
    }

    /// Returns the place, or null at the very first start.
    pub fn place(&self) -> &Value {
        &self.place
    }

    /// Stores `place` unless it is the one that is stored, waiting while the store is down.
    pub async fn save(&mut self, place: Value) {
        if place != self.place {
            let saved = json!({ "owner": self.owner, "place": place });
            retry("the cursor could not be stored", || self.inbox.save(saved.clone())).await;
            self.place = place;
        }
    }
}
