//! The commands that people type in a chat, and how a message is recognised as one.

use claw_protocol::Message;
use claw_store::Job;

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
}

impl Command {
    /// Returns the command that the message consists of, apart from mentions. Any other `/word` is for the model.
    pub(crate) fn parse(message: &Message) -> Option<Self> {
        let text = bare_words(message, |_| true)?;
        let mut words = text.trim().strip_prefix(['/', '／'])?.split_whitespace();
        let name = words.next()?.to_ascii_lowercase();
        match (name.as_str(), words.next(), words.next()) {
            ("new", None, _) => Some(Self::New),
            ("stop", None, _) => Some(Self::Stop),
            ("status", None, _) => Some(Self::Status),
            ("why", id, None) => Some(Self::Why(id.map(str::to_owned))),
            ("model", name, None) => Some(Self::Model(name.map(str::to_owned))),
            ("whoami", None, _) => Some(Self::WhoAmI),
            ("help", None, _) => Some(Self::Help),
            ("forget", None, _) => Some(Self::Forget),
            _ => None,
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
