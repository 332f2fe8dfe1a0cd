//! Keeps chat and message ids stable when a group becomes a supergroup.
//!
//! Telegram gives the supergroup a new id, and calls that a migration. The gateway goes on using the old id.

use std::sync::{Arc, Mutex, MutexGuard};

use claw_adapter::Failure;
use claw_protocol::{
    Chat, MessageId,
    adapter::{BadInput, Inbox, Refused},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{limits::MAX_MIGRATIONS, wire};

#[derive(Default)]
pub(crate) struct Chats {
    state: Mutex<State>,
    /// Held while saving, so that an older list cannot overwrite a newer one.
    save_lock: tokio::sync::Mutex<()>,
}

/// A chat under its current Telegram id, as the parameters of a call.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Target {
    pub chat_id: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_thread_id: Option<i64>,
    #[serde(skip)]
    has_migrated: bool,
}

#[derive(Default)]
struct State {
    /// Pairs of a group and the supergroup that it became.
    migrations: Vec<(i64, i64)>,
    /// How many of the migrations are in the store.
    saved: usize,
    inbox: Option<Arc<dyn Inbox>>,
}

#[derive(Deserialize)]
struct SavedState {
    migrations: Vec<(i64, i64)>,
}

impl Chats {
    /// Reads what an earlier run saved, and saves to `inbox` from now on.
    pub(crate) async fn load(&self, inbox: &Arc<dyn Inbox>) -> Result<(), Refused> {
        let migrations = match serde_json::from_value::<Option<SavedState>>(inbox.saved().await?) {
            Ok(saved) => saved.map(|saved| saved.migrations).unwrap_or_default(),
            Err(error) => {
                inbox.bad_input(
                    BadInput::Malformed,
                    &format!("the saved list of upgraded groups: {error}"),
                );
                Vec::new()
            }
        };
        *self.state() =
            State { saved: migrations.len(), migrations, inbox: Some(Arc::clone(inbox)) };
        Ok(())
    }

    /// Notes that `group` has become `supergroup`, which may be known already.
    pub(crate) fn migrate(&self, group: i64, supergroup: i64) {
        let mut state = self.state();
        if state.migrations.iter().any(|&(old, _)| old == group) {
            return;
        }
        if state.migrations.len() < MAX_MIGRATIONS {
            tracing::info!(
                group,
                supergroup,
                "a group became a supergroup, and keeps its old id here"
            );
            state.migrations.push((group, supergroup));
        } else {
            tracing::warn!(
                group,
                supergroup,
                "too many groups were upgraded; this one goes by its new id"
            );
        }
    }

    /// Stores the migrations that are not yet stored.
    pub(crate) async fn save(&self) -> Result<(), Refused> {
        let _save_guard = self.save_lock.lock().await;
        let (inbox, migrations) = {
            let state = self.state();
            if state.saved == state.migrations.len() {
                return Ok(());
            }
            (state.inbox.clone().ok_or(Refused::Closed)?, state.migrations.clone())
        };
        inbox.save(json!({ "migrations": migrations })).await?;
        self.state().saved = migrations.len();
        Ok(())
    }

    /// Returns the chat under the id that the gateway knows, and the [`Target`] that gives its messages their ids.
    pub(crate) fn resolve(&self, chat: &wire::Chat, topic: Option<i64>) -> (Chat, Target) {
        let old =
            self.state().migrations.iter().find(|(_, new)| *new == chat.id).map(|&(old, _)| old);
        let id = old.unwrap_or(chat.id).to_string();
        let mut known = match chat.kind {
            wire::ChatKind::Private => Chat::private(id),
            wire::ChatKind::Other => Chat::group(id),
        };
        known.thread = topic.map(|topic| topic.to_string().into());
        (known, Target { chat_id: chat.id, message_thread_id: topic, has_migrated: old.is_some() })
    }

    /// Returns where calls about `chat` go.
    pub(crate) fn target(&self, chat: &Chat) -> Result<Target, Failure> {
        let number = |id: &str| {
            id.parse::<i64>().map_err(|_| Failure::refused(format!("`{id}` is not a Telegram id")))
        };
        let id = number(chat.id.as_str())?;
        let topic = chat.thread.as_ref().map(|topic| number(topic.as_str())).transpose()?;
        let new = self.state().migrations.iter().find(|(old, _)| *old == id).map(|&(_, new)| new);
        Ok(Target {
            chat_id: new.unwrap_or(id),
            // Topic 1 is General, which can be reached only by leaving the topic out.
            message_thread_id: topic.filter(|&topic| topic != 1),
            has_migrated: new.is_some(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        claw_adapter::lock(&self.state)
    }
}

impl Target {
    /// Returns the gateway's id for Telegram's message `number`. A supergroup numbers its messages from 1 again, so a
    /// prefix keeps them apart from those of the old group.
    pub(crate) fn message_id(self, number: i64) -> MessageId {
        let prefix = if self.has_migrated { "s" } else { "" };
        format!("{prefix}{number}").into()
    }

    /// Returns Telegram's number for a message, or `None` if the message belongs to the group from before its
    /// migration.
    pub(crate) fn number(self, id: &MessageId) -> Option<i64> {
        let prefix = if self.has_migrated { "s" } else { "" };
        id.as_str().strip_prefix(prefix)?.parse().ok()
    }
}
