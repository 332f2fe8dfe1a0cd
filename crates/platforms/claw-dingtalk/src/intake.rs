//! Frames: what each means, and acknowledging a message once it is stored.

use std::time::Duration;

use claw_protocol::{
    Event,
    adapter::{
        BadInput, Inbox, Refused,
        json::{Lenient as _, parse},
    },
};
use claw_transport::ws::Sender;
use futures::{StreamExt as _, stream::FuturesUnordered};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::{account::Account, content, limits::WAITING_MESSAGES, message::RobotMessage};

/// The topic of robot messages.
pub(crate) const MESSAGES: &str = "/v1.0/im/bot/messages/get";
const NO_RESPONSE: &str = r#"{"response":null}"#;
const RETRY_FULL: Duration = Duration::from_millis(50);

/// Takes the frames of all of an account's connections.
pub(crate) struct Intake<'a> {
    pub account: &'a Account,
    pub inbox: &'a dyn Inbox,
    queue: mpsc::Sender<Box<(Event, Receipt)>>,
}

/// Messages on their way to the journal. It outlives connections, since DingTalk may never send a message again.
pub(crate) struct Backlog<'a> {
    account: &'a Account,
    inbox: &'a dyn Inbox,
    queue: mpsc::Receiver<Box<(Event, Receipt)>>,
    /// The message that the journal had no room for.
    first: Option<Box<(Event, Receipt)>>,
}

/// What a connection's reader is to do.
pub(crate) enum Next {
    Read,
    /// Let the backlog, which shares the reader's task, catch up.
    Yield,
    Redial,
}

struct Receipt {
    socket: Sender,
    frame: String,
}

pub(crate) fn new<'a>(account: &'a Account, inbox: &'a dyn Inbox) -> (Intake<'a>, Backlog<'a>) {
    let (sender, queue) = mpsc::channel(WAITING_MESSAGES);
    (Intake { account, inbox, queue: sender }, Backlog { account, inbox, queue, first: None })
}

impl Intake<'_> {
    pub(crate) fn take(&self, frame: &[u8], socket: &Sender) -> Next {
        let Some(frame) = parse(frame).filter(Value::is_object) else {
            self.inbox.bad_input(BadInput::Malformed, "a frame is not a Stream frame");
            return Next::Read;
        };
        let headers = &frame["headers"];
        let receipt = Receipt { socket: socket.clone(), frame: headers["messageId"].text().into() };
        match (&*frame["type"].text(), &*headers["topic"].text()) {
            (_, MESSAGES) => self.message(&content::decoded(&frame["data"]), receipt),
            ("SYSTEM", "ping") => receipt.send(200, &frame["data"].text()),
            ("SYSTEM", "disconnect") => return Next::Redial,
            ("SYSTEM", _) => {}
            (kind, topic) => {
                self.inbox
                    .bad_input(BadInput::Unknown, &format!("a {kind:.20} frame on {topic:.80}"));
                receipt.send(404, NO_RESPONSE);
            }
        }
        if self.queue.capacity() < WAITING_MESSAGES / 2 { Next::Yield } else { Next::Read }
    }

    fn message(&self, data: &Value, receipt: Receipt) {
        let account = self.account;
        let Some((event, webhook)) = RobotMessage(data).read(&account.id, &account.bot) else {
            self.inbox
                .bad_input(BadInput::Malformed, "a robot message lacks its id, chat or sender");
            return receipt.send(500, NO_RESPONSE);
        };
        if let Some((url, expires)) = webhook
            && !account.webhooks.keep(&event.address.chat, url.expose(), expires)
        {
            self.inbox.bad_input(BadInput::Malformed, "a session webhook is neither at DingTalk nor at api_base or oapi_base, and is not used");
        }
        if self.queue.try_send(Box::new((event, receipt))).is_err() {
            unstored(account, Refused::Full);
        }
    }
}

impl Backlog<'_> {
    /// Submits messages in order, and acknowledges each when it is stored.
    pub(crate) async fn store(&mut self) {
        let (account, mut storing) = (self.account, FuturesUnordered::new());
        loop {
            tokio::select! {
                Some(()) = storing.next() => continue,
                () = async { tokio::time::sleep(RETRY_FULL).await }, if self.first.is_some() => {}
                next = self.queue.recv(), if self.first.is_none() => self.first = next,
            }
            let Some(first) = self.first.take() else { return };
            match self.inbox.submit(first.0.clone()) {
                Ok(ack) => storing.push(async move {
                    match ack.await {
                        Ok(()) => first.1.send(200, NO_RESPONSE),
                        Err(why) => unstored(account, why),
                    }
                }),
                Err(Refused::Full) => self.first = Some(first),
                Err(why) => unstored(account, why),
            }
        }
    }

    /// Gives what still waits a last try.
    pub(crate) fn finish(mut self) {
        while let Some(next) = self.first.take().or_else(|| self.queue.try_recv().ok()) {
            if let Err(why) = self.inbox.submit(next.0) {
                unstored(self.account, why);
            }
        }
    }
}

impl Receipt {
    fn send(&self, code: u16, data: &str) {
        let message = if code == 200 { "OK" } else { "not handled" };
        let headers = json!({ "messageId": self.frame, "contentType": "application/json" });
        // A lost acknowledgement costs at most a redelivery, which the journal drops.
        _ = self.socket.text(
            json!({ "code": code, "message": message, "headers": headers, "data": data })
                .to_string(),
        );
    }
}

fn unstored(account: &Account, why: Refused) {
    tracing::error!(account = %account.id, %why, "a message was not stored, and DingTalk may not send it again");
}
