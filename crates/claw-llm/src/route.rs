//! Which API a provider speaks, and at which URLs.

use claw_transport::http::{Url, parse_url};

use crate::{Api, ProviderSettings, known::KnownProvider};

/// A provider's API and its base URL.
pub(crate) struct Route {
    pub api: Api,
    /// Whether the config or the environment gave the URL.
    pub has_custom_url: bool,
    base: Url,
}

impl Route {
    /// Works out the route from the settings, the environment and the provider's name. An error is about `base_url`.
    pub(crate) fn new(
        settings: &ProviderSettings,
        known: &KnownProvider,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let custom_url =
            settings.base_url.clone().or_else(|| known.url_variable.and_then(variable));
        // Each of these settings was chosen with the provider's older API in mind.
        let is_customised = custom_url.is_some()
            || settings.limit_field.is_some()
            || !settings.extra_body.is_empty();
        let preferred = known.preferred_api.filter(|_| !is_customised);
        let api = settings.api.or(preferred).unwrap_or(known.api);

        let is_served = api == known.api
            || Some(api) == known.preferred_api
            || (api == Api::Responses && known.api == Api::OpenAi);
        let base_url = match (&custom_url, known.url_variable) {
            (Some(url), _) => url,
            (None, _) if is_served && !known.base_url.is_empty() => known.base_url,
            (None, Some(name)) => {
                return Err(format!("`base_url` or {name} is needed: where is this API?"));
            }
            (None, None) => return Err("`base_url` is needed: where is this API?".into()),
        };
        let base = base(base_url, api, known).map_err(|why| match known.url_variable {
            Some(name) if settings.base_url.is_none() => format!("{name}: {why}"),
            _ => why,
        })?;
        Ok(Self { api, has_custom_url: custom_url.is_some(), base })
    }

    /// Returns where a request for an answer goes on `api`.
    pub(crate) fn chat_url(&self, api: Api) -> Url {
        self.url(chat_path(api))
    }

    /// Returns the URL of a `route` of OpenAI's API, such as `embeddings`. Ollama serves those under `/v1`.
    pub(crate) fn openai_url(&self, route: &str) -> Url {
        let version = if self.api == Api::Ollama { "/v1" } else { "" };
        self.url(&format!("{version}/{route}"))
    }

    /// Returns the URL of the list of models.
    pub(crate) fn models_url(&self) -> Url {
        if self.api != Api::Anthropic {
            return self.openai_url("models");
        }
        // A page has 20 models unless more are asked for.
        let mut url = self.url("/v1/models");
        url.query_pairs_mut().append_pair("limit", "1000");
        url
    }

    /// Appends `path` to the base URL. A query, such as Azure's `api-version`, is kept.
    fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        url
    }
}

/// Returns the URL to which the paths of `api` are added.
fn base(base_url: &str, api: Api, known: &KnownProvider) -> Result<Url, String> {
    let mut url = parse_url(base_url).map_err(|error| error.to_string())?;
    let path = url.path().trim_end_matches('/').to_owned();
    let added = chat_path(api);
    if path.ends_with(added) {
        return Err(format!("leave `{added}` off the URL: it is added to each request"));
    }
    // These APIs have their version in the added path, but their URLs are often written with one.
    let shorter = match api {
        Api::Anthropic => path.strip_suffix("/v1"),
        Api::Ollama => path.strip_suffix("/v1").or_else(|| path.strip_suffix("/api")),
        Api::OpenAi | Api::Responses => path.is_empty().then_some(known.default_path),
    };
    url.set_path(shorter.unwrap_or(&path));
    Ok(url)
}

fn chat_path(api: Api) -> &'static str {
    match api {
        Api::OpenAi => "/chat/completions",
        Api::Anthropic => "/v1/messages",
        Api::Responses => "/responses",
        Api::Ollama => "/api/chat",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::known::KNOWN;

    #[track_caller]
    fn check(name: &str, settings: Value, url_in_env: Option<&str>, expected: &str) {
        let known = KNOWN.iter().find(|known| known.name == name).unwrap();
        let settings = serde_json::from_value(settings).unwrap();
        let route = Route::new(&settings, known, &|_| url_in_env.map(String::from)).unwrap();
        assert_eq!(route.chat_url(route.api).as_str(), expected);
    }

    #[test]
    fn openai_and_ollama_use_their_newer_apis_unless_set_up_for_the_older() {
        check("openai", json!({ "api_key": "test" }), None, "https://api.openai.com/v1/responses");
        check("ollama", json!({}), None, "http://localhost:11434/api/chat");
        for older in [
            json!({ "api": "openai" }),
            json!({ "limit_field": "max_tokens" }),
            json!({ "extra_body": { "reasoning_effort": "none" } }),
        ] {
            check("openai", older.clone(), None, "https://api.openai.com/v1/chat/completions");
            check("ollama", older, None, "http://localhost:11434/v1/chat/completions");
        }
        let custom_url = "https://example.com/v1";
        check("openai", json!({}), Some(custom_url), "https://example.com/v1/chat/completions");
        check(
            "ollama",
            json!({ "base_url": custom_url }),
            None,
            "https://example.com/v1/chat/completions",
        );
    }

    #[test]
    fn a_base_url_is_taken_as_people_write_it() {
        for url in ["http://example.com", "http://example.com/v1/", "http://example.com/api"] {
            let settings = json!({ "api": "ollama", "base_url": url });
            check("ollama", settings, None, "http://example.com/api/chat");
        }
        let azure = "https://example.com/openai/v1/chat/completions";
        check("azure", json!({}), Some("https://example.com/"), azure);
        check("azure", json!({ "base_url": "https://example.com/openai/v1" }), None, azure);
        check("xai", json!({ "api": "responses" }), None, "https://api.x.ai/v1/responses");
    }
}
