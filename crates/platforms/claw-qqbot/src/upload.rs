//! Uploads an attachment: a small one in one call, and a large one in parts.

use std::time::Duration;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_adapter::{Failure, handed_link, hex};
use claw_protocol::{Chat, Media, MediaKind, MediaSource, adapter::json::Lenient as _};
use claw_transport::{Backoff, TransportError, http::Method};
use md5::{Digest as _, Md5};
use serde_json::{Value, json};

use crate::{
    account::Account,
    limits::{MAX_FILE_BYTES, MAX_INLINE_BYTES, TRANSFER_TIMEOUT},
};

const IMAGE: u8 = 1;
const VIDEO: u8 = 2;
const FILE: u8 = 4;
/// QQ wants a hash of this much of a file's start.
const HEAD_BYTES: usize = 10_002_432;
/// QQ has not seen a part yet, and is to be asked again, at most this often.
const CONFIRM_AGAIN: &str = "40093001";
const MAX_CONFIRMS: usize = 4;

impl Account {
    /// Returns the `file_info` by which a message to `chat` can show `media`. What QQ refuses as a picture goes as a file.
    pub(crate) async fn upload(&self, chat: &Chat, media: &Media) -> Result<String, Failure> {
        let MediaSource::Bytes(bytes) = &media.source else {
            return Err(Failure::refused("QQ takes an attachment only as an upload"));
        };
        if !(1..=MAX_FILE_BYTES).contains(&bytes.len()) {
            return Err(Failure::refused(format!(
                "QQ takes files of 1 byte to {} MiB",
                MAX_FILE_BYTES >> 20
            )));
        }
        // A voice message would have to be in SILK, so speech goes as a file.
        let file_type = match media.kind {
            MediaKind::Image => IMAGE,
            MediaKind::Video => VIDEO,
            _ => FILE,
        };
        match self.upload_as(chat, file_type, &media.name, bytes).await {
            Err(Failure::Refused { .. }) if file_type != FILE => {
                self.upload_as(chat, FILE, &media.name, bytes).await
            }
            result => result,
        }
    }

    async fn upload_as(
        &self,
        chat: &Chat,
        file_type: u8,
        name: &str,
        bytes: &[u8],
    ) -> Result<String, Failure> {
        let body = match bytes.len() <= MAX_INLINE_BYTES {
            true => {
                json!({ "file_type": file_type, "file_name": name, "file_data": BASE64_STANDARD.encode(bytes), "srv_send_msg": false })
            }
            false => json!({ "upload_id": self.upload_parts(chat, file_type, name, bytes).await? }),
        };
        let answer = self.api.post(chat, "files", &body).await?;
        let file_info = answer["file_info"]
            .as_str()
            .ok_or_else(|| Failure::refused("QQ gave the upload no file_info"))?;
        Ok(file_info.to_owned())
    }

    /// Returns the `upload_id`.
    async fn upload_parts(
        &self,
        chat: &Chat,
        file_type: u8,
        name: &str,
        bytes: &[u8],
    ) -> Result<Value, Failure> {
        let file = json!({
            "file_type": file_type,
            "file_name": name,
            "file_size": bytes.len(),
            "md5": hex(&Md5::digest(bytes)),
            "sha1": hex(digest(&SHA1_FOR_LEGACY_USE_ONLY, bytes).as_ref()),
            "md5_10m": hex(&Md5::digest(bytes.get(..HEAD_BYTES).unwrap_or(bytes))),
        });
        let plan = self.api.post(chat, "upload_prepare", &file).await?;
        let mut parts: Vec<_> = plan["parts"].items().iter().collect();
        parts.sort_by_key(|part| part["index"].integer());
        let block_size = plan["block_size"].integer().and_then(|size| usize::try_from(size).ok());
        let block_size =
            block_size.filter(|size| *size > 0 && bytes.len().div_ceil(*size) == parts.len());
        let block_size = block_size.ok_or_else(|| {
            Failure::refused("QQ's parts for the upload do not add up to the file")
        })?;
        for (part, block) in parts.into_iter().zip(bytes.chunks(block_size)) {
            let url = handed_link(&part["presigned_url"].text(), &self.api.base)?;
            let request = self.api.http.request(Method::PUT, &url)?.body(block.to_vec());
            let response = request.timeout(TRANSFER_TIMEOUT).send().await;
            response
                .and_then(|response| response.error_for_status())
                .map_err(TransportError::from)?;
            let confirmation = json!({
                "upload_id": plan["upload_id"],
                "part_index": part["index"],
                "block_size": block.len(),
                "md5": hex(&Md5::digest(block)),
            });
            self.confirm_part(chat, &confirmation).await?;
        }
        Ok(plan["upload_id"].clone())
    }

    async fn confirm_part(&self, chat: &Chat, confirmation: &Value) -> Result<(), Failure> {
        let mut backoff = Backoff::new(Duration::from_millis(250), TRANSFER_TIMEOUT);
        let mut tries = 1;
        loop {
            match self.api.post(chat, "upload_part_finish", confirmation).await {
                Err(failure) if failure.code() == CONFIRM_AGAIN && tries < MAX_CONFIRMS => {
                    tries += 1
                }
                result => return result.map(drop),
            }
            tokio::time::sleep(backoff.next_wait()).await;
        }
    }
}
