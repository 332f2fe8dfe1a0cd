//! Downloading and uploading files.

use claw_adapter::Failure;
use claw_protocol::{
    Chat, Media, MediaSource,
    adapter::{CallError, SendError},
};
use claw_transport::{
    TransportError,
    http::{Method, RequestBuilder, Response, Url, parse_url, read_body},
};
use serde_json::json;

use crate::{account::Account, api::required, limits::FILE_TIMEOUT};

impl Account {
    /// Downloads an attachment of at most `limit` bytes.
    pub(crate) async fn fetch(&self, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        let MediaSource::Handle(url) = &media.source else {
            return Err(CallError::Failed("the attachment is not one of Slack's".into()));
        };
        let request =
            self.file_request(Method::GET, url)?.bearer_auth(self.api.app.bot_token.expose());
        let response = request.send().await.map_err(|error| Failure::Transport(error.into()))?;
        // Without the scope, Slack serves its sign-in page as if that were the file, or redirects to it.
        let is_expected = media.size.is_some_and(|size| response.content_length() == Some(size))
            || media.name.to_lowercase().contains(".htm");
        let is_sign_in = is_html(&response) && !is_expected;
        match response.status().as_u16() {
            200 if !is_sign_in => Ok(read_body(response, limit).await.map_err(Failure::from)?),
            200 | 302 | 401 | 403 => Err(CallError::Failed(
                "Slack withheld the file; give the bot the scope files:read and reinstall the app"
                    .into(),
            )),
            404 | 410 => {
                Err(CallError::Failed("the file was deleted, or its link has expired".into()))
            }
            status => Err(Failure::from(TransportError::Status(status)).into()),
        }
    }

    /// Uploads a file and shares it in `chat`.
    pub(crate) async fn upload(&self, chat: &Chat, media: &Media) -> Result<(), SendError> {
        let MediaSource::Bytes(bytes) = &media.source else {
            return Err(SendError::Refused("the attachment has not been read".into()));
        };
        let name = if media.name.is_empty() { media.kind.as_str() } else { &media.name };
        // Nobody sees the file until the last call, so after an earlier failure it is certain that nothing was posted.
        let id = self.upload_bytes(name, bytes).await.map_err(|failure| match failure.into() {
            SendError::Unconfirmed(why) => SendError::Refused(format!("the upload failed: {why}")),
            certain => certain,
        })?;
        let arguments =
            json!({ "files": [{ "id": id }], "channel_id": chat.id, "thread_ts": chat.thread });
        self.api.call("files.completeUploadExternal", &arguments).await?;
        Ok(())
    }

    /// Uploads a file without sharing it, and returns its id.
    async fn upload_bytes(&self, name: &str, bytes: &[u8]) -> Result<String, Failure> {
        let slot = self
            .api
            .call("files.getUploadURLExternal", &json!({ "filename": name, "length": bytes.len() }))
            .await?;
        let request = self
            .file_request(Method::POST, required(&slot, "upload_url")?)?
            .header("content-type", "application/octet-stream")
            .body(bytes.to_vec());
        request.send().await.and_then(Response::error_for_status).map_err(TransportError::from)?;
        Ok(required(&slot, "file_id")?.into())
    }

    /// Starts a request for a file's URL, unless its host is not trusted.
    fn file_request(&self, method: Method, url: &str) -> Result<RequestBuilder, Failure> {
        let url = parse_url(url)?;
        if !is_trusted(&url, &self.api.app.api_base) {
            return Err(TransportError::Invalid(
                "the file's address is neither at Slack nor at api_base".into(),
            )
            .into());
        }
        Ok(self.api.app.http.request(method, &url)?.timeout(FILE_TIMEOUT))
    }
}

fn is_html(response: &Response) -> bool {
    response
        .headers()
        .get("content-type")
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"))
}

/// Returns whether `url` is at Slack or at `base`. A sender can choose a file's address, so the token must not be sent
/// to any other host.
fn is_trusted(url: &Url, base: &Url) -> bool {
    let is_slack =
        url.scheme() == "https" && url.port().is_none() && url.domain() == Some("files.slack.com");
    is_slack || url.origin() == base.origin()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slack_and_the_base_are_trusted() {
        let trusted = |url| {
            is_trusted(&parse_url(url).unwrap(), &parse_url("http://127.0.0.1:1/api").unwrap())
        };
        assert!(trusted("https://files.slack.com/a") && trusted("http://127.0.0.1:1/files/a"));
        for url in [
            "http://files.slack.com/a",
            "https://files.slack.com.example.com/",
            "https://files.slack.com@example.com/",
            "http://127.0.0.1:2/",
        ] {
            assert!(!trusted(url), "{url}");
        }
    }
}
