//! The accounts that exist without being configured.

use claw_protocol::AccountId;

/// Returns `terminal:default` and `console:default`, the accounts that every gateway has.
pub fn accounts() -> [AccountId; 2] {
    ["terminal", "console"].map(|channel| AccountId::new(channel, "default"))
}
