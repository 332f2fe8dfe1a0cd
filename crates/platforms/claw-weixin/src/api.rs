//! Calls to the iLink bot API.

use std::time::Duration;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_adapter::Failure;
use claw_protocol::{
    Secret,
    adapter::json::{self, Lenient as _},
};
use claw_transport::{
    TransportError,
    http::{Http, Method, Url, read_body, under},
};
use serde_json::{Value, json};

use crate::{
    cipher::random,
    limits::{CALL_TIMEOUT, MAX_ANSWER_BYTES},
};

/// The code for a token that has stopped working.
pub(crate) const STALE_TOKEN: &str = "-14";
/// The code for a window that is shut or used up, and for sends that come too fast.
pub(crate) const WINDOW_SHUT: &str = "-2";

pub(crate) struct Api {
    pub http: Http,
    pub base: Url,
    pub media_base: Url,
    pub version: String,
    pub version_number: u32,
    pub token: Option<Secret>,
}

impl Api {
    pub(crate) fn url(&self, route: &str) -> Url {
        under(&self.base, &format!("ilink/bot/{route}"), &[])
    }

    /// Posts `body` as the bot.
    pub(crate) async fn call(&self, route: &str, body: Value) -> Result<Value, Failure> {
        self.call_within(route, body, CALL_TIMEOUT).await
    }

    pub(crate) async fn call_within(
        &self,
        route: &str,
        mut body: Value,
        time_limit: Duration,
    ) -> Result<Value, Failure> {
        let agent = concat!("claw/", env!("CARGO_PKG_VERSION"));
        body["base_info"] = json!({ "channel_version": self.version, "bot_agent": agent });
        self.exchange(&self.url(route), Some(&body), time_limit).await
    }

    /// Makes a `POST` with a body, and else a `GET`.
    pub(crate) async fn exchange(
        &self,
        url: &Url,
        body: Option<&Value>,
        time_limit: Duration,
    ) -> Result<Value, Failure> {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let mut request = self.http.request(method, url)?.timeout(time_limit);
        request = request
            .header("iLink-App-Id", "bot")
            .header("iLink-App-ClientVersion", self.version_number);
        if let Some(body) = body {
            let nonce = BASE64_STANDARD.encode(u32::from_be_bytes(random()?).to_string());
            request = request
                .header("AuthorizationType", "ilink_bot_token")
                .header("X-WECHAT-UIN", nonce);
            request = request.header("content-type", "application/json").body(body.to_string());
        }
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose());
        }
        let response = request.send().await.and_then(|response| response.error_for_status());
        let bytes = read_body(response.map_err(TransportError::from)?, MAX_ANSWER_BYTES).await?;
        let answer = json::parse(&bytes).filter(Value::is_object);
        let answer = answer.ok_or_else(|| Failure::Unconfirmed("the answer is not JSON".into()))?;
        // A failure comes with HTTP 200, in either of two fields.
        match ["errcode", "ret"]
            .iter()
            .filter_map(|key| answer[key].integer())
            .find(|code| *code != 0)
        {
            None => Ok(answer),
            Some(-14) => Err(Failure::refused_with(
                STALE_TOKEN,
                "WeChat no longer takes the token; scan a new code, with `claw login weixin` or under Set-up in the console",
            )),
            Some(code) => Err(Failure::refused_with(
                code,
                format!("WeChat answered {code}: {:.300}", answer["errmsg"].text()),
            )),
        }
    }
}
