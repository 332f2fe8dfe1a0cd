//! Tools that search and read the wiki. Feishu's own search needs a user's token, so the search tool lists the pages
//! and matches their titles itself.

use std::{cmp::Reverse, collections::VecDeque, fmt::Write as _, sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_adapter::Failure;
use claw_protocol::tool::{Caller, Tool, ToolError, ToolSpec, arguments};
use claw_transport::http::parse_url;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};

use crate::{
    api::{Api, code},
    limits::{
        MAX_DOCUMENT_CHARS, MAX_WIKI_CALLS, MAX_WIKI_PAGES, MAX_WIKI_RESULTS, WIKI_INDEX_TTL,
    },
    list, text,
};

pub(crate) const SEARCH: &str = "feishu_wiki_search";
pub(crate) const READ: &str = "feishu_doc_read";
/// The longest rate limit that a tool waits out, once for each call.
const MAX_RATE_LIMIT_WAIT: Duration = Duration::from_secs(5);

pub(crate) fn tools(api: &Arc<Api>) -> Vec<Arc<dyn Tool>> {
    let search = ToolSpec::of::<Query>(
        SEARCH,
        "Find pages of the Feishu wiki by words in their titles. Their text is not searched.",
    );
    let read = ToolSpec::of::<Passage>(READ, "Read a Feishu wiki page or document as plain text.");
    vec![
        Arc::new(SearchTool { api: api.clone(), spec: search, index: Mutex::default() }),
        Arc::new(ReadTool { api: api.clone(), spec: read }),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Query {
    /// Keywords, separated by spaces. Leave it empty to list the top pages.
    query: String,
}

#[derive(Deserialize, JsonSchema)]
struct Passage {
    /// A token from a search, or a /wiki/ or /docx/ link.
    document: String,
    /// How many characters to skip.
    offset: Option<usize>,
}

struct SearchTool {
    api: Arc<Api>,
    spec: ToolSpec,
    index: Mutex<Option<(Index, Instant)>>,
}

struct ReadTool {
    api: Arc<Api>,
    spec: ToolSpec,
}

#[derive(Default)]
struct Index {
    pages: Vec<Page>,
    /// Why some pages are missing.
    incomplete_reason: Option<String>,
}

struct Page {
    title: String,
    space: Arc<str>,
    token: String,
    kind: String,
}

/// A listing that is still to be fetched: of the spaces, or of one level of one space.
#[derive(Clone, Default)]
struct Listing {
    /// The id and the name of the space. Without one, this is the listing of the spaces.
    space: Option<(String, Arc<str>)>,
    parent: String,
    page_token: String,
}

#[async_trait]
impl Tool for SearchTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, given: Value, _: &Caller) -> Result<String, ToolError> {
        let Query { query } = arguments(given)?;
        let mut cache = self.index.lock().await;
        let (index, built_at) = match cache.take().filter(|(_, at)| at.elapsed() < WIKI_INDEX_TTL) {
            Some(cached) => cached,
            None => (walk(&self.api).await.map_err(ToolError::new)?, Instant::now()),
        };
        if index.pages.is_empty() {
            let advice = "the app sees no wiki page: add it to a wiki space as a member";
            return Err(ToolError::new(index.incomplete_reason.as_deref().unwrap_or(advice)));
        }
        let results = index.search(&query.to_lowercase());
        *cache = Some((index, built_at));
        Ok(results)
    }

    fn is_read_only(&self) -> bool {
        true
    }
}

#[async_trait]
impl Tool for ReadTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, given: Value, _: &Caller) -> Result<String, ToolError> {
        let Passage { document, offset } = arguments(given)?;
        let id = self.resolve(document.trim()).await?;
        let data = get_with_retry(&self.api, "docx/v1/documents/{}/raw_content", &[&id], &[])
            .await
            .map_err(ToolError::new)?;
        let content = text(&data["content"]).unwrap_or_default();
        let offset = offset.unwrap_or(0);
        let total = content.chars().count();
        if offset >= total {
            return Ok(format!("[Nothing to read: the document has {total} characters.]"));
        }
        let mut passage: String = content.chars().skip(offset).take(MAX_DOCUMENT_CHARS).collect();
        if total - offset > MAX_DOCUMENT_CHARS {
            _ = write!(
                passage,
                "\n[Of {total} characters. Read on at offset {}.]",
                offset + MAX_DOCUMENT_CHARS
            );
        }
        Ok(passage)
    }

    fn is_read_only(&self) -> bool {
        true
    }
}

