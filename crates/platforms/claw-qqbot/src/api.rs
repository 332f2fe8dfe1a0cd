//! Calls to QQ's HTTP API, and the access token that they need.

use std::time::Duration;

use claw_adapter::Failure;
use claw_protocol::{
    Chat, Secret, UserId,
    adapter::json::{self, Lenient as _},
};
use claw_transport::{
    Renewable, TransportError,
    http::{Http, Method, RequestBuilder, StatusCode, Url, read_body, under},
};
use serde_json::{Value, json};

use crate::limits::{CALL_TIMEOUT, MAX_FRAME_BYTES, TRANSFER_TIMEOUT};

/// QQ gives a new token only in the old one's last minute.
const RENEW_BEFORE_END: Duration = Duration::from_secs(45);
/// How long to wait after being too fast. QQ counts by the minute, and does not say when it starts anew.
const RATE_LIMIT_PAUSE: Duration = Duration::from_secs(15);
const STALE_TOKEN: [&str; 3] = ["401", "11242", "11244"];

pub(crate) struct Api {
    pub http: Http,
    pub base: Url,
    pub token_base: Url,
    pub app_id: UserId,
    pub app_secret: Secret,
    pub token: Renewable<Secret>,
}

impl Api {
    /// Returns the value of the `Authorization` header, which the socket takes too. It is never `refused`, if QQ has another.
    pub(crate) async fn authorization(&self, refused: Option<&Secret>) -> Result<Secret, Failure> {
        self.token.get(refused, self.fetch_token()).await
    }

    /// Returns the URL of `route` under the chat's own path.
    pub(crate) fn chat_url(&self, chat: &Chat, route: &str) -> Url {
        let kind = if chat.is_private() { "users" } else { "groups" };
        under(&self.base, &format!("v2/{kind}/{{}}/{route}"), &[chat.id.as_str()])
    }

    /// Makes a call. If the token is refused, it makes the call once more with a new one.
    pub(crate) async fn call(
        &self,
        method: Method,
        url: &Url,
        body: Option<&Value>,
    ) -> Result<Value, Failure> {
        let is_upload =
            body.is_some_and(|body| body["file_data"].is_string() || body["upload_id"].is_string());
        let attempt = async |token: &Secret| {
            let request =
                self.http.request(method.clone(), url)?.header("authorization", token.expose());
            exchange(request, body, if is_upload { TRANSFER_TIMEOUT } else { CALL_TIMEOUT }).await
        };
        let token = self.authorization(None).await?;
        match attempt(&token).await {
            Err(failure) if STALE_TOKEN.contains(&failure.code()) => {
                attempt(&self.authorization(Some(&token)).await?).await
            }
            result => result,
        }
    }

    pub(crate) async fn post(
        &self,
        chat: &Chat,
        route: &str,
        body: &Value,
    ) -> Result<Value, Failure> {
        self.call(Method::POST, &self.chat_url(chat, route), Some(body)).await
    }

    /// Every failure here is one after which the call that needs the token has not been made.
    async fn fetch_token(&self) -> Result<(Secret, Duration), Failure> {
        let url = under(&self.token_base, "app/getAppAccessToken", &[]);
        let body = json!({ "appId": self.app_id, "clientSecret": self.app_secret.expose() });
        let answer =
            exchange(self.http.request(Method::POST, &url)?, Some(&body), CALL_TIMEOUT).await;
        let answer = answer.map_err(|failure| match failure {
            Failure::Refused { .. } => Failure::Unavailable(format!(
                "QQ refused the bot ({failure}); check app_id and app_secret, and the bot's list of allowed IP addresses"
            )),
            Failure::RateLimited(_) => failure,
            _ => Failure::Unavailable(format!("no token could be fetched: {failure}")),
        })?;
        let token = answer["access_token"].text();
        if token.is_empty() {
            return Err(Failure::Unavailable(
                "QQ's answer has no access token; check api_base and token_base".into(),
            ));
        }
        let seconds = answer["expires_in"].integer().unwrap_or(0).clamp(0, 86_400).unsigned_abs();
        Ok((
            format!("QQBot {token}").into(),
            Duration::from_secs(seconds).saturating_sub(RENEW_BEFORE_END),
        ))
    }
}

async fn exchange(
    mut request: RequestBuilder,
    body: Option<&Value>,
    time_limit: Duration,
) -> Result<Value, Failure> {
    if let Some(body) = body {
        request = request.header("content-type", "application/json").body(body.to_string());
    }
    let response = request.timeout(time_limit).send().await.map_err(TransportError::from)?;
    let status = response.status();
    let bytes = read_body(response, MAX_FRAME_BYTES as u64).await?;
    let answer = json::parse(&bytes).filter(Value::is_object).unwrap_or_default();
    // A refusal can come with HTTP 200.
    let code =
        ["code", "err_code"].iter().filter_map(|key| answer[key].integer()).find(|code| *code != 0);
    let refusal = |code: i64| {
        let message = answer["message"].text();
        Failure::refused_with(code, format!("QQ answered {code}: {message:.300}"))
    };
    match code {
        Some(22009 | 40_034_100) => Err(Failure::RateLimited(RATE_LIMIT_PAUSE)),
        _ if status == StatusCode::TOO_MANY_REQUESTS => Err(Failure::RateLimited(RATE_LIMIT_PAUSE)),
        _ if status == StatusCode::UNAUTHORIZED => Err(refusal(401)),
        // QQ also sends its own refusals with HTTP 500. Only one without a code may hide a success.
        Some(code) => Err(refusal(code)),
        None if !status.is_success() => Err(TransportError::Status(status.as_u16()).into()),
        None if answer.is_null() && !bytes.trim_ascii().is_empty() && bytes != b"null" => {
            Err(Failure::Unconfirmed("the answer is not JSON".into()))
        }
        None => Ok(answer),
    }
}
