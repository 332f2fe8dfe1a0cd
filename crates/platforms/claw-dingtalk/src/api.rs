//! HTTP calls: the access token, and what each kind of answer means.

use std::time::Duration;

use claw_adapter::Failure;
use claw_protocol::{Masker, Secret};
use claw_transport::{
    Renewable, TransportError,
    http::{Method, RequestBuilder, StatusCode, Url, read_body, under},
};
use serde_json::{Value, json};

use crate::{
    limits::{CALL_TIMEOUT, FRAME_BYTES},
    settings::App,
};

/// The code of a refusal because the token, the session webhook or the app's secret is not accepted.
pub(crate) const UNAUTHORIZED: &str = "unauthorized";
/// How long before it expires a token is renewed.
const TOKEN_MARGIN: Duration = Duration::from_secs(300);
/// How long a send waits after a step before it has failed. Calls count against a quota, so a failing server is not
/// asked again at once.
const RETRY_WAIT: Duration = Duration::from_secs(15);
/// The longest that a token is taken to last, and the default if DingTalk does not say.
const TOKEN_LIFETIME_SECS: u64 = 7200;
/// The most characters of DingTalk's own words in an error.
const REASON_CHARS: usize = 400;

/// A client for DingTalk's HTTP APIs that keeps its access token fresh.
pub(crate) struct Api {
    pub app: App,
    token: Renewable<Secret>,
}

impl Api {
    pub(crate) fn new(app: App) -> Self {
        Self { app, token: Renewable::default() }
    }

    /// Calls `/v1.0/robot/{name}`, with the robot's code added to the object `body`.
    pub(crate) async fn robot(&self, name: &str, mut body: Value) -> Result<Value, Failure> {
        body["robotCode"] = self.app.robot_code.as_str().into();
        let url = under(&self.app.api_base, &format!("/v1.0/robot/{name}"), &[]);
        self.with_token(|token| {
            Ok(self.json(&url, &body)?.header("x-acs-dingtalk-access-token", token))
        })
        .await
    }

    /// Makes a request that needs the access token. If the token is refused, it tries once more with a new one.
    pub(crate) async fn with_token(
        &self,
        request: impl Fn(&str) -> Result<RequestBuilder, Failure>,
    ) -> Result<Value, Failure> {
        let token = self.token(None).await?;
        match self.exchange(request(token.expose())?, [token.clone()]).await {
            Err(failure) if failure.code() == UNAUTHORIZED => {
                let token = self.token(Some(&token)).await?;
                self.exchange(request(token.expose())?, [token]).await
            }
            result => result,
        }
    }

    /// Makes a call that carries the app's secret, and says what to change if it is refused.
    pub(crate) async fn sign_in(&self, path: &str, body: &Value) -> Result<Value, Failure> {
        let url = under(&self.app.api_base, path, &[]);
        match self.exchange(self.json(&url, body)?, []).await {
            Err(Failure::Refused { reason: why, .. }) => Err(Failure::refused_with(
                UNAUTHORIZED,
                format!(
                    "DingTalk refused the app ({why}); check client_id and client_secret against its credentials in \
                 the developer console, and that its robot is in Stream mode"
                ),
            )),
            result => result,
        }
    }

    /// Starts a POST request that has neither a body nor a timeout yet.
    pub(crate) fn post(&self, url: &Url) -> Result<RequestBuilder, Failure> {
        // Without this header some calls answer in XML.
        Ok(self.app.http.request(Method::POST, url)?.header("accept", "application/json"))
    }

    /// Builds a POST request with a JSON body.
    pub(crate) fn json(&self, url: &Url, body: &Value) -> Result<RequestBuilder, Failure> {
        Ok(self
            .post(url)?
            .header("content-type", "application/json")
            .timeout(CALL_TIMEOUT)
            .body(body.to_string()))
    }

    /// Sends `request` and returns the JSON answer. If an error repeats the app's secret or one of `secrets`, that is
    /// masked.
    pub(crate) async fn exchange(
        &self,
        request: RequestBuilder,
        secrets: impl IntoIterator<Item = Secret>,
    ) -> Result<Value, Failure> {
        let response = request.send().await.map_err(TransportError::from)?;
        let status = response.status();
        let retry_after = response
            .headers()
            .get("retry-after")
            .and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        let body = serde_json::from_slice(&read_body(response, FRAME_BYTES as u64).await?)
            .unwrap_or_default();
        let mask = |text: &str| {
            let masker = Masker::new(secrets.into_iter().chain([self.app.secret.clone()]));
            masker.mask(text).chars().take(REASON_CHARS).collect()
        };
        classify(status, body, retry_after, mask)
    }

