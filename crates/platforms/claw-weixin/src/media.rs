//! Pictures and files, which WeChat keeps encrypted on a host of their own.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_adapter::{Failure, handed_link, hex};
use claw_protocol::{
    Chat, Media, MediaKind, MediaSource, Segment,
    adapter::{CallError, json::Lenient as _},
};
use claw_transport::{
    TransportError,
    http::{Method, Url, under},
};
use md5::{Digest as _, Md5};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    api::Api,
    cipher::{self, BLOCK, Key},
    limits::{MAX_FILE_BYTES, TRANSFER_TIMEOUT},
};

/// Where a received file is, and what opens it. It is stored as the attachment's handle.
#[derive(Deserialize, Serialize)]
struct Location {
    url: String,
    query: String,
    /// The key in hexadecimal. A picture may have none, and is then not encrypted.
    key: Option<String>,
}

/// Returns the attachment that the object of a received item describes.
pub(crate) fn read(kind: MediaKind, item: &Value) -> Segment {
    let stored = &item["media"];
    let key = cipher::key_from_hex(&item["aeskey"].text())
        .or_else(|| cipher::key_from_base64(&stored["aes_key"].text()));
    let location = Location {
        url: stored["full_url"].text().into(),
        query: stored["encrypt_query_param"].text().into(),
        key: key.map(|key| hex(&key)),
    };
    let name =
        if kind == MediaKind::Audio { "voice.silk".into() } else { item["file_name"].text() };
    let mut media = Media::new(kind, name, MediaSource::Handle(json!(location).to_string()));
    media.size = item["len"].text().parse().ok();
    media.transcript = Some(item.first_text(&["text"]).into_owned())
        .filter(|words| kind == MediaKind::Audio && !words.is_empty());
    Segment::Media(media)
}

impl Api {
    pub(crate) async fn download(&self, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        let failed = |why: &str| CallError::Failed(why.into());
        let location = match &media.source {
            MediaSource::Handle(handle) => serde_json::from_str::<Location>(handle).ok(),
            _ => None,
        };
        let location = location.ok_or_else(|| failed("the attachment did not come from WeChat"))?;
        let url = self.media_url(
            &location.url,
            "download",
            &[("encrypted_query_param", &location.query)],
        )?;
        let bytes = match self
            .http
            .download(url.as_str(), limit.saturating_add(BLOCK as u64), TRANSFER_TIMEOUT)
            .await
        {
            Err(TransportError::TooLarge { .. }) => return Err(CallError::TooLarge { limit }),
            bytes => bytes.map_err(Failure::from)?,
        };
        let bytes = match location.key.as_deref().and_then(cipher::key_from_hex) {
            Some(key) => cipher::decrypt(bytes, &key)
                .ok_or_else(|| failed("the attachment could not be decrypted"))?,
            None if media.kind == MediaKind::Image => bytes,
            None => return Err(failed("the attachment came without a usable key")),
        };
        if bytes.len() as u64 > limit { Err(CallError::TooLarge { limit }) } else { Ok(bytes) }
    }

    /// Uploads `media`, and returns the item that shows it. Speech goes as a file, since a voice item is never shown.
    pub(crate) async fn upload(&self, chat: &Chat, media: &Media) -> Result<Value, Failure> {
        let MediaSource::Bytes(bytes) = &media.source else {
            return Err(Failure::refused("WeChat takes an attachment only as an upload"));
        };
        if !(1..=MAX_FILE_BYTES).contains(&bytes.len()) {
            return Err(Failure::refused(format!(
                "WeChat takes files of 1 byte to {} MiB",
                MAX_FILE_BYTES >> 20
            )));
        }
        let key: Key = cipher::random()?;
        let file_key = hex(&cipher::random::<BLOCK>()?);
        let encrypted = cipher::encrypt(bytes.to_vec(), &key)
            .ok_or_else(|| Failure::refused("the attachment could not be encrypted"))?;
        let size = encrypted.len();
        // Uploads and items number their kinds differently.
        let (media_type, mut item, field) = match media.kind {
            MediaKind::Image => {
                (1, json!({ "type": 2, "image_item": { "mid_size": size } }), "image_item")
            }
            MediaKind::Video => {
                (2, json!({ "type": 5, "video_item": { "video_size": size } }), "video_item")
            }
            _ => (
                3,
                json!({ "type": 4, "file_item": { "file_name": media.name, "len": bytes.len().to_string() } }),
                "file_item",
            ),
        };
        let file = json!({
            "filekey": file_key,
            "media_type": media_type,
            "to_user_id": chat.id,
            "rawsize": bytes.len(),
            "rawfilemd5": hex(&Md5::digest(bytes)),
            "filesize": size,
            "aeskey": hex(&key),
            "no_need_thumb": true,
        });
        let place = self.call("getuploadurl", file).await?;
        let query =
            [("encrypted_query_param", &*place["upload_param"].text()), ("filekey", &file_key)];
        let url = self.media_url(&place["upload_full_url"].text(), "upload", &query)?;
        let stored = self.put(&url, encrypted).await?;
        item[field]["media"] = json!({ "encrypt_query_param": stored, "aes_key": BASE64_STANDARD.encode(hex(&key)), "encrypt_type": 1 });
        Ok(item)
    }

    /// Returns the parameter by which the stored file is downloaded. The media host gets no token.
    async fn put(&self, url: &Url, encrypted: Vec<u8>) -> Result<String, Failure> {
        let request = self
            .http
            .request(Method::POST, url)?
            .header("content-type", "application/octet-stream");
        let response = request
            .body(encrypted)
            .timeout(TRANSFER_TIMEOUT)
            .send()
            .await
            .map_err(TransportError::from)?;
        let header =
            |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
        let status = response.status();
        header("x-encrypted-param").filter(|_| status.is_success()).map(str::to_owned).ok_or_else(
            || {
                let why = header("x-error-message").unwrap_or_default();
                Failure::refused(format!(
                    "WeChat did not take the upload (HTTP {}): {why:.300}",
                    status.as_u16()
                ))
            },
        )
    }

    /// Returns the link that WeChat has `given`, or else `route` on the media host.
    fn media_url(&self, given: &str, route: &str, query: &[(&str, &str)]) -> Result<Url, Failure> {
        if !given.is_empty() {
            return Ok(handed_link(given, &self.media_base)?);
        }
        let mut url = under(&self.media_base, route, &[]);
        url.query_pairs_mut().extend_pairs(query);
        Ok(url)
    }
}
