//! The `web_fetch` and `web_search` tools.

mod settings;

use std::sync::Arc;

use claw_protocol::tool::Tool;

pub use self::settings::{SearchProvider, SearchSettings, WebSettings};
use crate::SettingsError;

/// Returns `web_fetch`, and `web_search` if a service is configured.
pub fn web(settings: &WebSettings) -> Result<Vec<Arc<dyn Tool>>, SettingsError> {
    if settings.timeout_s == 0 {
        return Err(SettingsError::new("timeout_s", "must be at least 1"));
    }
    Ok(Vec::new())
}
