//! Chat and message ids, kept stable when a group becomes a supergroup and Telegram gives it a new id.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use claw_protocol::{
    Chat, MessageId,
    adapter::{BadInput, Inbox, Refused},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{api::Error, limits::MAX_MIGRATIONS, wire};

#[derive(Default)]
pub(crate) struct Chats {
    state: Mutex<State>,
    /// Held while saving, so that an older list cannot overwrite a newer one.
    saving: tokio::sync::Mutex<()>,
}

/// A chat as Telegram names it today.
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
    /// How many of them are in the store.
    saved: usize,
    inbox: Option<Arc<dyn Inbox>>,
}

#[derive(Deserialize)]
struct Saved {
    migrations: Vec<(i64, i64)>,
}

impl Chats {
    /// Reads what an earlier run saved, and saves to `inbox` from now on.
    pub(crate) async fn load(&self, inbox: &Arc<dyn Inbox>) -> Result<(), Refused> {
        let migrations = match serde_json::from_value::<Option<Saved>>(inbox.saved().await?) {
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
        let _saving = self.saving.lock().await;
        let (inbox, count, list) = {
            let State { migrations, saved, inbox } = &*self.state();
            if *saved == migrations.len() {
                return Ok(());
            }
            (
                inbox.clone().ok_or(Refused::Closed)?,
                migrations.len(),
                json!({ "migrations": migrations }),
            )
        };
        inbox.save(list).await?;
        self.state().saved = count;
        Ok(())
    }

    /// Returns the chat as the gateway knows it, and what names its messages.
    pub(crate) fn known_as(&self, chat: &wire::Chat, topic: Option<i64>) -> (Chat, Target) {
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
    pub(crate) fn target(&self, chat: &Chat) -> Result<Target, Error> {
        let number = |id: &str| {
            id.parse::<i64>().map_err(|_| Error::invalid(format!("`{id}` is not a Telegram id")))
        };
        let id = number(chat.id.as_str())?;
        let topic = chat.thread.as_ref().map(|topic| number(topic.as_str())).transpose()?;
        let new = self.state().migrations.iter().find(|(old, _)| *old == id).map(|&(_, new)| new);
        Ok(Target {
            chat_id: new.unwrap_or(id),
            // Topic 1 is General, which is reached only by naming none.
            message_thread_id: topic.filter(|&topic| topic != 1),
            has_migrated: new.is_some(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Target {
    /// Names a message. A supergroup counts from 1 again, so a prefix keeps its messages from passing for the group's.
    pub(crate) fn message_id(self, number: i64) -> MessageId {
        if self.has_migrated { format!("s{number}") } else { number.to_string() }.into()
    }

    /// Returns Telegram's number for a message, unless it stayed behind in the old group.
    pub(crate) fn number(self, id: &MessageId) -> Option<i64> {
        id.as_str().strip_prefix(if self.has_migrated { "s" } else { "" })?.parse().ok()
    }
}