    /// Returns the access token. It fetches a new one if the cached one is about to expire or is the one that was
    /// `refused`.
    async fn token(&self, refused: Option<&Secret>) -> Result<Secret, Failure> {
        self.token.get(refused, self.fetch_token()).await
    }

    /// Fetches an access token, and returns it with how long it may be used.
    async fn fetch_token(&self) -> Result<(Secret, Duration), Failure> {
        let body = json!({ "appKey": self.app.client_id, "appSecret": self.app.secret.expose() });
        let answer = self.sign_in("/v1.0/oauth2/accessToken", &body).await.map_err(retryable)?;
        let token = Secret::from(required(&answer, "accessToken").map_err(retryable)?);
        let lifetime = Duration::from_secs(
            answer["expireIn"].as_u64().unwrap_or(TOKEN_LIFETIME_SECS).min(TOKEN_LIFETIME_SECS),
        );
        Ok((token, lifetime.saturating_sub(TOKEN_MARGIN)))
    }
}

/// Returns the string field `key` of a successful answer, or an error if it is missing.
pub(crate) fn required<'a>(answer: &'a Value, key: &str) -> Result<&'a str, Failure> {
    answer[key]
        .as_str()
        .ok_or_else(|| Failure::Unconfirmed(format!("DingTalk's answer has no {key}")))
}

/// Turns an answer into its body or a [`Failure`].
///
/// The API reports an error with an HTTP status and a string `code`. Webhooks and uploads report one with HTTP 200 and
/// a numeric `errcode`.
fn classify(
    status: StatusCode,
    body: Value,
    retry_after: Option<u64>,
    mask: impl FnOnce(&str) -> String,
) -> Result<Value, Failure> {
    let code = body["code"].as_str().unwrap_or_default();
    let errcode = body["errcode"].as_i64().unwrap_or(0);
    if status.is_success() && errcode == 0 {
        return if body.is_object() {
            Ok(body)
        } else {
            Err(Failure::Unconfirmed("the answer is not JSON".into()))
        };
    }
    let words = body["message"].as_str().or(body["errmsg"].as_str()).unwrap_or_default();
    let why = mask(&match errcode {
        0 => format!("HTTP {} {code} {words}", status.as_u16()),
        _ => format!("error {errcode} {words}"),
    });
    let why = why.trim_end().to_owned();
    let throttled = |default| {
        Failure::RateLimited(Duration::from_secs(retry_after.unwrap_or(default).clamp(1, 3600)))
    };
    Err(match (status.as_u16(), code, errcode) {
        (_, _, 130_101) => throttled(60),
        (429, ..)
        | (_, "send.too.fast" | "send.byToken.tooFast" | "too.many.group" | "too.many.people", _) => {
            throttled(5)
        }
        _ if code.contains("QpsLimit") => throttled(2),
        (401, ..) | (_, "InvalidAuthentication", _) | (_, _, 300_001 | 40_014 | 42_001) => {
            Failure::refused_with(UNAUTHORIZED, why)
        }
        (500.., ..) | (_, "unknown.send.result" | "system.error", _) | (_, _, -1) => {
            Failure::Unconfirmed(why)
        }
        (403, ..) => Failure::refused(format!(
            "{why}; in the developer console, give the app the permission to send robot messages (qyapi_robot_sendmsg)"
        )),
        (_, "invalidParameter.robotCode.notExsit" | "robot.oto.notExist", _) => {
            Failure::refused(format!("{why}; publish the app's robot, and check robot_code"))
        }
        _ => Failure::refused(why),
    })
}

/// Marks an uncertain outcome as safe to retry. Use it for a step that posts nothing, whatever its outcome.
pub(crate) fn retryable(failure: Failure) -> Failure {
    if !failure.is_unconfirmed() {
        return failure;
    }
    tracing::warn!("a token or an upload failed, and will be tried again: {failure}");
    Failure::RateLimited(RETRY_WAIT)
}
