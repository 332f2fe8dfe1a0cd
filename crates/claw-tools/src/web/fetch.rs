//! The `web_fetch` tool.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use claw_protocol::tool::{self, Caller, Tool, ToolError, ToolSpec};
use claw_transport::{
    TransportError,
    http::{Url, parse_url},
    public::PublicHttp,
    reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{WebSettings, charset, markdown};
use crate::MAX_RESULT_BYTES;

/// How long turning one page into Markdown may take.
const MAX_PARSE_TIME: Duration = Duration::from_secs(5);
const ACCEPT: &str = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5";

pub(super) struct FetchTool {
    spec: ToolSpec,
    http: PublicHttp,
    timeout: Duration,
    max_bytes: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    url: String,
}

/// A downloaded page.
struct Page {
    /// The URL after all redirects.
    url: Url,
    /// The `Content-Type`, in lower case.
    content_type: String,
    body: Vec<u8>,
    /// Whether the body fitted in `max_bytes`.
    is_whole: bool,
}

impl FetchTool {
    pub(super) fn new(http: PublicHttp, settings: &WebSettings) -> Self {
        let spec = ToolSpec::of::<Arguments>("web_fetch", "Read a public web page as text.");
        Self {
            spec,
            http,
            timeout: Duration::from_secs(settings.timeout_s),
            max_bytes: settings.max_bytes,
        }
    }

    async fn download(&self, url: Url) -> Result<Page, TransportError> {
        let mut response = self.http.get(url, ACCEPT).await?.error_for_status()?;
        let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_ascii_lowercase());
        let content_type = header(CONTENT_TYPE).unwrap_or_default();
        if !may_be_text(&content_type) {
            return Err(TransportError::Invalid(format!("it is {content_type:.60}, not text")));
        }
        let encoding = header(CONTENT_ENCODING).unwrap_or_default();
        if matches!(encoding.as_str(), "gzip" | "br" | "deflate" | "zstd") {
            return Err(TransportError::Broken(
                "the server compressed it, though asked not to".into(),
            ));
        }
        let mut body = Vec::new();
        while body.len() <= self.max_bytes
            && let Some(chunk) = response.chunk().await?
        {
            body.extend_from_slice(&chunk);
        }
        let is_whole = body.len() <= self.max_bytes;
        body.truncate(self.max_bytes);
        Ok(Page { url: response.url().clone(), content_type, body, is_whole })
    }
}

#[async_trait]
impl Tool for FetchTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, _: &Caller) -> Result<String, ToolError> {
        let Arguments { url } = tool::arguments(arguments)?;
        let mut url = parse_url(url.trim()).map_err(ToolError::new)?;
        url.set_fragment(None);
        let page = tokio::time::timeout(self.timeout, self.download(url.clone()))
            .await
            .unwrap_or(Err(TransportError::Timeout))
            .map_err(|error| ToolError::new(format!("the page was not fetched: {error}")))?;
        crate::blocking(move || page.into_text(&url)).await
    }

    fn is_read_only(&self) -> bool {
        true
    }
}

impl Page {
    /// Returns what the model reads, with a note if the page was cut or came from another URL.
    fn into_text(self, requested_url: &Url) -> Result<String, ToolError> {
        let mut text = charset::decode(&self.body, &self.content_type).into_owned();
        if text.contains('\0') && !self.content_type.contains("html") {
            return Err(ToolError::new("the page is not text"));
        }
        let mut is_whole = self.is_whole;
        let looks_like_html = self.content_type.is_empty() && text.trim_start().starts_with('<');
        if self.content_type.contains("html") || looks_like_html {
            let converted = markdown::convert(&text, &self.url, Instant::now() + MAX_PARSE_TIME);
            is_whole &= converted.is_whole;
            text = converted.text;
        }
        is_whole &= text.len() <= MAX_RESULT_BYTES;
        text.truncate(text.floor_char_boundary(MAX_RESULT_BYTES));
        if !is_whole {
            text.push_str("\n[the rest of the page is left out]");
        } else if text.trim().is_empty() {
            text = "[the page has no text; it may need JavaScript]".into();
        }
        if self.url != *requested_url {
            text = format!("[from {:.500}]\n{text}", self.url.as_str());
        }
        Ok(text)
    }
}

fn may_be_text(content_type: &str) -> bool {
    let content_type = content_type.split(';').next().unwrap_or_default().trim();
    let endings = ["json", "xml", "javascript", "yaml", "toml", "/x-sh", "/octet-stream"];
    content_type.is_empty()
        || content_type.starts_with("text/")
        || endings.iter().any(|ending| content_type.ends_with(ending))
}
