//! HTTP calls: the access token, and what each kind of answer means.

use std::{error::Error, fmt, time::Duration};

use claw_protocol::{AccountId, Masker, Secret, adapter::SendError};
use claw_transport::{
    Renewable, TransportError,
    http::{Method, RequestBuilder, StatusCode, Url, read_body, under},
};
use serde_json::{Value, json};

use crate::{
    limits::{CALL_TIMEOUT, FRAME_BYTES},
    settings::App,
};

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

/// Why a call failed. Its text holds no secret.
#[derive(Debug)]
pub(crate) enum Failure {
    /// No connection was made.
    Unreachable(TransportError),
    /// A step that posts nothing has failed, such as an upload. It is safe to try again.
    Retryable(Box<Failure>),
    /// DingTalk asks the app to wait this long.
    Throttled(Duration),
    /// The token, the session webhook or the app's secret is not accepted.
    Unauthorized(String),
    /// The call had no effect.
    Refused(String),
    /// DingTalk's answer does not show whether the call took effect.
    Unknown(String),
    /// The answer did not arrive whole, so the call may have taken effect.
    Interrupted(TransportError),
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
            Err(Failure::Unauthorized(_)) => {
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
            Err(Failure::Unauthorized(why) | Failure::Refused(why)) => {
                Err(Failure::Unauthorized(format!(
                    "DingTalk refused the app ({why}); check client_id and client_secret against its credentials in \
                 the developer console, and that its robot is in Stream mode"
                )))
            }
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
        let answer = self
            .sign_in("/v1.0/oauth2/accessToken", &body)
            .await
            .map_err(Failure::into_retryable)?;
        let token =
            Secret::from(required(&answer, "accessToken").map_err(Failure::into_retryable)?);
        let lifetime = Duration::from_secs(
            answer["expireIn"].as_u64().unwrap_or(TOKEN_LIFETIME_SECS).min(TOKEN_LIFETIME_SECS),
        );
        Ok((token, lifetime.saturating_sub(TOKEN_MARGIN)))
    }
}

/// Returns the string field `key` of a successful answer, or an error if it is missing.
pub(crate) fn required<'a>(answer: &'a Value, key: &str) -> Result<&'a str, Failure> {
    answer[key].as_str().ok_or_else(|| Failure::Unknown(format!("DingTalk's answer has no {key}")))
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
            Err(Failure::Unknown("the answer is not JSON".into()))
        };
    }
    let words = body["message"].as_str().or(body["errmsg"].as_str()).unwrap_or_default();
    let why = mask(&match errcode {
        0 => format!("HTTP {} {code} {words}", status.as_u16()),
        _ => format!("error {errcode} {words}"),
    });
    let why = why.trim_end().to_owned();
    let throttled = |default| {
        Failure::Throttled(Duration::from_secs(retry_after.unwrap_or(default).clamp(1, 3600)))
    };
    Err(match (status.as_u16(), code, errcode) {
        (_, _, 130_101) => throttled(60),
        (429, ..)
        | (_, "send.too.fast" | "send.byToken.tooFast" | "too.many.group" | "too.many.people", _) => {
            throttled(5)
        }
        _ if code.contains("QpsLimit") => throttled(2),
        (401, ..) | (_, "InvalidAuthentication", _) | (_, _, 300_001 | 40_014 | 42_001) => {
            Failure::Unauthorized(why)
        }
        (500.., ..) | (_, "unknown.send.result" | "system.error", _) | (_, _, -1) => {
            Failure::Unknown(why)
        }
        (403, ..) => Failure::Refused(format!(
            "{why}; in the developer console, give the app the permission to send robot messages (qyapi_robot_sendmsg)"
        )),
        (_, "invalidParameter.robotCode.notExsit" | "robot.oto.notExist", _) => {
            Failure::Refused(format!("{why}; publish the app's robot, and check robot_code"))
        }
        _ => Failure::Refused(why),
    })
}

impl Failure {
    /// Marks an uncertain outcome as safe to retry. Use it for a step that posts nothing, whatever its outcome.
    pub(crate) fn into_retryable(self) -> Self {
        match self {
            Self::Unknown(_) | Self::Interrupted(_) => Self::Retryable(Box::new(self)),
            other => other,
        }
    }

    /// Converts the failure for the gateway, and logs the reason where [`SendError`] has no place for it.
    pub(crate) fn into_send_error(self, account: &AccountId) -> SendError {
        match self {
            Self::Unreachable(error) => {
                let why = error.to_string();
                tracing::warn!(%account, why, "DingTalk could not be reached for a send");
                SendError::NotConnected
            }
            Self::Retryable(cause) => {
                let why = cause.to_string();
                tracing::warn!(%account, why, "a token or an upload failed, and will be tried again");
                SendError::RateLimited { retry_after: RETRY_WAIT }
            }
            Self::Throttled(retry_after) => SendError::RateLimited { retry_after },
            Self::Unauthorized(why) | Self::Refused(why) => SendError::Refused(why),
            Self::Unknown(why) => SendError::Unconfirmed(why),
            Self::Interrupted(error) => SendError::Unconfirmed(error.to_string()),
        }
    }
}

impl From<TransportError> for Failure {
    fn from(error: TransportError) -> Self {
        match error {
            TransportError::Connect(_) => Self::Unreachable(error),
            TransportError::Invalid(why) => Self::Refused(why),
            _ => Self::Interrupted(error),
        }
    }
}

impl Error for Failure {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Unreachable(error) | Self::Interrupted(error) => Some(error),
            Self::Retryable(cause) => Some(cause.as_ref()),
            _ => None,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Throttled(_) => f.write_str("DingTalk is limiting the app's calls"),
            Self::Unreachable(error) | Self::Interrupted(error) => write!(f, "{error}"),
            Self::Retryable(cause) => write!(f, "{cause}"),
            Self::Unauthorized(why) | Self::Refused(why) | Self::Unknown(why) => f.write_str(why),
        }
    }
}
