//! What the commands that load the whole config are given.

use std::sync::Arc;

use anyhow::Result;
use claw_agent::Report;
use claw_gateway::{
    Extensions, Gateway, GatewayBuilder,
    config::{Config, process_env},
    logging::LogHandle,
};

use crate::Context;

pub(crate) type Observer = Arc<dyn Fn(&Report<'_>) + Send + Sync>;

/// The context, and all that the program has added. A config may name any of that, so only this can load one.
pub(crate) struct Program {
    pub(crate) context: Context,
    pub(crate) extensions: Extensions,
    pub(crate) observers: Vec<Observer>,
}

impl Program {
    pub(crate) fn config(&self) -> Result<Config> {
        Ok(Config::load_with(&self.context.source, &self.extensions, &process_env)?)
    }

    pub(crate) fn gateway(&self, log: LogHandle) -> GatewayBuilder {
        let mut builder = Gateway::builder(self.context.source.clone());
        for observer in &self.observers {
            let observer = Arc::clone(observer);
            builder = builder.observer(move |report| observer(report));
        }
        builder.extensions(self.extensions.clone()).log(log)
    }
}
