//! One provider: its settings, checked and with every default filled in.

use std::time::Duration;

use claw_protocol::{Masker, Secret};
use claw_transport::{
    http::{Http, HttpOptions, Url, parse_url},
    reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};

use crate::{
    Api, HistoryNeeds, LimitField, ModelError, ProviderError, ProviderSettings, endpoint::Endpoint,
    known::Known,
};

pub(crate) struct Provider {
    pub name: String,
    pub api: Api,
    pub limit_field: LimitField,
    pub history_needs: HistoryNeeds,
    pub settings: ProviderSettings,
    pub endpoint: Endpoint,
    pub secrets: Vec<Secret>,
    /// The variable that should have held a key.
    pub missing_key: Option<&'static str>,
}

/// A key to blame, and how to mend it.
type Problem = (&'static str, String);

/// The most characters in an error's message.
const MAX_MESSAGE_CHARS: usize = 400;

/// The later version refuses every `temperature`.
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

impl Provider {
    pub(crate) fn new(
        name: &str,
        settings: &ProviderSettings,
        known: &Known,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ProviderError> {
        let error = |key, message| ProviderError { provider: name.into(), key, message };
        if name.is_empty() || name.contains('/') {
            return Err(error(None, "a provider's name cannot be empty or hold `/`".into()));
        }
        Self::resolve(name, settings, known, env).map_err(|(key, why)| error(Some(key), why))
    }

    /// Makes an error fit for a log. Masking comes first, since a key that is cut in two is no longer found.
    pub(crate) fn tidy(&self, error: ModelError) -> ModelError {
        let masked = Masker::new(self.secrets.iter().cloned()).mask(&error.message);
        let mut chars = masked.chars().map(|c| if c.is_control() { ' ' } else { c });
        let mut message: String = chars.by_ref().take(MAX_MESSAGE_CHARS).collect();
        message.extend(chars.next().map(|_| '…'));
        ModelError { message, ..error }
    }

    /// Returns where an OpenAI provider takes embeddings: `embeddings` in place of `chat/completions`.
    pub(crate) fn embeddings_endpoint(&self) -> Endpoint {
        let mut url = self.endpoint.url().clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop().pop().push("embeddings");
        }
        self.endpoint.unstreamed_at(url)
    }

    fn resolve(
        name: &str,
        settings: &ProviderSettings,
        known: &Known,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, Problem> {
        check(settings)?;
        let variable = |name: &str| env(name).filter(|value| !value.trim().is_empty());
        let api = settings.api.unwrap_or(known.api);
        let moved = settings.base_url.clone().or_else(|| known.url_variable.and_then(variable));
        let base_url = match &moved {
            Some(url) => url,
            None if api == known.api && !known.base_url.is_empty() => known.base_url,
            None => return Err(("base_url", "`base_url` is needed: where is this API?".into())),
        };
        let url = route(base_url, api).map_err(|why| match known.url_variable {
            Some(variable) if settings.base_url.is_none() => {
                ("base_url", format!("{variable}: {why}"))
            }
            _ => ("base_url", why),
        })?;

        // An empty `api_key` means no key, so that the environment's can be kept from another server.
        let key = match &settings.api_key {
            Some(key) => Some(key.expose().to_owned()),
            None => known.key_variables.iter().find_map(|name| variable(name)),
        };
        let key = key.as_deref().map(str::trim).filter(|key| !key.is_empty());
        let headers = headers(api, key, settings)?;
        let needs_key = key.is_none() && moved.is_none() && !headers.contains_key(AUTHORIZATION);

        let mut options = HttpOptions::with_proxy(settings.proxy.as_ref().map(|it| it.expose()));
        options.connect_timeout = Duration::from_secs(settings.connect_timeout_s.into());
        let http = Http::new(options).map_err(|error| ("proxy", error.to_string()))?;

        Ok(Self {
            name: name.into(),
            api,
            limit_field: settings.limit_field.unwrap_or(known.limit_field),
            history_needs: settings.history_needs.unwrap_or(known.history_needs),
            secrets: secrets(key, &url, settings),
            missing_key: known.key_variables.first().copied().filter(|_| needs_key),
            endpoint: Endpoint::new(http, url, headers, settings),
            settings: settings.clone(),
        })
    }
}

fn check(settings: &ProviderSettings) -> Result<(), Problem> {
    let own = OWN_FIELDS.iter().find(|(field, _)| settings.extra_body.contains_key(*field));
    if let Some((field, source)) = own {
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

/// Returns the URL that requests go to. A query, such as Azure's `api-version`, stays.
fn route(base_url: &str, api: Api) -> Result<Url, String> {
    let mut url = parse_url(base_url).map_err(|error| error.to_string())?;
    let path = url.path().trim_end_matches('/');
    let (path, route) = match api {
        Api::OpenAi => (path, "/chat/completions"),
        Api::Anthropic => (path.strip_suffix("/v1").unwrap_or(path), "/v1/messages"),
    };
    if path.ends_with(route) {
        return Err(format!("leave `{route}` off the URL: it is added to each request"));
    }
    url.set_path(&format!("{path}{route}"));
    Ok(url)
}

fn headers(api: Api, key: Option<&str>, settings: &ProviderSettings) -> Result<HeaderMap, Problem> {
    let hidden = |value: &str| {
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
        let unfit =
            || ("api_key", "the key holds a character that a header cannot carry".to_owned());
        headers.insert(AUTHORIZATION, hidden(&format!("Bearer {key}")).ok_or_else(unfit)?);
        // Anthropic takes either header, but servers that copy its API may know only one.
        if api == Api::Anthropic {
            headers.insert("x-api-key", hidden(key).ok_or_else(unfit)?);
        }
    }
    for (name, value) in &settings.extra_headers {
        let header = HeaderName::try_from(name).ok().zip(hidden(value.expose()));
        let unfit = || ("extra_headers", format!("`{name}` or its value is not fit for a header"));
        let (name, value) = header.ok_or_else(unfit)?;
        headers.insert(name, value);
    }
    Ok(headers)
}

fn secrets(key: Option<&str>, url: &Url, settings: &ProviderSettings) -> Vec<Secret> {
    let proxy = settings.proxy.as_ref().map(Secret::expose);
    let proxy_url = proxy.and_then(|proxy| Url::parse(proxy).ok());
    // A server that echoes a token leaves out its scheme.
    let headers = settings.extra_headers.values().map(Secret::expose);
    let headers = headers.map(|value| value.strip_prefix("Bearer ").unwrap_or(value));
    let single = [key, url.password(), proxy, proxy_url.as_ref().and_then(Url::password)];
    single.into_iter().flatten().chain(headers).map(Secret::from).collect()
}
