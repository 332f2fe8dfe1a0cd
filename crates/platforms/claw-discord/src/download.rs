//! Downloading attachments, whose signed URLs expire after about a day.

use claw_adapter::Failure;
use claw_transport::{TransportError, http::Method};
use serde_json::{Value, json};

use crate::{
    api::{Api, Call},
    limits::FILE_TIMEOUT,
};

/// Downloads at most `limit` bytes from `url`, and has Discord sign that again if it has expired.
pub(crate) async fn download(api: &Api, url: &str, limit: u64) -> Result<Vec<u8>, Failure> {
    if let Some(bytes) = fetch(api, url, limit).await? {
        return Ok(bytes);
    }
    let expired =
        |why: &str| Failure::refused(format!("the attachment's link has expired, and {why}"));
    let call = Call::new(Method::POST, "refresh", "/attachments/refresh-urls");
    let answer = api.call::<Value>(call.json(&json!({ "attachment_urls": [url] }))).await;
    let answer = answer.map_err(|failure| expired(&format!("could not be renewed: {failure}")))?;
    let fresh = answer["refreshed_urls"][0]["refreshed"].as_str();
    let fresh = fresh.ok_or_else(|| expired("Discord gave no new one"))?;
    fetch(api, fresh, limit).await?.ok_or_else(|| expired("the file seems to have been deleted"))
}

/// Returns `None` if `url` no longer leads to a file. The URL is signed, so the token is not sent with it.
async fn fetch(api: &Api, url: &str, limit: u64) -> Result<Option<Vec<u8>>, Failure> {
    match api.http.download(url, limit, FILE_TIMEOUT).await {
        Err(TransportError::Status(403 | 404 | 410)) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}
