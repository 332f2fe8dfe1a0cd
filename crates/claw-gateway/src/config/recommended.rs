//! Values that suit most bots. They are not the defaults, because a config that works must keep answering as it does.

use serde_json::Value;

/// Each recommended key of a channel or an account, with its value as YAML. `claw init` writes them.
pub const RECOMMENDED_POLICY: &[(&str, &str)] =
    &[("queue", "steer"), ("debounce_ms", "1200"), ("attention_s", "60")];

/// The recommended `gateway.outage_wait_s`. `claw init` writes it.
pub const RECOMMENDED_OUTAGE_WAIT_S: u64 = 1800;

/// Returns `KEY: VALUE` for each recommended key that the account's `values` leave out.
pub(super) fn missing_from(values: &Value) -> Vec<String> {
    let missing = RECOMMENDED_POLICY.iter().filter(|(key, _)| values.get(key).is_none());
    missing.map(|(key, value)| format!("{key}: {value}")).collect()
}
