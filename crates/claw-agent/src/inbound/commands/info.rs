//! `/status`, `/whoami` and `/why`. A whole chat may read their replies, so these hold no error text and no tool's arguments.

use claw_store::{Action, Explanation, Id, Job, Record, SessionKey, StoreError};

use super::Commands;
use crate::{budget, config::Notice, outage};

/// How many of a group's messages `/why` looks back through for the sender's last one.
const LOOK_BACK: u32 = 100;

impl Commands {
    pub(super) async fn status(
        &self,
        job: &Job,
        session: &SessionKey,
    ) -> Result<String, StoreError> {
        let setup = self.setup.get();
        let event = &job.event;
        let agent = setup.agents.get(&session.agent());
        let Some((agent, account)) = agent.zip(setup.account_at(&event.address)) else {
            return Ok(setup.say(Notice::NoAgent));
        };
        let settings = &agent.config.settings;
        let is_admin = account.policy.is_admin(&event.sender.id);
        let is_own_task = |other: &SessionKey| {
            other.task().is_some() && other.address().as_ref() == Some(&event.address)
        };
        let model = self.model_in_use(job, agent).await?;
        let cost = budget::cost_today(&self.journal, agent).await?;
        let limit = settings.budget.cost_per_day;
        let cost = (cost > 0.0 || limit.is_some()).then_some(Notice::Cost { used: cost, limit });
        let paused = self.pauses.covers(&event.address).await?.then_some(Notice::IsPaused);
        let waiting = outage::count_at(&self.journal, &event.address, u32::MAX).await?;
        let lines = [
            Notice::Status {
                agent: agent.config.id.as_str(),
                model: model.as_deref(),
                preset: settings.scenes.preset(&event.address.chat, is_admin),
            },
            Notice::InWork {
                messages: self.dispatch.backlog(session) + waiting,
                tasks: self.dispatch.open_jobs(&is_own_task).await?.len(),
                questions: self.questions.open_in(&event.address).await?.len(),
            },
            Notice::Tokens {
                used: budget::used(&self.journal, agent).await?,
                limit: settings.budget.tokens_per_day,
            },
        ];
        let lines: Vec<_> =
            lines.into_iter().chain(cost).chain(paused).map(|line| setup.say(line)).collect();
        Ok(lines.join("\n"))
    }

    pub(super) fn who_am_i(&self, job: &Job) -> String {
        let mut chat = job.event.address.clone();
        chat.chat.thread = None;
        let is_admin = self.is_from_admin(job);
        self.setup.say(Notice::WhoAmI { user: &job.event.sender.id, is_admin, chat: &chat })
    }

    /// `/why`, about the request or message `id` if the sender gave one.
    pub(super) async fn why(&self, job: &Job, id: Option<&str>) -> Result<String, StoreError> {
        let id = match id {
            Some(id) => Some(id.to_owned()),
            None => self.implied_id(job).await?,
        };
        let record = match id {
            Some(id) => self.record_in_chat(job, &id).await?,
            None => None,
        };
        let Some(record) = record else { return Ok(self.setup.say(Notice::NoRecord)) };

        let Explanation { request_id, verdict, agent, steps, .. } = record.into();
        let count =
            |test: fn(&Action) -> bool| steps.iter().filter(|step| test(&step.action)).count();
        let effort = agent.as_ref().map(|agent| Notice::Effort {
            agent: agent.as_str(),
            answers: count(|action| matches!(action, Action::Model { .. })),
            failures: count(|action| matches!(action, Action::ModelFailed { .. })),
            tools: count(|action| matches!(action, Action::Tool { .. })),
        });
        let outcome = Notice::Outcome { request: request_id, verdict: &verdict };
        let sentences = [Some(outcome), effort, Some(Notice::SeeMore(request_id))];
        Ok(sentences.into_iter().flatten().map(|sentence| self.setup.say(sentence)).collect())
    }

    /// Returns the id of the message that `job` quotes, or else of its sender's last message.
    async fn implied_id(&self, job: &Job) -> Result<Option<String>, StoreError> {
        let event = &job.event;
        let address = &event.address;
        if let Some(quote) = event.message().and_then(|message| message.quote.as_ref()) {
            return Ok(Some(quote.id.to_string()));
        }
        if address.chat.is_private() {
            let last = self.journal.read(|store| store.last_message(address)).await?;
            return Ok(last.map(|id| id.to_string()));
        }
        // No session has this key, so every message counts as overheard.
        let no_session = SessionKey::from("");
        let before = (Id::default(), job.id);
        let recent = self
            .journal
            .read(|store| store.overheard(address, &no_session, before, LOOK_BACK))
            .await?;
        let own = recent.iter().rfind(|earlier| earlier.event.sender.id == event.sender.id);
        Ok(own.map(|earlier| earlier.id.to_string()))
    }

    /// Returns the record of the request or message `id`, if that is in the chat of `job`.
    async fn record_in_chat(&self, job: &Job, id: &str) -> Result<Option<Record>, StoreError> {
        let address = &job.event.address;
        let message = address.message(id);
        let request = if let Ok(request) = id.parse() {
            request
        } else if let Some(received) = self.journal.read(|store| store.received(&message)).await? {
            received.id
        } else if let Some(part) = self.journal.read(|store| store.sent(&message)).await? {
            part.key.request
        } else {
            return Ok(None);
        };
        let record = self.journal.read(|store| store.record(request)).await?;
        Ok(record.filter(|record| record.job.event.address == *address))
    }
}
