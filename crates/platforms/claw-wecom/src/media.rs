//! Attachments, in and out.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use claw_protocol::{
    Media, MediaKind, MediaSource,
    adapter::{CallError, SendError},
};
use claw_transport::TransportError;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    account::Account,
    calls::Failure,
    cipher,
    limits::{CHUNK_BYTES, DOWNLOAD_TIMEOUT, FILE_BYTES, MIN_FILE_BYTES},
};

/// What a [`MediaSource::Handle`] holds: the attachment's object, as it was received.
#[derive(Deserialize)]
struct Handle {
    url: String,
    aeskey: String,
}

impl Account {
    pub(crate) async fn fetch(&self, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        let handle = match &media.source {
            MediaSource::Handle(handle) => serde_json::from_str(handle).ok(),
            _ => None,
        };
        let Handle { url, aeskey } = handle
            .ok_or_else(|| CallError::Failed("the attachment has no link or no key".into()))?;
        let padded = limit.saturating_add(cipher::BLOCK.into());
        let bytes =
            self.http.download(&url, padded, DOWNLOAD_TIMEOUT).await.map_err(
                |error| match error {
                    TransportError::TooLarge { .. } => CallError::TooLarge { limit },
                    TransportError::Status(400..500) => {
                        CallError::Failed(format!("{error}; WeCom's links last five minutes"))
                    }
                    _ => CallError::Failed(error.to_string()),
                },
            )?;
        match cipher::decrypt(bytes, &aeskey) {
            Some(bytes) if bytes.len() as u64 > limit => Err(CallError::TooLarge { limit }),
            Some(bytes) => Ok(bytes),
            None => Err(CallError::Failed("the attachment could not be decrypted".into())),
        }
    }

    /// Uploads `media`, and returns the body of a message that shows it.
    pub(crate) async fn upload(&self, media: &Media) -> Result<Value, SendError> {
        let MediaSource::Bytes(bytes) = &media.source else {
            return Err(SendError::Refused("WeCom takes an attachment only as an upload".into()));
        };
        if !(MIN_FILE_BYTES..=FILE_BYTES).contains(&bytes.len()) {
            return Err(SendError::Refused(format!(
                "WeCom takes files of {MIN_FILE_BYTES} bytes to {} MiB, and this one has {} bytes",
                FILE_BYTES >> 20,
                bytes.len()
            )));
        }
        let (kind, chunks) = (wire_type(media.kind, bytes), bytes.chunks(CHUNK_BYTES));
        let name = if media.name.is_empty() { kind } else { &media.name };
        let start = json!({ "type": kind, "filename": name, "total_size": bytes.len(), "total_chunks": chunks.len() });
        let upload = id(&self.step("aibot_upload_media_init", start).await?, "upload_id")?;
        // One at a time, so that other chats' messages get their turn on the socket.
        for (index, chunk) in chunks.enumerate() {
            let chunk = json!({ "upload_id": upload, "chunk_index": index, "base64_data": STANDARD.encode(chunk) });
            self.step("aibot_upload_media_chunk", chunk).await?;
        }
        let done = self.step("aibot_upload_media_finish", json!({ "upload_id": upload })).await?;
        Ok(json!({ "msgtype": kind, kind: { "media_id": id(&done, "media_id")? } }))
    }

    /// An upload posts nothing, so no failure of it leaves any doubt.
    async fn step(&self, cmd: &str, body: Value) -> Result<Value, SendError> {
        self.calls.call(cmd, &body).await.map_err(|failure| match failure {
            Failure::Lost => SendError::NotConnected,
            failure => match failure.into() {
                SendError::Unconfirmed(why) => {
                    SendError::Refused(format!("the upload failed: {why}"))
                }
                error => error,
            },
        })
    }
}

/// What WeCom would not take as an image, a recording or a video goes as a file.
fn wire_type(kind: MediaKind, bytes: &[u8]) -> &'static str {
    let fits = |mebibytes: usize| bytes.len() <= mebibytes << 20;
    match (kind, bytes) {
        (
            MediaKind::Image,
            [0x89, b'P', b'N', b'G', ..] | [0xff, 0xd8, ..] | [b'G', b'I', b'F', ..],
        ) if fits(10) => "image",
        (MediaKind::Audio, _) if bytes.starts_with(b"#!AMR") && fits(2) => "voice",
        (MediaKind::Video, [_, _, _, _, b'f', b't', b'y', b'p', ..]) if fits(10) => "video",
        _ => "file",
    }
}

fn id(body: &Value, name: &str) -> Result<String, SendError> {
    body[name]
        .as_str()
        .map(Into::into)
        .ok_or_else(|| SendError::Refused(format!("WeCom gave the upload no {name}")))
}
