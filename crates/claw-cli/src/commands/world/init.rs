//! `claw world init`.

use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow};
use claw_llm::{Catalog as _, Chain};

use super::Target;
use crate::output;

pub(super) async fn run(Target { config, folder, agent, settings, .. }: &Target<'_>) -> Result<()> {
    let first = agent.settings.model.as_ref();
    let first =
        first.context("no model is configured: set agents.defaults.model to provider/model")?;
    let names = [first].into_iter().chain(&agent.settings.fallback_models);
    let models = names.map(|name| config.providers.model(name)).collect::<Result<_, _>>()?;
    let chain = Chain::new(models, Arc::default());
    let store = folder.create_store().await?;
    let drawn = claw_world::init(&store, agent, &chain).await.map_err(|error| {
        anyhow!("nothing was drawn: {}", config.masker.mask(&error.to_string()))
    })?;
    output::print(drawn.trim_end())?;
    if !settings.enabled {
        output::warn(format_args!("`{}` lives in it once world.enabled is set", agent.id));
    }
    Ok(())
}
