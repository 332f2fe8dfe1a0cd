//! Slack's messages, as events and history both give them.

use claw_protocol::{
    Address, Chat, Event, Media, MediaKind, MediaSource, Message, Quote, Segment, Sender,
};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    account::{Account, Identity},
    mrkdwn,
};

#[derive(Deserialize)]
pub(crate) struct Posted {
    /// The id. It stays a string, since a float would lose digits.
    pub ts: String,
    pub channel: Option<String>,
    thread_ts: Option<String>,
    parent_user_id: Option<String>,
    subtype: Option<String>,
    user: Option<String>,
    bot_id: Option<String>,
    username: Option<String>,
    text: Option<String>,
    #[serde(default)]
    files: Vec<File>,
    #[serde(default)]
    metadata: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    name: Option<String>,
    mimetype: Option<String>,
    size: Option<u64>,
    url_private: Option<String>,
    is_external: bool,
}

/// Goes by the id alone, since reactions and `app_mention` do not give the channel's type.
pub(crate) fn chat(channel: &str, thread: Option<&str>) -> Chat {
    let mut chat =
        if channel.starts_with('D') { Chat::private(channel) } else { Chat::group(channel) };
    chat.thread = thread.map(Into::into);
    chat
}

pub(crate) fn time(ts: &str) -> Option<Timestamp> {
    let (seconds, fraction) = ts.split_once('.').unwrap_or((ts, ""));
    let nanoseconds = format!("{fraction:0<9.9}").parse::<u32>().ok()?;
    Timestamp::new(seconds.parse().ok()?, nanoseconds.try_into().ok()?).ok()
}

impl Posted {
    /// Returns whether someone said it, which is not so of an edit or a notice.
    pub(crate) fn is_speech(&self) -> bool {
        matches!(
            self.subtype.as_deref(),
            None | Some("file_share" | "thread_broadcast" | "me_message" | "bot_message")
        )
    }

    pub(crate) fn is_from(&self, me: &Identity) -> bool {
        self.user.as_deref() == Some(me.user.as_str())
            || (self.bot_id.is_some() && self.bot_id == me.bot)
    }

    pub(crate) fn has_files(&self) -> bool {
        !self.files.is_empty()
    }

    pub(crate) fn digest(&self) -> Option<&str> {
        self.metadata["event_payload"]["digest"].as_str()
    }

    /// The key stays empty, so `message`, `app_mention` and history all give one and the same event.
    pub(crate) fn event(&self, account: &Account, channel: &str) -> Option<Event> {
        // A root gains a `thread_ts` once it has replies, but stays in the channel.
        let root = self.thread_ts.as_deref().filter(|root| *root != self.ts);
        let mut message = Message::new(self.ts.as_str(), self.segments());
        message.quote = root.map(|root| {
            let mut quote = Quote::new(root);
            quote.sender = self.parent_user_id.as_deref().map(|user| Sender::new(user, ""));
            quote
        });
        let address = Address { account: account.id.clone(), chat: chat(channel, root) };
        Some(Event::new(address, self.sender()?, time(&self.ts)?, message))
    }

    pub(crate) fn sender(&self) -> Option<Sender> {
        let id = self.user.as_deref().or(self.bot_id.as_deref())?;
        let mut sender = Sender::new(id, self.username.as_deref().unwrap_or_default());
        sender.is_bot = self.bot_id.is_some() || id == "USLACKBOT";
        Some(sender)
    }

    pub(crate) fn segments(&self) -> Vec<Segment> {
        let mut segments = mrkdwn::parse(self.text.as_deref().unwrap_or_default());
        segments.extend(self.files.iter().map(File::segment));
        segments
    }
}

impl File {
    fn segment(&self) -> Segment {
        let name = self.name.clone().unwrap_or_default();
        let Some(url) = self.url_private.clone().filter(|_| !self.is_external) else {
            return Segment::Other { kind: "unavailable file".into(), summary: name };
        };
        let kind = match self.mimetype.as_deref().and_then(|kind| kind.split('/').next()) {
            Some("image") => MediaKind::Image,
            Some("audio") => MediaKind::Audio,
            Some("video") => MediaKind::Video,
            _ => MediaKind::File,
        };
        let mut media = Media::new(kind, name, MediaSource::Handle(url));
        media.size = self.size;
        Segment::Media(media)
    }
}
