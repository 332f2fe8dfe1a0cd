//! The sign that the agent is typing.

use std::{convert::Infallible, time::Duration};

use crate::context::TurnContext;

/// How long a turn runs before the sign is shown. A quick answer needs none.
const DELAY: Duration = Duration::from_millis(400);

/// Shows the chat that the agent is at work, for as long as this is polled.
pub(crate) async fn keep_typing(turn: TurnContext<'_>) -> Infallible {
    let mut next_pause = turn.is_watched().then_some(DELAY);
    while let Some(pause) = next_pause {
        tokio::time::sleep(pause.max(DELAY)).await;
        let shown = turn.account.adapter.typing(&turn.address().chat).await;
        next_pause = shown.unwrap_or_else(|error| {
            tracing::warn!(%error, "could not show that the agent is typing");
            None
        });
    }
    std::future::pending().await
}
