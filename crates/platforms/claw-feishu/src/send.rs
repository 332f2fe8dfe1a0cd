//! Posts messages, and edits previews.

use std::time::Duration;

use async_trait::async_trait;
use claw_adapter::{Failure, opus_duration};
use claw_protocol::{
    Chat, Draft, Media, MediaKind, MediaSource, MessageId, Segment,
    adapter::{CallError, Previews, SendError},
};
use claw_transport::{Form, http::Method};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::{
    account::App,
    api::{code, missing},
    limits::{MAX_FILE_BYTES, MAX_IMAGE_BYTES, TRANSFER_TIMEOUT},
    lock, render, text,
};

/// The `msg_type` of a card.
const CARD: &str = "interactive";

/// Returns whether Feishu has refused a card as such, so that a post may still work.
pub(crate) fn is_card_refused(failure: &Failure) -> bool {
    matches!(code(failure), Some(230099 | 230025 | 230001))
}

impl App {
    pub(crate) async fn send(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<MessageId, SendError> {
        // Every form of one draft has the same uuid, so that at most one of them is ever shown.
        let uuid = self.uuid("message", chat, draft, key);
        if let [Segment::Media(media)] = draft.segments.as_slice() {
            let (kind, content) = self.upload(media).await?;
            return Ok(self.post(chat, draft, kind, &content.to_string(), &uuid).await?);
        }
        if draft.segments.iter().any(|segment| matches!(segment, Segment::Media(_))) {
            return Err(SendError::Refused("an attachment must be alone in its message".into()));
        }
        let Some(preview) = &draft.replaces else {
            return Ok(self.post_text(chat, draft, &uuid).await?);
        };
        if let Some(card) = render::card(draft) {
            match self.edit_card(preview, &card).await {
                Ok(()) => return Ok(preview.clone()),
                Err(error) if code(&error).is_some() => {
                    tracing::info!(account = %self.id, "an answer goes as a new message: {error}");
                }
                Err(error) => return Err(error.into()),
            }
        }
        let id = self.post_text(chat, draft, &uuid).await?;
        if let Err(error) = self.retract(chat, preview).await {
            tracing::warn!(account = %self.id, %error, "an unfinished preview stays in the chat");
        }
        Ok(id)
    }

    /// Posts the draft as a card if it needs one. If the card is too large or Feishu refuses it, a post is sent
    /// instead.
    async fn post_text(
        &self,
        chat: &Chat,
        draft: &Draft,
        uuid: &str,
    ) -> Result<MessageId, Failure> {
        if render::needs_card(draft)
            && let Some(card) = render::card(draft)
        {
            match self.post(chat, draft, CARD, &card, uuid).await {
                Err(error) if is_card_refused(&error) => {
                    tracing::info!(account = %self.id, "a card goes as plain text: {error}");
                }
                result => return result,
            }
        }
        self.post(chat, draft, "post", &render::post(draft), uuid).await
    }

    async fn post(
        &self,
        chat: &Chat,
        draft: &Draft,
        kind: &str,
        content: &str,
        uuid: &str,
    ) -> Result<MessageId, Failure> {
        let body = json!({ "msg_type": kind, "content": content, "uuid": uuid });
        let data = self.deliver(chat, draft, body).await?;
        let id = MessageId::from(text(&data["message_id"]).ok_or_else(|| missing("message_id"))?);
        lock(&self.message_chats).insert(id.clone(), chat.clone());
        Ok(id)
    }

    /// Sends `body` as a reply, into a thread, or straight to the chat, whichever the draft and the chat call for.
    async fn deliver(&self, chat: &Chat, draft: &Draft, mut body: Value) -> Result<Value, Failure> {
        // The only way to post in a thread is to reply to one of its messages.
        let is_in_this_chat =
            |id: &&MessageId| lock(&self.message_chats).peek(*id).is_none_or(|known| known == chat);
        let origin =
            draft.origin.as_ref().filter(|_| chat.thread.is_some()).filter(is_in_this_chat);
        if let Some(anchor) = draft.quote.as_ref().or(origin) {
            match self.reply(chat, anchor.as_str(), body.clone()).await {
                // The message was recalled or deleted.
                Err(error) if matches!(code(&error), Some(230011 | 231003)) => {}
                result => return result,
            }
        }
        if let Some(thread) = &chat.thread {
            // If Feishu gave no id for a topic, the id of its first message is used instead.
            if thread.as_str().starts_with("om_") {
                return self.reply(chat, thread.as_str(), body).await;
            }
            let query = [
                ("container_id_type", "thread"),
                ("container_id", thread.as_str()),
                ("sort_type", "ByCreateTimeDesc"),
            ];
            let data = self.api.get("im/v1/messages", &[], &query).await?;
            let mut remaining =
                crate::list(&data["items"]).iter().filter(|item| item["deleted"] != true);
            let anchor = remaining.find_map(|item| text(&item["message_id"]));
            let thread_is_empty =
                || Failure::refused_with(230011, "the thread has no message left");
            return self.reply(chat, anchor.ok_or_else(thread_is_empty)?, body).await;
        }
        let kind = match chat.id.as_str().split_once('_') {
            Some(("ou", _)) => "open_id",
            Some(("on", _)) => "union_id",
            Some(("oc", _)) => "chat_id",
            _ if chat.is_private() => "user_id",
            _ => "chat_id",
        };
        body["receive_id"] = chat.id.as_str().into();
        let url = self.api.url("im/v1/messages", &[], &[("receive_id_type", kind)]);
        self.api.send(Method::POST, &url, &body).await
    }

    async fn reply(&self, chat: &Chat, anchor: &str, mut body: Value) -> Result<Value, Failure> {
        body["reply_in_thread"] = chat.thread.is_some().into();
        let url = self.api.url("im/v1/messages/{}/reply", &[anchor], &[]);
        self.api.send(Method::POST, &url, &body).await
    }

    pub(crate) async fn edit_card(&self, message: &MessageId, card: &str) -> Result<(), Failure> {
        let url = self.api.url("im/v1/messages/{}", &[message.as_str()], &[]);
        self.api.send(Method::PATCH, &url, &json!({ "content": card })).await.map(drop)
    }

    /// Uploads `media`, and returns the type and the content of a message that shows it.
    async fn upload(&self, media: &Media) -> Result<(&'static str, Value), SendError> {
        let MediaSource::Bytes(bytes) = &media.source else {
            return Err(SendError::Refused("Feishu takes an attachment only as bytes".into()));
        };
        if bytes.is_empty() || bytes.len() > MAX_FILE_BYTES {
            return Err(SendError::Refused(format!(
                "Feishu takes files of 1 to {MAX_FILE_BYTES} bytes"
            )));
        }
        let name = if media.name.is_empty() { media.kind.as_str() } else { &media.name };
        let is_image = media.kind == MediaKind::Image && bytes.len() <= MAX_IMAGE_BYTES;
        let kind = if is_image { "image" } else { "file" };
        let route = if is_image { "im/v1/images" } else { "im/v1/files" };
        let key = if is_image { "image_key" } else { "file_key" };
        // Speech that is not in Opus after all would not play, so it goes as a file.
        let voice_length = media.is_voice.then(|| opus_duration(bytes)).flatten();
        let form = if is_image {
            Form::default().text("image_type", "message")
        } else if let Some(length) = voice_length {
            let form = Form::default().text("file_type", "opus").text("file_name", "voice.opus");
            form.text("duration", &length.as_millis().to_string())
        } else {
            Form::default().text("file_type", "stream").text("file_name", name)
        };
        let form = form.file(kind, kind, bytes);
        let url = self.api.url(route, &[], &[]);
        let uploading = self
            .api
            .call(Method::POST, &url, |request| form.fill(request.timeout(TRANSFER_TIMEOUT)));
        let data = uploading.await?;
        let uploaded = text(&data[key]).ok_or_else(|| Failure::from(missing(key)))?;
        let kind = if voice_length.is_some() { "audio" } else { kind };
        Ok((kind, json!({ key: uploaded })))
    }

    /// Returns the `uuid` by which Feishu drops a repeated send.
    ///
    /// `key` is unique only within one store, and Feishu does not document the scope of a uuid. So the app, the chat
    /// and the message that is being answered are hashed in too.
    fn uuid(&self, purpose: &str, chat: &Chat, draft: &Draft, key: &str) -> String {
        let origin = draft.origin.as_ref().map_or("", MessageId::as_str);
        let scope = format!("{purpose}\n{}\n{chat}\n{origin}\n{key}", self.api.app_id);
        format!("{:.40x}", Sha256::digest(scope))
    }
}

#[async_trait]
impl Previews for App {
    fn interval(&self) -> Duration {
        Duration::from_secs(1)
    }

    async fn show(&self, chat: &Chat, draft: &Draft, key: &str) -> Result<MessageId, CallError> {
        let card = render::card(draft)
            .ok_or_else(|| CallError::Failed("it is too large for a card".into()))?;
        if let Some(preview) = &draft.replaces {
            self.edit_card(preview, &card).await?;
            return Ok(preview.clone());
        }
        let uuid = self.uuid("preview", chat, draft, key);
        Ok(self.post(chat, draft, CARD, &card, &uuid).await?)
    }

    async fn retract(&self, _: &Chat, preview: &MessageId) -> Result<(), CallError> {
        let url = self.api.url("im/v1/messages/{}", &[preview.as_str()], &[]);
        match self.api.call(Method::DELETE, &url, |request| request).await {
            Ok(_) => Ok(()),
            Err(error) if matches!(code(&error), Some(230011 | 231003)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}
