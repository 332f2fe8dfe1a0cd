//! Logging in by a QR code.

use async_trait::async_trait;
use claw_adapter::Failure;
use claw_protocol::adapter::{CallError, Credentials, Login, LoginStep, json::Lenient as _};
use claw_transport::{
    TransportError,
    http::{Url, parse_url},
};
use serde_json::{Value, json};

use crate::{
    api::Api,
    limits::{CALL_TIMEOUT, MAX_CODES, POLL_TIMEOUT},
};

const AWAITING_SCAN: &str = "Scan the code with WeChat.";
const AWAITING_CONFIRMATION: &str = "Confirm on your phone.";

pub(crate) struct QrLogin {
    api: Api,
    /// The key by which the code that is shown is polled.
    code: Option<String>,
    codes_shown: u32,
    /// What is awaited, for a poll that brings no news.
    awaited: &'static str,
}

#[async_trait]
impl Login for QrLogin {
    async fn next(&mut self, typed: Option<&str>) -> Result<LoginStep, CallError> {
        self.advance(typed).await.map_err(|failure| CallError::Failed(failure.to_string()))
    }
}

impl QrLogin {
    pub(crate) fn new(api: Api) -> Self {
        Self { api, code: None, codes_shown: 0, awaited: AWAITING_SCAN }
    }

    async fn advance(&mut self, typed: Option<&str>) -> Result<LoginStep, Failure> {
        let Some(code) = &self.code else { return self.new_code().await };
        let mut url = self.api.url("get_qrcode_status");
        url.query_pairs_mut()
            .append_pair("qrcode", code)
            .extend_pairs(typed.map(|digits| ("verify_code", digits.trim())));
        let answer = match self.api.exchange(&url, None, POLL_TIMEOUT).await {
            Err(Failure::Transport(TransportError::Timeout)) => {
                return Ok(LoginStep::Wait(self.awaited));
            }
            answer => answer?,
        };
        match &*answer["status"].text() {
            "wait" => {}
            "scaned" => self.awaited = AWAITING_CONFIRMATION,
            "scaned_but_redirect" => {
                let host = answer["redirect_host"].text();
                self.api.base = self.trusted(&format!("{}://{host}", self.api.base.scheme()))?;
                self.awaited = AWAITING_CONFIRMATION;
            }
            "need_verifycode" if typed.is_some() => {
                return Ok(LoginStep::Ask("Those digits were wrong. Type the ones on your phone"));
            }
            "need_verifycode" => {
                return Ok(LoginStep::Ask("Type the digits that your phone shows"));
            }
            "expired" | "verify_code_blocked" => return self.new_code().await,
            "confirmed" => return self.credentials(&answer).map(LoginStep::Done),
            "binded_redirect" => {
                return Err(Failure::refused(
                    "this WeChat account has its bot already; unbind that on the phone, and scan again",
                ));
            }
            other => {
                return Err(Failure::refused(format!(
                    "the login has a state that claw does not know: {other:.64}"
                )));
            }
        }
        Ok(LoginStep::Wait(self.awaited))
    }

    async fn new_code(&mut self) -> Result<LoginStep, Failure> {
        if self.codes_shown >= MAX_CODES {
            return Err(Failure::refused(format!(
                "none of {MAX_CODES} QR codes was confirmed in time"
            )));
        }
        let mut url = self.api.url("get_bot_qrcode");
        url.set_query(Some("bot_type=3"));
        let answer =
            self.api.exchange(&url, Some(&json!({ "local_token_list": [] })), CALL_TIMEOUT).await?;
        self.code = Some(required(&answer, "qrcode")?.to_owned());
        self.codes_shown += 1;
        self.awaited = AWAITING_SCAN;
        // Despite its name, this is a link that is to be drawn.
        Ok(LoginStep::Scan(required(&answer, "qrcode_img_content")?.to_owned()))
    }

    fn credentials(&self, answer: &Value) -> Result<Credentials, Failure> {
        let base = required(answer, "baseurl")
            .map_or(Ok(self.api.base.clone()), |url| self.trusted(url))?;
        let mut credentials = Credentials::default()
            .with_answer("token", required(answer, "bot_token")?)
            .with_answer("api_base", base.as_str().trim_end_matches('/'));
        credentials.owner = required(answer, "ilink_user_id").ok().map(Into::into);
        Ok(credentials)
    }

    /// Reads a URL to which the token is to be sent. It must be WeChat's, or the one that is configured.
    fn trusted(&self, text: &str) -> Result<Url, Failure> {
        let url = parse_url(text)?;
        let host = url.host_str().unwrap_or_default();
        let is_wechats = url.scheme() == "https"
            && [".weixin.qq.com", ".wechat.com"].iter().any(|domain| host.ends_with(domain));
        match is_wechats || url.origin() == self.api.base.origin() {
            true => Ok(url),
            false => {
                Err(Failure::refused(format!("the login leads to {host}, which is not WeChat's")))
            }
        }
    }
}

fn required<'a>(answer: &'a Value, key: &str) -> Result<&'a str, Failure> {
    let value = answer[key].as_str().filter(|value| !value.is_empty());
    value.ok_or_else(|| Failure::refused(format!("WeChat's answer has no {key}")))
}
