//! The commands that only tell. A chat may read their replies, so these hold no error text and no tool's arguments.

use claw_protocol::AgentId;
use claw_store::{Action, Explanation, Id, Job, Record, SessionKey, StoreError};

use crate::{budget, core::Core, notice::Notice};

/// How many of a group's messages `/why` looks back through for the sender's last one.
const LOOK_BACK: u32 = 100;

pub(super) async fn status(
    core: &Core,
    job: &Job,
    agent: &AgentId,
    session: &SessionKey,
) -> Result<String, StoreError> {
    let (setup, event, now) = (core.setup(), &job.event, core.clock.now());
    let Some((agent, account)) =
        setup.agents.get(agent).zip(setup.accounts.get(&event.address.account))
    else {
        return Ok(core.say(Notice::NoAgent));
    };
    let (id, settings) = (&agent.config.id, &agent.config.settings);
    let preset = settings
        .scenes
        .preset(&event.address.chat, account.policy.admins.contains(&event.sender.id));
    let tasks = core.jobs_in(|key| key.parent() == Some(session.as_str())).await?.len();
    let questions =
        core.retrying(|store| store.inquiries(vec![event.address.clone()], now)).await?.len();
    let lines = [
        Notice::Status { agent: id.as_str(), model: settings.model.as_deref(), preset },
        Notice::InWork { messages: core.backlog(session), tasks, questions },
        Notice::Tokens {
            used: budget::used(core, agent).await?,
            limit: settings.budget.tokens_per_day,
        },
    ];
    Ok(lines.map(|line| core.say(line)).join("\n"))
}

pub(super) async fn why(core: &Core, job: &Job, id: Option<&str>) -> Result<String, StoreError> {
    let Some(record) = meant(core, job, id).await? else {
        return Ok(core.say(Notice::NoRecord));
    };
    let Explanation { request_id, verdict, agent, steps, .. } = record.into();
    let count = |test: fn(&Action) -> bool| steps.iter().filter(|step| test(&step.action)).count();
    let effort = agent.as_ref().map(|agent| Notice::Effort {
        agent: agent.as_str(),
        answers: count(|it| matches!(it, Action::Model { .. })),
        failures: count(|it| matches!(it, Action::ModelFailed { .. })),
        tools: count(|it| matches!(it, Action::Tool { .. })),
    });
    let outcome = Notice::Outcome { request: request_id, verdict: &verdict };
    let sentences = [Some(outcome), effort, Some(Notice::SeeMore(request_id))];
    Ok(sentences.into_iter().flatten().map(|sentence| core.say(sentence)).collect())
}

/// Returns the record that was named or quoted, or else that of the sender's last message. It is always of this chat.
async fn meant(core: &Core, job: &Job, id: Option<&str>) -> Result<Option<Record>, StoreError> {
    let (address, sender) = (&job.event.address, &job.event.sender.id);
    let quoted = job
        .event
        .message()
        .and_then(|message| message.quote.as_ref())
        .map(|quote| quote.id.to_string());
    let id = match id.map(str::to_owned).or(quoted) {
        Some(id) => Some(id),
        None if address.chat.is_private() => {
            core.retrying(|store| store.last_message(address)).await?.map(|id| id.to_string())
        }
        None => {
            let (nobody, all) = (SessionKey::from(""), (Id::default(), job.id));
            let recent =
                core.retrying(|store| store.overheard(address, &nobody, all, LOOK_BACK)).await?;
            recent
                .iter()
                .rfind(|earlier| earlier.event.sender.id == *sender)
                .map(|earlier| earlier.id.to_string())
        }
    };
    let Some(id) = id else { return Ok(None) };
    let message = address.message(id.as_str());
    let request = match id.parse() {
        Ok(request) => Some(request),
        Err(_) => match core.retrying(|store| store.received(&message)).await? {
            Some(received) => Some(received.id),
            None => core.retrying(|store| store.sent(&message)).await?.map(|part| part.key.request),
        },
    };
    let Some(request) = request else { return Ok(None) };
    Ok(core
        .retrying(|store| store.record(request))
        .await?
        .filter(|record| record.job.event.address == *address))
}
