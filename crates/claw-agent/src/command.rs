//! The commands that people type in a chat, and how a message is recognised as one.

use claw_protocol::Message;
use claw_store::{Id, Job};

use crate::text::bare_words;

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Command {
    New,
    Stop,
    Status,
    /// It holds a request id or a message id, if the sender gave one.
    Why(Option<String>),
    /// It holds the name of a model, if the sender gave one.
    Model(Option<String>),
    WhoAmI,
    Help,
    Forget,
    /// These two hold the name of another chat, if the sender gave one.
    Pause(Option<String>),
    Resume(Option<String>),
    Drafts,
    /// It holds the draft's id unless the message quotes the draft, and the text to send in its place, if any.
    Send(Option<Id>, Option<String>),
    /// It holds the draft's id unless the message quotes the draft.
    Drop(Option<Id>),
}

impl Command {
    /// Returns the command that the message consists of, apart from mentions. Any other `/word` is for the model.
    pub(crate) fn parse(message: &Message) -> Option<Self> {
        let text = bare_words(message, |_| true)?;
        let (name, rest) = first_word(text.trim().strip_prefix(['/', '／'])?);
        let name = name.to_ascii_lowercase();
        let mut words = rest.split_whitespace();
        match (name.as_str(), words.next(), words.next()) {
            ("new", None, _) => Some(Self::New),
            ("stop", None, _) => Some(Self::Stop),
            ("status", None, _) => Some(Self::Status),
            ("why", id, None) => Some(Self::Why(id.map(str::to_owned))),
            ("model", name, None) => Some(Self::Model(name.map(str::to_owned))),
            ("whoami", None, _) => Some(Self::WhoAmI),
            ("help", None, _) => Some(Self::Help),
            ("forget", None, _) => Some(Self::Forget),
            ("pause", chat, None) => Some(Self::Pause(chat.map(str::to_owned))),
            ("resume", chat, None) => Some(Self::Resume(chat.map(str::to_owned))),
            ("drafts", None, _) => Some(Self::Drafts),
            ("send" | "drop", ..) => Self::on_draft(&name, rest, message.quote.is_some()),
            _ => None,
        }
    }

    /// `/send` and `/drop` are everyday words, so they are commands only with an id or a quote.
    fn on_draft(name: &str, arguments: &str, has_quote: bool) -> Option<Self> {
        let (first, after_first) = first_word(arguments);
        let (id, text) = match first.parse() {
            Ok(id) => (Some(id), after_first),
            Err(_) if has_quote => (None, arguments),
            Err(_) => return None,
        };
        match name {
            "send" => Some(Self::Send(id, (!text.is_empty()).then(|| text.to_owned()))),
            _ => text.is_empty().then_some(Self::Drop(id)),
        }
    }

    /// Returns the command that `job` is. A followup is never one, whatever message it goes back to.
    pub(crate) fn of(job: &Job) -> Option<Self> {
        job.event.message().filter(|_| job.followup.is_none()).and_then(Self::parse)
    }

    /// Returns whether it changes the session, and so must wait in the lane. The others run as they arrive.
    pub(crate) fn waits(&self) -> bool {
        matches!(self, Self::New | Self::Forget)
    }
}

/// Splits `text` into its first word and the rest.
fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}
