//! Turns Feishu's events into inbox events, whether they came over the long connection or by webhook.

use std::sync::{Arc, Once};

use claw_adapter::Intake;
use claw_protocol::{
    Address, Chat, Event, Message, MessageId, Quote, Reaction, Sender, Withdrawal,
    adapter::{BadInput, Inbox, Refused},
};
use futures::{
    FutureExt as _,
    future::{BoxFuture, ready},
};
use jiff::Timestamp;
use serde_json::Value;
use tokio::{sync::oneshot, time::timeout};

use crate::{
    account::App,
    content::{self, Source, scalar},
    emoji,
    limits::ACK_TIMEOUT,
    location::LocationHints,
    lock, text,
};

/// The toast that answers a button click. It only confirms receipt. Whether the click counts is said in the chat.
const CLICK_TOAST: &str = r#"{"toast":{"type":"info","content":"Received","i18n":{"zh_cn":"已收到","en_us":"Received"}}}"#;

/// The name prefixes of routine events that need no action: read receipts and changes to chats.
const ROUTINE_EVENTS: [&str; 7] = [
    "im.message.message_read_v1",
    "im.chat.",
    // These are of schema 1.0, which the developer console still offers.
    "message_read",
    "p2p_chat_create",
    "add_bot",
    "remove_bot",
    "chat_disband",
];

pub(crate) struct Receiver {
    pub app: Arc<App>,
    pub inbox: Arc<dyn Inbox>,
    pub intake: Intake<'static>,
    missing_id_warning: Once,
}

/// What to tell Feishu.
pub(crate) enum Outcome {
    /// The event is stored, or never will be.
    Done,
    /// The event is stored, and this JSON is the result of the callback.
    Answer(&'static str),
    /// The event is not stored, and Feishu should deliver it again.
    Redeliver,
}

type PendingOutcome = BoxFuture<'static, Outcome>;

impl Receiver {
    pub(crate) fn new(app: Arc<App>, inbox: Arc<dyn Inbox>) -> Self {
        Self {
            app,
            intake: Intake::new(Arc::clone(&inbox)),
            inbox,
            missing_id_warning: Once::new(),
        }
    }

    /// Handles one event, and returns a future for what to tell Feishu.
    ///
    /// Messages are stored in the order of these calls.
    pub(crate) fn handle(self: &Arc<Self>, envelope: Value) -> PendingOutcome {
        if self.app.bot.open_id().is_none() {
            return ready(Outcome::Redeliver).boxed();
        }
        let header = &envelope["header"];
        let event = &envelope["event"];
        let kind = text(&header["event_type"]).or(text(&event["type"]));
        let kind = kind.or(event["message"].is_object().then_some("im.message.receive_v1"));
        let pending = match kind {
            Some("im.message.receive_v1") => self.message(header, event),
            Some("im.message.reaction.created_v1") => self.reaction(header, event, false),
            Some("im.message.reaction.deleted_v1") => self.reaction(header, event, true),
            Some("im.message.recalled_v1") => Some(self.recall(event)),
            Some("card.action.trigger") => self.click(header, event),
            Some(kind) if ROUTINE_EVENTS.iter().any(|start| kind.starts_with(start)) => {
                Some(ready(Outcome::Done).boxed())
            }
            Some(kind) => {
                self.inbox.bad_input(BadInput::Unknown, &format!("the event {kind:.80}"));
                Some(ready(Outcome::Done).boxed())
            }
            None => None,
        };
        pending.unwrap_or_else(|| {
            let what = kind.unwrap_or("an event");
            self.inbox
                .bad_input(BadInput::Malformed, &format!("{what} is not as schema 2.0 has it"));
            ready(Outcome::Done).boxed()
        })
    }

