//! What every command is given.

use std::{
    fmt,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use anyhow::{Context as _, Result, ensure};
use claw_agent::AgentConfig;
use claw_gateway::{
    DataDir,
    config::{Config, Source, process_env},
    locale::Translator,
};
use claw_protocol::adapter::Platform;
use claw_store::{Record, SqlStore};

use crate::{language, output};

pub(crate) struct Context {
    pub(crate) source: Source,
    /// Every platform: those of this build, and those that the program has added.
    pub(crate) platforms: Vec<Arc<dyn Platform>>,
    translator: OnceLock<Translator>,
}

/// What runs on a data folder.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Presence {
    Gateway,
    Chat,
    Nothing,
}

impl Context {
    pub(crate) fn new(config: Option<PathBuf>, platforms: Vec<Arc<dyn Platform>>) -> Self {
        Self {
            source: Source::locate(config, &process_env),
            platforms,
            translator: OnceLock::new(),
        }
    }

    /// Returns a message in the language that the config names, or else in that of the user's locale.
    pub(crate) fn translate(&self, message: impl fmt::Display) -> String {
        let translator = self.translator.get_or_init(|| {
            let chosen = Config::language_only(&self.source, &process_env);
            language::translator(chosen.unwrap_or_else(language::of_locale), &self.platforms)
        });
        translator.translate(&message.to_string())
    }

    /// Makes `language` that of all later messages. It must be called before the first.
    pub(crate) fn speak(&self, language: claw_agent::Language) {
        self.translator.get_or_init(|| language::translator(language, &self.platforms));
    }

    /// Returns the data folder. This needs none of the config's secrets, which an operator's shell often lacks.
    pub(crate) fn data_dir(&self) -> Result<DataDir> {
        Ok(Config::data_dir_only(&self.source, &process_env)?)
    }

    /// Opens the store, which may be a running gateway's too.
    pub(crate) async fn store(&self) -> Result<SqlStore> {
        let folder = self.data_dir()?;
        folder
            .store()
            .await?
            .with_context(|| format!("no gateway has run in {}", folder.path().display()))
    }

    /// Returns the store and the records that `id` names, of which there is at least one.
    pub(crate) async fn find(&self, id: &str) -> Result<(SqlStore, Vec<Record>)> {
        let folder = self.data_dir()?;
        let store = self.store().await?;
        let path =
            if folder.is_shared() { "PostgreSQL".into() } else { folder.path().to_string_lossy() };
        let records = claw_store::find(&store, id).await?;
        ensure!(
            !records.is_empty(),
            "the store in {path} has no message or request `{id}`: \
             it never reached the gateway, or is older than gateway.retention_days"
        );
        Ok((store, records))
    }

    /// Says so if no gateway is there to act on what a command has just stored.
    pub(crate) async fn warn_unless_running(&self) -> Result<()> {
        let presence = Presence::of(&self.data_dir()?).await?;
        if presence != Presence::Gateway {
            output::warn(format_args!("{presence}; this takes effect when one starts"));
        }
        Ok(())
    }
}

impl Presence {
    pub(crate) async fn of(folder: &DataDir) -> Result<Self> {
        let is_chat = folder.endpoint()?.is_some_and(|running| running.terminal_only);
        if folder.is_shared() && folder.create_store().await?.nodes().await?.len() > is_chat.into()
        {
            return Ok(Self::Gateway);
        }
        Ok(match folder.endpoint()? {
            Some(running) if running.terminal_only => Self::Chat,
            Some(_) => Self::Gateway,
            None => Self::Nothing,
        })
    }
}

impl fmt::Display for Presence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gateway => "a gateway is running",
            Self::Chat => "no gateway is running, only `claw chat`",
            Self::Nothing => "no gateway is running",
        })
    }
}

/// Returns a line for each record, each after a line break, for an error that asks which of them is meant.
pub(crate) fn list_records<'a>(records: impl IntoIterator<Item = &'a Record>) -> String {
    let row = |record: &Record| {
        let chat = output::one_line(&record.job.event.address);
        format!("\n  {}  {chat}  {}", record.job.id, record.outcome())
    };
    records.into_iter().map(row).collect()
}

/// Returns the agent that `--agent` names, or else the default one.
pub(crate) fn agent<'a>(config: &'a Config, id: Option<&str>) -> Result<&'a AgentConfig> {
    let id = id.unwrap_or(config.default_agent.as_str());
    config.agents.iter().find(|agent| agent.id.as_str() == id).with_context(|| {
        let known = output::list(config.agents.iter().map(|agent| &agent.id));
        format!("there is no agent `{id}`; the config has {known}")
    })
}
