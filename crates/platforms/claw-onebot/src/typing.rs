//! Shows that the bot is typing, through NapCat's `set_input_status`.

use std::{sync::Mutex, time::Duration};

use claw_protocol::Chat;
use serde_json::json;

use crate::{account::Account, connection::ActionError, lock, wire::Target};

/// How soon the sign is shown again. QQ does not say how long it lasts.
const INTERVAL: Duration = Duration::from_secs(5);
/// The `event_type` that reads "the other person is typing".
const TYPING: u8 = 1;

/// The number of the connection that was last asked to show the sign, and whether it could.
#[derive(Default)]
pub(crate) struct TypingSupport(Mutex<Option<(u64, bool)>>);

/// Shows the sign in a private chat, and returns how soon it must be shown again. A failure is not worth a warning.
pub(crate) async fn show(account: &Account, chat: &Chat) -> Option<Duration> {
    let Ok(Target::Private(user)) = Target::of(chat) else { return None };
    let connection = account.calls.connection()?;
    let support = &account.typing.0;
    if *lock(support) == Some((connection, false)) {
        return None;
    }
    let params = json!({ "user_id": user, "event_type": TYPING });
    let Err(error) = account.calls.call("set_input_status", params).await else {
        *lock(support) = Some((connection, true));
        return Some(INTERVAL);
    };
    tracing::debug!(account = %account.id, "the typing indicator was not shown: {error}");
    // Implementations refuse an unknown action with different codes, or never answer. So the first try decides.
    let mut support = lock(support);
    if matches!(error, ActionError::Refused { .. } | ActionError::Timeout(_))
        && *support != Some((connection, true))
    {
        *support = Some((connection, false));
    }
    None
}
