//! Calls to Feishu's API. The tenant token is cached, and renewed when needed.

use std::time::Duration;

use claw_adapter::Failure;
use claw_protocol::{Secret, adapter::json};
use claw_transport::{
    Renewable, TransportError,
    http::{Http, Method, RequestBuilder, Response, Url, read_body, under},
};
use serde_json::{Value, json};

use crate::{
    limits::{CALL_TIMEOUT, MAX_RESPONSE_BYTES, TRANSFER_TIMEOUT},
    text,
};

/// How long before its expiry a token is renewed.
const RENEW_MARGIN: Duration = Duration::from_secs(600);
const CREDENTIALS_ADVICE: &str = "check app_id and app_secret against \"Credentials & Basic Info\" in the developer console, and `domain` if the app is on Lark";

pub(crate) struct Api {
    pub http: Http,
    pub app_id: String,
    base: Url,
    secret: Secret,
    token: Renewable<Secret>,
}

impl Api {
    pub(crate) fn new(http: Http, base: Url, app_id: String, secret: Secret) -> Self {
        Self { http, app_id, base, secret, token: Renewable::default() }
    }

    /// Returns the URL of `route`, which is under `open-apis/` unless it starts with a slash. Each `{}` in it is
    /// replaced by the next of `ids`, which stays one segment.
    pub(crate) fn url(&self, route: &str, ids: &[&str], query: &[(&str, &str)]) -> Url {
        let mut url = if route.starts_with('/') {
            under(&self.base, route, ids)
        } else {
            under(&self.base, &format!("open-apis/{route}"), ids)
        };
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    /// Makes a `GET` request, and returns the `data` of the response.
    pub(crate) async fn get(
        &self,
        route: &str,
        ids: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Value, Failure> {
        self.call(Method::GET, &self.url(route, ids, query), |request| request).await
    }

    /// Sends `body` as JSON, and returns the `data` of the response.
    pub(crate) async fn send(
        &self,
        method: Method,
        url: &Url,
        body: &Value,
    ) -> Result<Value, Failure> {
        self.call(method, url, |request| with_json(request, body)).await
    }

    /// Makes a request, to which `configure` can add a body. Returns the `data` of the response, or the whole response
    /// if it has no `data`.
    pub(crate) async fn call(
        &self,
        method: Method,
        url: &Url,
        configure: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Value, Failure> {
        self.with_token(|token| {
            let request = self.http.request(method.clone(), url);
            let request = request.map(|request| configure(request.timeout(CALL_TIMEOUT)));
            async move {
                let response = dispatch(request?.bearer_auth(token.expose())).await?;
                read_response(response).await
            }
        })
        .await
    }

    pub(crate) async fn download(&self, url: &Url, limit: u64) -> Result<Vec<u8>, Failure> {
        self.with_token(|token| async move {
            let request = self.http.request(Method::GET, url)?.timeout(TRANSFER_TIMEOUT);
            let response = dispatch(request.bearer_auth(token.expose())).await?;
            let status = response.status();
            if status.is_success() {
                return Ok(read_body(response, limit).await?);
            }
            // Feishu's own error code says more than the status, so it comes first.
            read_response(response).await?;
            Err(TransportError::Status(status.as_u16()).into())
        })
        .await
    }

    /// Asks where to open the long connection.
    pub(crate) async fn endpoint(&self) -> Result<Value, Failure> {
        let body = json!({ "AppID": self.app_id, "AppSecret": self.secret.expose() });
        self.call_with_secret("/callback/ws/endpoint", &body).await
    }

    /// Posts a `body` that contains the app secret, and redacts the secret from the error that Feishu returns.
    async fn call_with_secret(&self, route: &str, body: &Value) -> Result<Value, Failure> {
        let request = self.http.request(Method::POST, &self.url(route, &[], &[]))?;
        let request = with_json(request.timeout(CALL_TIMEOUT).header("locale", "zh"), body);
        read_response(dispatch(request).await?).await.map_err(|error| match error {
            Failure::Refused { code, reason, .. } => {
                Failure::refused_with(code, reason.replace(self.secret.expose(), "***"))
            }
            other => other,
        })
    }

    /// Runs `call`, and once more with a new token if Feishu no longer takes the old one.
    async fn with_token<T, F>(&self, call: impl Fn(Secret) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let token = self.token(None).await?;
        match call(token.clone()).await {
            // These codes say that the token is not valid.
            Err(error) if matches!(code(&error), Some(99991663 | 99991664 | 99991671)) => {}
            result => return result,
        }
        call(self.token(Some(&token)).await?).await
    }

    async fn token(&self, refused: Option<&Secret>) -> Result<Secret, Failure> {
        self.token.get(refused, self.fetch_token()).await
    }

    async fn fetch_token(&self) -> Result<(Secret, Duration), Failure> {
        let body = json!({ "app_id": self.app_id, "app_secret": self.secret.expose() });
        let response = self.call_with_secret("auth/v3/tenant_access_token/internal", &body).await;
        // Without a token the call itself is never made, so it is safe to repeat.
        let no_token = |error| Failure::Unavailable(format!("no token could be fetched: {error}"));
        let response = response.map_err(|error| match error {
            Failure::Refused { .. } => {
                Failure::refused(format!("the app was refused: {error}; {CREDENTIALS_ADVICE}"))
            }
            Failure::Transport(error) => no_token(error),
            other => other,
        })?;
        let token = text(&response["tenant_access_token"])
            .map(Secret::from)
            .ok_or_else(|| no_token(missing("token")))?;
        let lifetime = Duration::from_secs(response["expire"].as_u64().unwrap_or(0).min(7200));
        Ok((token, lifetime.saturating_sub(RENEW_MARGIN)))
    }
}

/// Returns Feishu's own code for the refusal of a call.
pub(crate) fn code(failure: &Failure) -> Option<i64> {
    failure.code().parse().ok()
}

/// Returns whether the app lacks a scope.
pub(crate) fn lacks_permission(failure: &Failure) -> bool {
    matches!(code(failure), Some(99991672 | 99991679 | 230027))
}

/// Returns the error for a response that lacks `what`.
pub(crate) fn missing(what: &str) -> TransportError {
    TransportError::Broken(format!("Feishu's answer has no {what}"))
}

fn with_json(request: RequestBuilder, body: &Value) -> RequestBuilder {
    request.header("content-type", "application/json; charset=utf-8").body(body.to_string())
}

async fn dispatch(request: RequestBuilder) -> Result<Response, TransportError> {
    Ok(request.send().await?)
}

/// Reads Feishu's JSON envelope, and turns a rate limit, an HTTP error or a nonzero `code` into an error.
async fn read_response(response: Response) -> Result<Value, Failure> {
    let status = response.status().as_u16();
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    let wait = header("x-ogw-ratelimit-reset").and_then(|seconds| seconds.parse().ok());
    let log_id = header("x-tt-logid").map(|id| format!("; log id {id}")).unwrap_or_default();
    let body = read_body(response, MAX_RESPONSE_BYTES).await?;
    let mut envelope = json::parse(&body).unwrap_or_default();
    match (status, envelope["code"].as_i64()) {
        (429, _) | (_, Some(99991400 | 230020 | 11232)) => {
            Err(Failure::RateLimited(Duration::from_secs(wait.unwrap_or(1).clamp(1, 300))))
        }
        (200..300, Some(0)) => Ok(envelope.get_mut("data").map(Value::take).unwrap_or(envelope)),
        (200..300, None) => Err(missing("code").into()),
        (500.., _) | (_, None | Some(0)) => Err(TransportError::Status(status).into()),
        (_, Some(code)) => {
            let message = text(&envelope["msg"]).unwrap_or("no reason given");
            let reason = format!("Feishu answered {code} ({message:.400}{log_id}){}", advice(code));
            // 230049 says that an earlier try is still being sent.
            Err(if code == 230049 {
                Failure::Unconfirmed(reason)
            } else {
                Failure::refused_with(code, reason)
            })
        }
    }
}

/// Returns what the operator can do about `code`, as a suffix for the error's text.
fn advice(code: i64) -> &'static str {
    match code {
        99991672 | 99991679 | 230027 => {
            ": add the scope under \"Permissions & Scopes\" in the developer console, and publish a new version"
        }
        230002 => ": add the bot to the chat",
        230006 | 11205 => {
            ": turn on the Bot feature in the developer console, and publish a new version"
        }
        230013 => ": add the person to the app's availability range",
        131006 | 1770032 => ": share the wiki space or the document with the app",
        1000040350 => ": the app has too many long connections; stop its other processes",
        _ => "",
    }
}
