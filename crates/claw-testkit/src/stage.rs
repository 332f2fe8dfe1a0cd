//! An engine with everything around it in memory.

use std::{path::PathBuf, sync::Arc, time::Duration};

use claw_agent::{AccountConfig, AgentConfig, AgentSettings, Clock, Engine, EngineConfig, Policy};
use claw_llm::{Catalog, Model, ModelError};
use claw_protocol::{AccountId, Chat, Message, MessageId, Reaction, Segment};
use claw_store::{Explanation, SqlStore, Store as _};
use tempfile::TempDir;

use crate::{FaultyStore, MemoryPlatform, Reply, ScriptedModel};

const SCRIBE: &str = "test/scribe";

/// A running engine with one agent, `main`, and one account, `test:default`, whose bot is `bot` and whose admin is
/// `admin`. It has no flood limits or gaps, and is meant for Tokio's paused clock.
#[non_exhaustive]
pub struct Stage {
    /// The engine.
    pub engine: Engine,
    /// Its config. A change takes effect at [`reload`](Self::reload) or a restart.
    pub config: EngineConfig,
    /// Every model but the next.
    pub model: ScriptedModel,
    /// The model that takes notes, `test/scribe`. Until it gets a script, its notes are `noted` and change nothing.
    pub scribe: ScriptedModel,
    /// The account.
    pub platform: Arc<MemoryPlatform>,
    /// The store, which outlasts restarts.
    pub store: Arc<FaultyStore>,
    /// The clock, which starts at 02:00 UTC on Monday, 4 January 2027.
    pub clock: Clock,
    folder: TempDir,
}

/// The agents' model and the note-taker.
struct Models(ScriptedModel, ScriptedModel);

impl Catalog for Models {
    fn model(&self, name: &str) -> Result<Arc<dyn Model>, ModelError> {
        if name == SCRIBE { &self.1 } else { &self.0 }.model(name)
    }
}

impl Stage {
    /// Starts a stage, after `adjust` has had its way with the config.
    pub async fn start(adjust: impl FnOnce(&mut EngineConfig)) -> Self {
        let (folder, model) = (tempfile::tempdir().unwrap(), ScriptedModel::default());
        let clock = Clock::starting_at("2027-01-04T02:00:00Z".parse().unwrap());
        let platform = MemoryPlatform::new(AccountId::new("test", "default"), "bot", clock);
        let store = Arc::new(FaultyStore::new(Arc::new(SqlStore::in_memory().unwrap())));

        let (mut settings, mut policy) = (AgentSettings::default(), Policy::default());
        (settings.model, settings.memory.model) = (Some("test/model".into()), Some(SCRIBE.into()));
        let scribe = ScriptedModel::default();
        scribe.script(|_| Reply::call("save_notes", r#"{"history": "noted", "memory": ""}"#));
        (policy.limits.messages_per_minute, policy.limits.sends_per_second, policy.reply.gap_ms) =
            (0, 0.0, 0);
        (policy.admins, policy.reply.quoted_lines) = (vec!["admin".into()], true);
        let agent = AgentConfig::new("main", folder.path().join("main"), settings);
        let mut config = EngineConfig::new(Arc::new(Models(model.clone(), scribe.clone())), agent);
        config.accounts.push(AccountConfig::new(
            platform.account().clone(),
            platform.clone(),
            policy,
        ));
        adjust(&mut config);

        let engine =
            Engine::builder(store.clone()).clock(clock).start(config.clone()).await.unwrap();
        Self { engine, config, model, scribe, platform, store, clock, folder }
    }

    /// Returns the workspace of the agent `main`.
    pub fn workspace(&self) -> PathBuf {
        self.folder.path().join("main")
    }

    /// Cuts the engine off wherever it is, and starts another on the same store after `down`.
    pub async fn crash(&mut self, down: Duration) {
        // An engine with no account, on a store of its own, holds the place meanwhile.
        let idle = EngineConfig::new(
            Arc::new(self.model.clone()),
            AgentConfig::new("idle", self.workspace(), AgentSettings::default()),
        );
        self.engine =
            Engine::builder(Arc::new(SqlStore::in_memory().unwrap())).start(idle).await.unwrap();
        tokio::time::sleep(down.max(Duration::from_millis(1))).await;
        self.engine = Engine::builder(self.store.clone())
            .clock(self.clock)
            .start(self.config.clone())
            .await
            .unwrap();
    }

    /// Gives the engine [`config`](Self::config) as it is now.
    pub async fn reload(&self) {
        self.engine.configure(self.config.clone()).await;
    }

    /// Delivers `message`, and returns its id once it is stored.
    pub async fn deliver(&self, chat: Chat, user: &str, message: Message) -> MessageId {
        let id = message.id.clone();
        self.platform.deliver(self.platform.event(chat, user, message)).await.unwrap();
        id
    }

    /// Has `user` say `text` in private.
    pub async fn private(&self, user: &str, text: &str) -> MessageId {
        self.deliver(Chat::private(user), user, self.platform.message(vec![Segment::text(text)]))
            .await
    }

    /// Has `user` say `text` in a group. A leading `@bot` is a mention.
    pub async fn group(&self, group: &str, user: &str, text: &str) -> MessageId {
        let segments = match text.strip_prefix("@bot") {
            Some(text) => vec![Segment::mention("bot"), Segment::text(text)],
            None => vec![Segment::text(text)],
        };
        self.deliver(Chat::group(group), user, self.platform.message(segments)).await
    }

    /// Has `user` react in a group, and returns the reaction's outcome as it stands once it is stored.
    pub async fn react(&self, group: &str, user: &str, reaction: Reaction) -> String {
        let mut event = self.platform.event(Chat::group(group), user, reaction);
        event.key = self.platform.message(Vec::new()).id.to_string();
        self.platform.deliver(event.clone()).await.unwrap();
        let id = self.store.find_events(vec![event.into()]).await.unwrap()[0].unwrap();
        self.store.record(id).await.unwrap().unwrap().outcome().to_string()
    }

    /// Explains a message as it stands now.
    pub async fn explain(&self, id: &MessageId) -> Explanation {
        claw_store::explain(&*self.store, id.as_str())
            .await
            .unwrap()
            .pop()
            .expect("no such message")
    }

    /// Waits for all work to end, and returns a message's outcome, such as `ignored (not_mentioned)`.
    pub async fn outcome(&self, id: MessageId) -> String {
        self.engine.drain().await;
        self.explain(&id).await.verdict.to_string()
    }
}
