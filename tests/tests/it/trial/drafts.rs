//! Chats under `review`. Each draft waits through a fault, and is then sent, edited or dropped just before another.

use std::fs;

use claw_store::{Id, SqlStore};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    audit::Audit,
    ledger::Ledger,
    model::{KEEP, KEPT},
    platform::{Place, Platform},
    sent::Sent,
};
use crate::stage::Stage;

/// One private chat on each platform.
pub(super) const CHATS: [i64; 2] = [240_008, 290_008];

pub(super) struct Drafts {
    ledger: Ledger,
    chats: &'static [i64],
    drafts: Vec<Draft>,
}

struct Draft {
    message: Sent,
    id: Id,
    /// What the reviewer is going to let into the chat.
    released: Option<String>,
    decided_at: Option<Instant>,
}

/// Puts `chats` under review.
pub(super) fn configure(config: &mut Value, chats: &[i64]) {
    for (channel, chat) in ["onebot", "telegram"].into_iter().zip(chats) {
        config["channels"][channel]["chats"][format!("private:{chat}")] = json!({ "review": true });
    }
}

impl Drafts {
    pub(super) fn new(ledger: &Ledger, chats: &'static [i64]) -> Self {
        ledger.entries().scenario_posts.extend(chats.iter().map(|&chat| (chat, Vec::new())));
        Self { ledger: ledger.clone(), chats, drafts: Vec::new() }
    }

    /// Sends a message in each chat, and waits until its answer is held.
    pub(super) async fn hold(&mut self, stage: &Stage, store: &SqlStore) {
        for &chat in self.chats {
            let number = self.drafts.len();
            let message = Sent::send(stage, Place::private(chat), format!("{KEEP} draft{number}"));
            let id = message.pending(store, "review").await.job.id;
            let choices = [
                Some(format!("{KEPT} draft{number}")),
                Some(format!("edited draft{number}")),
                None,
            ];
            self.drafts.push(Draft {
                message,
                id,
                released: choices[number % choices.len()].clone(),
                decided_at: None,
            });
        }
    }

    /// Decides on all drafts but the newest of each chat, and does not wait for the gateway.
    pub(super) async fn decide_older(&mut self, stage: &Stage) {
        let older = self.drafts.len().saturating_sub(self.chats.len());
        for draft in &mut self.drafts[..older] {
            draft.decide(stage).await;
        }
    }

    /// Decides on the drafts that are left, and waits until every message has its outcome.
    pub(super) async fn finish(&mut self, stage: &Stage, store: &SqlStore) {
        for draft in &mut self.drafts {
            draft.decide(stage).await;
            draft.message.settled(store).await;
        }
    }

    pub(super) async fn audit(&self, audit: &mut Audit, store: &SqlStore) {
        let mut drafts = Vec::new();
        for draft in &self.drafts {
            drafts.push((draft, draft.message.settled(store).await.outcome().to_string()));
        }
        let entries = self.ledger.entries();
        audit.check("drafts that did not end as decided", &drafts, |(draft, verdict)| {
            let chat = draft.message.chat;
            let times = entries
                .texts_in(chat)
                .filter(|text| Some(*text) == draft.released.as_ref())
                .count();
            let is_right = match (&draft.released, verdict.as_str(), times) {
                (Some(_), "replied", 1) | (None, "cancelled (dropped)", 0) => true,
                (Some(_), "unconfirmed", 0 | 1) => Platform::of(chat) == Platform::Telegram,
                _ => false,
            };
            (!is_right).then(|| format!("{:?}: {verdict}, posted {times} times", draft.message))
        });
        let posts = self.chats.iter().flat_map(|chat| &entries.scenario_posts[chat]);
        audit.check("posts that no reviewer had released", posts, |post| {
            let is_released = |draft: &Draft| {
                draft.released.as_ref() == Some(&post.text) && draft.decided_at.unwrap() < post.at
            };
            (!self.drafts.iter().any(is_released)).then(|| post.text.clone())
        });
    }
}

impl Draft {
    async fn decide(&mut self, stage: &Stage) {
        if self.decided_at.is_some() {
            return;
        }
        self.decided_at = Some(Instant::now());
        let id = self.id.to_string();
        let words = match &self.released {
            Some(text) if text.starts_with(KEPT) => vec!["drafts", "send", &id],
            Some(text) => vec!["drafts", "send", &id, "--text", text],
            None => vec!["drafts", "drop", &id],
        };
        // The gateway's own config may be broken just now.
        let config = stage.path("reviewer.yaml");
        fs::write(&config, stage.config.to_string()).unwrap();
        stage
            .run(&[&words[..], &["--config", config.to_str().unwrap()]].concat())
            .await
            .expect(0, &[]);
    }
}
