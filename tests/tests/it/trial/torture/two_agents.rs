//! Two agents in one group, whose answers of several parts are ready at the same moment.

use claw_store::{Fate, Record, SqlStore};
use serde_json::{Value, json};

use crate::{
    stage::Stage,
    trial::{
        audit::Audit,
        ledger::Ledger,
        model::{self, STORY},
        platform::{Place, Platform},
        sent::Sent,
    },
};

/// One group on each platform.
pub(super) const CHATS: [i64; 2] = [390_001, -1_000_000_390_001];
/// Each agent, with the user whose messages go to it.
const AGENTS: [(&str, i64); 2] = [("main", 240_001), ("second", 240_002)];

#[derive(Default)]
pub(super) struct TwoAgents {
    stories: Vec<Story>,
}

/// A message that asks for an answer of several parts.
struct Story {
    message: Sent,
    agent: &'static str,
    /// Whether a fault or a kill may have come before its outcome.
    is_exposed: bool,
}

/// Adds the second agent to a config that has both accounts.
pub(super) fn configure(config: &mut Value) {
    let [(first, _), (second, user)] = AGENTS;
    config["agents"]["list"] = json!([
        { "id": first, "default": true },
        { "id": second, "world": { "enabled": false } },
    ]);
    config["agents"]["bindings"] = json!([{ "agent_id": second, "sender_ids": [user] }]);
    config["channels"]["telegram"]["group_policy"] = "open".into();
    config["channels"]["telegram"]["reply"]["quoted_lines"] = true.into();
}

impl TwoAgents {
    /// Asks both agents in each group and waits for the outcomes. With no kill in between, every part must arrive.
    pub(super) async fn ask_and_wait(&mut self, stage: &Stage, store: &SqlStore) {
        let first = self.stories.len();
        self.ask(stage, false);
        for story in &self.stories[first..] {
            story.message.settled(store).await;
        }
    }

    /// Asks both agents in each group, and leaves their answers to the coming fault or kill.
    pub(super) fn ask_before_trouble(&mut self, stage: &Stage) {
        self.ask(stage, true);
    }

    fn ask(&mut self, stage: &Stage, is_exposed: bool) {
        for chat in CHATS {
            for (agent, sender) in AGENTS {
                let text = format!("{STORY} story{}", self.stories.len());
                let message = Sent::send(stage, Place { chat, sender, thread: None }, text);
                self.stories.push(Story { message, agent, is_exposed });
            }
        }
    }

    /// Waits until every message has its outcome.
    pub(super) async fn finish(&self, store: &SqlStore) {
        for story in &self.stories {
            story.message.settled(store).await;
        }
    }

    pub(super) async fn audit(&self, audit: &mut Audit, ledger: &Ledger, store: &SqlStore) {
        let mut stories = Vec::new();
        for story in &self.stories {
            stories.push((story, story.message.settled(store).await));
        }
        let entries = ledger.entries();
        audit.check("stories told by the wrong agent", &stories, |(story, record)| {
            let agent = record.job.agent.as_ref().map(|agent| agent.as_str());
            (agent != Some(story.agent)).then(|| format!("{:?}: {agent:?}", story.message))
        });
        audit.check("stories with parts lost or repeated", &stories, |(story, record)| {
            let parts = story.parts();
            let posts = entries.texts_in(story.message.chat);
            let arrived: Vec<_> = posts.filter(|text| parts.contains(text)).collect();
            let mut expected = Vec::new();
            for (index, part) in parts.iter().enumerate() {
                if arrived.contains(&part) || !story.may_lose(index, record) {
                    expected.push(part);
                }
            }
            let fates: Vec<_> = record.parts.iter().map(|part| &part.fate).collect();
            (arrived != expected).then(|| format!("{:?}: {arrived:?}, {fates:?}", story.message))
        });
        let posts = CHATS.into_iter().flat_map(|chat| entries.texts_in(chat));
        audit.check("posts that belong to no story", posts, |text| {
            let is_known = self.stories.iter().any(|story| story.parts().contains(text));
            (!is_known).then(|| text.clone())
        });
    }
}

impl Story {
    fn parts(&self) -> Vec<String> {
        let (_, title) = self.message.text.split_once(' ').unwrap();
        model::story_parts(title)
    }

    /// A kill or a reload can cut off a send, and on Telegram the gateway cannot find out whether it arrived.
    fn may_lose(&self, index: usize, record: &Record) -> bool {
        let fate = record.parts.get(index).map(|part| &part.fate);
        self.is_exposed
            && Platform::of(self.message.chat) == Platform::Telegram
            && matches!(fate, Some(Fate::Unconfirmed { .. }))
    }
}
