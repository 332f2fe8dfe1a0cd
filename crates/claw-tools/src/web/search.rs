//! The `web_search` tool, which asks [SearXNG], [Brave] or [Tavily].
//!
//! [SearXNG]: https://docs.searxng.org/dev/search_api.html
//! [Brave]: https://api-dashboard.search.brave.com/docs
//! [Tavily]: https://help.tavily.com/articles/4840311948-tavily-search-api

use std::time::Duration;

use async_trait::async_trait;
use claw_protocol::tool::{self, Caller, Tool, ToolError, ToolSpec};
use claw_transport::{
    TransportError,
    http::{Http, Method, Url, parse_url, read_body},
    reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    SearchProvider::{self, Brave, Searxng, Tavily},
    SearchSettings,
};
use crate::SettingsError;

/// The longest query that Brave and Tavily take.
const MAX_QUERY_CHARS: usize = 400;
/// The largest answer that is read from a service.
pub(super) const MAX_ANSWER_BYTES: u64 = 2 << 20;
/// How much of a result's title, address and summary the model reads.
const MAX_FIELD_CHARS: usize = 500;

pub(super) struct SearchTool {
    spec: ToolSpec,
    http: Http,
    provider: SearchProvider,
    endpoint: Url,
    headers: HeaderMap,
    max_results: u8,
    timeout: Duration,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    query: String,
}

/// The fields that are used of what any of the three services returns.
#[derive(Deserialize)]
struct SearchResponse {
    results: Option<Vec<SearchResult>>,
    /// Brave puts its results here. If it has none, it sends only the `type`.
    web: Option<Box<SearchResponse>>,
    r#type: Option<String>,
    /// SearXNG's engines that failed, each with its reason.
    #[serde(default)]
    unresponsive_engines: Vec<Value>,
}

#[derive(Deserialize)]
struct SearchResult {
    title: Option<String>,
    url: Option<String>,
    content: Option<String>,
    description: Option<String>,
}

impl SearchTool {
    pub(super) fn new(
        http: Http,
        settings: &SearchSettings,
        timeout_s: u64,
    ) -> Result<Self, SettingsError> {
        let &SearchSettings { provider, max_results, .. } = settings;
        if !(1..=20).contains(&max_results) {
            return Err(SettingsError::new("search.max_results", "must be from 1 to 20"));
        }
        let endpoint = endpoint(settings)?;
        let headers = headers(settings)?;
        let spec = ToolSpec::of::<Arguments>("web_search", "Search the web.");
        Ok(Self {
            spec,
            http,
            provider,
            endpoint,
            headers,
            max_results,
            timeout: Duration::from_secs(timeout_s),
        })
    }

    /// Sends the query, and returns the body of the response.
    async fn request(&self, query: &str) -> Result<Vec<u8>, TransportError> {
        let get = |parameters: &[(&str, &str)]| {
            let mut url = self.endpoint.clone();
            url.query_pairs_mut().append_pair("q", query).extend_pairs(parameters);
            self.http.request(Method::GET, &url)
        };
        let request = match self.provider {
            Searxng => get(&[("format", "json")])?,
            Brave => {
                get(&[("count", &self.max_results.to_string()), ("text_decorations", "false")])?
            }
            Tavily => (self.http.request(Method::POST, &self.endpoint)?)
                .header(CONTENT_TYPE, "application/json")
                .body(json!({ "query": query, "max_results": self.max_results }).to_string()),
        };
        let response = request.headers(self.headers.clone()).timeout(self.timeout).send().await?;
        if !response.status().is_success() {
            return Err(TransportError::Status(response.status().as_u16()));
        }
        read_body(response, MAX_ANSWER_BYTES).await
    }

    /// Adds a hint at the likely cause to `error`.
    fn explain(&self, error: &TransportError) -> ToolError {
        let hint = match (self.provider, error) {
            (Searxng, TransportError::Status(403)) => "; its `search.formats` must include json",
            (_, TransportError::Status(401 | 403)) => "; the API key was refused",
            (Brave, TransportError::Status(422)) => "; the API key or the query was refused",
            (_, TransportError::Status(402 | 429 | 432 | 433)) => {
                "; a rate limit or quota was reached"
            }
            _ => "",
        };
        ToolError::new(format!("the search failed: {error}{hint}"))
    }
}

