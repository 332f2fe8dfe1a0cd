//! Turning Socket Mode envelopes into events, and acknowledging each one once its event is stored.

use std::time::Duration;

use claw_protocol::{
    Address, Chat, Event, Reaction, Sender, UserId,
    adapter::{
        BadInput, Inbox, Refused,
        json::{Lenient as _, parse},
    },
};
use claw_transport::ws;
use futures::{StreamExt as _, stream::unfold};
use hashlink::LruCache;
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};

use crate::{
    account::Account,
    content::CHOICE_PREFIX,
    emoji, kinds,
    limits::{CACHED_NAMES, WAITING_EVENTS},
    message::{WireMessage, chat, time},
};

/// How long to wait before an event is offered again to an inbox that was full.
const FULL_INBOX_WAIT: Duration = Duration::from_millis(50);
/// How long looking up a sender's name may take. Slack expects an acknowledgement within three seconds.
const NAME_TIMEOUT: Duration = Duration::from_millis(800);

/// Reads the frames from all of an account's connections, and queues their events for [`store`].
pub(crate) struct Intake<'a> {
    pub account: &'a Account,
    pub inbox: &'a dyn Inbox,
    queue: mpsc::Sender<Box<QueuedEvent>>,
}

/// An event on its way to the journal.
pub(crate) struct QueuedEvent {
    event: Event,
    receipt: Option<Receipt>,
}

/// Why Slack is about to close a connection.
pub(crate) enum Disconnect {
    Refresh,
    Disabled,
}

/// What is needed to acknowledge an envelope on the connection that delivered it.
struct Receipt {
    socket: ws::Sender,
    envelope: String,
}

impl<'a> Intake<'a> {
    pub(crate) fn new(
        account: &'a Account,
        inbox: &'a dyn Inbox,
    ) -> (Self, mpsc::Receiver<Box<QueuedEvent>>) {
        let (queue, waiting) = mpsc::channel(WAITING_EVENTS);
        (Self { account, inbox, queue }, waiting)
    }

    /// Handles one frame. Returns the reason if the frame announces the end of its connection.
    pub(crate) fn handle_frame(&self, frame: &[u8], socket: &ws::Sender) -> Option<Disconnect> {
        let Some(mut frame) = parse(frame).filter(|frame| frame["type"].is_string()) else {
            self.inbox.bad_input(BadInput::Malformed, "a frame is not a Socket Mode frame");
            return None;
        };
        let kind = frame["type"].text().into_owned();
        let payload = &frame["payload"];
        let event = &payload["event"];
        let what =
            event["type"].as_str().or(payload["type"].as_str()).unwrap_or_default().to_owned();
        let parsed = match (kind.as_str(), what.as_str()) {
            ("hello", _) => return None,
            ("disconnect", _) if frame["reason"] == "link_disabled" => {
                return Some(Disconnect::Disabled);
            }
            ("disconnect", _) => return Some(Disconnect::Refresh),
            ("events_api", "message" | "app_mention") => {
                let json = frame.pointer_mut("/payload/event").map(Value::take);
                let message = WireMessage::new(json.unwrap_or_default());
                self.message(&message, message.channel())
            }
            ("events_api", what) if kinds::is_routine(what) => {
                tracing::debug!(account = %self.account.id, what, "an event needs no answer");
                Ok(None)
            }
            ("events_api", "reaction_added" | "reaction_removed")
                if event["item"]["type"] != "message" =>
            {
                Ok(None)
            }
            ("events_api", "reaction_added" | "reaction_removed") => {
                self.reaction(event).map(Some).ok_or(BadInput::Malformed)
            }
            ("interactive", "block_actions") => {
                self.button_press(payload).map(Some).ok_or(BadInput::Unknown)
            }
            _ => Err(BadInput::Unknown),
        };
        let event = parsed.unwrap_or_else(|problem| {
            self.inbox.bad_input(problem, &format!("a {kind:.30} frame of type `{what:.60}`"));
            None
        });
        let receipt = frame["envelope_id"]
            .as_str()
            .map(|id| Receipt { socket: socket.clone(), envelope: id.into() });
        // The bot adds reactions when it offers choices, and Slack echoes them. Its own events are dropped.
        let own_id = self.account.identity.get().map(|identity| &identity.user);
        match event.filter(|event| own_id != Some(&event.sender.id)) {
            Some(event) => {
                if self.queue.try_send(Box::new(QueuedEvent { event, receipt })).is_err() {
                    self.log_not_stored(Refused::Full);
                }
            }
            None => receipt.into_iter().for_each(Receipt::send),
        }
        None
    }

    /// Returns whether the queue is over half full. The reader should then yield to [`store`], which runs in the same
    /// task.
    pub(crate) fn is_backed_up(&self) -> bool {
        self.queue.capacity() < WAITING_EVENTS / 2
    }

    /// Queues a message from history.
    pub(crate) async fn queue_missed(&self, message: &WireMessage, channel: &str) {
        match self.message(message, Some(channel)) {
            Ok(Some(event)) => {
                _ = self.queue.send(Box::new(QueuedEvent { event, receipt: None })).await
            }
            Ok(None) => {}
            Err(problem) => {
                self.inbox.bad_input(problem, "a message in history lacks its id or its sender")
            }
        }
    }

