//! The envelope of every frame, and WeCom's error codes.

use std::borrow::Cow;

use claw_protocol::adapter::json::{self, Lenient as _};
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
pub(crate) struct Frame {
    pub cmd: Option<String>,
    pub req_id: String,
    pub body: Value,
    pub errcode: Option<i64>,
    pub errmsg: Option<String>,
}

impl Frame {
    /// Reads any JSON. A field of an unexpected type counts as missing.
    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let mut frame = json::parse(bytes).or_else(|| {
            // The official SDK removes these before parsing, so WeCom seems to let them through unescaped.
            let is_control = |character| matches!(character, '\0'..='\x08' | '\x0b'..='\x1f');
            json::parse(String::from_utf8_lossy(bytes).replace(is_control, "").as_bytes())
        })?;
        Some(Self {
            cmd: frame["cmd"].as_str().filter(|cmd| !cmd.is_empty()).map(Into::into),
            req_id: text(&frame["headers"]["req_id"]).unwrap_or_default().into(),
            errcode: text(&frame["errcode"]).and_then(|code| code.parse().ok()),
            errmsg: text(&frame["errmsg"]).map(Into::into),
            body: frame.get_mut("body").map(Value::take).unwrap_or_default(),
        })
    }
}

/// Reads a string that is not empty, or a number as it is written.
pub(crate) fn text(value: &Value) -> Option<Cow<'_, str>> {
    Some(value.text()).filter(|text| !text.is_empty())
}

/// Returns the JSON of a request. A null `body` is left out.
pub(crate) fn request(cmd: &str, req_id: &str, body: &Value) -> String {
    let headers = json!({ "req_id": req_id });
    match body {
        Value::Null => format!(r#"{{"cmd":"{cmd}","headers":{headers}}}"#),
        body => format!(r#"{{"cmd":"{cmd}","headers":{headers},"body":{body}}}"#),
    }
}

/// Returns a random id, so that it also differs from those of earlier runs.
pub(crate) fn new_id(prefix: &str) -> String {
    format!("{prefix}_{:032x}", fastrand::u128(..))
}