#[async_trait]
impl Tool for SearchTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, _: &Caller) -> Result<String, ToolError> {
        let Arguments { query } = tool::arguments(arguments)?;
        if !(1..=MAX_QUERY_CHARS).contains(&query.trim().chars().count()) {
            return Err(ToolError::new(format!(
                "the query must have 1 to {MAX_QUERY_CHARS} characters"
            )));
        }
        let body = self.request(query.trim()).await.map_err(|error| self.explain(&error))?;
        let unreadable =
            || ToolError::new("the search failed: the answer is not a list of results");
        let response: SearchResponse = serde_json::from_slice(&body).map_err(|_| unreadable())?;
        let results = match response.web.and_then(|web| web.results).or(response.results) {
            Some(results) => results,
            None if response.r#type.as_deref() == Some("search") => Vec::new(),
            None => return Err(unreadable()),
        };

        let with_url = results.into_iter().filter(|result| result.url.is_some());
        let mut shown = Vec::new();
        for (result, rank) in with_url.zip(1..=self.max_results) {
            shown.push(format!("{rank}. {}", result.into_text()));
        }
        if !shown.is_empty() {
            return Ok(shown.join("\n\n"));
        }
        if response.unresponsive_engines.is_empty() {
            return Ok("[no results]".into());
        }
        let engines = shortened(Value::from(response.unresponsive_engines).to_string());
        Err(ToolError::new(format!("no results, and these engines failed: {engines}")))
    }

    fn is_read_only(&self) -> bool {
        true
    }
}

impl SearchResult {
    /// Returns the title, the URL and the summary, on one line each.
    fn into_text(self) -> String {
        let fields =
            [self.title, self.url, self.content.or(self.description)].into_iter().flatten();
        let one_line = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ");
        fields.map(|text| shortened(one_line(text))).collect::<Vec<_>>().join("\n")
    }
}

/// Returns the URL that searches go to.
fn endpoint(settings: &SearchSettings) -> Result<Url, SettingsError> {
    let (default_base_url, path) = match settings.provider {
        Searxng => (None, "search"),
        Brave => (Some("https://api.search.brave.com"), "res/v1/web/search"),
        Tavily => (Some("https://api.tavily.com"), "search"),
    };
    let base_url = settings.base_url.as_deref().or(default_base_url);
    let base_url =
        base_url.ok_or_else(|| SettingsError::new("search.base_url", "SearXNG needs its URL"))?;
    let mut endpoint =
        parse_url(base_url).map_err(|error| SettingsError::new("search.base_url", error))?;
    // The operator may have given the whole endpoint as the base URL.
    let prefix = endpoint.path().trim_end_matches('/').trim_end_matches(&format!("/{path}"));
    endpoint.set_path(&format!("{prefix}/{path}"));
    Ok(endpoint)
}

/// Returns the headers of each search, with the key in the form that the service takes.
fn headers(settings: &SearchSettings) -> Result<HeaderMap, SettingsError> {
    let provider = settings.provider;
    let mut headers = HeaderMap::new();
    headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
    let key = settings.api_key.as_ref().map_or("", |key| key.expose().trim());
    let (name, value) = match provider {
        Searxng if key.is_empty() => return Ok(headers),
        _ if key.is_empty() => {
            return Err(SettingsError::new("search.api_key", format!("{provider:?} needs a key")));
        }
        Brave => (HeaderName::from_static("x-subscription-token"), key.into()),
        Searxng | Tavily => (AUTHORIZATION, format!("Bearer {key}")),
    };
    let mut value = HeaderValue::try_from(value)
        .map_err(|_| SettingsError::new("search.api_key", "holds a character that no key has"))?;
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(headers)
}

/// Cuts `text` to [`MAX_FIELD_CHARS`], ending in an ellipsis if it was longer.
fn shortened(text: String) -> String {
    if text.chars().count() > MAX_FIELD_CHARS {
        format!("{text:.*}…", MAX_FIELD_CHARS - 1)
    } else {
        text
    }
}
