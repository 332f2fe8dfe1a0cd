//! Fetching missed messages. OneBot never delivers a message twice, so one that was missed is only in history.

use std::sync::Once;

use async_trait::async_trait;
use claw_adapter::{CatchUp, Failure};
use claw_protocol::{
    Event,
    adapter::{BadInput, Gap, Inbox},
};

use crate::{
    account::Account,
    connection::ActionError,
    history::{HistoryRead, StopReason, read_back},
};

/// One account's history, as the intake sees it.
pub(crate) struct Backfill<'a> {
    pub account: &'a Account,
    pub inbox: &'a dyn Inbox,
    pub no_history_warning: Once,
}

#[async_trait]
impl CatchUp for Backfill<'_> {
    fn chats(&self) -> usize {
        self.account.backfill_chats
    }

    async fn fetch_missed(&self, gap: &Gap, missed: &mut Vec<Event>) -> Result<(), Failure> {
        let HistoryRead { messages, unreadable, end } = read_back(self.account, gap).await;
        if unreadable > 0 {
            let detail =
                format!("{unreadable} messages in the history of {} cannot be read", gap.chat);
            self.inbox.bad_input(BadInput::Malformed, &detail);
        }
        let count = messages.len();
        let bot = self.account.bot.get().map(i64::to_string);
        missed.extend(
            messages.into_iter().filter(|event| Some(event.sender.id.as_str()) != bot.as_deref()),
        );
        match end {
            StopReason::Reached => Ok(()),
            // A message that could not be taken may be the first of its chat, so having nothing older is fine.
            StopReason::Exhausted if gap.after.is_none() && count > 0 => Ok(()),
            StopReason::Exhausted => {
                Err(Failure::refused("history does not reach the last stored message"))
            }
            StopReason::PageLimit => {
                Err(Failure::refused(format!("only the newest {count} messages were fetched")))
            }
            // This holds for every chat at every connect, so it is said once.
            StopReason::Failed(error) if error.is_unsupported() && gap.after.is_some() => {
                self.no_history_warning.call_once(|| {
                    tracing::warn!("a gap could not be closed: this implementation has no history, so missed messages are lost");
                });
                Ok(())
            }
            StopReason::Failed(
                error @ (ActionError::NotConnected | ActionError::Lost | ActionError::Busy),
            ) => Err(Failure::Unavailable(error.to_string())),
            // Implementations use one code for errors that pass and for those that do not.
            StopReason::Failed(error) => Err(Failure::Unconfirmed(error.to_string())),
        }
    }
}
