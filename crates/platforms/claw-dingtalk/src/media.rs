//! Downloading and uploading attachments.

use claw_adapter::{Failure, opus_duration};
use claw_protocol::{Media, MediaKind, MediaSource};
use claw_transport::{Form, http::under};
use serde_json::{Value, json};

use crate::{
    api::{Api, UNAUTHORIZED, required, retryable},
    limits::{TRANSFER_TIMEOUT, UPLOAD_BYTES, VOICE_BYTES},
};

/// Downloads an attachment of at most `limit` bytes. Its download code is exchanged for a fresh URL each time.
pub(crate) async fn download(api: &Api, media: &Media, limit: u64) -> Result<Vec<u8>, Failure> {
    let MediaSource::Handle(code) = &media.source else {
        return Err(Failure::refused("the attachment did not come from DingTalk"));
    };
    let answer = api.robot("messageFiles/download", json!({ "downloadCode": code })).await;
    let answer = answer.map_err(|failure| match failure {
        Failure::Refused { code, reason, .. } if code != UNAUTHORIZED => Failure::refused(format!(
            "DingTalk gave no link to the attachment, so it has probably expired: {reason}"
        )),
        failure => failure,
    })?;
    let url = required(&answer, "downloadUrl")?;
    Ok(api.app.http.download(url, limit, TRANSFER_TIMEOUT).await?)
}

/// Uploads `media` as an image or a file, and returns the `msgKey` and `msgParam` that post it.
///
/// A video is sent as a file, since its own type of message needs a duration and a cover picture.
pub(crate) async fn upload(api: &Api, media: &Media) -> Result<(&'static str, Value), Failure> {
    let bytes = bytes_of(media)?;
    let is_image = media.kind == MediaKind::Image;
    let default_name = if is_image { "image" } else { "file" };
    let name = if media.name.is_empty() { default_name } else { &media.name };
    if is_image {
        match upload_as(api, "image", name, bytes).await {
            // DingTalk does not take every format as an image. WebP is not among those that it lists.
            Err(Failure::Refused { code, reason, .. }) if code != UNAUTHORIZED => {
                tracing::warn!(
                    "a picture was refused as an image, and is sent as a file: {reason}"
                );
            }
            uploaded => return Ok(("sampleImageMsg", json!({ "photoURL": uploaded? }))),
        }
    }
    let id = upload_as(api, "file", name, bytes).await?;
    let extension = name.rsplit_once('.').map_or("file", |(_, extension)| extension);
    Ok((
        "sampleFile",
        json!({ "mediaId": id, "fileName": name, "fileType": extension.to_lowercase() }),
    ))
}

/// Like [`upload`], for a voice message. It refuses a recording that DingTalk would not play.
pub(crate) async fn upload_voice(
    api: &Api,
    media: &Media,
) -> Result<(&'static str, Value), Failure> {
    let bytes = bytes_of(media)?;
    let length = opus_duration(bytes).filter(|_| bytes.len() <= VOICE_BYTES);
    let length = length.ok_or_else(|| {
        Failure::refused(format!("it is not Ogg Opus of at most {} MiB", VOICE_BYTES >> 20))
    })?;
    let id = upload_as(api, "voice", "voice.ogg", bytes).await?;
    Ok(("sampleAudio", json!({ "mediaId": id, "duration": length.as_millis().to_string() })))
}

fn bytes_of(media: &Media) -> Result<&[u8], Failure> {
    let MediaSource::Bytes(bytes) = &media.source else {
        return Err(Failure::refused("only a file's bytes can be attached on DingTalk"));
    };
    if bytes.len() > UPLOAD_BYTES {
        return Err(Failure::refused(format!(
            "DingTalk takes attachments of at most {} MiB",
            UPLOAD_BYTES >> 20
        )));
    }
    Ok(bytes)
}

/// Uploads `bytes` as this `kind` of media, and returns their id.
async fn upload_as(api: &Api, kind: &str, name: &str, bytes: &[u8]) -> Result<String, Failure> {
    let form = Form::default().text("type", kind).file("media", name, bytes);
    let request = |token: &str| {
        let mut url = under(&api.app.oapi_base, "/media/upload", &[]);
        url.query_pairs_mut().append_pair("access_token", token);
        Ok(form.fill(api.post(&url)?.timeout(TRANSFER_TIMEOUT)))
    };
    let answer = api.with_token(request).await.map_err(retryable)?;
    Ok(required(&answer, "media_id").map_err(retryable)?.into())
}
