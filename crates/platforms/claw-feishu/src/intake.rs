//! From Feishu's events to the inbox's, however they arrived.

use std::sync::{Arc, Once};

use claw_protocol::{
    Address, Chat, Event, Message, MessageId, Quote, Reaction, Sender,
    adapter::{BadInput, Inbox, Refused},
};
use futures::{
    FutureExt as _,
    future::{BoxFuture, maybe_done, ready},
};
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::Mutex;

use crate::{
    account::App,
    content::{self, Source, scalar},
    emoji, lock,
    place::Clues,
    text,
};

/// A click is only handed on here; whether it counts is said in the chat.
const CLICKED: &str = r#"{"toast":{"type":"info","content":"Received","i18n":{"zh_cn":"已收到","en_us":"Received"}}}"#;

/// How the names begin of the routine events that need nothing: read receipts, recalls, and changes to chats.
const ROUTINE: [&str; 8] = [
    "im.message.message_read_v1",
    "im.message.recalled_v1",
    "im.chat.",
    // These are of schema 1.0, which the developer console still offers.
    "message_read",
    "p2p_chat_create",
    "add_bot",
    "remove_bot",
    "chat_disband",
];

pub(crate) struct Intake {
    pub app: Arc<App>,
    pub inbox: Arc<dyn Inbox>,
    missing_id: Once,
    /// Keeps messages in order while one of them is being placed. It is granted in the order of asking.
    order: Arc<Mutex<()>>,
}

/// What to tell Feishu.
pub(crate) enum Outcome {
    /// The event is stored, or never will be.
    Done,
    /// It is stored, and this JSON is the callback's result.
    Answer(&'static str),
    /// It is to be delivered again.
    Again,
}

/// A message whose chat is yet to be added.
struct Heard {
    message: Message,
    sender: Sender,
    at: Timestamp,
    /// The open id of a person whose name is to be looked up.
    unnamed: Option<String>,
}

type Taking = BoxFuture<'static, Outcome>;

impl Intake {
    pub(crate) fn new(app: Arc<App>, inbox: Arc<dyn Inbox>) -> Self {
        Self { app, inbox, missing_id: Once::new(), order: Arc::default() }
    }

    /// Messages are submitted in the order of these calls, and nearly always before the call returns.
    pub(crate) fn take(self: &Arc<Self>, envelope: Value) -> Taking {
        if self.app.bot.open_id().is_none() {
            return ready(Outcome::Again).boxed();
        }
        let (header, event) = (&envelope["header"], &envelope["event"]);
        let kind = text(&header["event_type"]).or(text(&event["type"]));
        let kind = kind.or(event["message"].is_object().then_some("im.message.receive_v1"));
        let taking = match kind {
            Some("im.message.receive_v1") => self.message(header, event),
            Some("im.message.reaction.created_v1") => self.reaction(header, event, false),
            Some("im.message.reaction.deleted_v1") => self.reaction(header, event, true),
            Some("card.action.trigger") => self.click(header, event),
            Some(kind) if ROUTINE.iter().any(|start| kind.starts_with(start)) => {
                Some(ready(Outcome::Done).boxed())
            }
            Some(kind) => {
                self.inbox.bad_input(BadInput::Unknown, &format!("the event {kind:.80}"));
                Some(ready(Outcome::Done).boxed())
            }
            None => None,
        };
        taking.unwrap_or_else(|| {
            let what = kind.unwrap_or("an event");
            self.inbox
                .bad_input(BadInput::Malformed, &format!("{what} is not as schema 2.0 has it"));
            ready(Outcome::Done).boxed()
        })
    }

    fn message(self: &Arc<Self>, header: &Value, event: &Value) -> Option<Taking> {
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
        let unnamed =
            text(&from["sender_id"]["open_id"]).filter(|_| !sender.is_bot).map(String::from);
        let heard = Heard { message, sender, at: time(&wire["create_time"]), unnamed };

        let clues = Clues::new(id.into(), wire);
        let known = clues.known(&self.app);
        if let Some(chat) = &known
            && let Ok(_turn) = self.order.try_lock()
        {
            return Some(self.submit(chat.clone(), heard));
        }
        // Polling once takes this message's place in the line.
        let mut turn = Box::pin(maybe_done(self.order.clone().lock_owned()));
        tokio::task::coop::unconstrained(turn.as_mut()).now_or_never();
        let this = self.clone();
        Some(Box::pin(async move {
            let chat = match known {
                Some(chat) => Some(chat),
                None => clues.look_up(&this.app, &*this.inbox).await,
            };
            let Some(chat) = chat else {
                this.inbox.bad_input(BadInput::Malformed, "a message names no chat");
                return Outcome::Done;
            };
            turn.as_mut().await;
            let stored = this.submit(chat, heard);
            drop(turn);
            stored.await
        }))
    }

