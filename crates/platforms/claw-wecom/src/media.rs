//! Downloading and uploading attachments.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use claw_protocol::{
    Event, Media, MediaKind, MediaSource, Payload, Segment,
    adapter::{CallError, SendError},
};
use claw_transport::{TransportError, reqwest::header::CONTENT_DISPOSITION};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use crate::{
    account::Account,
    calls::Failure,
    cipher,
    limits::{CHUNK_BYTES, DOWNLOAD_TIMEOUT, FILE_BYTES, MIN_FILE_BYTES, NAME_TIMEOUT},
};

/// What a [`MediaSource::Handle`] holds: the attachment's object, as it was received.
#[derive(Deserialize)]
struct Handle {
    url: String,
    /// The key that decrypts the file. Without one the bytes are used as they are, as in the official SDK.
    aeskey: Option<String>,
}

impl Handle {
    fn of(media: &Media) -> Option<Self> {
        match &media.source {
            MediaSource::Handle(handle) => serde_json::from_str(handle).ok(),
            _ => None,
        }
    }
}

impl Account {
    /// Fills in the names of a message's files. WeCom gives a name only in the headers of the download.
    ///
    /// This is done before the message is stored, since a link may expire while the message waits for its turn.
    pub(crate) async fn fetch_file_names(&self, event: &mut Event) {
        let Payload::Message(message) = &mut event.payload else { return };
        let quoted = message.quote.iter_mut().flat_map(|quote| &mut quote.segments);
        let mut deadline = None;
        for segment in message.segments.iter_mut().chain(quoted) {
            let Segment::Media(media) = segment else { continue };
            let Some(handle) = Handle::of(media).filter(|_| media.kind == MediaKind::File) else {
                continue;
            };
            let deadline = *deadline.get_or_insert_with(|| Instant::now() + NAME_TIMEOUT);
            let response = timeout_at(deadline, self.http.start_download(&handle.url)).await;
            match response.unwrap_or(Err(TransportError::Timeout)) {
                Ok(response) => {
                    let header = response.headers().get(CONTENT_DISPOSITION);
                    media.name =
                        header.and_then(|value| file_name(value.as_bytes())).unwrap_or_default();
                }
                Err(error) => {
                    tracing::warn!(account = %self.id, "a file's name could not be fetched: {error}");
                }
            }
        }
    }

    /// Downloads and decrypts an attachment of at most `limit` bytes.
    pub(crate) async fn fetch(&self, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        let Handle { url, aeskey } = Handle::of(media).ok_or_else(|| {
            CallError::Failed("the attachment's link or key is not usable".into())
        })?;
        let padded = limit.saturating_add(cipher::BLOCK.into());
        let download = self.http.download(&url, padded, DOWNLOAD_TIMEOUT).await;
        let bytes = download.map_err(|error| match error {
            TransportError::TooLarge { .. } => CallError::TooLarge { limit },
            TransportError::Status(400..500) => CallError::Failed(format!(
                "the link has expired, since WeCom's links last five minutes ({error})"
            )),
            _ => CallError::Failed(error.to_string()),
        })?;
        let plain = match aeskey.filter(|key| !key.is_empty()) {
            Some(key) => cipher::decrypt(bytes, &key),
            None => Some(bytes),
        };
        match plain {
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
        let kind = wire_type(media.kind, bytes);
        let chunks = bytes.chunks(CHUNK_BYTES);
        let name = if media.name.is_empty() { kind } else { &media.name };
        let start = json!({ "type": kind, "filename": name, "total_size": bytes.len(), "total_chunks": chunks.len() });
        let started = self.upload_step("aibot_upload_media_init", start).await?;
        let upload = required_id(&started, "upload_id")?;
        // Chunks are sent one at a time, so that other chats' messages can use the socket in between.
        for (index, chunk) in chunks.enumerate() {
            let chunk = json!({ "upload_id": upload, "chunk_index": index, "base64_data": STANDARD.encode(chunk) });
            self.upload_step("aibot_upload_media_chunk", chunk).await?;
        }
        let done =
            self.upload_step("aibot_upload_media_finish", json!({ "upload_id": upload })).await?;
        Ok(json!({ "msgtype": kind, kind: { "media_id": required_id(&done, "media_id")? } }))
    }

    /// Makes one request of an upload. An upload posts nothing, so its failures are never reported as unconfirmed.
    async fn upload_step(&self, cmd: &str, body: Value) -> Result<Value, SendError> {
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

/// Reads the name in a `Content-Disposition` header. WeCom percent-encodes even the plain `filename`.
fn file_name(header: &[u8]) -> Option<String> {
    let parse = |header: &str| mailparse::parse_content_disposition(header).params;
    let mut params = parse(&String::from_utf8_lossy(header));
    // Where both forms are given, the library prefers the plain one, which HTTP has only for old clients.
    if let Some(extended) = params.get("filename*") {
        params = parse(&format!("attachment; filename*={extended}"));
    }
    let name = params.remove("filename")?;
    Some(percent_decode_str(&name).decode_utf8_lossy().into())
}

/// Returns the `type` under which to upload `bytes`. What WeCom would not accept as an image, a recording or a video is
/// sent as a file.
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

fn required_id(body: &Value, name: &str) -> Result<String, SendError> {
    body[name]
        .as_str()
        .map(Into::into)
        .ok_or_else(|| SendError::Refused(format!("WeCom gave the upload no {name}")))
}

#[cfg(test)]
mod tests {
    use super::file_name;

    #[test]
    fn a_name_is_read_in_each_form() {
        for (header, expected) in [
            ("attachment; filename=a.txt", Some("a.txt")),
            ("attachment;filename=\"周报 1.txt\"", Some("周报 1.txt")),
            ("attachment; filename=%E5%91%A8.txt", Some("周.txt")),
            ("attachment; filename*=UTF-8''%E5%91%A8.txt", Some("周.txt")),
            ("attachment; filename=\"_.txt\"; filename*=UTF-8''%E5%91%A8.txt", Some("周.txt")),
            ("attachment; filename=\"a;b.txt\"", Some("a;b.txt")),
            ("inline", None),
        ] {
            assert_eq!(file_name(header.as_bytes()).as_deref(), expected, "{header}");
        }
    }
}
