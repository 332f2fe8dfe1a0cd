//! The commands that only tell. A chat may read their replies, so these hold no error text and no tool's arguments.

use std::fmt::Write as _;

use claw_protocol::AgentId;
use claw_store::{Action, Explanation, Id, Job, Record, SessionKey, StoreError};

use crate::{budget, core::Core};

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
        return Ok("No agent is set up for this chat.".into());
    };
    let (id, settings) = (&agent.config.id, &agent.config.settings);
    let preset = settings
        .scenes
        .preset(&event.address.chat, account.policy.admins.contains(&event.sender.id));
    let tasks = core.lanes.matching(|key| key.parent() == Some(session.as_str())).len();
    let questions =
        core.retrying(|store| store.inquiries(vec![event.address.clone()], now)).await?.len();
    let limit =
        settings.budget.tokens_per_day.map(|limit| format!(" of {limit}")).unwrap_or_default();
    Ok(format!(
        "Agent {id}, on {}, with the {preset} preset.\nIn work here: {} messages, {tasks} tasks, {questions} open questions.\nTokens today: {}{limit}.",
        settings.model.as_deref().unwrap_or("no model"),
        core.lanes.len(session),
        budget::used(core, agent).await?,
    ))
}

pub(super) async fn why(core: &Core, job: &Job, id: Option<&str>) -> Result<String, StoreError> {
    let Some(record) = meant(core, job, id).await? else {
        return Ok("I have no record of that message in this chat.".into());
    };
    let Explanation { request_id, verdict, agent, steps, .. } = record.into();
    let mut text = format!("Request {request_id}: {verdict}.");
    let count = |test: fn(&Action) -> bool| steps.iter().filter(|step| test(&step.action)).count();
    // Writing to a string cannot fail.
    if let Some(agent) = agent {
        let (answered, failed) = (
            count(|it| matches!(it, Action::Model { .. })),
            count(|it| matches!(it, Action::ModelFailed { .. })),
        );
        let tools = count(|it| matches!(it, Action::Tool { .. }));
        _ = write!(
            text,
            " Agent {agent} had {answered} answers and {failed} failures from its model, and made {tools} tool calls."
        );
    }
    _ = write!(text, " The operator can see more with: claw why {request_id}");
    Ok(text)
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
