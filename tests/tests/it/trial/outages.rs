//! An agent whose model is out of credit for a while, again and again. Its messages wait through whatever else happens.

use claw_store::{Action, Outcome, Record, SqlStore};
use serde_json::{Value, json};

use super::{
    audit::Audit,
    ledger::Ledger,
    model::{FRAIL_MODEL, KEEP, KEPT},
    platform::{Place, Platform},
    sent::Sent,
};
use crate::stage::Stage;

/// One private chat on each platform.
pub(super) const CHATS: [i64; 2] = [240_007, 290_007];
const AGENT: &str = "patient";
/// How the notice to a chat begins.
const NOTICE: &str = "I cannot reach my model";

pub(super) struct Outages {
    ledger: Ledger,
    chats: &'static [i64],
    messages: Vec<Sent>,
    /// How many outages have begun.
    count: usize,
}

/// Adds the agent to a config.
pub(super) fn configure(config: &mut Value) {
    config["gateway"]["outage_wait_s"] = 3600.into();
    let agents = &mut config["agents"];
    let mut list = agents["list"]
        .as_array()
        .cloned()
        .unwrap_or(vec![json!({ "id": "main", "default": true })]);
    list.push(json!({ "id": AGENT, "model": format!("test/{FRAIL_MODEL}"), "world": { "enabled": false } }));
    agents["list"] = list.into();
    let mut bindings = agents["bindings"].as_array().cloned().unwrap_or_default();
    bindings.push(json!({ "agent_id": AGENT, "sender_ids": CHATS }));
    agents["bindings"] = bindings.into();
}

impl Outages {
    pub(super) fn new(ledger: &Ledger, chats: &'static [i64]) -> Self {
        ledger.entries().scenario_posts.extend(chats.iter().map(|&chat| (chat, Vec::new())));
        Self { ledger: ledger.clone(), chats, messages: Vec::new(), count: 0 }
    }

    /// Waits for the earlier messages, takes the model away, and returns once a message waits for it in each chat.
    pub(super) async fn begin(&mut self, stage: &Stage, store: &SqlStore) {
        self.finish(store).await;
        self.ledger.entries().is_model_out = true;
        self.count += 1;
        let first = self.messages.len();
        self.talk(stage);
        for message in &self.messages[first..] {
            message.pending(store, "outage").await;
        }
    }

    /// Sends a message in each chat, and does not wait.
    pub(super) fn talk(&mut self, stage: &Stage) {
        for &chat in self.chats {
            let text = format!("{KEEP} waiting{}", self.messages.len());
            self.messages.push(Sent::send(stage, Place::private(chat), text));
        }
    }

    /// Gives the model back, and does not wait.
    pub(super) fn end(&self) {
        self.ledger.entries().is_model_out = false;
    }

    /// Gives the model back, and waits until every message has its outcome.
    pub(super) async fn finish(&self, store: &SqlStore) {
        self.end();
        for message in &self.messages {
            message.settled(store).await;
        }
    }

    pub(super) async fn audit(&self, audit: &mut Audit, store: &SqlStore) {
        let mut messages = Vec::new();
        for message in &self.messages {
            messages.push((message, message.settled(store).await));
        }
        let entries = self.ledger.entries();
        let has_waited = |record: &Record| {
            record.steps.iter().any(|step| matches!(step.action, Action::Suspended { .. }))
        };
        let waited = messages.iter().filter(|(_, record)| has_waited(record));
        audit.check("messages given up in an outage", waited, |(message, record)| {
            let verdict = record.outcome();
            (![Outcome::Replied, Outcome::Unconfirmed].contains(&verdict.outcome))
                .then(|| format!("{message:?}: {verdict}"))
        });
        audit.check("outages with answers lost or moved", self.chats, |&chat| {
            let arrived: Vec<_> =
                entries.texts_in(chat).filter(|text| !text.starts_with(NOTICE)).cloned().collect();
            let mut expected = Vec::new();
            for (message, record) in messages.iter().filter(|(message, _)| message.chat == chat) {
                let answer = message.text.replacen(KEEP, KEPT, 1);
                let may_be_lost = Platform::of(chat) == Platform::Telegram
                    && record.outcome().outcome == Outcome::Unconfirmed;
                if arrived.contains(&answer) || !may_be_lost {
                    expected.push(answer);
                }
            }
            (arrived != expected).then(|| format!("in {chat}: {arrived:?}"))
        });
        audit.check("chats told of an outage twice", self.chats, |&chat| {
            let notices = entries.texts_in(chat).filter(|text| text.starts_with(NOTICE)).count();
            (notices > self.count)
                .then(|| format!("in {chat}: {notices} notices for {} outages", self.count))
        });
    }
}
