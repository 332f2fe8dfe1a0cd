//! What a message only points to: the quoted message, merged forwards, and attachments.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_protocol::{
    Chat, Forwarded, Media, MediaKind, MediaSource, Message, Quote, Segment, adapter::CallError,
};
use claw_transport::TransportError;
use serde::Deserialize;
use serde_json::json;

use crate::{
    account::Account,
    connection::Failure,
    history::Number,
    limits::{DOWNLOAD_TIMEOUT, FORWARDS},
    wire::{Body, Field, Frame, Target, forwarded, url_and_handle},
};

const ADVICE: &str =
    "in NapCat, turn on enableLocalFile2Url, so that it hands over the bytes itself";

/// The fields that the lookups' answers have.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Answer<'a> {
    messages: Field<'a>,
    message: Field<'a>,
    url: Field<'a>,
    base64: Field<'a>,
}

/// Fills in all that it can, and then returns the first error.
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
            && fetched < FORWARDS
        {
            fetched += 1;
            outcome = outcome.and(forward(account, id).await.map(|found| *lines = found));
        }
    }
    Ok(outcome?)
}

pub(crate) async fn download(
    account: &Account,
    chat: &Chat,
    media: &Media,
    limit: u64,
) -> Result<Vec<u8>, CallError> {
    let (url, handle) = match &media.source {
        _ if media.size.is_some_and(|size| size > limit) => {
            return Err(CallError::TooLarge { limit });
        }
        MediaSource::Url(source) => url_and_handle(source, &media.name),
        MediaSource::Handle(handle) => {
            return ask_for(account, chat, media.kind, handle, limit).await;
        }
        _ => return Err(CallError::Failed("the attachment did not come from QQ".into())),
    };
    // QQ's URLs expire, and its image host may offer only an RSA key exchange, which rustls lacks.
    let first = match fetch(account, url, limit).await {
        Err(CallError::Failed(why)) if !handle.is_empty() => why,
        outcome => return outcome,
    };
    ask_for(account, chat, media.kind, handle, limit).await.map_err(|error| match error {
        CallError::Failed(second) if second.ends_with(ADVICE) => {
            CallError::Failed(format!("{first}; then {second}"))
        }
        CallError::Failed(second) => CallError::Failed(format!("{first}; then {second}; {ADVICE}")),
        error => error,
    })
}

/// Asks the implementation for an attachment. It answers with the bytes, or with a fresh URL.
async fn ask_for(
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
                // Those two need NapCat's packet backend.
                Err(Failure::Refused { .. }) => {
                    calls.call("get_file", json!({ "file_id": handle })).await
                }
                outcome => outcome,
            }
        }
        _ => calls.call("get_file", json!({ "file_id": handle })).await,
    }?;
    let answer: Answer<'_> = data.field().parse().unwrap_or_default();
    if let Some(encoded) = answer.base64.filled() {
        return match BASE64_STANDARD.decode(&*encoded) {
            Ok(bytes) if bytes.len() as u64 > limit => Err(CallError::TooLarge { limit }),
            decoded => {
                decoded.map_err(|_| CallError::Failed("the attachment is not valid Base64".into()))
            }
        };
    }
    match answer.url.filled().filter(|url| url.starts_with("http")) {
        Some(url) => fetch(account, &url, limit).await,
        None => Err(CallError::Failed(format!(
            "the implementation gave only a path on its own host; {ADVICE}"
        ))),
    }
}

async fn fill_quote(account: &Account, chat: &Chat, quote: &mut Quote) -> Result<(), Failure> {
    let data =
        account.calls.call("get_msg", json!({ "message_id": Number::from(&quote.id) })).await?;
    let frame: Frame<'_> = data.field().object().ok_or_else(|| Failure::unreadable("get_msg"))?;
    // Ids collide, and `get_msg` looks in every chat. Another chat's words must not surface in this one.
    if frame.is_outside(chat, account.bot.get().copied()) {
        return Err(Failure::Invalid("the quoted id names a message of another chat".into()));
    }
    quote.segments = Body::of(&frame).segments;
    quote.sender = frame.author();
    Ok(())
}

async fn forward(account: &Account, id: &str) -> Result<Vec<Forwarded>, Failure> {
    // The standard calls the parameter `id`, and go-cqhttp's heirs `message_id`.
    let data = account.calls.call("get_forward_msg", json!({ "id": id, "message_id": id })).await?;
    let answer: Answer<'_> = data.field().parse().unwrap_or_default();
    let lines = forwarded(answer.messages.or(answer.message), 0);
    if lines.is_empty() { Err(Failure::unreadable("get_forward_msg")) } else { Ok(lines) }
}

async fn fetch(account: &Account, url: &str, limit: u64) -> Result<Vec<u8>, CallError> {
    account.http.download(url, limit, DOWNLOAD_TIMEOUT).await.map_err(|error| match error {
        TransportError::TooLarge { limit } => CallError::TooLarge { limit },
        error => CallError::Failed(format!("the download failed: {error}")),
    })
}
