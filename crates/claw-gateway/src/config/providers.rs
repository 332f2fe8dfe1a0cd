//! The `providers` section.

use std::collections::BTreeMap;

use claw_llm::{ProviderSettings, Providers};
use serde_json::Value;

use super::{
    Env,
    report::{Place, Report},
};

/// Returns `None` if any provider has a mistake.
pub(super) fn resolve(section: &Value, env: Env<'_>, report: &mut Report) -> Option<Providers> {
    let at = Place::new("providers");
    let mut configured: BTreeMap<String, ProviderSettings> = report.typed(&[&at], section)?;
    let mut sound = true;
    // One fault is named at a time, so the rest are tried again without that provider.
    loop {
        match Providers::new(&configured, env) {
            Ok(providers) => return sound.then_some(providers),
            Err(error) => {
                report.add(&report.origin(&[&at.key(&error.provider)], error.key), error.message);
                configured.remove(&error.provider)?;
                sound = false;
            }
        }
    }
}
