//! Long polling for updates.
//!
//! Polling with an offset makes Telegram discard all earlier updates for good, so the offset moves only past updates
//! that are stored.

use std::{sync::Arc, time::Duration};

use claw_adapter::{Disconnect, Failure, Intake, Reconnect, retry};
use claw_protocol::adapter::{
    BadInput, Inbox, Link,
    json::{Lenient as _, parse},
};
use claw_transport::TransportError;
use serde::{Serialize, de::IgnoredAny};
use serde_json::{json, value::RawValue};
use tokio::sync::mpsc;

use crate::{
    account::Account,
    api::Method,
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
    intake: &'a Intake<'static>,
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
    allowed_updates: [&'static str; 4],
}

/// Polls until it is dropped.
pub(crate) async fn run(account: &Account, inbox: &Arc<dyn Inbox>, intake: &Intake<'static>) {
    let me = identify(account, inbox).await;
    let (presses, press_receiver) = mpsc::channel(MAX_PRESSES);
    let poller = Poller { reader: Reader { account, me }, intake, presses };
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
    let mut reconnect = Reconnect::default();
    while let Err(refused) = account.chats.load(inbox).await {
        reconnect.wait(&**inbox, Disconnect::new(refused.to_string())).await;
    }
    let me: wire::BotUser = loop {
        match account.api.call(Method::GetMe, &json!({})).await {
            Ok(me) => break me,
            Err(error) => reconnect.wait(&**inbox, disconnect(error)).await,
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

/// Says why polling has failed, and what to do.
fn disconnect(error: Failure) -> Disconnect {
    match error {
        Failure::Transport(_) => Disconnect::new(format!(
            "Telegram cannot be reached ({error}); check the network, proxy and api_base"
        )),
        _ => error.into(),
    }
}

impl Poller<'_> {
    async fn run(self) {
        let inbox = self.intake.inbox();
        let mut reconnect = Reconnect::default();
        // The first poll does not wait for updates, so it shows at once whether polling works.
        let mut wait = Duration::ZERO;
        let mut limit = PAGE_SIZE;
        let mut offset = None;
        loop {
            match self.poll(offset, wait, limit).await {
                Ok(page) => {
                    if wait != POLL_WAIT {
                        inbox.link(Link::Up);
                    }
                    wait = POLL_WAIT;
                    limit = PAGE_SIZE;
                    // Telegram has seen the old offset, so it is not kept. After an idle week update ids start again,
                    // and an old offset could discard new updates.
                    offset = self.store(&page).await;
                    if offset.is_none() && !page.is_empty() {
                        // No update had an id, so the same page would come straight back.
                        tokio::time::sleep(reconnect.next_wait(Duration::ZERO)).await;
                    }
                }
                Err(Failure::Transport(TransportError::TooLarge { .. })) if limit > 1 => limit = 1,
                Err(error) => {
                    let has_other_poller =
                        error.code() == "409" && !error.to_string().contains("webhook");
                    wait = if has_other_poller { CONFLICT_WAIT } else { Duration::ZERO };
                    reconnect.wait(inbox, disconnect(error)).await;
                }
            }
        }
    }

    async fn poll(
        &self,
        offset: Option<i64>,
        wait: Duration,
        limit: u8,
    ) -> Result<Vec<Box<RawValue>>, Failure> {
        let allowed_updates = ["message", "edited_message", "message_reaction", "callback_query"];
        let poll = PollParams { offset, limit, timeout: wait.as_secs(), allowed_updates };
        self.reader.account.api.call_within(wait + CALL_TIMEOUT, Method::GetUpdates, &poll).await
    }

    /// Stores a page of updates, and returns the offset past them.
    ///
    /// An unusable update is reported and skipped, since holding it back would block every chat.
    async fn store(&self, page: &[Box<RawValue>]) -> Option<i64> {
        let inbox = self.intake.inbox();
        let mut events = Vec::with_capacity(page.len());
        let mut presses = Vec::new();
        let mut offset = None;
        for json in page {
            let update = parse(json.get().as_bytes()).unwrap_or_default();
            let Some(id) = update["update_id"].integer() else {
                inbox.bad_input(BadInput::Malformed, "an update without an id");
                continue;
            };
            if let Err((kind, detail)) = self.reader.read(id, &update, &mut events) {
                inbox.bad_input(kind, detail);
            }
            presses.extend(update["callback_query"]["id"].as_str().map(str::to_owned));
            offset = Some(id.saturating_add(1));
        }
        retry("the list of upgraded groups could not be stored", || {
            self.reader.account.chats.save()
        })
        .await;
        self.intake.store(events).await;
        if presses.into_iter().any(|press| self.presses.try_send(press).is_err()) {
            tracing::warn!("too many button presses to answer them all");
        }
        offset
    }
}
