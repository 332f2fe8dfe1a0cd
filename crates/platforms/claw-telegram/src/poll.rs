//! Long polling for updates.
//!
//! Polling with an offset makes Telegram discard all earlier updates for good, so the offset moves only past updates
//! that are stored.

use std::{sync::Arc, time::Duration};

use claw_protocol::adapter::{
    Ack, BadInput, Inbox, Link, Refused,
    json::{Lenient as _, parse},
};
use claw_transport::{Backoff, TransportError};
use serde::{Serialize, de::IgnoredAny};
use serde_json::{json, value::RawValue};
use tokio::{sync::mpsc, time::sleep};

use crate::{
    account::Account,
    api::{Error, Method},
    limits::{CALL_TIMEOUT, MAX_PRESSES, POLL_WAIT},
    update::Reader,
    wire,
};

/// The most updates that Telegram gives at once.
const PAGE_SIZE: u8 = 100;
/// How long a poll must last without a conflict to show that another program has stopped polling for this bot.
const CONFLICT_WAIT: Duration = Duration::from_secs(10);

struct Poller<'a> {
    reader: Reader<'a>,
    inbox: &'a dyn Inbox,
    offset: Option<i64>,
    /// Button presses that are stored, and whose spinner is to be stopped.
    presses: mpsc::Sender<String>,
}

#[derive(Serialize)]
struct PollParams {
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<i64>,
    limit: u8,
    timeout: u64,
    /// Telegram would otherwise keep the list of whichever program polled last.
    allowed_updates: [&'static str; 3],
}

/// An update whose events are submitted, but may not be stored yet.
struct PendingUpdate {
    id: i64,
    acks: Vec<Ack>,
    press: Option<String>,
}

/// Polls until it is dropped.
pub(crate) async fn run(account: &Account, inbox: Arc<dyn Inbox>) {
    let me = identify(account, &inbox).await;
    let (presses, press_receiver) = mpsc::channel(MAX_PRESSES);
    let poller = Poller { reader: Reader { account, me }, inbox: &*inbox, offset: None, presses };
    tokio::join!(poller.run(), answer_presses(account, press_receiver));
}

/// Answers each button press, which stops the spinner on the button.
async fn answer_presses(account: &Account, mut presses: mpsc::Receiver<String>) {
    while let Some(id) = presses.recv().await {
        let arguments = json!({ "callback_query_id": id });
        if let Err(error) =
            account.api.call::<IgnoredAny>(Method::AnswerCallbackQuery, &arguments).await
        {
            tracing::debug!(account = %account.id, %error, "a button's spinner could not be stopped");
        }
    }
}

/// Loads the saved migrations and fetches the bot's identity. It retries until both succeed.
async fn identify(account: &Account, inbox: &Arc<dyn Inbox>) -> wire::BotUser {
    let mut backoff = backoff();
    while let Err(refused) = account.chats.load(inbox).await {
        inbox.link(Link::Down(refused.to_string()));
        sleep(backoff.next_wait()).await;
    }
    let me: wire::BotUser = loop {
        match account.api.call(Method::GetMe, &json!({})).await {
            Ok(me) => break me,
            Err(error) => report_and_wait(&**inbox, &error, &mut backoff).await,
        }
    };
    inbox.identify(me.id.to_string().into());
    if !me.can_read_all_group_messages {
        tracing::warn!(
            account = %account.id,
            "privacy mode is on, so in groups the bot hears only commands and replies; make it an administrator, \
             or turn privacy off in BotFather and add it to the group again"
        );
    }
    me
}

fn backoff() -> Backoff {
    Backoff::new(Duration::from_millis(250), Duration::from_secs(30))
}

/// Reports a failed call, and waits until the next is due.
async fn report_and_wait(inbox: &dyn Inbox, error: &Error, backoff: &mut Backoff) {
    let reason = match error {
        Error::Transport(_) => {
            format!("Telegram cannot be reached ({error}); check the network, proxy and api_base")
        }
        _ => error.to_string(),
    };
    inbox.link(Link::Down(reason));
    let wait = match error {
        Error::RateLimited(wait) => *wait,
        _ => backoff.next_wait(),
    };
    sleep(wait).await;
}

impl Poller<'_> {
    async fn run(mut self) {
        let mut network_backoff = backoff();
        let mut store_backoff = backoff();
        // The first poll does not wait for updates, so it shows at once whether polling works.
        let mut wait = Duration::ZERO;
        let mut limit = PAGE_SIZE;
        loop {
            let page = match self.poll(wait, limit).await {
                Ok(page) => page,
                Err(Error::Transport(TransportError::TooLarge { .. })) if limit > 1 => {
                    limit = 1;
                    continue;
                }
                Err(error) => {
                    let has_other_poller = match &error {
                        Error::Refused { code: 409, description } => {
                            !description.contains("webhook")
                        }
                        _ => false,
                    };
                    wait = if has_other_poller { CONFLICT_WAIT } else { Duration::ZERO };
                    report_and_wait(self.inbox, &error, &mut network_backoff).await;
                    continue;
                }
            };
            if wait == POLL_WAIT {
                network_backoff.reset();
            } else {
                self.inbox.link(Link::Up);
            }
            wait = POLL_WAIT;
            limit = PAGE_SIZE;
            // Telegram has seen the offset, so drop it. After an idle week update ids start again, and an old offset
            // could discard new updates.
            self.offset = None;
            match self.store(&page).await {
                Ok(()) if page.is_empty() || self.offset.is_some() => store_backoff.reset(),
                // No update had an id, so the same page would come straight back.
                Ok(()) => sleep(store_backoff.next_wait()).await,
                Err(refused) => {
                    tracing::warn!(account = %self.reader.account.id, %refused, "updates stay with Telegram for now");
                    if self.offset.is_some() {
                        store_backoff.reset();
                    }
                    sleep(store_backoff.next_wait()).await;
                }
            }
        }
    }

