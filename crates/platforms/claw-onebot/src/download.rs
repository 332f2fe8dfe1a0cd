//! Downloads attachments.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_protocol::{Chat, Media, MediaKind, MediaSource, adapter::CallError};
use claw_transport::TransportError;
use serde::Deserialize;
use serde_json::json;

use crate::{
    account::Account,
    connection::ActionError,
    limits::DOWNLOAD_TIMEOUT,
    wire::{Field, Target, url_and_handle},
};

const LOCAL_FILE_ADVICE: &str =
    "in NapCat, turn on enableLocalFile2Url, so that it hands over the bytes itself";

/// The response to a request for an attachment.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct FileResponse<'a> {
    url: Field<'a>,
    base64: Field<'a>,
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
        MediaSource::Handle(handle) => ("", handle.as_str()),
        _ => return Err(CallError::Failed("the attachment did not come from QQ".into())),
    };
    if media.kind == MediaKind::Audio {
        return download_recording(account, chat, url, handle, limit).await;
    }
    if url.is_empty() {
        return download_by_handle(account, chat, media.kind, handle, limit).await;
    }
    // The URL can fail while the handle still works: QQ's URLs expire, and its image host may offer only an RSA key
    // exchange, which rustls lacks.
    let url_error = match download_url(account, url, limit).await {
        Err(CallError::Failed(why)) if !handle.is_empty() => why,
        outcome => return outcome,
    };
    let by_handle = download_by_handle(account, chat, media.kind, handle, limit).await;
    let Err(CallError::Failed(handle_error)) = by_handle else { return by_handle };
    Err(with_advice(format!("{url_error}; then {handle_error}")))
}

/// Has the implementation convert a recording. QQ's own format is SILK, which no speech model reads, so the URL is of
/// use only where it leads to something else.
async fn download_recording(
    account: &Account,
    chat: &Chat,
    url: &str,
    handle: &str,
    limit: u64,
) -> Result<Vec<u8>, CallError> {
    let reason = match download_by_handle(account, chat, MediaKind::Audio, handle, limit).await {
        Ok(bytes) if is_silk(&bytes) => "the implementation left it in QQ's SILK format".into(),
        Err(CallError::Failed(reason)) => reason,
        outcome => return outcome,
    };
    if !url.is_empty() {
        match download_url(account, url, limit).await {
            Ok(bytes) if is_silk(&bytes) => {}
            Err(CallError::Failed(why)) => {
                return Err(with_advice(format!("{why}; and get_record failed: {reason}")));
            }
            outcome => return outcome,
        }
    }
    Err(with_advice(format!(
        "get_record did not convert the recording, which needs FFmpeg: {reason}"
    )))
}

/// Returns whether `bytes` are SILK, before whose header QQ puts one more byte.
fn is_silk(bytes: &[u8]) -> bool {
    bytes.starts_with(b"#!SILK") || bytes.get(1..).is_some_and(|rest| rest.starts_with(b"#!SILK"))
}

fn with_advice(reason: String) -> CallError {
    if reason.ends_with(LOCAL_FILE_ADVICE) {
        return CallError::Failed(reason);
    }
    CallError::Failed(format!("{reason}; {LOCAL_FILE_ADVICE}"))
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
    };
    let data = data.map_err(|error| match error {
        ActionError::Refused { .. } if !error.is_unsupported() => CallError::Failed(format!(
            "{error}; the link to the attachment may have expired, since NapCat forgets one after a day or a restart"
        )),
        error => error.into(),
    })?;
    let response: FileResponse<'_> = data.field().parse().unwrap_or_default();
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

async fn download_url(account: &Account, url: &str, limit: u64) -> Result<Vec<u8>, CallError> {
    account.http.download(url, limit, DOWNLOAD_TIMEOUT).await.map_err(|error| match error {
        TransportError::TooLarge { limit } => CallError::TooLarge { limit },
        TransportError::Status(400..500) => {
            CallError::Failed(format!("QQ's link has expired ({error})"))
        }
        error => CallError::Failed(format!("the download failed: {error}")),
    })
}
