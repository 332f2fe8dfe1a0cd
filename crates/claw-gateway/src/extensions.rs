//! What a program adds to claw.

use std::sync::Arc;

use claw_llm::Model;
use claw_protocol::{adapter::Platform, hook::Hook, tool::Tool};

/// The platforms, tools, hooks and models that a program brings.
///
/// A config may name them, so give the same ones to [`Config::load_with`](crate::config::Config::load_with) as to
/// [`GatewayBuilder::extensions`](crate::GatewayBuilder::extensions). A gateway and the commands that check its config
/// then agree.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Extensions {
    /// Platforms, which the config knows as `channels.NAME`.
    pub platforms: Vec<Arc<dyn Platform>>,
    /// Tools, which presets can name. One with the name of a built-in tool replaces that tool.
    pub tools: Vec<Arc<dyn Tool>>,
    /// Hooks, which run in this order, before the config's own.
    pub hooks: Vec<Arc<dyn Hook>>,
    /// Models, which the config knows by their [names](Model::name). The first is that of every agent that names none.
    pub models: Vec<Arc<dyn Model>>,
}

impl Extensions {
    claw_protocol::setters! {
        set with_platforms(platforms: Vec<Arc<dyn Platform>>);
        set with_tools(tools: Vec<Arc<dyn Tool>>);
        set with_hooks(hooks: Vec<Arc<dyn Hook>>);
        set with_models(models: Vec<Arc<dyn Model>>);
    }

    pub(crate) fn has_model(&self, name: &str) -> bool {
        self.models.iter().any(|model| model.name() == name)
    }

    /// Returns the `built_in` tools that these do not replace, and then these.
    pub(crate) fn tools_after(&self, mut built_in: Vec<Arc<dyn Tool>>) -> Vec<Arc<dyn Tool>> {
        built_in.retain(|tool| self.tools.iter().all(|own| own.spec().name != tool.spec().name));
        built_in.extend_from_slice(&self.tools);
        built_in
    }
}
