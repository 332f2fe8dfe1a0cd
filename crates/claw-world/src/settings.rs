//! The settings under `world`.

use claw_protocol::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Window;

/// When an agent lives by itself, and at what cost.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct WorldSettings {
    /// Whether it does at all.
    pub enabled: bool,
    /// The times of day, as `HH:MM-HH:MM` in the agent's time zone. One may run over midnight.
    #[schemars(with = "Vec<String>")]
    pub windows: Vec<Window>,
    /// Seconds from one beat to the next.
    #[schemars(range(min = 1, max = 86_400))]
    pub beat_s: u32,
    /// The shortest `wait`, in seconds.
    #[schemars(range(max = 86_400))]
    pub min_wait_s: u32,
    /// The most model calls that the world makes in a day.
    pub calls_per_day: u32,
    /// The chats that the agent may write to unasked, as `channel:account:group:ID` or `channel:account:private:ID`.
    #[schemars(with = "Vec<String>")]
    pub speak_to: Vec<Address>,
    /// The most messages that it writes unasked in any hour.
    #[schemars(range(max = 1000))]
    pub messages_per_hour: u32,
}

impl Default for WorldSettings {
    fn default() -> Self {
        Self {
            enabled: false,
            windows: vec![Window::AFTERNOON],
            beat_s: 30,
            min_wait_s: 600,
            calls_per_day: 1500,
            speak_to: Vec::new(),
            messages_per_hour: 4,
        }
    }
}
