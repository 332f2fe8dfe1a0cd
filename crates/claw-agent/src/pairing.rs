//! `dm_policy: pairing`: a stranger is given a code, and is answered once the operator has approved it.

use std::time::Duration;

use claw_protocol::{AccountId, Event, UserId};
use claw_store::{Batch, Document, Job, Store, StoreError};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    clock::later,
    config::{DmPolicy, Notice, Policy},
    journal::Journal,
    outbound::Outbound,
    text::random_code,
};

/// How long a code is valid.
const LIFETIME: Duration = Duration::from_secs(3600);
/// The most requests that wait on one account. Further strangers get no code until one is approved or expires.
const MAX_REQUESTS: usize = 50;
/// The prefix of the documents for requests that wait for approval.
const WAITING: &str = "pairing:";
/// The prefix of the documents for approved requests.
const PAIRED: &str = "paired:";
/// The prefix of the documents for requests that were rejected, and pairings that were ended for good.
const BLOCKED: &str = "blocked:";

/// A stranger's request to talk to a bot in private.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Request {
    /// The bot that they wrote to.
    pub account: AccountId,
    /// Who they are.
    pub user: UserId,
    /// What they call themselves.
    pub name: String,
    /// The code that they were given.
    pub code: String,
    /// When they asked.
    pub asked_at: Timestamp,
}

/// Returns the waiting requests whose codes have not expired.
///
/// # Errors
///
/// Fails if the store cannot be read.
pub async fn requests(store: &dyn Store, now: Timestamp) -> Result<Vec<Request>, StoreError> {
    let mut requests = list(store, WAITING).await?;
    requests.retain(|request| request.is_valid(now));
    Ok(requests)
}

/// Returns the requests that have been approved.
///
/// # Errors
///
/// Fails if the store cannot be read.
pub async fn paired(store: &dyn Store) -> Result<Vec<Request>, StoreError> {
    list(store, PAIRED).await
}

/// Approves the request that has `code`, and returns it. Returns `None` if the code is unknown or has expired.
///
/// # Errors
///
/// Fails if the store cannot be read or written. It is a [`StoreError::Conflict`] if the user was approved meanwhile.
pub async fn approve(
    store: &dyn Store,
    code: &str,
    now: Timestamp,
) -> Result<Option<Request>, StoreError> {
    let waiting = requests(store, now).await?;
    let found = waiting.into_iter().find(|request| request.code.eq_ignore_ascii_case(code.trim()));
    if let Some(request) = &found {
        let mut batch = Batch::default();
        batch.delete(key(WAITING, &request.account, &request.user));
        batch.put(Document::new(key(PAIRED, &request.account, &request.user), request, 0)?);
        store.commit(batch.into()).await?;
    }
    Ok(found)
}

/// Withdraws a user's approval, and returns whether they had one. Their next message gets a new code.
///
/// # Errors
///
/// Fails if the store cannot be read or written.
pub async fn revoke(
    store: &dyn Store,
    account: &AccountId,
    user: &UserId,
) -> Result<bool, StoreError> {
    remove(store, key(PAIRED, account, user)).await
}

/// Ends a user's pairing or rejects their request, and gives them no new code. Returns whether they had either.
///
/// # Errors
///
/// Fails if the store cannot be read or written.
pub async fn block(
    store: &dyn Store,
    account: &AccountId,
    user: &UserId,
) -> Result<bool, StoreError> {
    for prefix in [PAIRED, WAITING] {
        let Some(document) = store.document(&key(prefix, account, user)).await? else { continue };
        let blocked = key(BLOCKED, account, user);
        let mut batch = Batch::default();
        batch.delete(blocked.clone());
        batch.put(Document::new(blocked, &document.value, 0)?);
        batch.delete(document.key);
        store.commit(batch.into()).await?;
        return Ok(true);
    }
    Ok(false)
}

/// Lets a user who is [blocked](block) ask again, and returns whether they were.
///
/// # Errors
///
/// Fails if the store cannot be read or written.
pub async fn unblock(
    store: &dyn Store,
    account: &AccountId,
    user: &UserId,
) -> Result<bool, StoreError> {
    remove(store, key(BLOCKED, account, user)).await
}

/// Returns the last request of each user who is [blocked](block).
///
/// # Errors
///
/// Fails if the store cannot be read.
pub async fn blocked(store: &dyn Store) -> Result<Vec<Request>, StoreError> {
    list(store, BLOCKED).await
}

/// Returns whether the account's lists, or a pairing, let the event's sender into its chat.
pub(crate) async fn lets_in(
    journal: &Journal,
    policy: &Policy,
    event: &Event,
) -> Result<bool, StoreError> {
    if policy.lists(event) {
        return Ok(true);
    }
    if !applies(policy, event) {
        return Ok(false);
    }
    let key = key(PAIRED, &event.address.account, &event.sender.id);
    Ok(journal.read(|store| store.document(&key)).await?.is_some())
}

/// Returns whether the event is in a private chat of an account that uses pairing.
pub(crate) fn applies(policy: &Policy, event: &Event) -> bool {
    policy.dm_policy == DmPolicy::Pairing && event.address.chat.is_private()
}

/// Gives the sender of `job` a code unless they have one, and returns the reason for which the job is ignored.
pub(crate) async fn invite(
    outbound: &Outbound,
    job: &Job,
    batch: &mut Batch,
) -> Result<&'static str, StoreError> {
    let account = &job.event.address.account;
    let sender = &job.event.sender;
    let blocked = key(BLOCKED, account, &sender.id);
    if outbound.journal.read(|store| store.document(&blocked)).await?.is_some() {
        return Ok("blocked");
    }
    let now = outbound.journal.now();
    let prefix = format!("{WAITING}{account}:");
    let mut waiting = Vec::new();
    for document in outbound.journal.read(|store| store.documents(&prefix, u32::MAX)).await? {
        match document.parse::<Request>()? {
            request if request.is_valid(now) => waiting.push(request.user),
            _ => batch.delete(document.key),
        }
    }
    if waiting.contains(&sender.id) {
        return Ok("not_paired");
    }
    if waiting.len() >= MAX_REQUESTS {
        tracing::warn!(%account, "{MAX_REQUESTS} pairing requests are waiting, so a stranger was given no code");
        return Ok("pairing_full");
    }
    let code = [random_code(), random_code()].concat().to_uppercase();
    let name = sender.name.chars().take(80).collect();
    tracing::info!(%account, user = %sender.id, "someone asks to be let in; see `claw pair`");
    outbound.notify(job, &outbound.setup.say(Notice::PairingCode(&code)), batch);
    let request =
        Request { account: account.clone(), user: sender.id.clone(), name, code, asked_at: now };
    batch.put(Document::new(key(WAITING, account, &sender.id), &request, 0)?);
    Ok("not_paired")
}

impl Request {
    fn is_valid(&self, now: Timestamp) -> bool {
        now < later(self.asked_at, LIFETIME)
    }
}

async fn list(store: &dyn Store, prefix: &str) -> Result<Vec<Request>, StoreError> {
    store.documents(prefix, u32::MAX).await?.iter().map(Document::parse).collect()
}

/// Deletes a document, and returns whether it was there.
async fn remove(store: &dyn Store, key: String) -> Result<bool, StoreError> {
    let was_there = store.document(&key).await?.is_some();
    let mut batch = Batch::default();
    batch.delete(key);
    store.commit(batch.into()).await?;
    Ok(was_there)
}

fn key(prefix: &str, account: &AccountId, user: &UserId) -> String {
    format!("{prefix}{account}:{user}")
}
