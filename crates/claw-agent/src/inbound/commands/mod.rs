//! Runs the commands that people type in a chat. None of them calls a model.

mod control;
mod forget;
mod info;
mod model;
mod review;
mod takeover;

use std::sync::Arc;

use claw_protocol::{Address, AgentId};
use claw_store::{Batch, Job, Outcome, SessionKey, Verdict};

use crate::{
    command::Command, config::Notice, dispatch::Dispatch, drafts::Decision, failure::Failure,
    journal::Journal, memory::Memories, outbound::Outbound, pauses::Pauses, questions::Questions,
    setup::CurrentSetup,
};

pub(crate) struct Commands {
    pub(crate) setup: Arc<CurrentSetup>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) dispatch: Arc<dyn Dispatch>,
    pub(crate) outbound: Arc<Outbound>,
    pub(crate) questions: Arc<Questions>,
    pub(crate) memories: Arc<Memories>,
    pub(crate) pauses: Arc<Pauses>,
}

impl Commands {
    /// Adds the command's effects and its reply to `batch`, and returns the job's verdict.
    pub(crate) async fn run(
        &self,
        command: &Command,
        job: &Job,
        agent: &AgentId,
        batch: &mut Batch,
    ) -> Result<Verdict, Failure> {
        let session = SessionKey::new(agent, &job.event.address);
        let reply = match command {
            Command::New => self.start_afresh(job, session, batch).await?,
            Command::Stop => self.stop(job, batch).await?,
            Command::Status => self.status(job, &session).await?,
            Command::Why(id) => self.why(job, id.as_deref()).await?,
            Command::Model(name) => self.model(job, agent, name.as_deref(), batch).await?,
            Command::WhoAmI => self.who_am_i(job),
            Command::Help => self.setup.say(Notice::Help),
            Command::Forget => self.forget(job).await?,
            Command::Pause(chat) => self.set_paused(job, chat.as_deref(), true, batch).await?,
            Command::Resume(chat) => self.set_paused(job, chat.as_deref(), false, batch).await?,
            Command::Drafts => self.list_drafts(job).await?,
            Command::Send(id, text) => {
                self.decide_draft(
                    job,
                    *id,
                    text.clone().map_or(Decision::Send, Decision::Edit),
                    batch,
                )
                .await?
            }
            Command::Drop(id) => self.decide_draft(job, *id, Decision::Drop, batch).await?,
        };
        self.outbound.notify(job, &reply, batch);
        Ok(Outcome::Replied.into())
    }

    fn is_from_admin(&self, job: &Job) -> bool {
        self.is_admin_at(job, &job.event.address)
    }

    /// Returns whether the job's sender is an admin of the chat at `address`. An id means nothing on another channel.
    fn is_admin_at(&self, job: &Job, address: &Address) -> bool {
        let event = &job.event;
        address.account.channel() == event.address.account.channel()
            && self
                .setup
                .account_at(address)
                .is_some_and(|account| account.policy.is_admin(&event.sender.id))
    }
}

/// Returns how the job's sender is named in the record of something that they have decided.
fn sender_of(job: &Job) -> String {
    format!("{}:{}", job.event.address.account.channel(), job.event.sender.id)
}
