//! Commands that people type in a chat. None of them calls a model.

mod control;
mod info;

use std::sync::Arc;

use claw_protocol::{AgentId, Message};
use claw_store::{Batch, Job, Outcome, SessionKey, Verdict};

use crate::{
    core::Core, failure::Failure, memory::forget, notice::Notice, outbox, text::bare_words,
};

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Command {
    New,
    Stop,
    Status,
    /// With a request id or a message id, if one was given.
    Why(Option<String>),
    Help,
    Forget,
}

impl Command {
    /// Returns the command that the message is, apart from mentions. Any other `/word` is for the model.
    pub(crate) fn parse(message: &Message) -> Option<Self> {
        let text = bare_words(message, |_| true)?;
        let mut words = text.trim().strip_prefix(['/', '／'])?.split_whitespace();
        match (words.next()?.to_ascii_lowercase().as_str(), words.next(), words.next()) {
            ("new", None, _) => Some(Self::New),
            ("stop", None, _) => Some(Self::Stop),
            ("status", None, _) => Some(Self::Status),
            ("why", id, None) => Some(Self::Why(id.map(str::to_owned))),
            ("help", None, _) => Some(Self::Help),
            ("forget", None, _) => Some(Self::Forget),
            _ => None,
        }
    }

    /// Returns whether it changes the session, and so waits its turn in the lane. The others are served at the door.
    pub(crate) fn waits(&self) -> bool {
        matches!(self, Self::New | Self::Forget)
    }

    /// Adds the command's effects and its reply to `batch`, and returns the job's verdict.
    pub(crate) async fn run(
        &self,
        core: &Arc<Core>,
        job: &Job,
        agent: &AgentId,
        batch: &mut Batch,
    ) -> Result<Verdict, Failure> {
        let session = SessionKey::new(agent, &job.event.address);
        let reply = match self {
            Self::New => control::new(core, job, session, batch).await?,
            Self::Stop => control::stop(core, job, batch).await?,
            Self::Status => info::status(core, job, agent, &session).await?,
            Self::Why(id) => info::why(core, job, id.as_deref()).await?,
            Self::Help => core.say(Notice::Help),
            Self::Forget => forget::run(core, job).await?,
        };
        outbox::tell(core, job, reply, batch);
        Ok(Outcome::Replied.into())
    }
}