    fn message(&self, header: &Value, event: &Value) -> Option<PendingOutcome> {
        let wire = &event["message"];
        let from = &event["sender"];
        let id = text(&wire["message_id"]).or(text(&header["event_id"]))?;
        let sender = self.sender(&from["sender_id"], &from["sender_type"])?;
        let (mentions, mentions_other_bot) = self.app.mentions(&wire["mentions"]);
        let segments = content::parse(&Source {
            id,
            kind: &wire["message_type"],
            content: &wire["content"],
            mentions: &mentions,
            is_from_bot: sender.is_bot,
        });
        let mut message = Message::new(id, segments);
        message.mentions_other_bot = mentions_other_bot;
        message.quote = text(&wire["parent_id"]).map(Quote::new);
        let name_to_look_up =
            text(&from["sender_id"]["open_id"]).filter(|_| !sender.is_bot).map(String::from);
        let at = time(&wire["create_time"]);
        let hints = LocationHints::new(id.into(), wire);
        let app = Arc::clone(&self.app);
        let inbox = Arc::clone(&self.inbox);
        let locate = async move {
            let Some(chat) = hints.find(&app, &*inbox).await else {
                inbox.bad_input(BadInput::Malformed, "a message names no chat");
                return None;
            };
            lock(&app.message_chats).insert(message.id.clone(), chat.clone());
            Some(Event::new(Address { account: app.id.clone(), chat }, sender, at, message))
        };
        let is_stored = self.store(locate);
        let app = Arc::clone(&self.app);
        Some(Box::pin(async move {
            if !is_stored.await {
                return Outcome::Redeliver;
            }
            if let Some(open_id) = name_to_look_up {
                app.names.request_lookup(open_id);
            }
            Outcome::Done
        }))
    }

    /// Handles the recall of a message. Feishu does not say who has recalled it, or whether its chat is private.
    fn recall(&self, event: &Value) -> PendingOutcome {
        let Some(message) = text(&event["message_id"]).map(MessageId::from) else {
            tracing::warn!(account = %self.app.id, "a recall is skipped, since it names no message");
            return ready(Outcome::Done).boxed();
        };
        let stated_chat = text(&event["chat_id"]).map(Chat::group);
        let at = time(&event["recall_time"]);
        let app = Arc::clone(&self.app);
        let inbox = Arc::clone(&self.inbox);
        // This runs after the messages before it have been located, so the cache has them.
        let locate = async move {
            let mut chat = lock(&app.message_chats).get(&message).cloned();
            if chat.is_none() {
                chat = inbox.chat_of(&message).await.ok().flatten();
            }
            let Some(chat) = chat.or(stated_chat) else {
                tracing::warn!(account = %app.id, %message, "a recall is skipped, since its chat is unknown");
                return None;
            };
            let address = Address { account: app.id.clone(), chat };
            let mut event = Event::new(address, Sender::new("", ""), at, Withdrawal::new(message));
            event.key = "withdrawal".into();
            Some(event)
        };
        let outcome = |is_stored| if is_stored { Outcome::Done } else { Outcome::Redeliver };
        self.store(locate).map(outcome).boxed()
    }

    /// Gives the event that `read` yields to the intake. The result says whether it was stored in time to tell Feishu.
    fn store<F>(&self, read: F) -> impl Future<Output = bool> + use<F>
    where
        F: Future<Output = Option<Event>> + Send + 'static,
    {
        let (stored, is_stored) = oneshot::channel();
        self.intake.push_later(read, || _ = stored.send(()));
        timeout(ACK_TIMEOUT, is_stored).map(|result| matches!(result, Ok(Ok(()))))
    }

    fn reaction(
        self: &Arc<Self>,
        header: &Value,
        event: &Value,
        removed: bool,
    ) -> Option<PendingOutcome> {
        let name = text(&event["reaction_type"]["emoji_type"])?;
        let mut reaction = emoji::reaction(text(&event["message_id"])?.into(), name);
        reaction.removed = removed;
        // The bot's own `react_emoji` comes back as this event, and a reaction by an app never answers a question.
        if event["operator_type"] == "app" {
            return Some(ready(Outcome::Done).boxed());
        }
        let sender = self.sender(&event["user_id"], &event["operator_type"])?;
        self.submit_reaction(header, sender, time(&event["action_time"]), reaction, Outcome::Done)
    }

