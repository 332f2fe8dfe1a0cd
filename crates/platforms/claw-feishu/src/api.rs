//! Calls to the open platform, with a tenant token that is kept fresh.

use std::time::Duration;

use claw_protocol::{
    Secret,
    adapter::{CallError, SendError, json},
};
use claw_transport::{
    Renewable, TransportError,
    http::{Http, Method, RequestBuilder, Response, Url, read_body, under},
};
use serde_json::{Value, json};

use crate::{
    limits::{ANSWER_BYTES, CALL_TIMEOUT, TRANSFER_TIMEOUT},
    text,
};

const RENEW_EARLY: Duration = Duration::from_secs(600);
const CREDENTIALS: &str = "check app_id and app_secret against \"Credentials & Basic Info\" in the developer console, and `domain` if the app is on Lark";

pub(crate) struct Api {
    pub http: Http,
    pub app_id: String,
    base: Url,
    secret: Secret,
    token: Renewable<Secret>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Transport(#[from] TransportError),
    /// The call itself was never made.
    #[error("no token could be fetched: {0}")]
    NoToken(TransportError),
    #[error("Feishu refused the app ({0}): {CREDENTIALS}")]
    Credentials(String),
    #[error("Feishu's rate limit was reached; try again in {0:?}")]
    Limited(Duration),
    #[error("Feishu answered {code} ({message}){}", advice(*.code))]
    Code { code: i64, message: String },
}

impl Api {
    pub(crate) fn new(http: Http, base: Url, app_id: String, secret: Secret) -> Self {
        Self { http, app_id, base, secret, token: Renewable::default() }
    }

    /// Returns the URL of `route`, with each `{}` in it replaced by the next of `ids`, which stays one segment.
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

    /// Returns the `data` of a `GET`.
    pub(crate) async fn get(
        &self,
        route: &str,
        ids: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Value, Failure> {
        self.call(Method::GET, &self.url(route, ids, query), |request| request).await
    }

    pub(crate) async fn send(
        &self,
        method: Method,
        url: &Url,
        body: &Value,
    ) -> Result<Value, Failure> {
        self.call(method, url, |request| with_json(request, body)).await
    }

    /// Returns the answer's `data`, or all of it where it has none.
    pub(crate) async fn call(
        &self,
        method: Method,
        url: &Url,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Value, Failure> {
        self.with_token(|token| {
            let request =
                self.http.request(method.clone(), url).map(|it| fill(it.timeout(CALL_TIMEOUT)));
            async move { read(dispatch(request?.bearer_auth(token.expose())).await?).await }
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
            read(response).await.and(Err(TransportError::Status(status.as_u16()).into()))
        })
        .await
    }

    /// Asks where to open the long connection.
    pub(crate) async fn endpoint(&self) -> Result<Value, Failure> {
        let body = json!({ "AppID": self.app_id, "AppSecret": self.secret.expose() });
        self.with_secret("/callback/ws/endpoint", &body).await
    }

    async fn with_secret(&self, route: &str, body: &Value) -> Result<Value, Failure> {
        let request = self.http.request(Method::POST, &self.url(route, &[], &[]))?;
        let request = with_json(request.timeout(CALL_TIMEOUT).header("locale", "zh"), body);
        read(dispatch(request).await?).await.map_err(|failure| match failure {
            Failure::Code { code, message } => {
                Failure::Code { code, message: message.replace(self.secret.expose(), "***") }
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
            Err(Failure::Code { code: 99991663 | 99991664 | 99991671, .. }) => {}
            result => return result,
        }
        call(self.token(Some(&token)).await?).await
    }

    async fn token(&self, refused: Option<&Secret>) -> Result<Secret, Failure> {
        self.token.get(refused, self.fetch_token()).await
    }

    async fn fetch_token(&self) -> Result<(Secret, Duration), Failure> {
        let body = json!({ "app_id": self.app_id, "app_secret": self.secret.expose() });
        let answer = self.with_secret("auth/v3/tenant_access_token/internal", &body).await;
        let answer = answer.map_err(|failure| match failure {
            Failure::Code { code, message } => Failure::Credentials(format!("{code}, {message}")),
            Failure::Transport(error) => Failure::NoToken(error),
            other => other,
        })?;
        let token = text(&answer["tenant_access_token"])
            .map(Secret::from)
            .ok_or_else(|| Failure::NoToken(lacks("token")))?;
        let life = Duration::from_secs(answer["expire"].as_u64().unwrap_or(0).min(7200));
        Ok((token, life.saturating_sub(RENEW_EARLY)))
    }
}

impl Failure {
    pub(crate) fn code(&self) -> Option<i64> {
        match self {
            Self::Code { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub(crate) fn lacks_permission(&self) -> bool {
        matches!(self.code(), Some(99991672 | 99991679 | 230027))
    }
}

impl From<Failure> for SendError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::NoToken(_) | Failure::Transport(TransportError::Connect(_)) => {
                Self::NotConnected
            }
            Failure::Limited(retry_after) => Self::RateLimited { retry_after },
            Failure::Transport(TransportError::Invalid(_) | TransportError::Status(300..500)) => {
                Self::Refused(failure.to_string())
            }
            // 230049 says that an earlier try is still being sent.
            Failure::Transport(_) | Failure::Code { code: 230049, .. } => {
                Self::Unconfirmed(failure.to_string())
            }
            Failure::Credentials(_) | Failure::Code { .. } => Self::Refused(failure.to_string()),
        }
    }
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Transport(TransportError::Connect(_)) => Self::NotConnected,
            Failure::Transport(TransportError::TooLarge { limit }) => Self::TooLarge { limit },
            other => Self::Failed(other.to_string()),
        }
    }
}

/// The error for an answer that is missing `what`.
pub(crate) fn lacks(what: &str) -> TransportError {
    TransportError::Broken(format!("Feishu's answer has no {what}"))
}

fn with_json(request: RequestBuilder, body: &Value) -> RequestBuilder {
    request.header("content-type", "application/json; charset=utf-8").body(body.to_string())
}

async fn dispatch(request: RequestBuilder) -> Result<Response, TransportError> {
    Ok(request.send().await?)
}

async fn read(response: Response) -> Result<Value, Failure> {
    let status = response.status().as_u16();
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    let wait = header("x-ogw-ratelimit-reset").and_then(|seconds| seconds.parse().ok());
    let log = header("x-tt-logid").map(|id| format!("; log id {id}")).unwrap_or_default();
    let body = read_body(response, ANSWER_BYTES).await?;
    let mut answer = json::parse(&body).unwrap_or_default();
    match (status, answer["code"].as_i64()) {
        (429, _) | (_, Some(99991400 | 230020 | 11232)) => {
            Err(Failure::Limited(Duration::from_secs(wait.unwrap_or(1).clamp(1, 300))))
        }
        (200..300, Some(0)) => Ok(answer.get_mut("data").map(Value::take).unwrap_or(answer)),
        (200..300, None) => Err(lacks("code").into()),
        (500.., _) | (_, None | Some(0)) => Err(TransportError::Status(status).into()),
        (_, Some(code)) => {
            let message = text(&answer["msg"]).unwrap_or("no reason given").chars().take(400);
            Err(Failure::Code { code, message: message.chain(log.chars()).collect() })
        }
    }
}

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