    fn submit(&self, chat: Chat, Heard { message, sender, at, unnamed }: Heard) -> Taking {
        lock(&self.app.places).insert(message.id.clone(), chat.clone());
        let stored = self.inbox.submit(Event::new(self.address(chat), sender, at, message));
        let app = self.app.clone();
        Box::pin(async move {
            if let Err(refused) = async { stored?.await }.await {
                return again(&app, refused);
            }
            if let Some(open_id) = unnamed {
                app.names.want(open_id);
            }
            Outcome::Done
        })
    }

    fn reaction(self: &Arc<Self>, header: &Value, event: &Value, removed: bool) -> Option<Taking> {
        let name = text(&event["reaction_type"]["emoji_type"])?;
        let mut reaction = emoji::reaction(text(&event["message_id"])?.into(), name);
        reaction.removed = removed;
        // The bot's own `react_emoji` comes back like this, and no app's reaction answers a question.
        if event["operator_type"] == "app" {
            return Some(ready(Outcome::Done).boxed());
        }
        let sender = self.sender(&event["user_id"], &event["operator_type"])?;
        self.place(header, sender, time(&event["action_time"]), reaction, Outcome::Done)
    }

    fn click(self: &Arc<Self>, header: &Value, event: &Value) -> Option<Taking> {
        let message = text(&event["context"]["open_message_id"])?;
        let reaction = Reaction::new(message, text(&event["action"]["value"]["emoji"])?);
        let sender = self.sender(&event["operator"], &Value::Null)?;
        self.place(header, sender, time(&header["create_time"]), reaction, Outcome::Answer(CLICKED))
    }

    /// Finds the chat of the reaction's message, and submits it there.
    fn place(
        self: &Arc<Self>,
        header: &Value,
        sender: Sender,
        at: Timestamp,
        reaction: Reaction,
        done: Outcome,
    ) -> Option<Taking> {
        let (this, key) = (self.clone(), text(&header["event_id"])?.to_owned());
        Some(Box::pin(async move {
            let chat = match this.chat_of(&reaction.message).await {
                Ok(chat) => chat,
                Err(outcome) => return outcome,
            };
            let mut event = Event::new(this.address(chat), sender, at, reaction);
            event.key = key;
            let stored = async { this.inbox.submit(event)?.await }.await;
            stored.map_or_else(|refused| again(&this.app, refused), |()| done)
        }))
    }

    async fn chat_of(&self, message: &MessageId) -> Result<Chat, Outcome> {
        if let Some(chat) = lock(&self.app.places).get(message) {
            return Ok(chat.clone());
        }
        if let Some(chat) =
            self.inbox.chat_of(message).await.map_err(|refused| again(&self.app, refused))?
        {
            return Ok(chat);
        }
        self.app.locate(message).await.map_err(|failure| {
            tracing::warn!(account = %self.app.id, %message, "a reaction's chat was not found: {failure}");
            if failure.code().is_some() { Outcome::Done } else { Outcome::Again }
        })
    }

    fn sender(&self, ids: &Value, kind: &Value) -> Option<Sender> {
        let (app, open_id) = (&self.app, text(&ids["open_id"]).unwrap_or_default());
        if let Some(bot) = app.bot_with_id(open_id) {
            return Some(bot);
        }
        let id = app.id_kind.pick(ids).or(text(&ids["union_id"])).or(text(&ids["user_id"]))?;
        let mut sender = Sender::new(id, app.names.get(open_id));
        sender.is_bot = kind == "bot" || kind == "app";
        let key = app.id_kind.as_str();
        if !sender.is_bot && text(&ids[key]).is_none() {
            self.missing_id.call_once(|| {
                tracing::warn!(account = %app.id, "an event has no {key}, so its sender goes by open id; user_id needs the scope contact:user.employee_id:readonly");
            });
        }
        Some(sender)
    }

    fn address(&self, chat: Chat) -> Address {
        Address { account: self.app.id.clone(), chat }
    }
}

fn again(app: &App, refused: Refused) -> Outcome {
    tracing::warn!(account = %app.id, "Feishu is asked to deliver an event again: {refused}");
    Outcome::Again
}

/// Reads a string of milliseconds, or of microseconds as card callbacks have.
fn time(value: &Value) -> Timestamp {
    let number = scalar(value).and_then(|digits| digits.parse().ok()).filter(|&time| time > 0);
    number
        .and_then(|number| {
            Timestamp::from_millisecond(number)
                .or_else(|_| Timestamp::from_microsecond(number))
                .ok()
        })
        .unwrap_or_else(Timestamp::now)
}
