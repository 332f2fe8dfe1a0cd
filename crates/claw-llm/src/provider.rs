//! One provider: its settings, checked and with every default filled in.

use std::{sync::OnceLock, time::Duration};

use claw_protocol::{Masker, Secret};
use claw_transport::{
    http::{Http, HttpOptions, Url},
    reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use serde_json::Value;

use crate::{
    Api, HistoryNeeds, LimitField, ModelError, ProviderError, ProviderSettings,
    adjustments::AdjustmentCache, endpoint::Endpoint, known::KnownProvider, route::Route,
};

pub(crate) struct Provider {
    pub name: String,
    pub route: Route,
    pub limit_field: LimitField,
    pub history_needs: HistoryNeeds,
    pub settings: ProviderSettings,
    pub adjustment_cache: AdjustmentCache,
    pub other_region: Option<&'static str>,
    pub secrets: Vec<Secret>,
    /// The variable that should have held a key.
    pub missing_key: Option<&'static str>,
    endpoint: Endpoint,
    /// For models that have asked to be called through Responses.
    switched_endpoint: OnceLock<Box<Endpoint>>,
}

/// The config key that is wrong, and a message that says how to fix it.
type Problem = (&'static str, String);

/// The most characters in an error's message.
const MAX_MESSAGE_CHARS: usize = 400;

/// The API version that is asked for. The later one refuses every `temperature`.
const ANTHROPIC_VERSION: &str = "2023-06-01";

/// The fields that the clients write, with the settings that decide them.
const OWN_FIELDS: [(&str, &str); 9] = [
    ("model", "the agent's `model`"),
    ("messages", "the conversation"),
    ("system", "the agent's persona"),
    ("tools", "the agent's tools"),
    ("temperature", "the agent's `temperature`"),
    ("max_tokens", "the agent's `max_tokens`"),
    ("max_completion_tokens", "the agent's `max_tokens` and the provider's `limit_field`"),
    ("stream", "the provider's `stream`"),
    ("stream_options", "the provider's `stream_usage`"),
];

/// The same for the fields that only one API has, as JSON pointers.
const OWN_FIELDS_OF_API: [(Api, &str, &str); 6] = [
    (Api::Responses, "/input", "the conversation"),
    (Api::Responses, "/instructions", "the agent's persona"),
    (Api::Responses, "/max_output_tokens", "the agent's `max_tokens`"),
    (Api::Ollama, "/options/num_ctx", "`context_tokens`"),
    (Api::Ollama, "/options/num_predict", "the agent's `max_tokens`"),
    (Api::Ollama, "/options/temperature", "the agent's `temperature`"),
];

impl Provider {
    pub(crate) fn new(
        name: &str,
        settings: &ProviderSettings,
        known: &KnownProvider,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ProviderError> {
        let error = |key, message| ProviderError { provider: name.into(), key, message };
        if name.is_empty() || name.contains('/') {
            return Err(error(None, "a provider's name cannot be empty or hold `/`".into()));
        }
        Self::resolve(name, settings, known, env).map_err(|(key, why)| error(Some(key), why))
    }

    /// Masks secrets in an error's message, and shortens it to one line for a log.
    ///
    /// Masking comes first, since a key that is cut in two would not be found.
    pub(crate) fn sanitize(&self, error: ModelError) -> ModelError {
        let masked = Masker::new(self.secrets.iter().cloned()).mask(&error.message);
        let mut chars = masked.chars().map(|c| if c.is_control() { ' ' } else { c });
        let mut message: String = chars.by_ref().take(MAX_MESSAGE_CHARS).collect();
        message.extend(chars.next().map(|_| '…'));
        ModelError { message, ..error }
    }

    /// Returns where requests on `api` go.
    pub(crate) fn endpoint(&self, api: Api) -> &Endpoint {
        if api == self.route.api {
            return &self.endpoint;
        }
        self.switched_endpoint.get_or_init(|| self.endpoint.at(self.route.chat_url(api)).into())
    }

    pub(crate) fn openai_endpoint(&self, route: &str) -> Endpoint {
        self.endpoint.at(self.route.openai_url(route)).unstreamed()
    }

    fn resolve(
        name: &str,
        settings: &ProviderSettings,
        known: &KnownProvider,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, Problem> {
        let variable = |name: &str| env(name).filter(|value| !value.trim().is_empty());
        let route = Route::new(settings, known, &variable).map_err(|why| ("base_url", why))?;
        let url = route.chat_url(route.api);
        check(settings, route.api)?;

        // An empty `api_key` means no key, so that the environment's can be kept from another server.
        let key = match &settings.api_key {
            Some(key) => Some(key.expose().to_owned()),
            None => known.key_variables.iter().find_map(|name| variable(name)),
        };
        let key = key.as_deref().map(str::trim).filter(|key| !key.is_empty());
        let headers = headers(route.api, key, settings)?;
        let needs_key =
            key.is_none() && !route.has_custom_url && !headers.contains_key(AUTHORIZATION);

        let mut options = HttpOptions::with_proxy(settings.proxy.as_ref().map(Secret::expose));
        options.connect_timeout = Duration::from_secs(settings.connect_timeout_s.into());
        let http = Http::new(options).map_err(|error| ("proxy", error.to_string()))?;

        Ok(Self {
            name: name.into(),
            adjustment_cache: AdjustmentCache::default(),
            other_region: known.other_region.filter(|_| !route.has_custom_url),
            switched_endpoint: OnceLock::new(),
            route,
            limit_field: settings.limit_field.unwrap_or(known.limit_field),
            history_needs: settings.history_needs.unwrap_or(known.history_needs),
            secrets: secrets(key, &url, settings),
            missing_key: known.key_variables.first().copied().filter(|_| needs_key),
            endpoint: Endpoint::new(http, url, headers, settings),
            settings: settings.clone(),
        })
    }
}

/// Refuses an `extra_body` that sets a field which the client writes itself, and a time limit of zero.
fn check(settings: &ProviderSettings, api: Api) -> Result<(), Problem> {
    let conflict =
        OWN_FIELDS.into_iter().find(|(field, _)| settings.extra_body.contains_key(*field));
    let conflict = conflict.or_else(|| {
        let extra_body = Value::Object(settings.extra_body.clone());
        let mut fields = OWN_FIELDS_OF_API.into_iter();
        let (_, pointer, source) = fields
            .find(|(owner, pointer, _)| *owner == api && extra_body.pointer(pointer).is_some())?;
        Some((pointer.trim_start_matches('/'), source))
    });
    if let Some((field, source)) = conflict {
        return Err((
            "extra_body",
            format!("`extra_body` cannot set `{field}`: it comes from {source}"),
        ));
    }
    let timeouts = [
        ("connect_timeout_s", settings.connect_timeout_s),
        ("idle_timeout_s", settings.idle_timeout_s),
        ("timeout_s", settings.timeout_s),
    ];
    match timeouts.into_iter().find(|(_, seconds)| *seconds == 0) {
        Some((key, _)) => Err((key, format!("`{key}` must be at least 1"))),
        None => Ok(()),
    }
}

fn headers(api: Api, key: Option<&str>, settings: &ProviderSettings) -> Result<HeaderMap, Problem> {
    let sensitive = |value: &str| {
        let mut value = HeaderValue::from_str(value).ok()?;
        value.set_sensitive(true);
        Some(value)
    };
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if api == Api::Anthropic {
        headers.insert("anthropic-version", HeaderValue::from_static(ANTHROPIC_VERSION));
    }
    if let Some(key) = key {
        let invalid =
            || ("api_key", "the key holds a character that a header cannot carry".to_owned());
        headers.insert(AUTHORIZATION, sensitive(&format!("Bearer {key}")).ok_or_else(invalid)?);
        // Anthropic takes either header, but servers that copy its API may know only one.
        if api == Api::Anthropic {
            headers.insert("x-api-key", sensitive(key).ok_or_else(invalid)?);
        }
    }
    for (name, value) in &settings.extra_headers {
        let header = HeaderName::try_from(name).ok().zip(sensitive(value.expose()));
        let invalid =
            || ("extra_headers", format!("`{name}` or its value is not fit for a header"));
        let (name, value) = header.ok_or_else(invalid)?;
        headers.insert(name, value);
    }
    Ok(headers)
}

/// Returns every value in the provider's settings that must be masked.
fn secrets(key: Option<&str>, url: &Url, settings: &ProviderSettings) -> Vec<Secret> {
    let proxy = settings.proxy.as_ref().map(Secret::expose);
    let proxy_url = proxy.and_then(|proxy| Url::parse(proxy).ok());
    // A server that echoes a token leaves out its scheme.
    let headers = settings.extra_headers.values().map(Secret::expose);
    let headers = headers.map(|value| value.strip_prefix("Bearer ").unwrap_or(value));
    let single = [key, url.password(), proxy, proxy_url.as_ref().and_then(Url::password)];
    single.into_iter().flatten().chain(headers).map(Secret::from).collect()
}
