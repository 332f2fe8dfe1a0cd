//! Downloads and uploads files.

use claw_adapter::{Failure, opus_duration};
use claw_protocol::{Media, MediaKind, MediaSource, adapter::CallError};
use claw_transport::Form;
use serde::Deserialize;
use serde_json::json;

use crate::{
    account::Account,
    api::{Method, mentions},
    chats::Target,
    limits::{MAX_DOWNLOAD_BYTES, MAX_PHOTO_BYTES, MAX_UPLOAD_BYTES},
    send::Reply,
    wire::Sent,
};

#[derive(Deserialize)]
struct FileInfo {
    file_path: String,
}

impl Account {
    pub(crate) async fn fetch(&self, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        let MediaSource::Handle(id) = &media.source else {
            return Err(CallError::Failed("the attachment did not come from Telegram".into()));
        };
        let limit = limit.min(MAX_DOWNLOAD_BYTES);
        if media.size.is_some_and(|size| size > limit) {
            return Err(CallError::TooLarge { limit });
        }
        match self.api.call(Method::GetFile, &json!({ "file_id": id })).await {
            Ok(FileInfo { file_path }) => Ok(self.api.download(&file_path, limit).await?),
            Err(error) if mentions(&error, &["too big"]) => Err(CallError::TooLarge { limit }),
            Err(error) => Err(error.into()),
        }
    }

    /// Sends `media` as a photo, an animation or a voice message if it can be one, and otherwise as a file. Returns the number of
    /// the message.
    pub(crate) async fn upload(
        &self,
        target: Target,
        media: &Media,
        reply: Option<Reply>,
    ) -> Result<i64, Failure> {
        let MediaSource::Bytes(bytes) = &media.source else {
            return Err(Failure::refused("only a local file can be attached on Telegram"));
        };
        if bytes.len() > MAX_UPLOAD_BYTES {
            return Err(Failure::refused(format!(
                "Telegram takes files of at most {MAX_UPLOAD_BYTES} bytes"
            )));
        }
        let post = async |method, field| {
            let mut form = Form::default().text("chat_id", &target.chat_id.to_string());
            if let Some(topic) = target.message_thread_id {
                form = form.text("message_thread_id", &topic.to_string());
            }
            if let Some(reply) = &reply {
                form = form.text("reply_parameters", &json!(reply).to_string());
            }
            if matches!(method, Method::SendVoice)
                && let Some(length) = opus_duration(bytes)
            {
                form = form.text("duration", &length.as_millis().div_ceil(1000).to_string());
            }
            let name = if media.name.is_empty() { media.kind.as_str() } else { &media.name };
            let sent = self.api.upload::<Sent>(method, &form.file(field, name, bytes)).await;
            sent.map(|sent| sent.message_id)
        };
        // As a photo, a GIF would show only its first frame.
        if media.kind == MediaKind::Image && bytes.starts_with(b"GIF8") {
            match post(Method::SendAnimation, "animation").await {
                Err(error) if mentions(&error, &["animation", "gif", "image"]) => {
                    tracing::warn!(account = %self.id, %error, "a GIF was refused as an animation; sending it as a file");
                }
                sent => return sent,
            }
        } else if media.kind == MediaKind::Image && bytes.len() <= MAX_PHOTO_BYTES {
            match post(Method::SendPhoto, "photo").await {
                Err(error) if mentions(&error, &["photo", "image"]) => {
                    tracing::warn!(account = %self.id, %error, "an image was refused as a photo; sending it as a file");
                }
                sent => return sent,
            }
        }
        if media.is_voice {
            match post(Method::SendVoice, "voice").await {
                // A person or a group can forbid voice messages.
                Err(error) if mentions(&error, &["voice"]) => {
                    tracing::warn!(account = %self.id, %error, "a voice message was refused; sending it as a file");
                }
                sent => return sent,
            }
        }
        post(Method::SendDocument, "document").await
    }
}
