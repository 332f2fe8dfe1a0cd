//! Models by name.

use std::{collections::BTreeMap, fmt, sync::Arc};

use claw_protocol::Secret;

use crate::{
    Api, AudioModel, Catalog, Chain, Embeddings, Failure, Model, ModelError, ModelFacts,
    ProviderSettings,
    audio_client::AudioClient,
    client::Client,
    known::{KNOWN, UNKNOWN},
    listing,
    provider::Provider,
};

/// The configured providers, and the well-known ones that the config does not list.
///
/// ```
/// use claw_llm::{Catalog, Failure, Providers};
///
/// let env = |name: &str| (name == "DEEPSEEK_API_KEY").then(|| "test-key".to_owned());
/// let providers = Providers::new(&Default::default(), &env)?;
///
/// assert_eq!(providers.model("deepseek/deepseek-flash")?.name(), "deepseek/deepseek-flash");
/// assert!(providers.model("groq/any").is_err_and(|error| error.kind == Failure::Auth));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Providers {
    /// A provider that cannot work is an error only for those who name it.
    by_name: BTreeMap<String, Result<Arc<Provider>, ModelError>>,
    /// Models that no provider serves, by their whole names.
    in_process: BTreeMap<String, Result<Arc<dyn Model>, ModelError>>,
    /// What the operator has stated about models, by their whole names.
    facts: BTreeMap<String, ModelFacts>,
    secrets: Vec<Secret>,
}

/// A provider's setting that cannot work.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("provider {provider}: {message}")]
#[non_exhaustive]
pub struct ProviderError {
    /// The provider's name.
    pub provider: String,
    /// The config key that is wrong, if the problem lies in one key.
    pub key: Option<&'static str>,
    /// What is wrong and how to fix it, without any secret.
    pub message: String,
}

