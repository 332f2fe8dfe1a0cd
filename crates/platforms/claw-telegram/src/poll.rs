//! Long polling. Asking for an offset discards all below it for good, so it moves only past what is stored.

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
const PAGE: u8 = 100;
/// How long a poll must go undisturbed to show that a rival poller has gone.
const RIVAL_WAIT: Duration = Duration::from_secs(10);

struct Poller<'a> {
    reader: Reader<'a>,
    inbox: &'a dyn Inbox,
    offset: Option<i64>,
    /// Button presses that are stored, and whose spinner is to be stopped.
    presses: mpsc::Sender<String>,
}

#[derive(Serialize)]
struct Poll {
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<i64>,
    limit: u8,
    timeout: u64,
    /// Telegram would otherwise keep the list of whichever program polled last.
    allowed_updates: [&'static str; 3],
}

/// An update on its way into the journal.
struct Pending {
    id: i64,
    acks: Vec<Ack>,
    press: Option<String>,
}

/// Polls until it is dropped.
pub(crate) async fn run(account: &Account, inbox: Arc<dyn Inbox>) {
    let me = introduce(account, &inbox).await;
    let (presses, pressed) = mpsc::channel(MAX_PRESSES);
    let poller = Poller { reader: Reader { account, me }, inbox: &*inbox, offset: None, presses };
    tokio::join!(poller.run(), answer(account, pressed));
}

async fn answer(account: &Account, mut presses: mpsc::Receiver<String>) {
    while let Some(id) = presses.recv().await {
        let arguments = json!({ "callback_query_id": id });
        if let Err(error) =
            account.api.call::<IgnoredAny>(Method::AnswerCallbackQuery, &arguments).await
        {
            tracing::debug!(account = %account.id, %error, "a button's spinner could not be stopped");
        }
    }
}

async fn introduce(account: &Account, inbox: &Arc<dyn Inbox>) -> wire::Me {
    let mut backoff = backoff();
    while let Err(refused) = account.chats.load(inbox).await {
        inbox.link(Link::Down(refused.to_string()));
        sleep(backoff.next_wait()).await;
    }
    let me: wire::Me = loop {
        match account.api.call(Method::GetMe, &json!({})).await {
            Ok(me) => break me,
            Err(error) => rest(&**inbox, &error, &mut backoff).await,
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
async fn rest(inbox: &dyn Inbox, error: &Error, backoff: &mut Backoff) {
    inbox.link(Link::Down(match error {
        Error::Transport(_) => {
            format!("Telegram cannot be reached ({error}); check the network, proxy and api_base")
        }
        _ => error.to_string(),
    }));
    sleep(match error {
        Error::TooFast(wait) => *wait,
        _ => backoff.next_wait(),
    })
    .await;
}

impl Poller<'_> {
    async fn run(mut self) {
        let (mut network, mut journal) = (backoff(), backoff());
        // A poll that is not held shows at once whether polling works.
        let (mut wait, mut limit) = (Duration::ZERO, PAGE);
        loop {
            let page = match self.poll(wait, limit).await {
                Ok(page) => page,
                Err(Error::Transport(TransportError::TooLarge { .. })) if limit > 1 => {
                    limit = 1;
                    continue;
                }
                Err(error) => {
                    let has_rival = matches!(&error, Error::Refused { code: 409, description } if !description.contains("webhook"));
                    wait = if has_rival { RIVAL_WAIT } else { Duration::ZERO };
                    rest(self.inbox, &error, &mut network).await;
                    continue;
                }
            };
            if wait == POLL_WAIT {
                network.reset();
            } else {
                self.inbox.link(Link::Up);
            }
            (wait, limit) = (POLL_WAIT, PAGE);
            // The offset has done its work. After an idle week ids start anew, and it could discard them.
            self.offset = None;
            match self.store(&page).await {
                Ok(()) if page.is_empty() || self.offset.is_some() => journal.reset(),
                // No update had an id, so the same page would come straight back.
                Ok(()) => sleep(journal.next_wait()).await,
                Err(refused) => {
                    tracing::warn!(account = %self.reader.account.id, %refused, "updates stay with Telegram for now");
                    if self.offset.is_some() {
                        journal.reset();
                    }
                    sleep(journal.next_wait()).await;
                }
            }
        }
    }

    async fn poll(&self, wait: Duration, limit: u8) -> Result<Vec<Box<RawValue>>, Error> {
        let allowed_updates = ["message", "message_reaction", "callback_query"];
        let poll = Poll { offset: self.offset, limit, timeout: wait.as_secs(), allowed_updates };
        self.reader.account.api.call_within(wait + CALL_TIMEOUT, Method::GetUpdates, &poll).await
    }

    /// Submits the whole page before it waits, so that one commit can take it all. The offset stops at the first failure.
    async fn store(&mut self, page: &[Box<RawValue>]) -> Result<(), Refused> {
        let mut pending = Vec::with_capacity(page.len());
        let submitted = page.iter().try_for_each(|update| {
            pending.extend(self.submit(update.get())?);
            Ok(())
        });
        self.reader.account.chats.save().await?;
        for Pending { id, acks, press } in pending {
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

    /// An update that cannot be used is reported and passed, since holding it back would block every chat.
    fn submit(&self, json: &str) -> Result<Option<Pending>, Refused> {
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
        Ok(Some(Pending { id, acks, press }))
    }
}
