//! `web_fetch`.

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

pub(super) struct Fetch {
    spec: ToolSpec,
    http: PublicHttp,
    timeout: Duration,
    max_bytes: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Call {
    url: String,
}

struct Page {
    url: Url,
    /// The `Content-Type`, in lower case.
    kind: String,
    body: Vec<u8>,
    is_whole: bool,
}

impl Fetch {
    pub(super) fn new(http: PublicHttp, settings: &WebSettings) -> Self {
        let spec = ToolSpec::of::<Call>("web_fetch", "Read a public web page as text.");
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
        let kind = header(CONTENT_TYPE).unwrap_or_default();
        if !may_be_text(&kind) {
            return Err(TransportError::Invalid(format!("it is {kind:.60}, not text")));
        } else if header(CONTENT_ENCODING)
            .is_some_and(|name| ["gzip", "br", "deflate", "zstd"].contains(&&*name))
        {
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
        Ok(Page { url: response.url().clone(), kind, body, is_whole })
    }
}

#[async_trait]
impl Tool for Fetch {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, _: &Caller) -> Result<String, ToolError> {
        let Call { url } = tool::arguments(arguments)?;
        let mut url = parse_url(url.trim()).map_err(ToolError::new)?;
        url.set_fragment(None);
        let page = tokio::time::timeout(self.timeout, self.download(url.clone()))
            .await
            .unwrap_or(Err(TransportError::Timeout))
            .map_err(|error| ToolError::new(format!("the page was not fetched: {error}")))?;
        crate::blocking(move || page.read(&url)).await
    }

    fn is_read_only(&self) -> bool {
        true
    }
}

impl Page {
    fn read(self, asked: &Url) -> Result<String, ToolError> {
        let mut text = charset::decode(&self.body, &self.kind).into_owned();
        if text.contains('\0') && !self.kind.contains("html") {
            return Err(ToolError::new("the page is not text"));
        }
        let mut is_whole = self.is_whole;
        if self.kind.contains("html")
            || (self.kind.is_empty() && text.trim_start().starts_with('<'))
        {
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
        Ok(if self.url == *asked {
            text
        } else {
            format!("[from {:.500}]\n{text}", self.url.as_str())
        })
    }
}

fn may_be_text(kind: &str) -> bool {
    let kind = kind.split(';').next().unwrap_or_default().trim();
    let endings = ["json", "xml", "javascript", "yaml", "toml", "/x-sh", "/octet-stream"];
    kind.is_empty()
        || kind.starts_with("text/")
        || endings.iter().any(|ending| kind.ends_with(ending))
}