impl Providers {
    /// Checks the `configured` providers, without any I/O. `env` reads an environment variable.
    ///
    /// # Errors
    ///
    /// Fails with the first setting that cannot work. A missing key is an error only when a model is looked up.
    pub fn new(
        configured: &BTreeMap<String, ProviderSettings>,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ProviderError> {
        let mut providers = Self::empty();
        for (name, settings) in configured {
            let known = KNOWN.iter().find(|known| known.name == name).unwrap_or(UNKNOWN);
            providers.add(Provider::new(name, settings, known, env)?);
        }
        providers.add_well_known(env);
        Ok(providers)
    }

    /// Returns the well-known providers, with the keys in the process's environment, such as `OPENAI_API_KEY`.
    ///
    /// A provider that lacks its key is an error only when one of its models is looked up.
    pub fn from_env() -> Self {
        let mut providers = Self::empty();
        providers.add_well_known(&|name| std::env::var(name).ok());
        providers
    }

    /// Returns a chain of the models `names`, best first, with [`Cooldowns`](crate::Cooldowns) of its own.
    ///
    /// # Errors
    ///
    /// Fails as [`Catalog::model`] does for the first name that cannot be used.
    pub fn chain(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Chain, ModelError> {
        let models = names.into_iter().map(|name| self.model(name.as_ref()));
        Ok(Chain::new(models.collect::<Result<_, _>>()?, Arc::default()))
    }

    /// Registers a model that the program runs itself as `name`. With an `Err`, looking `name` up gives that error.
    pub fn insert(&mut self, name: &str, model: Result<Arc<dyn Model>, ModelError>) {
        self.in_process.insert(name.into(), model);
    }

    /// States facts about the model `name`, for those who look it up from now on.
    ///
    /// # Errors
    ///
    /// Fails if `name` is not `provider/model` with a configured or well-known provider. The provider needs no key yet.
    pub fn set_facts(&mut self, name: &str, facts: ModelFacts) -> Result<(), ModelError> {
        if let Err(error) = self.find(name, "deepseek/deepseek-flash")
            && error.kind != Failure::Auth
        {
            return Err(error);
        }
        self.facts.insert(name.into(), facts);
        Ok(())
    }

    /// Returns the API on which the model `name` is first asked, or `None` if no usable provider serves it.
    pub fn api(&self, name: &str) -> Option<Api> {
        let (provider, _) = self.find(name, "").ok()?;
        Some(provider.route.api)
    }

    /// Returns all that must be kept out of logs, keys from the environment included.
    pub fn secrets(&self) -> Vec<Secret> {
        self.secrets.clone()
    }

    /// Returns the embedding model `name`, written as `provider/model`, without any I/O.
    ///
    /// # Errors
    ///
    /// Fails as [`Catalog::model`] does, and if the provider's API has no embeddings.
    pub fn embeddings(&self, name: &str) -> Result<Embeddings, ModelError> {
        let (provider, id) = self.find(name, "openai/text-embedding-3-small")?;
        Embeddings::new(provider, id)
    }

    /// Asks `provider` which models it serves, and returns what it calls them, in order.
    ///
    /// # Errors
    ///
    /// Fails if the provider is unknown, lacks its key, or has no such list. It may then serve models all the same.
    pub async fn list_models(&self, provider: &str) -> Result<Vec<String>, ModelError> {
        let provider = self.provider(provider)?;
        listing::list(&provider).await.map_err(|error| provider.sanitize(error))
    }

    /// Returns the provider of the model `name`, and what that provider calls it.
    fn find<'a>(
        &self,
        name: &'a str,
        example: &str,
    ) -> Result<(Arc<Provider>, &'a str), ModelError> {
        let halves = name.split_once('/');
        let Some((provider, id)) =
            halves.filter(|(provider, id)| !provider.is_empty() && !id.is_empty())
        else {
            return Err(misconfigured(format_args!(
                "write the model `{name}` as provider/model, such as `{example}`"
            )));
        };
        Ok((self.provider(provider)?, id))
    }

    fn provider(&self, provider: &str) -> Result<Arc<Provider>, ModelError> {
        let Some(found) = self.by_name.get(provider) else {
            let names: Vec<_> = self.by_name.keys().map(String::as_str).collect();
            return Err(misconfigured(format_args!(
                "there is no provider `{provider}`: set `providers.{provider}.base_url`, or use one of {}",
                names.join(", ")
            )));
        };
        found.clone()
    }

    fn empty() -> Self {
        Self {
            by_name: BTreeMap::new(),
            in_process: BTreeMap::new(),
            facts: BTreeMap::new(),
            secrets: Vec::new(),
        }
    }

    /// Adds each well-known provider that is not there yet.
    fn add_well_known(&mut self, env: &dyn Fn(&str) -> Option<String>) {
        for known in KNOWN.iter() {
            if self.by_name.contains_key(known.name) {
                continue;
            }
            match Provider::new(known.name, &ProviderSettings::default(), known, env) {
                Ok(provider) => self.add(provider),
                Err(error) => {
                    self.by_name.insert(known.name.into(), Err(misconfigured(error)));
                }
            }
        }
    }

    fn add(&mut self, provider: Provider) {
        self.secrets.extend_from_slice(&provider.secrets);
        let name = provider.name.clone();
        let usable = match provider.missing_key {
            None => Ok(Arc::new(provider)),
            Some(variable) => Err(ModelError::new(
                Failure::Auth,
                format!("{name} has no key: set {variable}, or `providers.{name}.api_key`"),
            )),
        };
        self.by_name.insert(name, usable);
    }
}

impl Catalog for Providers {
    fn model(&self, name: &str) -> Result<Arc<dyn Model>, ModelError> {
        if let Some(in_process) = self.in_process.get(name) {
            return in_process.clone();
        }
        let (provider, id) = self.find(name, "deepseek/deepseek-flash")?;
        let facts = self.facts.get(name).copied().unwrap_or_default();
        Ok(Arc::new(Client::new(provider, id, facts)))
    }

    fn audio_model(&self, name: &str) -> Result<Arc<dyn AudioModel>, ModelError> {
        let (provider, id) = self.find(name, "groq/whisper-large-v3")?;
        Ok(Arc::new(AudioClient::new(provider, id)?))
    }
}

impl fmt::Debug for Providers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.by_name.keys()).finish()
    }
}

fn misconfigured(message: impl fmt::Display) -> ModelError {
    ModelError::new(Failure::Misconfigured, message.to_string())
}
