//! The `web_fetch` tool.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use claw_media::{Content, Reader, html};
use claw_protocol::tool::{self, Caller, Tool, ToolError, ToolOutput, ToolSpec};
use claw_transport::{
    TransportError,
    http::{Url, parse_url},
    public::PublicHttp,
    reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{WebSettings, charset};
use crate::MAX_RESULT_BYTES;

/// How long turning one page into Markdown may take.
const MAX_PARSE_TIME: Duration = Duration::from_secs(5);
/// The most bytes of a document or a picture, which is of no use unless it is whole.
const MAX_FILE_BYTES: usize = 20 << 20;
const ACCEPT: &str = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5";

pub(super) struct FetchTool {
    spec: ToolSpec,
    http: PublicHttp,
    timeout: Duration,
    max_bytes: usize,
    reader: Reader,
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
    /// Whether the body fitted in its limit.
    is_whole: bool,
}

impl FetchTool {
    pub(super) fn new(http: PublicHttp, settings: &WebSettings) -> Self {
        let spec =
            ToolSpec::of::<Arguments>("web_fetch", "Read a public web page, document or picture.");
        Self {
            spec,
            http,
            timeout: Duration::from_secs(settings.timeout_s),
            max_bytes: settings.max_bytes,
            reader: Reader::new(),
        }
    }

    async fn download(&self, url: Url) -> Result<Page, TransportError> {
        let mut response = self.http.get(url, ACCEPT).await?.error_for_status()?;
        let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_ascii_lowercase());
        let content_type = header(CONTENT_TYPE).unwrap_or_default();
        if ["audio/", "video/", "font/"].iter().any(|kind| content_type.starts_with(kind)) {
            let why = format!("it is {content_type:.60}, which cannot be read");
            return Err(TransportError::Invalid(why));
        }
        let encoding = header(CONTENT_ENCODING).unwrap_or_default();
        if matches!(encoding.as_str(), "gzip" | "br" | "deflate" | "zstd") {
            return Err(TransportError::Broken(
                "the server compressed it, though asked not to".into(),
            ));
        }
        let url = response.url().clone();
        let mut page = Page { url, content_type, body: Vec::new(), is_whole: true };
        while let Some(chunk) = response.chunk().await? {
            page.body.extend_from_slice(&chunk);
            let limit = if page.is_text() { self.max_bytes } else { MAX_FILE_BYTES };
            if page.body.len() > limit {
                page.body.truncate(limit);
                page.is_whole = false;
                break;
            }
        }
        Ok(page)
    }

    /// Returns a picture, or the start of a document's text. A document that is longer comes with its file.
    async fn read_file(&self, page: Page) -> Result<ToolOutput, ToolError> {
        if !page.is_whole {
            return Err(ToolError::new(format!("the file is larger than {MAX_FILE_BYTES} bytes")));
        }
        let name = page.file_name();
        if Content::of(&page.body) == Content::Picture {
            return Ok(ToolOutput::new("[a picture]").with_file(name, page.body));
        }
        let text = self.reader.document(&name, page.body.clone()).await;
        let mut text =
            text.map_err(|error| ToolError::new(format!("it was fetched, but {error}")))?;
        if text.len() <= MAX_RESULT_BYTES {
            return Ok(text.into());
        }
        text.truncate(text.floor_char_boundary(MAX_RESULT_BYTES));
        text.push_str("\n[the rest of the document is left out]");
        Ok(ToolOutput::new(text).with_file(name, page.body))
    }
}

#[async_trait]
impl Tool for FetchTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, caller: &Caller) -> Result<String, ToolError> {
        Ok(self.run(arguments, caller).await?.text)
    }

    async fn run(&self, arguments: Value, _: &Caller) -> Result<ToolOutput, ToolError> {
        let Arguments { url } = tool::arguments(arguments)?;
        let mut url = parse_url(url.trim()).map_err(ToolError::new)?;
        url.set_fragment(None);
        let page = tokio::time::timeout(self.timeout, self.download(url.clone()))
            .await
            .unwrap_or(Err(TransportError::Timeout))
            .map_err(|error| ToolError::new(format!("the page was not fetched: {error}")))?;
        let final_url = page.url.clone();
        let mut output = match page.is_text() {
            true => crate::blocking(move || Ok(page.into_text())).await?.into(),
            false => self.read_file(page).await?,
        };
        if final_url != url {
            output.text = format!("[from {:.500}]\n{}", final_url.as_str(), output.text);
        }
        Ok(output)
    }

    fn is_read_only(&self) -> bool {
        true
    }
}

impl Page {
    /// Servers often send a document under a wrong type, so its bytes decide, unless it is said to be UTF-16.
    fn is_text(&self) -> bool {
        let is_page = self.content_type.contains("html") && self.body.starts_with(b"<");
        is_page || self.content_type.contains("utf-16") || Content::of(&self.body) == Content::Text
    }

    /// Returns the end of the URL's path, with the ending that the type calls for if it is one of Office's.
    fn file_name(&self) -> String {
        let name = self.url.path_segments().and_then(Iterator::last).unwrap_or_default();
        let types = [
            ("wordprocessingml", ".docx"),
            ("spreadsheetml", ".xlsx"),
            ("presentationml", ".pptx"),
            ("ms-excel", ".xls"),
            ("ms-powerpoint", ".ppt"),
        ];
        let known = types.iter().find(|(word, _)| self.content_type.contains(word));
        let ending = known.map_or("", |(_, ending)| ending);
        format!("{}{ending}", name.trim_end_matches(ending))
    }

    /// Returns what the model reads, with a note if the page was cut.
    fn into_text(self) -> String {
        let mut text = charset::decode(&self.body, &self.content_type);
        let mut is_whole = self.is_whole;
        let looks_like_html = self.content_type.is_empty() && text.trim_start().starts_with('<');
        if self.content_type.contains("html") || looks_like_html {
            let deadline = Instant::now() + MAX_PARSE_TIME;
            let converted =
                html::to_markdown(&text, Some(&self.url), MAX_RESULT_BYTES, Some(deadline));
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
        text
    }
}
