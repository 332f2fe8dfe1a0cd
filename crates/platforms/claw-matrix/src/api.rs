//! Calls to a homeserver. See <https://spec.matrix.org/latest/client-server-api/#api-standards>.

use std::time::Duration;

use claw_adapter::Failure;
use claw_protocol::{
    Secret,
    adapter::json::{self, Lenient as _},
};
use claw_transport::{
    TransportError,
    http::{Http, Method, RequestBuilder, Response, StatusCode, Url, read_body, under},
};
use serde_json::Value;

use crate::limits::{CALL_TIMEOUT, MAX_ANSWER_BYTES};

pub(crate) const NOT_FOUND: &str = "M_NOT_FOUND";
const DEFAULT_RATE_LIMIT_PAUSE: Duration = Duration::from_secs(5);
/// How often [`Api::patiently`] waits out a rate limit, and for how long at most.
const MAX_WAITS: usize = 4;
const MAX_WAIT: Duration = Duration::from_secs(15);

pub(crate) struct Api {
    pub http: Http,
    pub base: Url,
    pub token: Secret,
}

impl Api {
    /// Returns the URL of a `route` of the client API, with `ids` in its blanks.
    pub(crate) fn url(&self, route: &str, ids: &[&str]) -> Url {
        under(&self.base, &format!("_matrix/client/v3/{route}"), ids)
    }

    pub(crate) fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder, Failure> {
        Ok(self.http.request(method, url)?.bearer_auth(self.token.expose()).timeout(CALL_TIMEOUT))
    }

    pub(crate) async fn get(&self, url: &Url) -> Result<Value, Failure> {
        answer_to(self.request(Method::GET, url)?).await
    }

    pub(crate) async fn call(
        &self,
        method: Method,
        url: &Url,
        body: &Value,
    ) -> Result<Value, Failure> {
        answer_to(
            self.request(method, url)?
                .header("content-type", "application/json")
                .body(body.to_string()),
        )
        .await
    }

    /// Like [`call`](Self::call), for a call that nobody repeats. It waits out a short rate limit.
    pub(crate) async fn patiently(
        &self,
        method: Method,
        url: &Url,
        body: &Value,
    ) -> Result<Value, Failure> {
        for _ in 0..MAX_WAITS {
            match self.call(method.clone(), url, body).await {
                Err(Failure::RateLimited(wait)) if wait <= MAX_WAIT => {
                    tokio::time::sleep(wait).await
                }
                result => return result,
            }
        }
        self.call(method, url, body).await
    }
}

/// Sends `request`, and returns the JSON of its success.
pub(crate) async fn answer_to(request: RequestBuilder) -> Result<Value, Failure> {
    let response = request.send().await.map_err(TransportError::from)?;
    if !response.status().is_success() {
        return Err(failure_of(response).await);
    }
    let answer =
        json::parse(&read_body(response, MAX_ANSWER_BYTES).await?).filter(Value::is_object);
    answer.ok_or_else(|| Failure::Unconfirmed("the answer is not JSON; check homeserver".into()))
}

pub(crate) async fn failure_of(response: Response) -> Failure {
    let status = response.status();
    let header_seconds =
        response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
    // Without a body, the status still says what happened.
    let body = read_body(response, 64 << 10)
        .await
        .ok()
        .and_then(|body| json::parse(&body))
        .unwrap_or_default();
    let code = body["errcode"].text();
    if status == StatusCode::TOO_MANY_REQUESTS {
        let wait = body["retry_after_ms"]
            .as_u64()
            .map(Duration::from_millis)
            .or(header_seconds.map(Duration::from_secs));
        return Failure::RateLimited(wait.unwrap_or(DEFAULT_RATE_LIMIT_PAUSE));
    }
    match &*code {
        _ if status.is_server_error() => TransportError::Status(status.as_u16()).into(),
        "M_UNKNOWN_TOKEN" | "M_MISSING_TOKEN" => Failure::Unavailable(
            "the homeserver refuses access_token; log the bot in again, and copy its new token"
                .into(),
        ),
        "" => Failure::refused(format!(
            "the server answered HTTP {}, and not as a homeserver does; check homeserver",
            status.as_u16()
        )),
        code => Failure::refused_with(
            code,
            format!("the homeserver answered {code:.64}: {:.300}", body["error"].text()),
        ),
    }
}
