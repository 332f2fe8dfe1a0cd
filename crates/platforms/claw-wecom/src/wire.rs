//! The envelope of every frame, and WeCom's error codes.

use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) const SYSTEM_BUSY: i64 = -1;
pub(crate) const STREAM_CONFLICT: i64 = 6000;
pub(crate) const RATE_LIMITED: i64 = 45009;
pub(crate) const GROUP_REFUSES: i64 = 93001;
pub(crate) const UNKNOWN_CHAT: i64 = 93006;
pub(crate) const BAD_REQ_ID: i64 = 846_605;
pub(crate) const STREAM_EXPIRED: i64 = 846_608;
pub(crate) const NOT_SUBSCRIBED: i64 = 846_609;

/// A push, which has a `cmd`, or a response, which has an `errcode`.
#[derive(Deserialize)]
pub(crate) struct Frame {
    pub cmd: Option<String>,
    #[serde(default)]
    pub headers: Headers,
    #[serde(default)]
    pub body: Value,
    pub errcode: Option<i64>,
    pub errmsg: Option<String>,
}

#[derive(Default, Deserialize)]
pub(crate) struct Headers {
    #[serde(default)]
    pub req_id: String,
}

impl Frame {
    pub(crate) fn parse(bytes: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(bytes).or_else(|_| {
            // The official SDK removes these before parsing, so WeCom seems to let them through unescaped.
            let is_kept = |byte: &u8| !matches!(byte, 0..=8 | 0x0b..=0x1f);
            serde_json::from_slice(&bytes.iter().copied().filter(is_kept).collect::<Vec<_>>())
        })
    }
}

pub(crate) fn request(cmd: &str, req_id: &str, body: &Value) -> String {
    let headers = json!({ "req_id": req_id });
    match body {
        Value::Null => format!(r#"{{"cmd":"{cmd}","headers":{headers}}}"#),
        body => format!(r#"{{"cmd":"{cmd}","headers":{headers},"body":{body}}}"#),
    }
}

/// Returns an id that no earlier run has used either.
pub(crate) fn new_id(prefix: &str) -> String {
    format!("{prefix}_{:032x}", fastrand::u128(..))
}