    /// Turns a message into an event. Returns `None` for a notice and for the bot's own message.
    fn message(
        &self,
        message: &WireMessage,
        channel: Option<&str>,
    ) -> Result<Option<Event>, BadInput> {
        if !message.is_chat_message() {
            tracing::debug!(account = %self.account.id, ts = message.ts, "a notice needs no answer");
            return Ok(None);
        }
        if self.account.identity.get().is_some_and(|identity| message.is_from(identity)) {
            return Ok(None);
        }
        channel
            .and_then(|channel| message.event(self.account, channel))
            .map(Some)
            .ok_or(BadInput::Malformed)
    }

    fn reaction(&self, event: &Value) -> Option<Event> {
        let mut reaction = Reaction::new(
            event["item"]["ts"].as_str()?,
            emoji::from_name(event["reaction"].as_str()?),
        );
        reaction.removed = event["type"] == "reaction_removed";
        self.reaction_event(
            chat(event["item"]["channel"].as_str()?, None),
            event["user"].as_str()?,
            event["event_ts"].as_str()?,
            reaction,
        )
    }

    /// Turns a press of one of claw's buttons into a reaction. Returns `None` for any other action.
    fn button_press(&self, payload: &Value) -> Option<Event> {
        let action = &payload["actions"][0];
        let message = payload["container"]["message_ts"].as_str()?;
        action["action_id"].as_str()?.strip_prefix(CHOICE_PREFIX)?;
        let thread = payload["message"]["thread_ts"].as_str().filter(|root| *root != message);
        let reaction = Reaction::new(message, action["value"].as_str()?);
        self.reaction_event(
            chat(payload["channel"]["id"].as_str()?, thread),
            payload["user"]["id"].as_str()?,
            action["action_ts"].as_str()?,
            reaction,
        )
    }

    fn reaction_event(
        &self,
        chat: Chat,
        user: &str,
        ts: &str,
        reaction: Reaction,
    ) -> Option<Event> {
        let key =
            format!("{ts}:{user}:{}{}", if reaction.removed { '-' } else { '+' }, reaction.emoji);
        let address = Address { account: self.account.id.clone(), chat };
        let mut event = Event::new(address, Sender::new(user, ""), time(ts)?, reaction);
        event.key = key;
        Some(event)
    }

    /// Adds what Slack leaves out: the thread of a reaction, and the sender's name.
    async fn enrich(
        &self,
        event: &mut Event,
        names: &mut LruCache<UserId, String>,
        may_look_up_name: bool,
    ) -> Result<(), Refused> {
        if event.reaction().is_some()
            && event.address.chat.thread.is_none()
            && let Some(known) = self.inbox.chat_of(event.message_id()).await?
            && known.id == event.address.chat.id
        {
            event.address.chat = known;
        }
        let sender = &mut event.sender;
        if !sender.is_bot {
            if may_look_up_name
                && !names.contains_key(&sender.id)
                && let Some(name) = self.look_up_name(&sender.id).await
            {
                names.insert(sender.id.clone(), name);
            }
            sender.name = names.get(&sender.id).cloned().unwrap_or_default();
        }
        Ok(())
    }

    /// Asks Slack for a person's name. Returns `None` after a failure that may pass, and an empty name after a refusal,
    /// so that the refusal is cached.
    async fn look_up_name(&self, user: &UserId) -> Option<String> {
        let arguments = json!({ "user": user });
        let lookup = self.account.api.call("users.info", &arguments);
        match timeout(NAME_TIMEOUT, lookup).await.ok()? {
            Ok(answer) => {
                let profile = &answer["user"]["profile"];
                let names = ["display_name", "real_name"]
                    .map(|key| profile[key].as_str().unwrap_or_default());
                Some(names.into_iter().find(|name| !name.is_empty()).unwrap_or_default().into())
            }
            Err(failure) => {
                tracing::warn!(account = %self.account.id, %failure, "a sender's name could not be learned");
                (!failure.code().is_empty()).then(String::new)
            }
        }
    }

    fn log_not_stored(&self, why: Refused) {
        tracing::warn!(account = %self.account.id, %why, "an event was not stored, and is left for Slack to send again");
    }
}

/// Submits events in order, and acknowledges each when it is stored.
pub(crate) async fn store(intake: &Intake<'_>, queue: mpsc::Receiver<Box<QueuedEvent>>) {
    let submitted =
        unfold((queue, LruCache::new(CACHED_NAMES)), |(mut queue, mut names)| async move {
            let QueuedEvent { mut event, receipt } = *queue.recv().await?;
            // Looking up a name would delay the events behind this one, so it is skipped when several wait.
            let may_look_up_name = queue.len() < 2;
            let enriched = intake.enrich(&mut event, &mut names, may_look_up_name).await;
            let ack = loop {
                match enriched.and_then(|()| intake.inbox.submit(event.clone())) {
                    Err(Refused::Full) if enriched.is_ok() => sleep(FULL_INBOX_WAIT).await,
                    ack => break ack,
                }
            };
            Some(((ack, receipt), (queue, names)))
        });
    submitted
        .for_each_concurrent(WAITING_EVENTS, |(ack, receipt)| async move {
            match async { ack?.await }.await {
                Ok(()) => receipt.into_iter().for_each(Receipt::send),
                Err(why) => intake.log_not_stored(why),
            }
        })
        .await;
}

impl Receipt {
    fn send(self) {
        // If the connection is gone, Slack sends the event again and the journal drops the duplicate.
        _ = self.socket.text(json!({ "envelope_id": self.envelope }).to_string());
    }
}
