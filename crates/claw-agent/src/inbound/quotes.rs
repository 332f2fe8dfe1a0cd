//! Fills in a quote that the platform gave only as an id.

use std::sync::Arc;

use claw_protocol::{Event, Payload, Sender, UserId};
use claw_store::StoreError;

use crate::journal::Journal;

/// Returns `event` with its quote filled in from the journal or the outbox, so that a reply to `bot` is known as one.
pub(super) async fn with_quote(
    journal: &Journal,
    event: &Arc<Event>,
    bot: Option<&UserId>,
) -> Result<Arc<Event>, StoreError> {
    let quote = event.message().and_then(|message| message.quote.as_ref());
    let Some(bare) = quote.filter(|quote| quote.sender.is_none() || quote.segments.is_empty())
    else {
        return Ok(Arc::clone(event));
    };
    let quoted = event.address.message(bare.id.clone());
    let sender;
    let segments;
    if let Some(part) = journal.read(|store| store.sent(&quoted)).await? {
        sender = bot.map(|bot| Sender::new(bot.clone(), ""));
        segments = part.draft.segments;
    } else if let Some(job) = journal.read(|store| store.received(&quoted)).await? {
        sender = Some(job.event.sender.clone());
        segments = job.event.message().map(|message| message.segments.clone()).unwrap_or_default();
    } else {
        return Ok(Arc::clone(event));
    }

    let mut event = Event::clone(event);
    if let Payload::Message(message) = &mut event.payload
        && let Some(quote) = &mut message.quote
    {
        quote.sender = sender;
        quote.segments = segments;
    }
    Ok(event.into())
}
