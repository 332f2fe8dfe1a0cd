//! Turning Stream frames into events, and acknowledging each message once it is stored.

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
pub(crate) const MESSAGES_TOPIC: &str = "/v1.0/im/bot/messages/get";
/// The `data` of an acknowledgement that has nothing to report.
const NO_RESPONSE: &str = r#"{"response":null}"#;
/// How long to wait before a message is offered again to an inbox that was full.
const FULL_INBOX_WAIT: Duration = Duration::from_millis(50);

/// Reads the frames from all of an account's connections, and queues their messages for the [`Backlog`].
pub(crate) struct Intake<'a> {
    pub account: &'a Account,
    pub inbox: &'a dyn Inbox,
    queue: mpsc::Sender<Box<QueuedEvent>>,
}

/// Messages on their way to the journal. It outlives connections, since DingTalk may never send a message again.
pub(crate) struct Backlog<'a> {
    account: &'a Account,
    inbox: &'a dyn Inbox,
    queue: mpsc::Receiver<Box<QueuedEvent>>,
    /// The message that the journal had no room for. It is offered again before any other.
    held: Option<Box<QueuedEvent>>,
}

/// What a connection's reader should do after a frame.
pub(crate) enum Next {
    Read,
    /// Let the backlog, which shares the reader's task, catch up.
    Yield,
    Reconnect,
}

struct QueuedEvent {
    event: Event,
    receipt: Receipt,
}

/// What is needed to acknowledge a frame on the connection that delivered it.
struct Receipt {
    socket: Sender,
    frame_id: String,
}

/// Creates the two ends of an account's queue of received messages.
pub(crate) fn new<'a>(account: &'a Account, inbox: &'a dyn Inbox) -> (Intake<'a>, Backlog<'a>) {
    let (sender, queue) = mpsc::channel(WAITING_MESSAGES);
    (Intake { account, inbox, queue: sender }, Backlog { account, inbox, queue, held: None })
}

impl Intake<'_> {
    pub(crate) fn handle_frame(&self, frame: &[u8], socket: &Sender) -> Next {
        let Some(frame) = parse(frame).filter(Value::is_object) else {
            self.inbox.bad_input(BadInput::Malformed, "a frame is not a Stream frame");
            return Next::Read;
        };
        let headers = &frame["headers"];
        let receipt =
            Receipt { socket: socket.clone(), frame_id: headers["messageId"].text().into() };
        match (&*frame["type"].text(), &*headers["topic"].text()) {
            (_, MESSAGES_TOPIC) => self.message(&content::decoded(&frame["data"]), receipt),
            ("SYSTEM", "ping") => receipt.send(200, &frame["data"].text()),
            ("SYSTEM", "disconnect") => return Next::Reconnect,
            ("SYSTEM", _) => {}
            (kind, topic) => {
                self.inbox
                    .bad_input(BadInput::Unknown, &format!("a {kind:.20} frame on {topic:.80}"));
                receipt.send(404, NO_RESPONSE);
            }
        }
        if self.queue.capacity() < WAITING_MESSAGES / 2 { Next::Yield } else { Next::Read }
    }

    /// Queues a robot message, and remembers its session webhook.
    fn message(&self, data: &Value, receipt: Receipt) {
        let account = self.account;
        let Some((event, webhook)) = RobotMessage(data).read(&account.id, &account.bot) else {
            self.inbox
                .bad_input(BadInput::Malformed, "a robot message lacks its id, chat or sender");
            return receipt.send(500, NO_RESPONSE);
        };
        if let Some((url, expires)) = webhook
            && !account.webhooks.remember(&event.address.chat, url.expose(), expires)
        {
            let detail = "a session webhook is neither at DingTalk nor at api_base or oapi_base, and is not used";
            self.inbox.bad_input(BadInput::Malformed, detail);
        }
        if self.queue.try_send(Box::new(QueuedEvent { event, receipt })).is_err() {
            log_not_stored(account, Refused::Full);
        }
    }
}

impl Backlog<'_> {
    /// Submits messages in order, and acknowledges each when it is stored.
    pub(crate) async fn store(&mut self) {
        let account = self.account;
        let mut storing = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(()) = storing.next() => continue,
                () = async { tokio::time::sleep(FULL_INBOX_WAIT).await }, if self.held.is_some() => {}
                next = self.queue.recv(), if self.held.is_none() => self.held = next,
            }
            let Some(held) = self.held.take() else { return };
            match self.inbox.submit(held.event.clone()) {
                Ok(ack) => storing.push(async move {
                    match ack.await {
                        Ok(()) => held.receipt.send(200, NO_RESPONSE),
                        Err(why) => log_not_stored(account, why),
                    }
                }),
                Err(Refused::Full) => self.held = Some(held),
                Err(why) => log_not_stored(account, why),
            }
        }
    }

    /// Offers each message that is still waiting to the inbox one last time.
    pub(crate) fn finish(mut self) {
        while let Some(next) = self.held.take().or_else(|| self.queue.try_recv().ok()) {
            if let Err(why) = self.inbox.submit(next.event) {
                log_not_stored(self.account, why);
            }
        }
    }
}

impl Receipt {
    fn send(&self, code: u16, data: &str) {
        let message = if code == 200 { "OK" } else { "not handled" };
        let headers = json!({ "messageId": self.frame_id, "contentType": "application/json" });
        // A lost acknowledgement costs at most a redelivery, which the journal drops.
        let ack = json!({ "code": code, "message": message, "headers": headers, "data": data });
        _ = self.socket.text(ack.to_string());
    }
}

fn log_not_stored(account: &Account, why: Refused) {
    tracing::error!(account = %account.id, %why, "a message was not stored, and DingTalk may not send it again");
}
