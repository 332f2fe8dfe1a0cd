//! Reactions that the gateway adds by itself. They are a courtesy: one that fails is noted, and not tried again.

use std::sync::Arc;

use claw_protocol::{Address, Emoji, MessageId};
use claw_store::{Batch, Id};

use crate::{
    cluster::relay::{self, Call},
    core::Core,
};

/// Puts `emoji` on `message` in the background, in order, where the platform allows it.
pub(crate) fn react(
    core: &Arc<Core>,
    request: Id,
    address: &Address,
    message: &MessageId,
    emoji: Vec<Emoji>,
) {
    let Some(account) =
        core.setup().accounts.get(&address.account).filter(|it| !it.policy.dry_run).cloned()
    else {
        return;
    };
    let (task, chat, message, busy) =
        (Arc::clone(core), address.chat.clone(), message.clone(), core.busy());
    core.spawn(async move {
        let (core, _busy) = (task, busy);
        if account.adapter.reactions(&chat).is_none() {
            return;
        }
        for emoji in emoji {
            let call = Call::React(message.clone(), emoji.clone());
            if let Some(error) = relay::call(&core, &account, &chat, call).await.error {
                let (mut batch, text) =
                    (Batch::default(), format!("could not react with {emoji}: {error}"));
                tracing::warn!(%request, "{text}");
                batch.trace(request, vec![core.note(&text)]);
                // A failure of the store is logged where it happens.
                _ = core.commit(batch).await;
            }
        }
    });
}
