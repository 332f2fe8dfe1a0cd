//! The engine from door to outbox, on a paused clock.

mod admin_codes;
mod amendments;
mod approvals;
mod attachments;
mod attention;
mod calls;
mod cards;
mod clocks;
mod colleagues;
mod conflicts;
mod content;
mod control;
mod conversation;
mod cron;
mod delivery;
mod door;
mod drafts;
mod forget;
mod forwards;
mod health;
mod history;
mod hooks;
mod knowledge;
mod lanes;
mod limits;
mod long_answers;
mod loops;
mod memory;
mod models;
mod newer;
mod notes;
mod notices;
mod outages;
mod own_store;
mod own_tools;
mod panics;
mod pauses;
mod pictures;
mod previews;
mod prompt;
mod questions;
mod receipts;
mod refusals;
mod replay;
mod requests;
mod retry;
mod rights;
mod segments;
mod speech;
mod steering;
mod stickers;
mod subagents;
mod submissions;
mod summaries;
mod turns;
mod twins;
mod voice;
mod windows;
mod workspace;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use claw_agent::{EngineConfig, Policy};
use claw_protocol::{
    Chat, Message, MessageId, Payload, Reaction, Segment, Withdrawal,
    tool::{Caller, Reach, Tool, ToolError, ToolSpec},
};
use claw_store::{Record, Store as _};
use claw_testkit::{Asked, Reply, Stage};
use serde_json::{Value, json};

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Repeats the last line of the newest message.
fn echo(asked: &Asked) -> String {
    format!("echo {}", asked.newest().lines().last().unwrap_or_default())
}

/// Delivers `segments` from `user`, and waits for all that follows.
async fn post(stage: &Stage, chat: Chat, user: &str, segments: Vec<Segment>) -> MessageId {
    let id = stage.deliver(chat, user, stage.platform.message(segments)).await;
    stage.engine.drain().await;
    id
}

/// Starts a stage whose account has the policy that `adjust` makes.
async fn with_policy(adjust: impl FnOnce(&mut Policy)) -> Stage {
    Stage::start(|config| adjust(&mut config.accounts[0].policy)).await
}

/// Delivers an event that is no message, under a key of its own.
async fn report(stage: &Stage, chat: Chat, user: &str, payload: impl Into<Payload>) {
    let mut event = stage.platform.event(chat, user, payload);
    event.key = stage.platform.message(Vec::new()).id.to_string();
    stage.platform.deliver(event).await.unwrap();
}

/// Reports the withdrawal of a message as most platforms do, without saying who made it.
async fn withdraw(stage: &Stage, chat: Chat, id: &MessageId) {
    report(stage, chat, "", Withdrawal::new(id.clone())).await;
}

async fn edit(stage: &Stage, chat: Chat, user: &str, id: &MessageId, text: &str) {
    let message = Message::new(id.clone(), vec![Segment::text(text)]);
    report(stage, chat, user, Payload::Edit(message)).await;
}

async fn record_of(stage: &Stage, id: &MessageId) -> Record {
    stage.store.record(stage.explain(id).await.request_id).await.unwrap().unwrap()
}

/// Returns the texts that have reached the private chat with `user`.
fn texts_to(stage: &Stage, user: &str) -> Vec<String> {
    let sent = stage.platform.sent().into_iter().filter(|sent| sent.chat == Chat::private(user));
    sent.map(|sent| sent.draft.text()).collect()
}

/// Returns the steps that `claw why` shows for a message, one on each line.
async fn steps_of(stage: &Stage, id: &MessageId) -> String {
    let steps = stage.explain(id).await.steps;
    steps.iter().map(|step| format!("{}\n", step.action)).collect()
}

/// Has the model call `tool` in `chat`, and returns what it then reads.
async fn result_of(stage: &Stage, chat: Chat, tool: &'static str, arguments: Value) -> String {
    stage.model.script(move |asked| {
        match asked.entries.last().unwrap().text().ends_with("do it") {
            true => Reply::call(tool, arguments.clone()),
            false => "ok".into(),
        }
    });
    post(stage, chat, "mei", vec![Segment::mention("bot"), Segment::text(" do it")]).await;
    stage.model.last().newest()
}

/// Has `user` answer the newest approval in the group `g` with `emoji`, and waits for all that follows.
async fn answer_approval(stage: &Stage, user: &str, emoji: &str) -> String {
    stage.engine.drain().await;
    let prompt = stage.platform.sent().into_iter().rfind(|sent| !sent.draft.choices.is_empty());
    stage.react("g", user, Reaction::new(prompt.unwrap().id, emoji)).await
}

/// Returns how many approvals have been asked for.
fn approvals(stage: &Stage) -> usize {
    stage.platform.texts().iter().filter(|text| text.starts_with('🔐')).count()
}

/// Returns the last path of an attachment in `text`.
fn last_path(text: &str) -> String {
    let (_, rest) = text.rsplit_once("received/").unwrap();
    format!("received/{}", rest.split([']', ' ', ',']).next().unwrap())
}

/// Takes `seconds`, and returns `say` as often as `times` says.
struct Probe {
    spec: ToolSpec,
    runs: AtomicUsize,
}

impl Probe {
    fn new() -> Arc<Self> {
        Self::named("probe", "A tool for tests.")
    }

    fn named(name: &str, description: &str) -> Arc<Self> {
        let spec = ToolSpec::new(name, description, json!({"type": "object"}));
        Arc::new(Self { spec, runs: 0.into() })
    }

    /// Offers the tool to everyone.
    fn offer(self: &Arc<Self>, config: &mut EngineConfig) {
        config.tools.push(self.clone());
        config.presets.get_mut("member").unwrap().tools.push("probe".into());
    }

    fn runs(&self) -> usize {
        self.runs.load(Ordering::Relaxed)
    }
}

#[async_trait]
impl Tool for Probe {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn reach(&self, arguments: &Value, _: &Caller) -> Reach {
        match arguments["reach"].as_str() {
            Some("confined") => Reach::Confined,
            Some("escalated") => Reach::Escalated,
            _ => Reach::Unconfined,
        }
    }

    async fn call(&self, arguments: Value, caller: &Caller) -> Result<String, ToolError> {
        self.runs.fetch_add(1, Ordering::Relaxed);
        assert!(caller.is_approved || arguments["reach"] != "escalated", "not approved");
        assert!(arguments["panic"].is_null(), "asked to panic");
        tokio::time::sleep(secs(arguments["seconds"].as_u64().unwrap_or(0))).await;
        Ok(arguments["say"]
            .as_str()
            .unwrap_or("done")
            .repeat(arguments["times"].as_u64().unwrap_or(1) as usize))
    }

    fn is_read_only(&self) -> bool {
        true
    }
}
