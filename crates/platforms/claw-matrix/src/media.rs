//! The content repository. See <https://spec.matrix.org/latest/client-server-api/#content-repository>.

use claw_adapter::{Failure, handed_link, opus_duration};
use claw_protocol::{Media, MediaKind, MediaSource};
use claw_transport::{
    TransportError,
    http::{Method, read_body, under},
};
use serde_json::{Value, json};

use crate::{
    api::{Api, answer_to, failure_of},
    limits::TRANSFER_TIMEOUT,
};

impl Api {
    /// Fetches through the bot's own homeserver, whichever server the file is from.
    pub(crate) async fn download(&self, media: &Media, limit: u64) -> Result<Vec<u8>, Failure> {
        // The sender chose the URL, and a part such as `..` would lead to another route with the bot's token.
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric() || "_-[".contains(c))
                && !part.contains('/')
        };
        let place = match &media.source {
            MediaSource::Handle(url) => {
                url.strip_prefix("mxc://").and_then(|rest| rest.split_once('/'))
            }
            _ => None,
        };
        let place = place.filter(|(server, id)| is_name(server) && is_name(id));
        let (server, id) =
            place.ok_or_else(|| Failure::refused("the attachment has no mxc:// address"))?;
        let url = under(&self.base, "_matrix/client/v1/media/download/{}/{}", &[server, id]);
        let response = self
            .request(Method::GET, &url)?
            .timeout(TRANSFER_TIMEOUT)
            .send()
            .await
            .map_err(TransportError::from)?;
        // A redirect to another host is followed without the token.
        let location =
            response.headers().get("location").and_then(|location| location.to_str().ok());
        if let Some(location) = location.filter(|_| response.status().is_redirection()) {
            return Ok(self
                .http
                .download(handed_link(location, &self.base)?.as_str(), limit, TRANSFER_TIMEOUT)
                .await?);
        }
        if !response.status().is_success() {
            return Err(failure_of(response).await);
        }
        Ok(read_body(response, limit).await?)
    }

    /// Uploads `media`, and returns the content of a message that shows it.
    pub(crate) async fn upload(&self, media: &Media) -> Result<Value, Failure> {
        let MediaSource::Bytes(bytes) = &media.source else {
            return Err(Failure::refused("Matrix takes an attachment only as an upload"));
        };
        let duration = opus_duration(bytes).filter(|_| media.is_voice);
        let guessed = infer::get(bytes).map_or("application/octet-stream", |kind| kind.mime_type());
        let mime_type = if duration.is_some() { "audio/ogg" } else { guessed };
        let mut url = under(&self.base, "_matrix/media/v3/upload", &[]);
        url.query_pairs_mut().append_pair("filename", &media.name);
        let request = self
            .request(Method::POST, &url)?
            .header("content-type", mime_type)
            .body(bytes.to_vec());
        let answer = answer_to(request.timeout(TRANSFER_TIMEOUT)).await?;
        let uri = answer["content_uri"]
            .as_str()
            .ok_or_else(|| Failure::refused("the homeserver gave the upload no content_uri"))?;

        let msgtype = match media.kind {
            MediaKind::Image => "m.image",
            MediaKind::Audio => "m.audio",
            MediaKind::Video => "m.video",
            _ => "m.file",
        };
        let info = json!({ "mimetype": mime_type, "size": bytes.len() });
        let mut content = json!({ "msgtype": msgtype, "body": media.name, "url": uri, "info": info, "m.mentions": {} });
        if let Some(duration) = duration {
            // These are what Element takes for a voice message.
            content["info"]["duration"] = json!(duration.as_millis());
            content["org.matrix.msc1767.audio"] = json!({ "duration": duration.as_millis() });
            content["org.matrix.msc3245.voice"] = json!({});
        }
        Ok(content)
    }
}
