//! The `web_fetch` and `web_search` tools.

mod charset;
mod fetch;
mod markdown;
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
use self::{fetch::Fetch, search::Search};
use crate::SettingsError;

/// Returns `web_fetch`, and `web_search` if a service is configured.
pub fn web(settings: &WebSettings) -> Result<Vec<Arc<dyn Tool>>, SettingsError> {
    for (key, is_zero) in
        [("timeout_s", settings.timeout_s == 0), ("max_bytes", settings.max_bytes == 0)]
    {
        if is_zero {
            return Err(SettingsError::new(key, "must be at least 1"));
        }
    }
    let options = HttpOptions::with_proxy(settings.proxy.as_ref().map(|proxy| proxy.expose()));
    let bad_proxy = |error| SettingsError::new("proxy", error);

    let public = PublicHttp::new(options.clone()).map_err(bad_proxy)?;
    let mut tools: Vec<Arc<dyn Tool>> = vec![Arc::new(Fetch::new(public, settings))];
    if let Some(search) = &settings.search {
        let http = Http::new(options).map_err(bad_proxy)?;
        tools.push(Arc::new(Search::new(http, search, settings.timeout_s)?));
    }
    Ok(tools)
}
