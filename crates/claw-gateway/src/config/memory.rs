//! The keys of `memory` that the gateway reads for the agent, and the embedders and services that they name.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use claw_agent::MemorySettings;
#[cfg(feature = "reme")]
use claw_memory::reme::Reme;
use claw_memory::{Backend, Embedder, Isolation, reme::RemeSettings};
use claw_protocol::AgentId;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{
    agents::Context,
    env::{normalize, resolve_path},
    report::{KeyPath, Report},
};
use crate::models::embeddings;

/// What an agent's memory uses besides the store.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct MemoryKeys {
    /// A model for recall by meaning as well as by words: `local`, `local:FOLDER` or `provider/model`.
    embeddings: Option<String>,
    /// A memory service that is used as well as the built-in memory.
    #[schemars(extend("default" = "builtin"))]
    backend: Option<BackendKind>,
    /// The service of `backend: reme`.
    reme: Option<RemeSettings>,
}

/// A memory service.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum BackendKind {
    /// None: the built-in memory alone.
    Builtin,
    /// ReMe, which is told what the agent shares between chats.
    Reme,
}

/// The embedders and services of all agents. None does any I/O before it is used.
#[derive(Clone, Default)]
pub(crate) struct Memories {
    embedders: BTreeMap<AgentId, (Model, Arc<dyn Embedder>)>,
    #[cfg(feature = "reme")]
    services: BTreeMap<AgentId, Arc<Reme>>,
}

/// What `embeddings` names.
#[derive(Clone, PartialEq)]
enum Model {
    /// A model that runs in the process. It is loaded from this folder, or else it is the default model.
    Local(Option<PathBuf>),
    Remote(String),
}

impl Memories {
    /// Checks one agent's keys, which were set in `layers`, and adds what they name.
    pub(super) fn add(
        &mut self,
        agent: &AgentId,
        settings: &MemorySettings,
        keys: &Value,
        layers: &[&KeyPath],
        context: &Context<'_>,
        report: &mut Report,
    ) {
        let sections: Vec<_> = layers.iter().map(|layer| layer.key("memory")).collect();
        let layers: Vec<_> = sections.iter().collect();
        let has_url = keys["reme"]["url"].is_string();
        let Some(keys) = report.typed::<MemoryKeys>(&layers, keys) else { return };
        let mut check = |key, result: Result<(), String>| {
            if let Err(message) = result {
                report.add(&report.origin(&layers, Some(key)), message);
            }
        };
        if let Some(name) = &keys.embeddings {
            check("embeddings", self.add_embedder(agent, name, context));
        }
        match keys.backend {
            Some(BackendKind::Reme) if !cfg!(feature = "reme") => {
                let message = "this build has no ReMe client; build it with the feature `reme`";
                check("backend", Err(message.into()));
            }
            Some(BackendKind::Reme) if settings.isolation == Isolation::Chat => {
                let message = "`chat` shares nothing, and `backend: reme` gets only what is shared";
                check("isolation", Err(message.into()));
            }
            Some(BackendKind::Reme) => {
                check("reme.url", self.add_reme(agent, &keys.reme.unwrap_or_default()));
            }
            None if has_url => check("reme", Err("has no effect without `backend: reme`".into())),
            Some(BackendKind::Builtin) | None => {}
        }
    }

    /// Takes over each local model that `running` has too, so that it is not loaded again.
    pub(crate) fn keep(&mut self, running: &Self) {
        for (model, embedder) in self.embedders.values_mut() {
            if let (Model::Local(_), Some(loaded)) = (&model, running.find(model)) {
                *embedder = loaded;
            }
        }
    }

    pub(crate) fn embedder(&self, agent: &AgentId) -> Option<Arc<dyn Embedder>> {
        self.embedders.get(agent).map(|(_, embedder)| Arc::clone(embedder))
    }

    fn find(&self, wanted: &Model) -> Option<Arc<dyn Embedder>> {
        let found = self.embedders.values().find(|(model, _)| model == wanted);
        found.map(|(_, embedder)| Arc::clone(embedder))
    }

    fn add_embedder(
        &mut self,
        agent: &AgentId,
        name: &str,
        context: &Context<'_>,
    ) -> Result<(), String> {
        let model = Model::parse(name, context)?;
        let embedder = match (self.find(&model), &model, context.providers) {
            (Some(shared), ..) => shared,
            (None, Model::Local(folder), _) => embeddings::local(folder.as_deref(), context.env)?,
            (None, Model::Remote(name), Some(providers)) => embeddings::remote(providers, name)?,
            (None, Model::Remote(_), None) => return Ok(()),
        };
        self.embedders.insert(agent.clone(), (model, embedder));
        Ok(())
    }
}

#[cfg(feature = "reme")]
impl Memories {
    pub(crate) fn backend(&self, agent: &AgentId) -> Option<Arc<dyn Backend>> {
        self.services.get(agent).map(|service| Arc::clone(service) as _)
    }

    fn add_reme(&mut self, agent: &AgentId, settings: &RemeSettings) -> Result<(), String> {
        let service = Reme::new(settings).map_err(|error| error.to_string())?;
        if let Some((other, _)) =
            self.services.iter().find(|(_, known)| known.is_same_service(&service))
        {
            return Err(format!(
                "`{other}` and `{agent}` would share one ReMe, which has no tenants; give each its own"
            ));
        }
        self.services.insert(agent.clone(), Arc::new(service));
        Ok(())
    }
}

/// Without the feature, a config that names ReMe is refused.
#[cfg(not(feature = "reme"))]
impl Memories {
    pub(crate) fn backend(&self, _: &AgentId) -> Option<Arc<dyn Backend>> {
        None
    }

    fn add_reme(&mut self, _: &AgentId, _: &RemeSettings) -> Result<(), String> {
        Ok(())
    }
}

impl Model {
    fn parse(name: &str, context: &Context<'_>) -> Result<Self, String> {
        if let Some(folder) = name.strip_prefix("local:") {
            let folder = resolve_path(folder.trim(), context.folder, context.env);
            let folder =
                folder.map_err(|message| format!("the folder after `local:`: {message}"))?;
            Ok(Self::Local(Some(normalize(&folder))))
        } else if name == "local" {
            Ok(Self::Local(None))
        } else if name.contains('/') {
            Ok(Self::Remote(name.to_owned()))
        } else {
            Err("must be `local`, `local:FOLDER` or `provider/model`".into())
        }
    }
}
