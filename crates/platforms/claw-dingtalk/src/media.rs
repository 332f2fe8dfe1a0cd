//! Downloading and uploading attachments.

use claw_adapter::Failure;
use claw_protocol::{Media, MediaKind, MediaSource};
use claw_transport::{Form, http::under};
use serde_json::{Value, json};

use crate::{
    api::{Api, required, retryable},
    limits::{TRANSFER_TIMEOUT, UPLOAD_BYTES},
};

/// Downloads an attachment of at most `limit` bytes.
pub(crate) async fn download(api: &Api, media: &Media, limit: u64) -> Result<Vec<u8>, Failure> {
    let MediaSource::Handle(code) = &media.source else {
        return Err(Failure::refused("the attachment did not come from DingTalk"));
    };
    let answer = api.robot("messageFiles/download", json!({ "downloadCode": code })).await?;
    let url = required(&answer, "downloadUrl")?;
    Ok(api.app.http.download(url, limit, TRANSFER_TIMEOUT).await?)
}

/// Uploads `media`, and returns the `msgKey` and `msgParam` that post it.
///
/// Recordings and videos are sent as files. Their own message types need a duration, which could be learnt only by
/// decoding them.
pub(crate) async fn upload(api: &Api, media: &Media) -> Result<(&'static str, Value), Failure> {
    let MediaSource::Bytes(bytes) = &media.source else {
        return Err(Failure::refused("only a file's bytes can be attached on DingTalk"));
    };
    if bytes.len() > UPLOAD_BYTES {
        return Err(Failure::refused(format!(
            "DingTalk takes attachments of at most {} MiB",
            UPLOAD_BYTES >> 20
        )));
    }
    let kind = if media.kind == MediaKind::Image { "image" } else { "file" };
    let name = if media.name.is_empty() { kind } else { &media.name };
    let form = Form::default().text("type", kind).file("media", name, bytes);
    let request = |token: &str| {
        let mut url = under(&api.app.oapi_base, "/media/upload", &[]);
        url.query_pairs_mut().append_pair("access_token", token);
        Ok(form.fill(api.post(&url)?.timeout(TRANSFER_TIMEOUT)))
    };
    let answer = api.with_token(request).await.map_err(retryable)?;
    let id = required(&answer, "media_id").map_err(retryable)?;
    Ok(if media.kind == MediaKind::Image {
        ("sampleImageMsg", json!({ "photoURL": id }))
    } else {
        let extension = name.rsplit_once('.').map_or("file", |(_, extension)| extension);
        (
            "sampleFile",
            json!({ "mediaId": id, "fileName": name, "fileType": extension.to_lowercase() }),
        )
    })
}
