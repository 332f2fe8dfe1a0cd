//! `web_search`, on [SearXNG], [Brave] or [Tavily].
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

pub(super) struct Search {
    spec: ToolSpec,
    http: Http,
    provider: SearchProvider,
    endpoint: Url,
    headers: HeaderMap,
    max_results: u8,
    timeout: Duration,
}

#[derive(Deserialize, JsonSchema)]
struct Call {
    query: String,
}

#[derive(Deserialize)]
struct Answer {
    results: Option<Vec<Hit>>,
    /// Where Brave puts its results. With none, it sends only the `type`.
    web: Option<Box<Answer>>,
    r#type: Option<String>,
    /// SearXNG's engines that failed, each with its reason.
    #[serde(default)]
    unresponsive_engines: Vec<Value>,
}

#[derive(Deserialize)]
struct Hit {
    title: Option<String>,
    url: Option<String>,
    content: Option<String>,
    description: Option<String>,
}

impl Search {
    pub(super) fn new(
        http: Http,
        settings: &SearchSettings,
        timeout_s: u64,
    ) -> Result<Self, SettingsError> {
        let &SearchSettings { provider, max_results, .. } = settings;
        if !(1..=20).contains(&max_results) {
            return Err(SettingsError::new("search.max_results", "must be from 1 to 20"));
        }
        let (home, path) = match provider {
            Searxng => (None, "search"),
            Brave => (Some("https://api.search.brave.com"), "res/v1/web/search"),
            Tavily => (Some("https://api.tavily.com"), "search"),
        };
        let base = settings.base_url.as_deref().or(home);
        let base =
            base.ok_or_else(|| SettingsError::new("search.base_url", "SearXNG needs its URL"))?;
        let mut endpoint =
            parse_url(base).map_err(|error| SettingsError::new("search.base_url", error))?;
        let prefix = endpoint.path().trim_end_matches('/').trim_end_matches(&format!("/{path}"));
        endpoint.set_path(&format!("{prefix}/{path}"));

        let mut headers =
            HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]);
        if let Some(key) =
            settings.api_key.as_ref().map(|key| key.expose().trim()).filter(|key| !key.is_empty())
        {
            let (name, value) = match provider {
                Brave => (HeaderName::from_static("x-subscription-token"), key.into()),
                Searxng | Tavily => (AUTHORIZATION, format!("Bearer {key}")),
            };
            let mut value = HeaderValue::try_from(value).map_err(|_| {
                SettingsError::new("search.api_key", "holds a character that no key has")
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        } else if provider != Searxng {
            return Err(SettingsError::new("search.api_key", format!("{provider:?} needs a key")));
        }
        let spec = ToolSpec::of::<Call>("web_search", "Search the web.");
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

    async fn ask(&self, query: &str) -> Result<Vec<u8>, TransportError> {
        let get = |more: &[(&str, &str)]| {
            let mut url = self.endpoint.clone();
            url.query_pairs_mut().append_pair("q", query).extend_pairs(more);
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
impl Tool for Search {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, _: &Caller) -> Result<String, ToolError> {
        let Call { query } = tool::arguments(arguments)?;
        if !(1..=MAX_QUERY_CHARS).contains(&query.trim().chars().count()) {
            return Err(ToolError::new(format!(
                "the query must have 1 to {MAX_QUERY_CHARS} characters"
            )));
        }
        let body = self.ask(query.trim()).await.map_err(|error| self.explain(&error))?;
        let unreadable =
            || ToolError::new("the search failed: the answer is not a list of results");
        let answer: Answer = serde_json::from_slice(&body).map_err(|_| unreadable())?;
        let hits = (answer.web.and_then(|web| web.results).or(answer.results))
            .or_else(|| (answer.r#type.as_deref() == Some("search")).then(Vec::new))
            .ok_or_else(unreadable)?;

        let hits = hits.into_iter().filter(|hit| hit.url.is_some()).take(self.max_results.into());
        let shown: Vec<_> =
            hits.zip(1..).map(|(hit, rank)| format!("{rank}. {}", hit.show())).collect();
        match (shown.is_empty(), answer.unresponsive_engines) {
            (false, _) => Ok(shown.join("\n\n")),
            (true, failed) if failed.is_empty() => Ok("[no results]".into()),
            (true, failed) => Err(ToolError::new(format!(
                "no results, and these engines failed: {}",
                shortened(Value::from(failed).to_string())
            ))),
        }
    }

    fn is_read_only(&self) -> bool {
        true
    }
}

impl Hit {
    fn show(self) -> String {
        let fields =
            [self.title, self.url, self.content.or(self.description)].into_iter().flatten();
        let one_line = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ");
        fields.map(|text| shortened(one_line(text))).collect::<Vec<_>>().join("\n")
    }
}

fn shortened(text: String) -> String {
    if text.chars().count() > MAX_FIELD_CHARS {
        format!("{text:.*}…", MAX_FIELD_CHARS - 1)
    } else {
        text
    }
}