impl ReadTool {
    /// Returns the id of the document. A link is never fetched: only the token in it is used.
    async fn resolve(&self, document: &str) -> Result<String, ToolError> {
        let link = parse_url(document).ok();
        let path = link.as_ref().map_or(document, |link| link.path().trim_end_matches('/'));
        let mut segments = path.rsplit('/');
        let token = segments.next().unwrap_or_default();
        let kind = segments.next();
        let is_token =
            !token.is_empty() && token.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        match kind {
            Some("docx") if is_token => return Ok(token.into()),
            Some("wiki") | None if is_token => {}
            _ => return Err(ToolError::new("give a token, or a /wiki/ or /docx/ link")),
        }
        let data =
            match get_with_retry(&self.api, "wiki/v2/spaces/get_node", &[], &[("token", token)])
                .await
            {
                // A bare token that the wiki does not know may be a document's own.
                Err(error) if code(&error) == Some(131005) && kind.is_none() => {
                    return Ok(token.into());
                }
                result => result.map_err(ToolError::new)?,
            };
        let node = &data["node"];
        let object_type = text(&node["obj_type"]).unwrap_or("unknown");
        match (object_type, text(&node["obj_token"])) {
            ("docx", Some(id)) => Ok(id.into()),
            (kind, _) => {
                Err(ToolError::new(format!("its type is {kind}, and only docx can be read")))
            }
        }
    }
}

impl Index {
    fn search(&self, query: &str) -> String {
        let score = |page: &Page| {
            let title = page.title.to_lowercase();
            query.split_whitespace().filter(|word| title.contains(word)).count()
        };
        let scored = self.pages.iter().map(|page| (score(page), page));
        let mut found: Vec<_> =
            scored.filter(|(score, _)| *score > 0 || query.trim().is_empty()).collect();
        found.sort_by_key(|(score, _)| Reverse(*score));
        let mut out = format!("{} of {} titles match.", found.len(), self.pages.len());
        for (_, Page { title, space, token, kind }) in found.iter().take(MAX_WIKI_RESULTS) {
            _ = write!(out, "\n- {title} ({kind} in {space}), token {token}");
        }
        if found.len() > MAX_WIKI_RESULTS {
            _ = write!(out, "\n[Only the first {MAX_WIKI_RESULTS} are shown.]");
        }
        if let Some(incomplete_reason) = &self.incomplete_reason {
            _ = write!(out, "\n[Not every page was searched: {incomplete_reason}]");
        }
        out
    }
}

/// Lists the wiki's pages breadth first, so that a limit cuts off the deepest ones.
async fn walk(api: &Api) -> Result<Index, Failure> {
    let mut index = Index::default();
    let mut queue = VecDeque::from([Listing::default()]);
    for _ in 0..MAX_WIKI_CALLS {
        let Some(listing) = queue.pop_front() else { break };
        let mut query = vec![
            ("page_size", "50"),
            ("parent_node_token", &listing.parent),
            ("page_token", &listing.page_token),
        ];
        query.retain(|(_, value)| !value.is_empty());
        let data = match &listing.space {
            None => get_with_retry(api, "wiki/v2/spaces", &[], &query).await?,
            Some((id, _)) => {
                match get_with_retry(api, "wiki/v2/spaces/{}/nodes", &[id], &query).await {
                    Err(error) if code(&error).is_some() => {
                        index.incomplete_reason = Some(error.to_string());
                        continue;
                    }
                    result => result?,
                }
            }
        };
        for item in list(&data["items"]) {
            let field = |name: &str| text(&item[name]).unwrap_or_default().to_owned();
            let Some((_, space)) = &listing.space else {
                queue.push_back(Listing {
                    space: Some((field("space_id"), field("name").into())),
                    ..Listing::default()
                });
                continue;
            };
            if index.pages.len() == MAX_WIKI_PAGES {
                index.incomplete_reason = Some(format!("the limit is {MAX_WIKI_PAGES} pages"));
                return Ok(index);
            }
            if item["has_child"] == true {
                queue.push_back(Listing {
                    space: listing.space.clone(),
                    parent: field("node_token"),
                    ..Listing::default()
                });
            }
            index.pages.push(Page {
                title: field("title"),
                space: space.clone(),
                token: field("node_token"),
                kind: field("obj_type"),
            });
        }
        if let Some(next) = text(&data["page_token"]).filter(|_| data["has_more"] == true) {
            queue.push_front(Listing { page_token: next.into(), ..listing });
        }
    }
    if !queue.is_empty() {
        index.incomplete_reason = Some(format!("the limit is {MAX_WIKI_CALLS} listings"));
    }
    Ok(index)
}

/// Makes a `GET` request, and tries once more after a short rate limit.
async fn get_with_retry(
    api: &Api,
    route: &str,
    ids: &[&str],
    query: &[(&str, &str)],
) -> Result<Value, Failure> {
    match api.get(route, ids, query).await {
        Err(Failure::RateLimited(wait)) if wait <= MAX_RATE_LIMIT_WAIT => {
            tokio::time::sleep(wait).await
        }
        result => return result,
    }
    api.get(route, ids, query).await
}
