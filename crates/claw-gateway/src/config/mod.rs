//! Reads and checks `claw.yaml`.
//!
//! The file becomes a tree with line numbers, which is walked once against the JSON Schema of the Rust types that
//! read it. So a new field in one of those types, or a new [`Platform`], needs no change here. What refers to
//! something else, such as a rule to its agent, is checked afterwards.

mod agents;
pub(crate) mod built_in;
mod channels;
mod default_model;
mod env;
mod gateway;
mod hooks;
mod ids;
pub(crate) mod log;
mod masking;
mod memory;
mod places;
mod presets;
mod providers;
mod recommended;
mod redacted;
mod report;
mod scalar;
mod schema;
mod secrets;
mod section;
mod shape;
mod source;
#[cfg(test)]
mod tests;
mod tools;
mod tree;
mod walk;
mod webhooks;
mod world;

use std::{collections::BTreeMap, fmt, sync::Arc};

use claw_agent::{AgentConfig, Preset, Routes, Rule};
use claw_llm::{Catalog as _, Providers};
use claw_memory::Embedder;
use claw_protocol::{AgentId, Masker, Secret, adapter::Platform};
use claw_tools::hook::HookSettings;
use claw_world::WorldSettings;
use serde_json::{Value, json};

pub(crate) use self::{
    agents::default_workspace, redacted::Redacted, tree::line_of, webhooks::GuardedWebhook,
};
pub use self::{
    channels::AccountConfig,
    default_model::DefaultModel,
    env::{Env, process_env},
    gateway::GatewaySettings,
    recommended::{RECOMMENDED_OUTAGE_WAIT_S, RECOMMENDED_POLICY},
    schema::schema,
    secrets::Secrets,
    source::Source,
};
use self::{memory::Memories, report::KeyPath, shape::Shape, tools::Tools, walk::Walk};
pub use crate::error::ConfigError;
use crate::{DataDir, Extensions, models};

/// A config that has passed every check, with inheritance and defaults worked out.
#[derive(Clone)]
pub struct Config {
    /// The settings of the process.
    pub gateway: GatewaySettings,
    /// The model providers.
    pub providers: Arc<Providers>,
    /// The agents, of which there is at least one.
    pub agents: Vec<AgentConfig>,
    /// The model that was given to the agents that name none, if there are any.
    pub default_model: Option<DefaultModel>,
    /// Each agent's `world`, enabled or not.
    pub worlds: BTreeMap<AgentId, WorldSettings>,
    /// The agent that gets the messages that no rule matches.
    pub default_agent: AgentId,
    /// Which agent takes which message.
    pub routes: Routes,
    /// The rules that `routes` was made from, in the order of the file.
    pub rules: Vec<Rule>,
    /// The presets, built-in ones included.
    pub presets: BTreeMap<String, Preset>,
    /// The enabled accounts.
    pub accounts: Vec<AccountConfig>,
    /// Masks every secret in the config.
    pub masker: Masker,
    /// What the program has added.
    pub(crate) extensions: Extensions,
    pub(crate) tools: Tools,
    pub(crate) hooks: Vec<HookSettings>,
    pub(crate) webhooks: BTreeMap<String, GuardedWebhook>,
    /// The models that the `models` section or the program names.
    pub(crate) model_names: Vec<String>,
    pub(crate) memories: Memories,
    pub(crate) secrets: Vec<Secret>,
    /// What the secrets file held.
    pub(crate) secrets_file: Secrets,
    warnings: Vec<String>,
    /// The resolved config, masked.
    shown: Value,
}

impl Config {
    /// Reads and checks the file.
    ///
    /// ```no_run
    /// use claw_gateway::config::{Config, ConfigError, Source, process_env};
    ///
    /// let source = Source::locate(None, &process_env);
    /// let config = Config::load(&source, &[], &process_env)?;
    /// println!("{} is the default agent", config.default_agent);
    /// # Ok::<(), ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read, and otherwise as [`parse`](Self::parse) does.
    pub fn load(
        source: &Source,
        platforms: &[Arc<dyn Platform>],
        env: Env<'_>,
    ) -> Result<Self, ConfigError> {
        Self::parse(source, &source.read()?, platforms, env)
    }

    /// Like [`load`](Self::load), for a program that has tools, hooks or models of its own too.
    ///
    /// # Errors
    ///
    /// Fails as [`load`](Self::load) does.
    pub fn load_with(
        source: &Source,
        extensions: &Extensions,
        env: Env<'_>,
    ) -> Result<Self, ConfigError> {
        Self::parse_with(source, &source.read()?, extensions, env)
    }