    async fn poll(&self, wait: Duration, limit: u8) -> Result<Vec<Box<RawValue>>, Error> {
        let allowed_updates = ["message", "message_reaction", "callback_query"];
        let poll =
            PollParams { offset: self.offset, limit, timeout: wait.as_secs(), allowed_updates };
        self.reader.account.api.call_within(wait + CALL_TIMEOUT, Method::GetUpdates, &poll).await
    }

    /// Stores a page of updates, and moves the offset past each one up to the first failure.
    ///
    /// It submits the whole page before it waits, so that one commit can take it all.
    async fn store(&mut self, page: &[Box<RawValue>]) -> Result<(), Refused> {
        let mut pending = Vec::with_capacity(page.len());
        let submitted = page.iter().try_for_each(|update| {
            pending.extend(self.submit(update.get())?);
            Ok(())
        });
        self.reader.account.chats.save().await?;
        for PendingUpdate { id, acks, press } in pending {
            for ack in acks {
                ack.await?;
            }
            self.offset = Some(id.saturating_add(1));
            if press.is_some_and(|press| self.presses.try_send(press).is_err()) {
                tracing::warn!(account = %self.reader.account.id, "too many button presses to answer them all");
            }
        }
        submitted
    }

    /// Submits the events of one update. An unusable update is reported and skipped, since holding it back would block
    /// every chat.
    fn submit(&self, json: &str) -> Result<Option<PendingUpdate>, Refused> {
        let update = parse(json.as_bytes()).unwrap_or_default();
        let Some(id) = update["update_id"].integer() else {
            self.inbox.bad_input(BadInput::Malformed, "an update without an id");
            return Ok(None);
        };
        let press = update["callback_query"]["id"].as_str().map(str::to_owned);
        let mut events = Vec::with_capacity(1);
        if let Err((kind, detail)) = self.reader.read(id, &update, &mut events) {
            self.inbox.bad_input(kind, detail);
        }
        let acks =
            events.into_iter().map(|event| self.inbox.submit(event)).collect::<Result<_, _>>()?;
        Ok(Some(PendingUpdate { id, acks, press }))
    }
}
