//! Receiving in Socket Mode: turning envelopes into events, and acknowledging each one once its event is stored.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use claw_adapter::{Disconnect, Failure, Flow, Intake, lock, retry, stay_connected};
use claw_protocol::{
    Address, Chat, Event, Reaction, Sender, UserId,
    adapter::{
        BadInput, Inbox,
        json::{Lenient as _, parse},
    },
};
use claw_transport::ws::{self, Socket, SocketOptions};
use futures::future::BoxFuture;
use hashlink::LruCache;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use crate::{
    account::Account,
    api::{OPEN_CONNECTION, is_token_error, required},
    changes,
    content::CHOICE_PREFIX,
    emoji, kinds,
    limits::{CACHED_NAMES, FRAME_BYTES},
    message::{WireMessage, chat, time},
};

/// How long an event may wait for its sender's name. Slack expects an acknowledgement within three seconds.
pub(crate) const NAME_TIMEOUT: Duration = Duration::from_millis(800);

/// Reads the frames from all of an account's connections.
pub(crate) struct Receiver<'a> {
    pub account: &'a Account,
    pub inbox: &'a dyn Inbox,
    names: Mutex<LruCache<UserId, String>>,
}

impl<'a> Receiver<'a> {
    pub(crate) fn new(account: &'a Account, inbox: &'a dyn Inbox) -> Self {
        Self { account, inbox, names: Mutex::new(LruCache::new(CACHED_NAMES)) }
    }

    pub(crate) async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        let intake = Intake::new(inbox).with_history(self);
        let connect = || async {
            let socket = self.connect().await.map_err(|failure| {
                if is_token_error(failure.code()) {
                    return Disconnect::from(failure).for_good();
                }
                Disconnect::from(failure)
            })?;
            // Slack's own retries cover only a few minutes.
            intake.catch_up();
            Ok(socket)
        };
        let handle = |frame: &[u8], socket: &ws::Sender| self.handle_frame(&intake, frame, socket);
        intake.run(stay_connected(self.inbox, stop, connect, handle)).await;
    }

    /// Opens a connection. Slack's socket URL works only once, so each attempt asks for a new one.
    async fn connect(&self) -> Result<Socket, Failure> {
        let api = &self.account.api;
        self.inbox.identify(self.account.identity().await?.user.clone());
        let answer = api.call(OPEN_CONNECTION, &json!({})).await?;
        let options = SocketOptions::with_sizes(FRAME_BYTES, 4 * FRAME_BYTES);
        Ok(ws::connect(&api.app.http, required(&answer, "url")?, &[], options).await?)
    }

    fn handle_frame<'s>(&'s self, intake: &Intake<'s>, frame: &[u8], socket: &ws::Sender) -> Flow {
        let Some(mut frame) = parse(frame).filter(|frame| frame["type"].is_string()) else {
            self.inbox.bad_input(BadInput::Malformed, "a frame is not a Socket Mode frame");
            return Flow::Continue;
        };
        let kind = frame["type"].text().into_owned();
        let payload = &frame["payload"];
        let event = &payload["event"];
        let what =
            event["type"].as_str().or(payload["type"].as_str()).unwrap_or_default().to_owned();
        let parsed = match (kind.as_str(), what.as_str()) {
            ("hello", _) => return Flow::Continue,
            ("disconnect", _) if frame["reason"] == "link_disabled" => {
                let reason = "Socket Mode was switched off; switch it on in the app's settings";
                return Flow::End(Disconnect::new(reason));
            }
            ("disconnect", _) => return Flow::Replace,
            ("events_api", "message" | "app_mention") => {
                let json = frame.pointer_mut("/payload/event").map(Value::take);
                let json = json.unwrap_or_default();
                match changes::read(self.account, &json) {
                    Some(change) => Ok(Some(change)),
                    None => {
                        let message = WireMessage::new(json);
                        self.message(&message, message.channel())
                    }
                }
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
        let envelope =
            frame["envelope_id"].as_str().map(|id| json!({ "envelope_id": id }).to_string());
        let socket = socket.clone();
        // If the connection is gone, Slack sends the event again and the journal drops the duplicate.
        let acknowledge = move || _ = envelope.map(|envelope| socket.text(envelope));
        // The bot adds reactions when it offers choices, and Slack echoes them. Its own events are dropped.
        let own_id = self.account.identity.get().map(|identity| &identity.user);
        match event.filter(|event| own_id != Some(&event.sender.id)) {
            Some(event) => {
                let deadline = Instant::now() + NAME_TIMEOUT;
                intake.push_later(
                    async move { Some(self.enrich(event, deadline).await) },
                    acknowledge,
                );
            }
            None => acknowledge(),
        }
        Flow::Continue
    }

    /// Turns a message into an event. Returns `None` for a notice and for the bot's own message.
    pub(crate) fn message(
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
        let reaction = Reaction::new(message, action["value"].as_str()?).with_is_press(true);
        let mut event = self.reaction_event(
            chat(payload["channel"]["id"].as_str()?, thread),
            payload["user"]["id"].as_str()?,
            action["action_ts"].as_str()?,
            reaction,
        )?;
        // This is only the person's handle. Their display name takes its place if that can be looked up.
        event.sender.name = payload["user"].first_text(&["name", "username"]).into();
        Some(event)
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

    /// Adds what Slack leaves out: the thread of a reaction, and the sender's name if that is known by `deadline`.
    pub(crate) async fn enrich(&self, mut event: Event, deadline: Instant) -> Event {
        if event.reaction().is_some() && event.address.chat.thread.is_none() {
            let what = "the thread of a reaction could not be looked up";
            let known = retry(what, || self.inbox.chat_of(event.message_id())).await;
            if let Some(known) = known.filter(|known| known.id == event.address.chat.id) {
                event.address.chat = known;
            }
        }
        let sender = &mut event.sender;
        if !sender.is_bot && !sender.id.as_str().is_empty() {
            let is_known = lock(&self.names).contains_key(&sender.id);
            if !is_known
                && Instant::now() < deadline
                && let Ok(Some(name)) = timeout_at(deadline, self.look_up_name(&sender.id)).await
            {
                lock(&self.names).insert(sender.id.clone(), name);
            }
            if let Some(name) = lock(&self.names).get(&sender.id).filter(|name| !name.is_empty()) {
                sender.name.clone_from(name);
            }
        }
        event
    }

    /// Asks Slack for a person's name. Returns `None` after a failure that may pass, and an empty name after a refusal,
    /// so that the refusal is cached.
    async fn look_up_name(&self, user: &UserId) -> Option<String> {
        match self.account.person_name(user).await {
            Ok(name) => Some(name.unwrap_or_default()),
            Err(failure) => {
                tracing::warn!(account = %self.account.id, %failure, "a sender's name could not be learned");
                (!failure.code().is_empty()).then(String::new)
            }
        }
    }
}
