//! Reading a Slack message, which has the same form in an event and in history.

use claw_protocol::{
    Address, Chat, Event, Message, Quote, Segment, Sender, adapter::json::Lenient as _,
};
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    account::{Account, Identity},
    body, kinds,
};

/// A message as Slack sends it. It is read field by field, so that one malformed field does not lose the others.
pub(crate) struct WireMessage {
    /// The message's id, or an empty string if it has none. It stays a string, since a float would lose digits.
    pub ts: String,
    json: Value,
}

/// Returns the chat for a channel and a thread. The id alone decides whether it is private, since reactions and
/// `app_mention` do not give the channel's type.
pub(crate) fn chat(channel: &str, thread: Option<&str>) -> Chat {
    let mut chat =
        if channel.starts_with('D') { Chat::private(channel) } else { Chat::group(channel) };
    chat.thread = thread.map(Into::into);
    chat
}

/// Parses a Slack timestamp, such as `1700000000.000100`.
pub(crate) fn time(ts: &str) -> Option<Timestamp> {
    let (seconds, fraction) = ts.split_once('.').unwrap_or((ts, ""));
    let nanoseconds = format!("{fraction:0<9.9}").parse::<u32>().ok()?;
    Timestamp::new(seconds.parse().ok()?, nanoseconds.try_into().ok()?).ok()
}

impl WireMessage {
    pub(crate) fn new(json: Value) -> Self {
        // A new message has the same time as its event, so `event_ts` can replace a malformed `ts`.
        let mut stamps = ["ts", "event_ts"].into_iter().filter_map(|key| json[key].as_str());
        let ts = stamps
            .find(|ts| time(ts).is_some())
            .map_or_else(|| json["ts"].text(), Into::into)
            .into_owned();
        Self { ts, json }
    }

    pub(crate) fn channel(&self) -> Option<&str> {
        self.field("channel").or(self.json["channel"]["id"].as_str())
    }

    /// Returns whether this is something that someone wrote, rather than an edit or a notice.
    pub(crate) fn is_chat_message(&self) -> bool {
        self.json["hidden"] != true && !self.field("subtype").is_some_and(kinds::is_notice)
    }

    pub(crate) fn is_from(&self, identity: &Identity) -> bool {
        self.field("user") == Some(identity.user.as_str())
            || self.field("bot_id").is_some_and(|bot| Some(bot) == identity.bot.as_deref())
    }

    pub(crate) fn has_files(&self) -> bool {
        !self.json["files"].items().is_empty()
    }

    /// Returns the hash of the draft, which claw puts in the metadata of each message that it sends.
    pub(crate) fn digest(&self) -> Option<&str> {
        self.json["metadata"]["event_payload"]["digest"].as_str()
    }

    /// Returns the message as an event, or `None` if it has no id or no sender.
    ///
    /// The event's key stays empty, so that `message`, `app_mention` and history all give the same event.
    pub(crate) fn event(&self, account: &Account, channel: &str) -> Option<Event> {
        if self.ts.is_empty() {
            return None;
        }
        // A root gains a `thread_ts` once it has replies, but stays in the channel.
        let root = self.field("thread_ts").filter(|root| *root != self.ts);
        let mut message = Message::new(self.ts.as_str(), self.segments());
        message.quote = root.map(|root| {
            let mut quote = Quote::new(root);
            quote.sender = self.field("parent_user_id").map(|user| Sender::new(user, ""));
            quote
        });
        let address = Address { account: account.id.clone(), chat: chat(channel, root) };
        let at = time(&self.ts).unwrap_or_else(Timestamp::now);
        Some(Event::new(address, self.sender()?, at, message))
    }

    pub(crate) fn sender(&self) -> Option<Sender> {
        let bot = self.field("bot_id");
        let id = self.field("user").or(self.json["user"]["id"].as_str()).or(bot)?;
        let name = self.field("username").or(self.json["bot_profile"]["name"].as_str());
        let mut sender = Sender::new(id, name.unwrap_or_default());
        sender.is_bot = bot.is_some() || id == "USLACKBOT";
        Some(sender)
    }

    pub(crate) fn segments(&self) -> Vec<Segment> {
        body::read(&self.json)
    }

    /// Returns the string field `key`, unless it is missing or empty.
    fn field(&self, key: &str) -> Option<&str> {
        self.json[key].as_str().filter(|text| !text.is_empty())
    }
}
