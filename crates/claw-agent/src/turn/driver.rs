//! How code outside the engine steers a turn that it runs itself, and how any turn is stopped.

use std::sync::Arc;

use async_trait::async_trait;
use claw_llm::Chain;
use claw_protocol::tool::Tool;
use claw_store::Id;

use crate::{dispatch::WorkQueues, failure::Failure, setup::Account, tools::ToolContext};

/// Steers one turn. The defaults are those of a turn that a lane runs.
#[async_trait]
pub(crate) trait Driver: Send + Sync {
    /// Returns an account to use in place of the one in the job's address.
    fn account(&self) -> Option<Arc<Account>> {
        None
    }

    /// Returns models to use in place of the agent's.
    fn models(&self) -> Option<&Chain> {
        None
    }

    /// Returns the end of a [driven](crate::kind::Prompt::Driven) system prompt.
    fn instructions(&self) -> &str {
        ""
    }

    /// Returns lines that follow the turn's input, and that its record does not keep.
    fn appendix(&self) -> &str {
        ""
    }

    /// Returns tools that only this turn has.
    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        Vec::new()
    }

    /// Returns tools that replace the built-in ones of the same names.
    fn tool_variants<'a>(&'a self, _: &'a ToolContext<'a>) -> Vec<Box<dyn Tool + 'a>> {
        Vec::new()
    }

    /// Is asked after each round of tool calls whether the model is to be called again.
    async fn goes_on(&self) -> bool {
        true
    }

    /// Is given the last words of a turn whose [destination](crate::kind::Destination::Driver) is its driver.
    fn ends_with(&self, _: &str) {}

    /// Returns whether the job has been suspended or retried, so that its turn may have been begun before.
    fn is_reopened(&self) -> bool {
        false
    }

    /// Resolves when the turn's time is up.
    async fn stopped(&self) {
        std::future::pending().await
    }
}

/// The driver of a turn that a lane runs.
pub(crate) struct NoDriver;

impl Driver for NoDriver {}

/// The same for a job that has been suspended or retried.
pub(crate) struct Reopened;

impl Driver for Reopened {
    fn is_reopened(&self) -> bool {
        true
    }
}

/// Tells a turn that it is to stop.
#[derive(Clone, Copy)]
pub(super) struct StopSignal<'a> {
    queues: &'a WorkQueues,
    job: Id,
    driver: &'a dyn Driver,
}

impl<'a> StopSignal<'a> {
    pub(super) fn new(queues: &'a WorkQueues, job: Id, driver: &'a dyn Driver) -> Self {
        Self { queues, job, driver }
    }

    /// Waits for `work`, or drops it as soon as the turn is told to stop. A commit must never be run through this.
    pub(super) async fn interrupt<T>(self, work: impl Future<Output = T>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            () = self.queues.stopped(self.job) => Err(Failure::stopped("/stop")),
            () = self.driver.stopped() => Err(Failure::stopped("the end of its time")),
            value = work => Ok(value),
        }
    }
}
