//! What an operator decides about the web tools.

use claw_protocol::Secret;
use schemars::JsonSchema;
use serde::Deserialize;

/// How `web_fetch` and `web_search` reach the web.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct WebSettings {
    /// How long one fetch or search may take, in seconds. Redirects count too.
    #[schemars(range(min = 1))]
    pub timeout_s: u64,
    /// How many bytes of a page are downloaded. The rest is left out, and the model is told so.
    #[schemars(range(min = 1))]
    pub max_bytes: usize,
    /// An `http`, `https`, `socks5` or `socks5h` proxy URL. Without it, `web_fetch` connects directly.
    #[schemars(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<Secret>,
    /// The search service. Without one, `web_search` is not offered.
    #[schemars(skip_serializing_if = "Option::is_none")]
    pub search: Option<SearchSettings>,
}

/// The service behind `web_search`.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SearchSettings {
    /// Which service it is.
    pub provider: SearchProvider,
    /// The service's URL. SearXNG needs one, and the others have a default.
    pub base_url: Option<String>,
    /// The key, which Brave and Tavily need. SearXNG gets it as a bearer token, for a proxy in front of it.
    pub api_key: Option<Secret>,
    /// How many results the model reads, from 1 to 20.
    #[serde(default = "default_max_results")]
    #[schemars(range(min = 1, max = 20))]
    pub max_results: u8,
}

/// A search API.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SearchProvider {
    /// A SearXNG instance with the `json` format turned on.
    Searxng,
    /// The Brave Search API.
    Brave,
    /// The Tavily Search API.
    Tavily,
}

impl WebSettings {
    claw_protocol::setters! {
        set with_timeout_s(timeout_s: u64);
        set with_max_bytes(max_bytes: usize);
        some_into with_proxy(proxy: Secret);
        some with_search(search: SearchSettings);
    }
}

impl Default for WebSettings {
    fn default() -> Self {
        Self { timeout_s: 30, max_bytes: 2 << 20, proxy: None, search: None }
    }
}

impl SearchSettings {
    /// Returns settings for `provider` that have no URL and no key.
    pub fn new(provider: SearchProvider) -> Self {
        Self { provider, base_url: None, api_key: None, max_results: default_max_results() }
    }

    claw_protocol::setters! {
        some_into with_base_url(base_url: String);
        some_into with_api_key(api_key: Secret);
        set with_max_results(max_results: u8);
    }
}

fn default_max_results() -> u8 {
    5
}
