//! Runs the commands that people type in a chat. None of them calls a model.

mod control;
mod forget;
mod info;
mod model;

use std::sync::Arc;

use claw_protocol::AgentId;
use claw_store::{Batch, Job, Outcome, SessionKey, Verdict};

use crate::{
    command::Command, config::Notice, dispatch::Dispatch, failure::Failure, journal::Journal,
    memory::Memories, outbound::Outbound, questions::Questions, setup::CurrentSetup,
};

pub(crate) struct Commands {
    pub(crate) setup: Arc<CurrentSetup>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) dispatch: Arc<dyn Dispatch>,
    pub(crate) outbound: Arc<Outbound>,
    pub(crate) questions: Arc<Questions>,
    pub(crate) memories: Arc<Memories>,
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
        };
        self.outbound.notify(job, &reply, batch);
        Ok(Outcome::Replied.into())
    }

    fn is_from_admin(&self, job: &Job) -> bool {
        let account = self.setup.account_at(&job.event.address);
        account.is_some_and(|account| account.policy.is_admin(&job.event.sender.id))
    }
}
