//! What every command is given.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context as _, Result, ensure};
use claw_gateway::{
    DataDir, Gateway, GatewayBuilder,
    config::{Config, Source, process_env},
    logging::LogHandle,
};
use claw_protocol::adapter::Platform;
use claw_store::{Record, SqliteStore};

pub(crate) struct Context {
    pub(crate) source: Source,
    pub(crate) platforms: Vec<Arc<dyn Platform>>,
}

impl Context {
    pub(crate) fn new(config: Option<PathBuf>, platforms: Vec<Arc<dyn Platform>>) -> Self {
        Self { source: Source::locate(config, &process_env), platforms }
    }

    pub(crate) fn gateway(&self, log: LogHandle) -> GatewayBuilder {
        Gateway::builder(self.source.clone()).platforms(self.platforms.clone()).log(log)
    }

    /// Needs none of the config's secrets, which an operator's shell often lacks.
    pub(crate) fn data_dir(&self) -> Result<DataDir> {
        Ok(DataDir::new(Config::data_dir_only(&self.source, &process_env)?))
    }

    /// Opens the store, which may be a running gateway's too.
    pub(crate) fn store(&self) -> Result<SqliteStore> {
        let folder = self.data_dir()?;
        folder
            .store()?
            .with_context(|| format!("no gateway has run in {}", folder.path().display()))
    }

    /// Returns the store and the records that `id` names, of which there is at least one.
    pub(crate) async fn find(&self, id: &str) -> Result<(SqliteStore, Vec<Record>)> {
        let (folder, store) = (self.data_dir()?, self.store()?);
        let path = folder.path().display();
        let records = claw_store::find(&store, id).await?;
        ensure!(
            !records.is_empty(),
            "the store in {path} has no message or request `{id}`: \
             it never reached the gateway, or is older than gateway.retention_days"
        );
        Ok((store, records))
    }
}
