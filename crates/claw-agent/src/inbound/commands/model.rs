//! `/model`.

use claw_protocol::AgentId;
use claw_store::{Batch, Job, StoreError};

use super::Commands;
use crate::{config::Notice, model_choice, outage, setup::Agent};

/// Stands for the agent's own model.
const DEFAULT: &str = "default";

impl Commands {
    /// Lists the models, or switches the chat to the one called `name`.
    pub(super) async fn model(
        &self,
        job: &Job,
        agent: &AgentId,
        name: Option<&str>,
        batch: &mut Batch,
    ) -> Result<String, StoreError> {
        let setup = self.setup.get();
        let Some(agent) = setup.agents.get(agent) else { return Ok(setup.say(Notice::NoAgent)) };
        let Some(name) = name else { return self.list_models(job, agent).await };
        if !self.is_from_admin(job) {
            return Ok(setup.say(Notice::ModelIsForAdmins));
        }
        if name != DEFAULT && !setup.model_names.contains(name) {
            return Ok(setup.say(Notice::NoSuchModel) + &self.list_models(job, agent).await?);
        }
        let own = agent.config.settings.model.as_deref();
        let choice = Some(name).filter(|name| *name != DEFAULT && Some(*name) != own);
        model_choice::write(&agent.config.id, &job.event.address, choice, batch);
        outage::resume_chat(&*self.journal.store, &job.event.address, batch).await?;
        Ok(setup.say(Notice::ModelChosen(choice.or(own).unwrap_or(DEFAULT))))
    }

    /// Returns the model with which `agent` answers in the chat of `job`.
    pub(super) async fn model_in_use(
        &self,
        job: &Job,
        agent: &Agent,
    ) -> Result<Option<String>, StoreError> {
        let setup = self.setup.get();
        let chosen =
            model_choice::read(&self.journal, &setup, &agent.config.id, &job.event.address).await?;
        let chosen = chosen.filter(|model| setup.model_names.contains(model));
        Ok(chosen.or_else(|| agent.config.settings.model.clone()))
    }

    async fn list_models(&self, job: &Job, agent: &Agent) -> Result<String, StoreError> {
        let setup = self.setup.get();
        let current = self.model_in_use(job, agent).await?;
        let all: Vec<_> = setup.model_names.iter().map(String::as_str).collect();
        let current = current.as_deref().unwrap_or(DEFAULT);
        Ok(setup.say(Notice::Models { current, all: &all.join("\n") }))
    }
}
