//! Fetches what a message only refers to: the quoted message, merged forwards and the words of a recording.

use claw_protocol::{
    Chat, Forwarded, MediaKind, Message, MessageId, Quote, Segment, adapter::CallError,
};
use serde::Deserialize;
use serde_json::json;

use crate::{
    account::Account,
    connection::{ActionError, Data},
    history::WireId,
    limits::MAX_FORWARDS,
    wire::{Body, Field, Frame, forwarded},
};

/// The actions that give QQ's own transcript of a recording: NapCat's, and LLBot's.
const TRANSCRIPT_ACTIONS: [&str; 2] = ["fetch_ptt_text", "voice_msg_to_text"];

/// The fields that are read from the response to any lookup.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct LookupResponse<'a> {
    messages: Field<'a>,
    message: Field<'a>,
    text: Field<'a>,
}

/// Fills in the quote, the transcripts and the merged forwards of `message`. After an error it still tries the rest,
/// and then returns the first error.
pub(crate) async fn complete(
    account: &Account,
    chat: &Chat,
    message: &mut Message,
) -> Result<(), CallError> {
    let mut outcome = match &mut message.quote {
        Some(quote) if quote.segments.is_empty() => fill_quote(account, chat, quote).await,
        _ => Ok(()),
    };
    if let Some(transcript) = missing_transcript(&mut message.segments) {
        *transcript = fetch_transcript(account, &message.id).await;
    }
    // A quote may have come from the store, while its id has since passed to a message of another chat.
    if let Some(quote) = &mut message.quote
        && let Some(transcript) = missing_transcript(&mut quote.segments)
        && fetch_quoted(account, chat, &quote.id).await.is_ok()
    {
        *transcript = fetch_transcript(account, &quote.id).await;
    }
    let mut fetched = 0;
    let quoted = message.quote.as_mut().map_or(&mut [][..], |quote| &mut quote.segments);
    for segment in message.segments.iter_mut().chain(quoted) {
        if let Segment::Forward { id, lines } = segment
            && lines.is_empty()
            && fetched < MAX_FORWARDS
        {
            fetched += 1;
            match fetch_forward(account, id).await {
                Ok(found) => *lines = found,
                Err(error) => outcome = outcome.and(Err(error)),
            }
        }
    }
    Ok(outcome?)
}

async fn fill_quote(account: &Account, chat: &Chat, quote: &mut Quote) -> Result<(), ActionError> {
    let data = fetch_quoted(account, chat, &quote.id).await?;
    let frame: Frame<'_> = data.field().object().unwrap_or_default();
    quote.segments = Body::of(&frame).segments;
    quote.sender = frame.author();
    Ok(())
}

/// Fetches the message `id`, and fails unless it is a message of `chat`.
async fn fetch_quoted(account: &Account, chat: &Chat, id: &MessageId) -> Result<Data, ActionError> {
    let data = account.calls.call("get_msg", json!({ "message_id": WireId::from(id) })).await?;
    let frame: Frame<'_> =
        data.field().object().ok_or_else(|| ActionError::unreadable("get_msg"))?;
    // Ids collide, and `get_msg` looks in every chat. A message of another chat must not leak into this one.
    if frame.is_outside(chat, account.bot.get().copied()) {
        return Err(ActionError::Invalid("the quoted id names a message of another chat".into()));
    }
    Ok(data)
}

/// Returns the place for the transcript of a recording that has none yet.
fn missing_transcript(segments: &mut [Segment]) -> Option<&mut Option<String>> {
    segments.iter_mut().find_map(|segment| match segment {
        Segment::Media(media) if media.kind == MediaKind::Audio && media.transcript.is_none() => {
            Some(&mut media.transcript)
        }
        _ => None,
    })
}

/// Asks QQ for the words of the recording in the message `id`.
///
/// A failure is only logged, since a speech model can still transcribe the recording.
async fn fetch_transcript(account: &Account, id: &MessageId) -> Option<String> {
    for action in TRANSCRIPT_ACTIONS {
        match account.calls.call(action, json!({ "message_id": WireId::from(id) })).await {
            Ok(data) => {
                let response: LookupResponse<'_> = data.field().object().unwrap_or_default();
                if let Some(words) = response.text.text().filter(|words| !words.trim().is_empty()) {
                    return Some(words.into());
                }
            }
            Err(error) if error.is_unsupported() => {}
            Err(error) => {
                tracing::info!(account = %account.id, action, "QQ gave no transcript: {error}");
                // Not every implementation refuses an unknown action with the standard's code.
                if !matches!(error, ActionError::Refused { .. }) {
                    break;
                }
            }
        }
    }
    None
}

pub(crate) async fn fetch_forward(
    account: &Account,
    id: &str,
) -> Result<Vec<Forwarded>, ActionError> {
    // The standard calls the parameter `id`. Implementations that follow go-cqhttp call it `message_id`.
    let data = account.calls.call("get_forward_msg", json!({ "id": id, "message_id": id })).await?;
    let response: LookupResponse<'_> = data.field().parse().unwrap_or_default();
    let lines = forwarded(response.messages.or(response.message), 0);
    if lines.is_empty() { Err(ActionError::unreadable("get_forward_msg")) } else { Ok(lines) }
}
