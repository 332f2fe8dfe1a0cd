//! The settings under `world`.

use claw_protocol::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Window;

/// When an agent acts by itself, and how many model calls it may spend on that.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct WorldSettings {
    /// Whether the agent's world runs.
    pub enabled: bool,
    /// The times of day at which the world runs, as `HH:MM-HH:MM` in the agent's time zone. A window may run past midnight.
    #[schemars(with = "Vec<String>")]
    pub windows: Vec<Window>,
    /// Seconds from one beat to the next. A beat is a turn that the agent takes by itself.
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
    /// Whether the words of its diary may reach a chat.
    pub share_diary: bool,
}

impl WorldSettings {
    claw_protocol::setters! {
        set with_enabled(enabled: bool);
        list with_windows(windows: Window);
        set with_beat_s(beat_s: u32);
        set with_min_wait_s(min_wait_s: u32);
        set with_calls_per_day(calls_per_day: u32);
        list with_speak_to(speak_to: Address);
        set with_messages_per_hour(messages_per_hour: u32);
        set with_share_diary(share_diary: bool);
    }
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
            share_diary: false,
        }
    }
}
