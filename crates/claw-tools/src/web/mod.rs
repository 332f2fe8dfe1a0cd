//! The `web_fetch` and `web_search` tools.

mod charset;
mod fetch;
mod search;
mod settings;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use claw_protocol::tool::Tool;
use claw_transport::{
    http::{Http, HttpOptions},
    public::PublicHttp,
};

pub use self::settings::{SearchProvider, SearchSettings, WebSettings};
use self::{fetch::FetchTool, search::SearchTool};
use crate::SettingsError;

/// Returns the `web_fetch` tool, and also `web_search` if a search service is configured.
///
/// ```
/// use claw_tools::{SearchProvider, SearchSettings, WebSettings};
///
/// let mut search = SearchSettings::new(SearchProvider::Brave);
/// search.api_key = Some("test-key".into());
/// let mut settings = WebSettings::default();
/// settings.search = Some(search);
/// assert_eq!(claw_tools::web(&settings)?.len(), 2);
/// # Ok::<(), claw_tools::SettingsError>(())
/// ```
///
/// # Errors
///
/// Fails with the first setting that cannot work, such as a wrong proxy or a search service without its key.
pub fn web(settings: &WebSettings) -> Result<Vec<Arc<dyn Tool>>, SettingsError> {
    if settings.timeout_s == 0 {
        return Err(SettingsError::new("timeout_s", "must be at least 1"));
    }
    if settings.max_bytes == 0 {
        return Err(SettingsError::new("max_bytes", "must be at least 1"));
    }
    let options = HttpOptions::with_proxy(settings.proxy.as_ref().map(|proxy| proxy.expose()));
    let bad_proxy = |error| SettingsError::new("proxy", error);

    let public = PublicHttp::new(options.clone()).map_err(bad_proxy)?;
    let mut tools: Vec<Arc<dyn Tool>> = vec![Arc::new(FetchTool::new(public, settings))];
    if let Some(search) = &settings.search {
        let http = Http::new(options).map_err(bad_proxy)?;
        tools.push(Arc::new(SearchTool::new(http, search, settings.timeout_s)?));
    }
    Ok(tools)
}
