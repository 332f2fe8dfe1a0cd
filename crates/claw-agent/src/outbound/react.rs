//! Reactions. They are a courtesy: one that fails is reported, and not tried again.

use std::sync::Arc;

use claw_protocol::{Address, Chat, Emoji, MessageId};
use claw_store::{Batch, Id};

use super::Outbound;
use crate::{dispatch::Call, setup::Account};

impl Outbound {
    /// Puts `emoji` on `message`, and returns the platform's words if that fails.
    pub(crate) async fn react(
        &self,
        account: &Account,
        chat: &Chat,
        message: &MessageId,
        emoji: &Emoji,
    ) -> Result<(), String> {
        if account.policy.dry_run {
            tracing::info!(%message, "would react with {emoji}");
            return Ok(());
        }
        let call = Call::React(message.clone(), emoji.clone());
        self.dispatch.call(account, chat, call).await.error.map_or(Ok(()), Err)
    }

    /// Puts each of `emoji` on `message` in the background, in order, where the platform allows it.
    ///
    /// A failure is noted in the record of `request`.
    pub(crate) fn react_later(
        self: &Arc<Self>,
        request: Id,
        address: &Address,
        message: &MessageId,
        emoji: Vec<Emoji>,
    ) {
        let Some(account) = self.setup.account_at(address) else { return };
        let outbound = Arc::clone(self);
        let chat = address.chat.clone();
        let message = message.clone();
        let busy = self.supervisor.busy();
        self.supervisor.spawn("a reaction", async move {
            let _busy = busy;
            if account.adapter.reactions(&chat).is_none() {
                return;
            }
            for emoji in emoji {
                if let Err(error) = outbound.react(&account, &chat, &message, &emoji).await {
                    let note = format!("could not react with {emoji}: {error}");
                    tracing::warn!(%request, "{}", outbound.setup.mask(&note));
                    let mut batch = Batch::default();
                    batch.trace(request, vec![outbound.journal.note(&note)]);
                    // A failure of the store is logged where it happens.
                    _ = outbound.journal.commit(batch).await;
                }
            }
        });
    }
}
