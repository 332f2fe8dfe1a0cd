//! Fetches what a message only refers to: the quoted message, merged forwards and attachments.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_protocol::{
    Chat, Forwarded, Media, MediaKind, MediaSource, Message, Quote, Segment, adapter::CallError,
};
use claw_transport::TransportError;
use serde::Deserialize;
use serde_json::json;

use crate::{
    account::Account,
    connection::ActionError,
    history::WireId,
    limits::{DOWNLOAD_TIMEOUT, MAX_FORWARDS},
    wire::{Body, Field, Frame, Target, forwarded, url_and_handle},
};

const LOCAL_FILE_ADVICE: &str =
    "in NapCat, turn on enableLocalFile2Url, so that it hands over the bytes itself";

/// The fields that are read from the response to any lookup.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct LookupResponse<'a> {
    messages: Field<'a>,
    message: Field<'a>,
    url: Field<'a>,
    base64: Field<'a>,
}

/// Fills in the quote and the merged forwards of `message`. After an error it still tries the rest, and then returns
/// the first error.
pub(crate) async fn complete(
    account: &Account,
    chat: &Chat,
    message: &mut Message,
) -> Result<(), CallError> {
    let mut outcome = match &mut message.quote {
        Some(quote) if quote.segments.is_empty() => fill_quote(account, chat, quote).await,
        _ => Ok(()),
    };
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

/// Downloads an attachment from its URL, or else asks the implementation for it by its handle.
pub(crate) async fn download(
    account: &Account,
    chat: &Chat,
    media: &Media,
    limit: u64,
) -> Result<Vec<u8>, CallError> {
    if media.size.is_some_and(|size| size > limit) {
        return Err(CallError::TooLarge { limit });
    }
    let (url, handle) = match &media.source {
        MediaSource::Url(source) => url_and_handle(source, &media.name),
        MediaSource::Handle(handle) => {
            return download_by_handle(account, chat, media.kind, handle, limit).await;
        }
        _ => return Err(CallError::Failed("the attachment did not come from QQ".into())),
    };
    // The URL can fail while the handle still works: QQ's URLs expire, and its image host may offer only an RSA key
    // exchange, which rustls lacks.
    let url_error = match download_url(account, url, limit).await {
        Err(CallError::Failed(why)) if !handle.is_empty() => why,
        outcome => return outcome,
    };
    let by_handle = download_by_handle(account, chat, media.kind, handle, limit).await;
    let Err(CallError::Failed(handle_error)) = by_handle else { return by_handle };
    let mut reason = format!("{url_error}; then {handle_error}");
    if !handle_error.ends_with(LOCAL_FILE_ADVICE) {
        reason = format!("{reason}; {LOCAL_FILE_ADVICE}");
    }
    Err(CallError::Failed(reason))
}

/// Asks the implementation for an attachment. It answers with the bytes, or with a fresh URL.
async fn download_by_handle(
    account: &Account,
    chat: &Chat,
    kind: MediaKind,
    handle: &str,
    limit: u64,
) -> Result<Vec<u8>, CallError> {
    let calls = &account.calls;
    let data = match kind {
        MediaKind::Image => calls.call("get_image", json!({ "file": handle })).await,
        MediaKind::Audio => {
            calls.call("get_record", json!({ "file": handle, "out_format": "mp3" })).await
        }
        MediaKind::File => {
            let outcome = match Target::of(chat).map_err(CallError::Failed)? {
                Target::Group(id) => {
                    calls
                        .call("get_group_file_url", json!({ "group_id": id, "file_id": handle }))
                        .await
                }
                Target::Private(_) => {
                    calls.call("get_private_file_url", json!({ "file_id": handle })).await
                }
            };
            match outcome {
                // Those two actions need NapCat's packet backend, so fall back to the general one.
                Err(ActionError::Refused { .. }) => {
                    calls.call("get_file", json!({ "file_id": handle })).await
                }
                outcome => outcome,
            }
        }
        _ => calls.call("get_file", json!({ "file_id": handle })).await,
    }?;
    let response: LookupResponse<'_> = data.field().parse().unwrap_or_default();
    if let Some(encoded) = response.base64.non_empty() {
        return match BASE64_STANDARD.decode(&*encoded) {
            Ok(bytes) if bytes.len() as u64 > limit => Err(CallError::TooLarge { limit }),
            decoded => {
                decoded.map_err(|_| CallError::Failed("the attachment is not valid Base64".into()))
            }
        };
    }
    match response.url.non_empty().filter(|url| url.starts_with("http")) {
        Some(url) => download_url(account, &url, limit).await,
        None => Err(CallError::Failed(format!(
            "the implementation gave only a path on its own host; {LOCAL_FILE_ADVICE}"
        ))),
    }
}

async fn fill_quote(account: &Account, chat: &Chat, quote: &mut Quote) -> Result<(), ActionError> {
    let data =
        account.calls.call("get_msg", json!({ "message_id": WireId::from(&quote.id) })).await?;
    let frame: Frame<'_> =
        data.field().object().ok_or_else(|| ActionError::unreadable("get_msg"))?;
    // Ids collide, and `get_msg` looks in every chat. A message of another chat must not leak into this one.
    if frame.is_outside(chat, account.bot.get().copied()) {
        return Err(ActionError::Invalid("the quoted id names a message of another chat".into()));
    }
    quote.segments = Body::of(&frame).segments;
    quote.sender = frame.author();
    Ok(())
}

async fn fetch_forward(account: &Account, id: &str) -> Result<Vec<Forwarded>, ActionError> {
    // The standard calls the parameter `id`. Implementations that follow go-cqhttp call it `message_id`.
    let data = account.calls.call("get_forward_msg", json!({ "id": id, "message_id": id })).await?;
    let response: LookupResponse<'_> = data.field().parse().unwrap_or_default();
    let lines = forwarded(response.messages.or(response.message), 0);
    if lines.is_empty() { Err(ActionError::unreadable("get_forward_msg")) } else { Ok(lines) }
}

async fn download_url(account: &Account, url: &str, limit: u64) -> Result<Vec<u8>, CallError> {
    account.http.download(url, limit, DOWNLOAD_TIMEOUT).await.map_err(|error| match error {
        TransportError::TooLarge { limit } => CallError::TooLarge { limit },
        error => CallError::Failed(format!("the download failed: {error}")),
    })
}
