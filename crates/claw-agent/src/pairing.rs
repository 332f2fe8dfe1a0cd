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

/// How long a code is good for.
const LIFETIME: Duration = Duration::from_secs(3600);
/// The most requests that wait on one account. Further strangers get no code until one is approved or expires.
const MAX_REQUESTS: usize = 50;
const WAITING: &str = "pairing:";
const PAIRED: &str = "paired:";

/// Someone who has asked to be let in.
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
    /// When.
    pub asked_at: Timestamp,
}

/// Returns the requests whose codes are still good.
pub async fn requests(store: &dyn Store, now: Timestamp) -> Result<Vec<Request>, StoreError> {
    Ok(list(store, WAITING).await?.into_iter().filter(|request| request.is_good(now)).collect())
}

/// Returns the people who have been let in.
pub async fn paired(store: &dyn Store) -> Result<Vec<Request>, StoreError> {
    list(store, PAIRED).await
}

/// Lets in whoever holds `code`, and returns their request; or `None` if no such code is good.
pub async fn approve(
    store: &dyn Store,
    code: &str,
    now: Timestamp,
) -> Result<Option<Request>, StoreError> {
    let found = requests(store, now)
        .await?
        .into_iter()
        .find(|request| request.code.eq_ignore_ascii_case(code.trim()));
    if let Some(request) = &found {
        let mut batch = Batch::default();
        batch.delete(key(WAITING, &request.account, &request.user));
        batch.put(Document::new(key(PAIRED, &request.account, &request.user), request, 0)?);
        store.commit(batch.into()).await?;
    }
    Ok(found)
}

/// Shuts someone out again, and returns whether they had been let in.
pub async fn revoke(
    store: &dyn Store,
    account: &AccountId,
    user: &UserId,
) -> Result<bool, StoreError> {
    let (key, mut batch) = (key(PAIRED, account, user), Batch::default());
    let was_paired = store.document(&key).await?.is_some();
    batch.delete(key);
    store.commit(batch.into()).await.map(|_| was_paired)
}

/// Returns whether the account's lists, or a pairing, let the event's sender into its chat.
pub(crate) async fn lets_in(
    journal: &Journal,
    policy: &Policy,
    event: &Event,
) -> Result<bool, StoreError> {
    if policy.lists(event) || !applies(policy, event) {
        return Ok(policy.lists(event));
    }
    let key = key(PAIRED, &event.address.account, &event.sender.id);
    Ok(journal.read(|store| store.document(&key)).await?.is_some())
}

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
    let now = outbound.journal.now();
    let prefix = format!("{WAITING}{account}:");
    let mut waiting = Vec::new();
    for document in outbound.journal.read(|store| store.documents(&prefix, u32::MAX)).await? {
        match document.parse::<Request>()? {
            request if request.is_good(now) => waiting.push(request.user),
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
    fn is_good(&self, now: Timestamp) -> bool {
        now < later(self.asked_at, LIFETIME)
    }
}

async fn list(store: &dyn Store, prefix: &str) -> Result<Vec<Request>, StoreError> {
    store.documents(prefix, u32::MAX).await?.iter().map(Document::parse).collect()
}

fn key(prefix: &str, account: &AccountId, user: &UserId) -> String {
    format!("{prefix}{account}:{user}")
}
