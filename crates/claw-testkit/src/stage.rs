//! A test harness: a real engine with an in-memory platform, store and models.

use std::{path::PathBuf, sync::Arc, time::Duration};

use claw_agent::{AccountConfig, AgentConfig, AgentSettings, Clock, Engine, EngineConfig, Policy};
use claw_llm::{AudioModel, Catalog, Model, ModelError};
use claw_protocol::{AccountId, Chat, Message, MessageId, Reaction, Segment};
use claw_store::{Explanation, SqlStore, Store};
use tempfile::TempDir;

use crate::{FaultyStore, MemoryPlatform, Reply, ScriptedModel};

const NOTES_MODEL: &str = "test/scribe";

/// A test harness: a running engine with an in-memory platform, store and models.
///
/// It has one agent, `main`, and one account, `test:default`, whose bot is `bot` and whose admin is `admin`. It has no
/// rate limits and no pauses between messages, and is meant for Tokio's paused clock.
#[doc(alias = "harness", alias = "fixture")]
#[non_exhaustive]
pub struct Stage {
    /// The engine.
    pub engine: Engine,
    /// Its config. A change takes effect at [`reload`](Self::reload) or a restart.
    pub config: EngineConfig,
    /// The model that answers under every name except `test/scribe`.
    pub model: ScriptedModel,
    /// The model that takes notes, `test/scribe`. Until it gets a script, its notes are `noted` and change nothing.
    #[doc(alias = "summariser")]
    pub scribe: ScriptedModel,
    /// The platform that the account is on.
    pub platform: Arc<MemoryPlatform>,
    /// The store, which outlasts restarts.
    pub store: Arc<FaultyStore>,
    /// The clock, which starts at 02:00 UTC on Monday, 4 January 2027.
    pub clock: Clock,
    folder: TempDir,
}

/// The agents' model and the note-taker.
struct Models {
    main: ScriptedModel,
    notes: ScriptedModel,
}

impl Catalog for Models {
    fn model(&self, name: &str) -> Result<Arc<dyn Model>, ModelError> {
        let catalog = if name == NOTES_MODEL { &self.notes } else { &self.main };
        catalog.model(name)
    }

    fn audio_model(&self, name: &str) -> Result<Arc<dyn AudioModel>, ModelError> {
        self.main.audio_model(name)
    }
}

impl Stage {
    /// Starts a stage. `adjust` can change the config before the engine starts.
    pub async fn start(adjust: impl FnOnce(&mut EngineConfig)) -> Self {
        Self::start_on(Arc::new(SqlStore::in_memory().unwrap()), adjust).await
    }

    /// Like [`start`](Self::start), on an empty store of your own.
    pub async fn start_on(store: Arc<dyn Store>, adjust: impl FnOnce(&mut EngineConfig)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let model = ScriptedModel::default();
        let clock = Clock::starting_at("2027-01-04T02:00:00Z".parse().unwrap());
        let platform = MemoryPlatform::new(AccountId::new("test", "default"), "bot", clock);
        let store = Arc::new(FaultyStore::new(store));

        let scribe = ScriptedModel::default();
        scribe.script(|_| Reply::call("save_notes", r#"{"history": "noted", "memory": ""}"#));
        let models = Models { main: model.clone(), notes: scribe.clone() };

        let mut settings = AgentSettings::default();
        settings.model = Some("test/model".into());
        settings.memory.model = Some(NOTES_MODEL.into());
        let agent = AgentConfig::new("main", folder.path().join("main"), settings);

        let mut policy = Policy::default();
        policy.limits.messages_per_minute = 0;
        policy.limits.sends_per_second = 0.0;
        policy.reply.gap_ms = 0;
        policy.reply.quoted_lines = true;
        policy.admins = vec!["admin".into()];

        let mut config = EngineConfig::new(Arc::new(models), agent);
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

    /// Aborts the engine as a crash would, and starts another on the same store after the time `down`.
    pub async fn crash(&mut self, down: Duration) {
        // The field needs a value meanwhile, so it gets an engine with no account and a store of its own.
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

    /// Applies the current [`config`](Self::config) to the engine.
    pub async fn reload(&self) {
        self.engine.configure(self.config.clone()).await;
    }

    /// Delivers `message`, and returns its id once it is stored.
    pub async fn deliver(&self, chat: Chat, user: &str, message: Message) -> MessageId {
        let id = message.id.clone();
        self.platform.deliver(self.platform.event(chat, user, message)).await.unwrap();
        id
    }

    /// Delivers `text` from `user` in a private chat.
    pub async fn private(&self, user: &str, text: &str) -> MessageId {
        self.deliver(Chat::private(user), user, self.platform.message(vec![Segment::text(text)]))
            .await
    }

    /// Delivers `text` from `user` in a group. A leading `@bot` becomes a mention.
    pub async fn group(&self, group: &str, user: &str, text: &str) -> MessageId {
        let segments = match text.strip_prefix("@bot") {
            Some(text) => vec![Segment::mention("bot"), Segment::text(text)],
            None => vec![Segment::text(text)],
        };
        self.deliver(Chat::group(group), user, self.platform.message(segments)).await
    }

    /// Delivers a reaction from `user` in a group, and returns the outcome that it has right after it is stored.
    pub async fn react(&self, group: &str, user: &str, reaction: Reaction) -> String {
        let mut event = self.platform.event(Chat::group(group), user, reaction);
        event.key = self.platform.message(Vec::new()).id.to_string();
        self.platform.deliver(event.clone()).await.unwrap();
        let id = self.store.find_events(vec![event.into()]).await.unwrap()[0].unwrap();
        self.store.record(id).await.unwrap().unwrap().outcome().to_string()
    }

    /// Returns what `claw why` would show for a message at this moment.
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
