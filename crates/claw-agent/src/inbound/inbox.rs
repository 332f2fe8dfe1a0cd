//! The engine as one account's adapter sees it.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_protocol::{
    AccountId, Chat, Event, MessageId, UserId,
    adapter::{Ack, BadInput, Gap, Inbox, LastSeen, Link, Refused},
};
use claw_store::{Batch, Document};
use futures::future::try_join;
use serde_json::{Value, json};

use super::Door;
use crate::{
    clock::earlier,
    dispatch::Dispatch,
    journal::Journal,
    report::Report,
    setup::{AccountState, CurrentSetup},
};

/// A chat that was active within this time has its history fetched after a connect.
const RECENT: Duration = Duration::from_secs(7 * 86_400);
/// The most bytes that an adapter may save.
const MAX_SAVED_BYTES: usize = 256 << 10;
/// The kind of document that holds what an adapter has saved.
const SAVED: &str = "adapter";
/// The kind of document that holds the cursors of an unfinished catch-up.
const GAPS: &str = "gaps";

pub(crate) struct AccountInbox {
    pub(crate) id: AccountId,
    pub(crate) state: Arc<AccountState>,
    pub(crate) setup: Arc<CurrentSetup>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) dispatch: Arc<dyn Dispatch>,
    pub(crate) door: Arc<Door>,
}

impl AccountInbox {
    /// Returns this account's document of one `kind`, or null if there is none.
    async fn read(&self, kind: &str) -> Result<Value, Refused> {
        let key = format!("{kind}:{}", self.id);
        let document = self.journal.read(|store| store.document(&key)).await;
        let document = document.map_err(|_| Refused::Store)?;
        Ok(document.map(|document| document.value).unwrap_or_default())
    }

    /// Replaces this account's document of one `kind`.
    async fn write(&self, kind: &str, value: Value) -> Result<(), Refused> {
        let key = format!("{kind}:{}", self.id);
        let mut batch = Batch::default();
        batch.delete(key.clone());
        batch.put(Document { key, value, version: 0 });
        self.journal.commit(batch).await.map_err(|_| Refused::Store)
    }
}

#[async_trait]
impl Inbox for AccountInbox {
    fn submit(&self, mut event: Event) -> Result<Ack, Refused> {
        // An adapter speaks for its own account and no other.
        event.address.account = self.id.clone();
        self.door.submit(event, self.state.bot())
    }

    fn identify(&self, bot: UserId) {
        self.state.set_bot(bot);
    }

    fn link(&self, link: Link) {
        let link = match link {
            Link::Down(why) => Link::Down(self.setup.mask(&why)),
            link => link,
        };
        if !self.state.set_link(&link) {
            return;
        }
        self.dispatch.status_changed();
        match link {
            Link::Down(why) if why.is_empty() => {
                tracing::debug!(account = %self.id, "not connected")
            }
            Link::Down(why) => tracing::warn!(account = %self.id, "not connected: {why}"),
            _ => tracing::info!(account = %self.id, "connected"),
        }
    }

    fn bad_input(&self, kind: BadInput, detail: &str) {
        tracing::warn!(account = %self.id, kind = kind.as_str(), detail, "input was dropped");
        self.journal.report(Report::BadInput(&self.id, kind));
    }

    async fn saved(&self) -> Result<Value, Refused> {
        self.read(SAVED).await
    }

    async fn save(&self, state: Value) -> Result<(), Refused> {
        if state.to_string().len() > MAX_SAVED_BYTES {
            tracing::error!(account = %self.id, "the adapter has more than {MAX_SAVED_BYTES} bytes to save, and none were");
            return Err(Refused::Store);
        }
        self.write(SAVED, state).await
    }

    async fn gaps(&self) -> Result<Vec<Gap>, Refused> {
        let gaps: Result<Option<Vec<Gap>>, _> = serde_json::from_value(self.read(GAPS).await?);
        let gaps = gaps.unwrap_or_else(|error| {
            let detail = format!("the stored list of chats with missed messages: {error}");
            self.bad_input(BadInput::Malformed, &detail);
            None
        });
        Ok(gaps.unwrap_or_default())
    }

    async fn save_gaps(&self, gaps: Vec<Gap>) -> Result<(), Refused> {
        self.write(GAPS, json!(gaps)).await
    }

    async fn chat_of(&self, message: &MessageId) -> Result<Option<Chat>, Refused> {
        let store = &self.journal.store;
        let found = try_join(store.parts_sent_as(message), store.records_of(message)).await;
        let (parts, records) = found.map_err(|_| Refused::Store)?;
        let sent = parts.iter().map(|part| &part.address);
        let received = records.iter().map(|record| &record.job.event.address);
        let address = sent.chain(received).find(|address| address.account == self.id);
        Ok(address.map(|address| address.chat.clone()))
    }

    async fn recent_chats(&self, limit: usize) -> Result<Vec<LastSeen>, Refused> {
        self.door.flush().await?;
        let since = earlier(self.journal.now(), RECENT);
        let chats = self.journal.read(|store| store.recent_chats(&self.id, since, limit)).await;
        chats.map_err(|_| Refused::Store)
    }
}