    fn click(self: &Arc<Self>, header: &Value, event: &Value) -> Option<PendingOutcome> {
        let message = text(&event["context"]["open_message_id"])?;
        let emoji = text(&event["action"]["value"]["emoji"])?;
        let reaction = Reaction::new(message, emoji).with_is_press(true);
        let sender = self.sender(&event["operator"], &Value::Null)?;
        let at = time(&header["create_time"]);
        self.submit_reaction(header, sender, at, reaction, Outcome::Answer(CLICK_TOAST))
    }

    /// Finds the chat of the reaction's message, and submits it there.
    fn submit_reaction(
        self: &Arc<Self>,
        header: &Value,
        sender: Sender,
        at: Timestamp,
        reaction: Reaction,
        done: Outcome,
    ) -> Option<PendingOutcome> {
        let this = self.clone();
        let key = text(&header["event_id"])?.to_owned();
        Some(Box::pin(async move {
            let chat = match this.chat_of(&reaction.message).await {
                Ok(chat) => chat,
                Err(outcome) => return outcome,
            };
            let mut event = Event::new(this.address(chat), sender, at, reaction);
            event.key = key;
            if this.store(ready(Some(event))).await { done } else { Outcome::Redeliver }
        }))
    }

    /// Finds the chat of `message` in the cache, in the store or through the API. The error is what to tell Feishu.
    async fn chat_of(&self, message: &MessageId) -> Result<Chat, Outcome> {
        if let Some(chat) = lock(&self.app.message_chats).get(message) {
            return Ok(chat.clone());
        }
        let stored = self.inbox.chat_of(message).await;
        if let Some(chat) = stored.map_err(|refused| ask_for_redelivery(&self.app, refused))? {
            return Ok(chat);
        }
        self.app.locate(message).await.map_err(|error| {
            tracing::warn!(account = %self.app.id, %message, "a reaction's chat was not found: {error}");
            if !error.code().is_empty() { Outcome::Done } else { Outcome::Redeliver }
        })
    }

    fn sender(&self, ids: &Value, kind: &Value) -> Option<Sender> {
        let app = &self.app;
        let open_id = text(&ids["open_id"]).unwrap_or_default();
        if let Some(bot) = app.bot_with_id(open_id) {
            return Some(bot);
        }
        let id = app.id_kind.pick(ids).or(text(&ids["union_id"])).or(text(&ids["user_id"]))?;
        let mut sender = Sender::new(id, app.names.get(open_id));
        sender.is_bot = kind == "bot" || kind == "app";
        let key = app.id_kind.as_str();
        if !sender.is_bot && text(&ids[key]).is_none() {
            self.missing_id_warning.call_once(|| {
                tracing::warn!(account = %app.id, "an event has no {key}, so its sender goes by open id; user_id needs the scope contact:user.employee_id:readonly");
            });
        }
        Some(sender)
    }

    fn address(&self, chat: Chat) -> Address {
        Address { account: self.app.id.clone(), chat }
    }
}

fn ask_for_redelivery(app: &App, refused: Refused) -> Outcome {
    tracing::warn!(account = %app.id, "Feishu is asked to deliver an event again: {refused}");
    Outcome::Redeliver
}

/// Reads a time in milliseconds, or in microseconds as card callbacks give it. Without a usable time, it returns the
/// current one.
fn time(value: &Value) -> Timestamp {
    let number = scalar(value).and_then(|digits| digits.parse().ok()).filter(|&time| time > 0);
    let Some(number) = number else { return Timestamp::now() };
    Timestamp::from_millisecond(number)
        .or_else(|_| Timestamp::from_microsecond(number))
        .unwrap_or_else(|_| Timestamp::now())
}
