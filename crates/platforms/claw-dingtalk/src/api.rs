//! HTTP calls: the access token, and what each kind of answer means.

use std::{fmt, time::Duration};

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

/// How long before its end a token is renewed.
const TOKEN_MARGIN: Duration = Duration::from_secs(300);
/// Calls count against a quota, so a failing server is not asked again at once.
const SETBACK_WAIT: Duration = Duration::from_secs(15);
const TOKEN_LIFE: u64 = 7200;
/// The most characters of DingTalk's own words in an error.
const REASON_CHARS: usize = 400;

pub(crate) struct Api {
    pub app: App,
    token: Renewable<Secret>,
}

/// Why a call failed. Its text holds no secret.
#[derive(Debug, PartialEq)]
pub(crate) enum Failure {
    /// No connection was made.
    Unreachable(String),
    /// A step before the posting failed, and a later try may work.
    Setback(String),
    Throttled(Duration),
    /// The token, the session webhook or the app's secret is not accepted.
    Unauthorized(String),
    Refused(String),
    /// The call may have taken effect.
    Unknown(String),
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

    /// Makes a request that needs the token, and once more with a new one if the token is refused.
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
        match self.exchange(self.json(&under(&self.app.api_base, path, &[]), body)?, []).await {
            Err(Failure::Unauthorized(why) | Failure::Refused(why)) => {
                Err(Failure::Unauthorized(format!(
                    "DingTalk refused the app ({why}); check client_id and client_secret against its credentials in \
                 the developer console, and that its robot is in Stream mode"
                )))
            }
            result => result,
        }
    }

    pub(crate) fn post(&self, url: &Url) -> Result<RequestBuilder, Failure> {
        // Without this header some calls answer in XML.
        Ok(self.app.http.request(Method::POST, url)?.header("accept", "application/json"))
    }

    pub(crate) fn json(&self, url: &Url, body: &Value) -> Result<RequestBuilder, Failure> {
        Ok(self
            .post(url)?
            .header("content-type", "application/json")
            .timeout(CALL_TIMEOUT)
            .body(body.to_string()))
    }

    /// Sends `request`. An error that echoes the app's secret, or one of `secrets`, is masked.
    pub(crate) async fn exchange(
        &self,
        request: RequestBuilder,
        secrets: impl IntoIterator<Item = Secret>,
    ) -> Result<Value, Failure> {
        let response = request.send().await.map_err(TransportError::from)?;
        let status = response.status();
        let wait = response
            .headers()
            .get("retry-after")
            .and_then(|wait| wait.to_str().ok()?.parse::<u64>().ok());
        let body = serde_json::from_slice(&read_body(response, FRAME_BYTES as u64).await?)
            .unwrap_or_default();
        let mask = |text: &str| {
            let masker = Masker::new(secrets.into_iter().chain([self.app.secret.clone()]));
            masker.mask(text).chars().take(REASON_CHARS).collect()
        };
        judge(status, body, wait, mask)
    }

    async fn token(&self, refused: Option<&Secret>) -> Result<Secret, Failure> {
        self.token.get(refused, self.fetch_token()).await
    }

    async fn fetch_token(&self) -> Result<(Secret, Duration), Failure> {
        let body = json!({ "appKey": self.app.client_id, "appSecret": self.app.secret.expose() });
        let answer = self
            .sign_in("/v1.0/oauth2/accessToken", &body)
            .await
            .map_err(Failure::before_posting)?;
        let token =
            Secret::from(required(&answer, "accessToken").map_err(Failure::before_posting)?);
        let life =
            Duration::from_secs(answer["expireIn"].as_u64().unwrap_or(TOKEN_LIFE).min(TOKEN_LIFE));
        Ok((token, life.saturating_sub(TOKEN_MARGIN)))
    }
}

pub(crate) fn required<'a>(answer: &'a Value, key: &str) -> Result<&'a str, Failure> {
    answer[key].as_str().ok_or_else(|| Failure::Unknown(format!("DingTalk's answer has no {key}")))
}

/// The API fails with a status and a string `code`; webhooks and uploads with HTTP 200 and a numeric `errcode`.
fn judge(
    status: StatusCode,
    body: Value,
    wait: Option<u64>,
    mask: impl FnOnce(&str) -> String,
) -> Result<Value, Failure> {
    let (code, errcode) =
        (body["code"].as_str().unwrap_or_default(), body["errcode"].as_i64().unwrap_or(0));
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
    let throttled =
        |default| Failure::Throttled(Duration::from_secs(wait.unwrap_or(default).clamp(1, 3600)));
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
    /// For a step that posts nothing, whatever its outcome, and so is safe to repeat.
    pub(crate) fn before_posting(self) -> Self {
        match self {
            Self::Unknown(why) => Self::Setback(why),
            other => other,
        }
    }

    pub(crate) fn for_send(self, account: &AccountId) -> SendError {
        match self {
            Self::Unreachable(why) => {
                tracing::warn!(%account, why, "DingTalk could not be reached for a send");
                SendError::NotConnected
            }
            Self::Setback(why) => {
                tracing::warn!(%account, why, "a token or an upload failed, and will be tried again");
                SendError::RateLimited { retry_after: SETBACK_WAIT }
            }
            Self::Throttled(retry_after) => SendError::RateLimited { retry_after },
            Self::Unauthorized(why) | Self::Refused(why) => SendError::Refused(why),
            Self::Unknown(why) => SendError::Unconfirmed(why),
        }
    }
}

impl From<TransportError> for Failure {
    fn from(error: TransportError) -> Self {
        match error {
            TransportError::Connect(_) => Self::Unreachable(error.to_string()),
            TransportError::Invalid(why) => Self::Refused(why),
            _ => Self::Unknown(error.to_string()),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Throttled(_) => f.write_str("DingTalk is limiting the app's calls"),
            Self::Unreachable(why)
            | Self::Setback(why)
            | Self::Unauthorized(why)
            | Self::Refused(why)
            | Self::Unknown(why) => f.write_str(why),
        }
    }
}