    /// Checks `bytes`, which were read from `source`. A variable that `env` lacks comes from its [`Secrets`].
    ///
    /// All mistakes in keys and values are reported together. If there are none, all wrong references are reported
    /// together.
    ///
    /// # Errors
    ///
    /// Fails with every mistake that was found, each with its line. The error holds no secret.
    pub fn parse(
        source: &Source,
        bytes: &[u8],
        platforms: &[Arc<dyn Platform>],
        env: Env<'_>,
    ) -> Result<Self, ConfigError> {
        Self::parse_with_tools(source, bytes, platforms, &[], env)
    }

    /// Like [`parse`](Self::parse), for a program that has tools, hooks or models of its own too.
    ///
    /// # Errors
    ///
    /// Fails as [`parse`](Self::parse) does.
    pub fn parse_with(
        source: &Source,
        bytes: &[u8],
        extensions: &Extensions,
        env: Env<'_>,
    ) -> Result<Self, ConfigError> {
        let tools: Vec<_> = extensions.tools.iter().map(|tool| tool.spec().name.as_str()).collect();
        Self::resolve(source, bytes, extensions, &tools, env)
    }

    /// Like [`parse`](Self::parse), but presets may also name the program's `own_tools`.
    ///
    /// # Errors
    ///
    /// Fails as [`parse`](Self::parse) does.
    pub fn parse_with_tools(
        source: &Source,
        bytes: &[u8],
        platforms: &[Arc<dyn Platform>],
        own_tools: &[&str],
        env: Env<'_>,
    ) -> Result<Self, ConfigError> {
        let extensions = Extensions::default().with_platforms(platforms.to_vec());
        Self::resolve(source, bytes, &extensions, own_tools, env)
    }

    fn resolve(
        source: &Source,
        bytes: &[u8],
        extensions: &Extensions,
        own_tools: &[&str],
        env: Env<'_>,
    ) -> Result<Self, ConfigError> {
        let platforms = &extensions.platforms;
        let secrets_file = Secrets::read(source)?;
        let env = &|name: &str| secrets_file.after(env, name);
        let schema = schema(platforms);
        let shape = Shape::new(&schema);
        let (mut file, Walk { mut report, mut secrets, ordinary, .. }) =
            walk(source, bytes, shape, Some(env))?;
        // A missing section becomes an empty map, so that its defaults are filled in and shown.
        for (name, _) in shape.properties() {
            if file[name].is_null() {
                file[name] = json!({});
            }
        }

        let gateway = gateway::resolve(&mut file["gateway"], env, &mut report);
        let mut providers = providers::resolve(&file["providers"], env, &mut report);
        let default_model = providers.as_mut().and_then(|providers| {
            let starter = models::starter(gateway.starter_dir.as_deref(), &gateway.data_dir, env);
            providers.insert(models::STARTER, starter);
            providers::add_facts(&file["models"], providers, &mut report);
            for model in &extensions.models {
                providers.insert(model.name(), Ok(Arc::clone(model)));
            }
            let own = extensions.models.first().map(|model| DefaultModel::own(model.name()));
            own.or_else(|| DefaultModel::choose(providers, &file["providers"], env))
        });
        let provider_secrets = providers.iter().flat_map(Providers::secrets);
        secrets.extend(provider_secrets.filter(|secret| !ordinary.contains(secret)));
        secrets.retain(Masker::hides);
        secrets.sort_by(|a, b| a.expose().cmp(b.expose()));
        secrets.dedup();
        let masker = Masker::new(secrets.clone());
        let channels = channels::resolve(&mut file["channels"], platforms, &mut report);
        let tools = tools::resolve(&mut file["tools"], &mut report);
        let platform_tools = platforms.iter().flat_map(|platform| platform.tool_names());
        let own_tools: Vec<_> =
            platform_tools.chain(own_tools).copied().chain(["platform"]).collect();
        let presets = presets::resolve(&mut file["presets"], &tools, &own_tools, &mut report);
        let context = agents::Context {
            data_dir: &gateway.data_dir,
            folder: &source.folder(),
            env,
            providers: providers.as_ref(),
            default_model: default_model.as_ref(),
            accounts: &channels.known,
            presets: &presets,
        };
        let agents::Section { agents, worlds, memories, rules, default_agent, default_model } =
            agents::resolve(&mut file["agents"], &context, &mut report);
        let hooks = hooks::resolve(&mut file["hooks"], &agents, &source.folder(), env, &mut report);
        let token = gateway.token.as_ref();
        let webhooks = webhooks::resolve(&file["webhooks"], &agents, token, &context, &mut report);
        let listed =
            file["models"].as_object().into_iter().flat_map(|models| models.keys().cloned());
        let own_models = extensions.models.iter().map(|model| model.name().to_owned());
        let model_names = listed.chain(own_models).collect();
        let routes = Routes::new(rules.clone(), default_agent.clone());

        let Some(providers) = providers.filter(|_| report.problems.is_empty()) else {
            return Err(ConfigError::new(source.path(), report.problems).masked(&masker));
        };
        let warnings = ConfigError::new(source.path(), report.warnings).masked(&masker).to_string();
        let mut shown = shape.display(&file, &masker);
        channels::hide_defaults(&mut shown["channels"]);
        let providers = Arc::new(providers);
        let accounts = channels.enabled;
        Ok(Self {
            gateway,
            providers,
            agents,
            worlds,
            routes,
            accounts,
            masker,
            rules,
            presets,
            extensions: extensions.clone(),
            tools,
            hooks,
            webhooks,
            model_names,
            memories,
            default_agent,
            default_model,
            secrets,
            secrets_file: secrets_file.clone(),
            warnings: warnings.lines().map(str::to_owned).collect(),
            shown,
        })
    }

