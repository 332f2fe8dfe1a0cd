//! The names of chats and of people, which a platform is asked for once in a while.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use claw_protocol::{AccountId, Address, Chat, ChatId, Sender, UserId};
use claw_store::{Store, StoreError};
use tokio::time::{Instant, timeout};

use crate::{
    context::TurnContext,
    dispatch::{Call, Dispatch},
    setup::Account,
    sync::lock,
};

/// The most names that are remembered. Past this, all are asked for again.
const MAX_NAMES: usize = 10_000;
/// How long an answer is remembered, and how long a failure is.
const ANSWER_TTL: Duration = Duration::from_secs(3600);
const FAILURE_TTL: Duration = Duration::from_secs(60);
/// How long a turn waits for a name.
const TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Names {
    dispatch: Arc<dyn Dispatch>,
    known: Mutex<HashMap<Key, Known>>,
}

/// A member of a chat, or the chat itself.
type Key = (AccountId, ChatId, Option<UserId>);

#[derive(Clone)]
struct Known {
    name: Option<String>,
    until: Instant,
}

impl Names {
    pub(crate) fn new(dispatch: Arc<dyn Dispatch>) -> Self {
        Self { dispatch, known: Mutex::default() }
    }

    /// Returns the name of the turn's chat, if it is a group and the platform tells.
    pub(crate) async fn of_chat(&self, turn: TurnContext<'_>) -> Option<String> {
        match turn.address().chat.is_private() {
            true => None,
            false => self.look_up(turn, None).await,
        }
    }

    /// Returns the name that `user` has in the turn's chat, if the platform tells.
    pub(crate) async fn of_member(&self, turn: TurnContext<'_>, user: &UserId) -> Option<String> {
        self.look_up(turn, Some(user.clone())).await
    }

    /// Returns `sender` with their name, if it is missing and has been looked up before. This never waits.
    pub(crate) fn with_known_name(&self, address: &Address, sender: &Sender) -> Sender {
        let mut sender = sender.clone();
        if sender.name.is_empty() {
            let key = (address.account.clone(), address.chat.id.clone(), Some(sender.id.clone()));
            sender.name.extend(lock(&self.known).get(&key).and_then(|known| known.name.clone()));
        }
        sender
    }

    /// Returns what to call `person` in `chat`: their name, or their id if nobody knows it.
    pub(crate) async fn shown(&self, account: &Account, chat: &Chat, person: &Sender) -> String {
        if !person.name.is_empty() {
            return person.name.clone();
        }
        let warn = |problem: &str| tracing::warn!(account = %account.id, "{problem}");
        let name = self.fetch(account, chat, Some(person.id.clone()), warn).await;
        name.unwrap_or_else(|| person.id.to_string())
    }

    /// Returns the name of `user`, or else of the chat. Without an `account`, only the store is asked.
    pub(crate) async fn for_operator(
        &self,
        store: &dyn Store,
        account: Option<&Account>,
        address: &Address,
        mut user: Option<UserId>,
    ) -> Result<Option<String>, StoreError> {
        if user.is_none() && address.chat.is_private() {
            let Some(id) = store.last_message(address).await? else { return Ok(None) };
            let Some(job) = store.received(&address.message(id)).await? else { return Ok(None) };
            let sender = &job.event.sender;
            if !sender.name.is_empty() {
                return Ok(Some(sender.name.clone()));
            }
            user = Some(sender.id.clone());
        }
        let Some(account) = account else { return Ok(None) };
        let warn = |problem: &str| tracing::warn!(account = %account.id, "{problem}");
        Ok(self.fetch(account, &address.chat, user, warn).await)
    }

    async fn look_up(&self, turn: TurnContext<'_>, user: Option<UserId>) -> Option<String> {
        self.fetch(turn.account, &turn.address().chat, user, |problem| turn.note(problem)).await
    }

    /// Returns the name of `user`, or else of the chat. `report` is told if the platform fails.
    async fn fetch(
        &self,
        account: &Account,
        chat: &Chat,
        user: Option<UserId>,
        report: impl FnOnce(&str),
    ) -> Option<String> {
        let key = (account.id.clone(), chat.id.clone(), user.clone());
        let old = lock(&self.known).get(&key).cloned();
        if let Some(old) = old.as_ref().filter(|old| Instant::now() < old.until) {
            return old.name.clone();
        }
        let call = self.dispatch.call(account, chat, Call::Name(user));
        let answer = match timeout(TIMEOUT, call).await {
            Ok(result) => result.error.map_or(Ok(result.name), Err),
            Err(_) => Err("the platform did not answer in time".into()),
        };
        let (name, ttl) = match answer {
            Ok(name) => (name.filter(|name| !name.trim().is_empty()), ANSWER_TTL),
            Err(why) => {
                let whose = key.2.as_ref().map_or("the chat", UserId::as_str);
                report(&format!("the name of {whose} could not be fetched: {why}"));
                // The old name keeps the prompt as it was.
                (old.and_then(|old| old.name), FAILURE_TTL)
            }
        };
        let mut known = lock(&self.known);
        if known.len() >= MAX_NAMES {
            known.clear();
        }
        known.insert(key, Known { name: name.clone(), until: Instant::now() + ttl });
        name
    }
}
