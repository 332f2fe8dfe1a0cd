//! Envelopes: what each means, and acknowledging it once its event is stored.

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
    content::CHOICE,
    emoji, kinds,
    limits::{NAMES, WAITING_EVENTS},
    message::{Posted, chat, time},
};

const RETRY_FULL: Duration = Duration::from_millis(50);
/// How much of Slack's three seconds may go on learning a name.
const NAME_TIMEOUT: Duration = Duration::from_millis(800);

/// Takes the frames of all of an account's connections.
pub(crate) struct Intake<'a> {
    pub account: &'a Account,
    pub inbox: &'a dyn Inbox,
    queue: mpsc::Sender<Box<Waiting>>,
}

/// An event on its way to the journal.
pub(crate) struct Waiting {
    event: Event,
    receipt: Option<Receipt>,
}

/// Why Slack is about to close a connection.
pub(crate) enum Goodbye {
    Refresh,
    Disabled,
}

struct Receipt {
    socket: ws::Sender,
    envelope: String,
}

impl<'a> Intake<'a> {
    pub(crate) fn new(
        account: &'a Account,
        inbox: &'a dyn Inbox,
    ) -> (Self, mpsc::Receiver<Box<Waiting>>) {
        let (queue, waiting) = mpsc::channel(WAITING_EVENTS);
        (Self { account, inbox, queue }, waiting)
    }

    pub(crate) fn take(&self, frame: &[u8], socket: &ws::Sender) -> Option<Goodbye> {
        let Some(mut frame) = parse(frame).filter(|frame| frame["type"].is_string()) else {
            self.inbox.bad_input(BadInput::Malformed, "a frame is not a Socket Mode frame");
            return None;
        };
        let kind = frame["type"].text().into_owned();
        let payload = &frame["payload"];
        let event = &payload["event"];
        let what =
            event["type"].as_str().or(payload["type"].as_str()).unwrap_or_default().to_owned();
        let read = match (kind.as_str(), what.as_str()) {
            ("hello", _) => return None,
            ("disconnect", _) if frame["reason"] == "link_disabled" => {
                return Some(Goodbye::Disabled);
            }
            ("disconnect", _) => return Some(Goodbye::Refresh),
            ("events_api", "message" | "app_mention") => {
                let message = Posted::new(
                    frame.pointer_mut("/payload/event").map(Value::take).unwrap_or_default(),
                );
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
                self.press(payload).map(Some).ok_or(BadInput::Unknown)
            }
            _ => Err(BadInput::Unknown),
        };
        let event = read.unwrap_or_else(|problem| {
            self.inbox.bad_input(problem, &format!("a {kind:.30} frame of type `{what:.60}`"));
            None
        });
        let receipt = frame["envelope_id"]
            .as_str()
            .map(|id| Receipt { socket: socket.clone(), envelope: id.into() });
        // Offering choices makes the bot react, and Slack echoes that.
        match event
            .filter(|event| self.account.me.get().is_none_or(|me| me.user != event.sender.id))
        {
            Some(event) => {
                if self.queue.try_send(Box::new(Waiting { event, receipt })).is_err() {
                    self.unstored(Refused::Full);
                }
            }
            None => receipt.into_iter().for_each(Receipt::send),
        }
        None
    }

    /// Returns whether the reader should let [`store`], which shares its task, catch up.
    pub(crate) fn is_crowded(&self) -> bool {
        self.queue.capacity() < WAITING_EVENTS / 2
    }

    /// Queues a message from history.
    pub(crate) async fn missed(&self, message: &Posted, channel: &str) {
        match self.message(message, Some(channel)) {
            Ok(Some(event)) => {
                _ = self.queue.send(Box::new(Waiting { event, receipt: None })).await
            }
            Ok(None) => {}
            Err(problem) => {
                self.inbox.bad_input(problem, "a message in history lacks its id or its sender")
            }
        }
    }

    fn message(&self, message: &Posted, channel: Option<&str>) -> Result<Option<Event>, BadInput> {
        if !message.is_speech() {
            tracing::debug!(account = %self.account.id, ts = message.ts, "a notice needs no answer");
            return Ok(None);
        }
        if self.account.me.get().is_some_and(|me| message.is_from(me)) {
            return Ok(None);
        }
        channel
            .and_then(|channel| message.event(self.account, channel))
            .map(Some)
            .ok_or(BadInput::Malformed)
    }

    fn reaction(&self, event: &Value) -> Option<Event> {
        let mut reaction =
            Reaction::new(event["item"]["ts"].as_str()?, emoji::named(event["reaction"].as_str()?));
        reaction.removed = event["type"] == "reaction_removed";
        self.reacted(
            chat(event["item"]["channel"].as_str()?, None),
            event["user"].as_str()?,
            event["event_ts"].as_str()?,
            reaction,
        )
    }

    fn press(&self, payload: &Value) -> Option<Event> {
        let (action, message) =
            (&payload["actions"][0], payload["container"]["message_ts"].as_str()?);
        action["action_id"].as_str()?.strip_prefix(CHOICE)?;
        let thread = payload["message"]["thread_ts"].as_str().filter(|root| *root != message);
        let reaction = Reaction::new(message, action["value"].as_str()?);
        self.reacted(
            chat(payload["channel"]["id"].as_str()?, thread),
            payload["user"]["id"].as_str()?,
            action["action_ts"].as_str()?,
            reaction,
        )
    }

    fn reacted(&self, chat: Chat, user: &str, ts: &str, reaction: Reaction) -> Option<Event> {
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
        has_time: bool,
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
            if has_time
                && !names.contains_key(&sender.id)
                && let Some(name) = self.name(&sender.id).await
            {
                names.insert(sender.id.clone(), name);
            }
            sender.name = names.get(&sender.id).cloned().unwrap_or_default();
        }
        Ok(())
    }

    /// Returns `None` if it is worth asking again.
    async fn name(&self, user: &UserId) -> Option<String> {
        match timeout(NAME_TIMEOUT, self.account.api.call("users.info", &json!({ "user": user })))
            .await
            .ok()?
        {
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

    fn unstored(&self, why: Refused) {
        tracing::warn!(account = %self.account.id, %why, "an event was not stored, and is left for Slack to send again");
    }
}

/// Submits events in order, and acknowledges each when it is stored.
pub(crate) async fn store(intake: &Intake<'_>, queue: mpsc::Receiver<Box<Waiting>>) {
    let submitted = unfold((queue, LruCache::new(NAMES)), |(mut queue, mut names)| async move {
        let Waiting { mut event, receipt } = *queue.recv().await?;
        let enriched = intake.enrich(&mut event, &mut names, queue.len() < 2).await;
        let ack = loop {
            match enriched.and_then(|()| intake.inbox.submit(event.clone())) {
                Err(Refused::Full) if enriched.is_ok() => sleep(RETRY_FULL).await,
                ack => break ack,
            }
        };
        Some(((ack, receipt), (queue, names)))
    });
    submitted
        .for_each_concurrent(WAITING_EVENTS, |(ack, receipt)| async move {
            match async { ack?.await }.await {
                Ok(()) => receipt.into_iter().for_each(Receipt::send),
                Err(why) => intake.unstored(why),
            }
        })
        .await;
}

impl Receipt {
    fn send(self) {
        // If the connection is gone, Slack sends the event again and the journal knows it.
        _ = self.socket.text(json!({ "envelope_id": self.envelope }).to_string());
    }
}
