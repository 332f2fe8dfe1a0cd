//! One group message that reaches the same agent through several accounts is answered once.

use claw_protocol::{Address, AgentId, Message, readable};
use claw_store::{Job, StoreError};

use super::judge::Hearing;
use crate::{claims::Claim, command::Command, setup::Setup};

impl Hearing<'_> {
    /// Returns whether `agent` has had this message through another account. If not, this job claims it.
    pub(super) async fn is_twin(
        &mut self,
        job: &Job,
        message: &Message,
        agent: &AgentId,
        setup: &Setup,
    ) -> Result<bool, StoreError> {
        let event = &job.event;
        // A command is about the conversation on its own account.
        if !has_other_way(setup, agent, &event.address) || Command::parse(message).is_some() {
            return Ok(false);
        }
        let claim = Claim::new(&[
            "message",
            agent.as_str(),
            event.address.account.channel(),
            event.address.chat.id.as_str(),
            message.id.as_str(),
            event.sender.id.as_str(),
            &readable(&message.segments),
        ]);
        let journal = &self.intake.journal;
        let Some(first) = claim.holder(journal).await? else {
            claim.make(job.id, journal.now(), &mut self.batch);
            return Ok(false);
        };
        self.steps.push(
            journal.note(&format!("{agent} has had this message already, as request {first}")),
        );
        Ok(true)
    }
}

/// Returns whether `agent` can also hear the group at `address` through another account.
fn has_other_way(setup: &Setup, agent: &AgentId, address: &Address) -> bool {
    let own = &address.account;
    let mut others =
        setup.accounts.keys().filter(|other| *other != own && other.channel() == own.channel());
    !address.chat.is_private()
        && others.any(|other| {
            let twin = Address { account: other.clone(), chat: address.chat.clone() };
            setup.routes.agents_at(&twin).contains(&agent)
        })
}
