//! The settings of a ReMe service.

use schemars::JsonSchema;
use serde::Deserialize;

/// How to reach a ReMe service.
#[derive(Clone, Deserialize, Eq, JsonSchema, PartialEq)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RemeSettings {
    /// Where it listens. ReMe has no tenants, so each agent needs its own.
    pub url: String,
    /// How many seconds it may take to record an exchange, for which it runs a model.
    #[schemars(range(min = 1, max = 3600))]
    pub record_timeout_s: u64,
}

impl RemeSettings {
    /// The defaults, for a service at `url`.
    pub fn at(url: impl Into<String>) -> Self {
        Self { url: url.into(), record_timeout_s: 300 }
    }

    claw_protocol::setters! {
        set with_record_timeout_s(record_timeout_s: u64);
    }
}

impl Default for RemeSettings {
    fn default() -> Self {
        Self::at("http://127.0.0.1:2333")
    }
}
