//! Finds out an operator's user id on a platform: they are shown a code, and send it to the bot.
//!
//! Sending the code grants nothing. It only records who sent it, so that the operator can put that id into `admins`.

use std::time::Duration;

use claw_protocol::{AccountId, Message, Sender};
use claw_store::{Batch, Document, Job, Store, StoreError};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    clock::later,
    config::Notice,
    outbound::Outbound,
    text::{bare_words, random_code},
};

/// How long a code is valid.
const LIFETIME: Duration = Duration::from_mins(15);
/// What every code starts with, so that no other message costs a look into the store. It is no slash, since Slack keeps
/// those for its own commands.
const PREFIX: &str = "claw-";

/// An account's code.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct AdminCode {
    /// What to send to the bot.
    pub code: String,
    /// When it stops counting.
    pub expires_at: Timestamp,
    /// The first person who has sent it.
    pub sent_by: Option<Sender>,
}

/// Makes a code for `account`, in place of any earlier one.
///
/// # Errors
///
/// Fails if the store cannot be written.
pub async fn issue(
    store: &dyn Store,
    account: &AccountId,
    now: Timestamp,
) -> Result<AdminCode, StoreError> {
    let code = format!("{PREFIX}{}-{}", random_code(), random_code());
    let issued = AdminCode { code, expires_at: later(now, LIFETIME), sent_by: None };
    let mut batch = Batch::default();
    batch.delete(key(account));
    batch.put(Document::new(key(account), &issued, 0)?);
    store.commit(batch.into()).await?;
    Ok(issued)
}

/// Returns the code of `account`, unless it has none that is valid.
///
/// # Errors
///
/// Fails if the store cannot be read.
pub async fn current(
    store: &dyn Store,
    account: &AccountId,
    now: Timestamp,
) -> Result<Option<AdminCode>, StoreError> {
    let Some(document) = store.document(&key(account)).await? else { return Ok(None) };
    Ok(Some(document.parse::<AdminCode>()?).filter(|code| now < code.expires_at))
}

/// If `message` is the account's unused code, this records its sender, tells them so, and returns true.
pub(crate) async fn redeem(
    outbound: &Outbound,
    job: &Job,
    message: &Message,
    batch: &mut Batch,
) -> Result<bool, StoreError> {
    let words = bare_words(message, |_| true).unwrap_or_default();
    let words = words.trim();
    if !words.get(..PREFIX.len()).is_some_and(|start| start.eq_ignore_ascii_case(PREFIX)) {
        return Ok(false);
    }
    let key = key(&job.event.address.account);
    let Some(document) = outbound.journal.read(|store| store.document(&key)).await? else {
        return Ok(false);
    };
    let mut issued: AdminCode = document.parse()?;
    let is_open = issued.sent_by.is_none() && outbound.journal.now() < issued.expires_at;
    if !is_open || !issued.code.eq_ignore_ascii_case(words) {
        return Ok(false);
    }
    issued.sent_by = Some(job.event.sender.clone());
    batch.put(Document::new(document.key, &issued, document.version)?);
    outbound.notify(job, &outbound.setup.say(Notice::AdminCodeReceived), batch);
    Ok(true)
}

fn key(account: &AccountId) -> String {
    format!("admin_code:{account}")
}