    /// Checks only that each key is in a section that takes it, with a value of the right type.
    ///
    /// It needs no environment, and accepts a part of a config, such as an example in a manual.
    ///
    /// # Errors
    ///
    /// Fails with every mistake that was found, each with its line.
    pub fn check_keys(
        source: &Source,
        bytes: &[u8],
        platforms: &[Arc<dyn Platform>],
    ) -> Result<(), ConfigError> {
        walk(source, bytes, Shape::new(&schema(platforms)), None).map(drop)
    }

    /// Returns the likely mistakes that do not stop a start, such as an id that can never match. Each reads
    /// `path/claw.yaml:LINE: ...`.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Returns the data folder and its store.
    pub fn data_dir(&self) -> DataDir {
        DataDir::new(&self.gateway.data_dir).with_database(self.gateway.store.clone())
    }

    /// Returns the model that `memory.embeddings` names for `agent`. It is loaded when it is first used.
    pub fn embedder(&self, agent: &AgentId) -> Option<Arc<dyn Embedder>> {
        self.memories.embedder(agent)
    }

    /// Returns whether any agent answers with the [starter model](crate::starter).
    pub fn uses_starter(&self) -> bool {
        self.agents.iter().any(|agent| agent.settings.model.as_deref() == Some(models::STARTER))
    }

    /// Takes over each local model that `running` has too, so that it is not loaded again.
    pub(crate) fn keep_loaded(&mut self, running: &Self) {
        self.memories.keep(&running.memories);
        // An edit may also have corrected the mirror that the model is downloaded from.
        let mirror = |config: &Self| config.secrets_file.after(&|_| None, "HF_ENDPOINT");
        if self.gateway.starter_dir == running.gateway.starter_dir
            && mirror(self) == mirror(running)
        {
            let model = running.providers.model(models::STARTER);
            Arc::make_mut(&mut self.providers).insert(models::STARTER, model);
        }
    }

    /// Returns the config with inheritance and defaults worked out, and secrets masked.
    pub fn to_json(&self) -> Value {
        self.shown.clone()
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Config({})", self.shown)
    }
}

/// Returns the file as a JSON object that fits the schema.
fn walk<'a>(
    source: &Source,
    bytes: &[u8],
    shape: Shape<'a>,
    env: Option<Env<'a>>,
) -> Result<(Value, Walk<'a>), ConfigError> {
    let document = tree::parse(bytes);
    let mut walk = Walk::new(shape, env, source.folder());
    walk.report.problems = document.problems;
    walk.report.lines.insert(KeyPath::default(), document.root.line);
    let file = document.complete.then(|| walk.value(&document.root, shape, &KeyPath::default()));
    match file.flatten() {
        Some(file) if walk.report.problems.is_empty() => Ok((file, walk)),
        _ => Err(ConfigError::new(source.path(), walk.report.problems)
            .masked(&Masker::new(walk.secrets))),
    }
}
