//! Calls to the HTTP API, and what their failures mean.

use std::{sync::Mutex, time::Duration};

use claw_adapter::Failure;
use claw_protocol::Secret;
use claw_transport::{
    Form, TransportError,
    http::{Http, Method, read_body},
    reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, USER_AGENT},
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    buckets::{Buckets, Route},
    limits::{CALL_TIMEOUT, FILE_TIMEOUT, MAX_FRAME},
    lock,
    settings::Settings,
    wire::Id,
};

pub(crate) const BAD_TOKEN: &str = "Discord refused the token; reset it on the Bot page of the Developer Portal and put the new one in `token`";
/// The code of a refusal of the token.
pub(crate) const UNAUTHORIZED: &str = "unauthorized";
const USER_AGENT_VALUE: &str = concat!("DiscordBot (claw, ", env!("CARGO_PKG_VERSION"), ")");
/// The longest rate limit that [`Api::call`] waits out.
const MAX_RETRY_WAIT: Duration = Duration::from_secs(6);

/// A client for the HTTP API that keeps to Discord's rate limits.
pub(crate) struct Api {
    pub http: Http,
    base: String,
    token: Secret,
    buckets: Mutex<Buckets>,
}

/// A request that can be made more than once.
pub(crate) struct Call {
    method: Method,
    route: Route,
    path: String,
    body: Body,
}

enum Body {
    None,
    Json(String),
    Form(Form),
}

impl Call {
    /// Creates a call without a body. Calls of the same `kind` share a rate limit.
    pub(crate) fn new(method: Method, kind: &'static str, path: impl Into<String>) -> Self {
        Self { method, route: (kind, None), path: path.into(), body: Body::None }
    }

    /// Creates a call to a path under `channel`, which counts against that channel's rate limit.
    pub(crate) fn channel(method: Method, kind: &'static str, channel: Id, rest: &str) -> Self {
        Self::new(method, kind, format!("/channels/{channel}{rest}")).limited_by(channel)
    }

    /// Counts the call against the bucket of one channel or interaction.
    pub(crate) fn limited_by(self, resource: Id) -> Self {
        Self { route: (self.route.0, Some(resource)), ..self }
    }

    pub(crate) fn json(self, body: &Value) -> Self {
        Self { body: Body::Json(body.to_string()), ..self }
    }

    pub(crate) fn upload(self, form: Form) -> Self {
        Self { body: Body::Form(form), ..self }
    }
}

impl Api {
    pub(crate) fn new(http: Http, settings: &Settings) -> Self {
        let buckets = Mutex::new(Buckets::new(Instant::now()));
        Self { http, base: settings.api_base().into(), token: settings.token.clone(), buckets }
    }

    /// Makes a call, and waits out a few short rate limits.
    pub(crate) async fn call<T: DeserializeOwned>(&self, call: Call) -> Result<T, Failure> {
        for _ in 0..3 {
            match self.call_once(&call).await {
                Err(Failure::RateLimited(wait)) if wait <= MAX_RETRY_WAIT => {
                    tokio::time::sleep(wait).await
                }
                result => return result,
            }
        }
        self.call_once(&call).await
    }

    /// Makes a call, unless its bucket is known to be empty.
    pub(crate) async fn call_once<T: DeserializeOwned>(&self, call: &Call) -> Result<T, Failure> {
        lock(&self.buckets).admit(call.route, Instant::now()).map_err(Failure::RateLimited)?;
        let mut token = HeaderValue::try_from(format!("Bot {}", self.token.expose()))
            .map_err(|_| Failure::refused_with(UNAUTHORIZED, BAD_TOKEN))?;
        token.set_sensitive(true);
        let request =
            self.http.request(call.method.clone(), &format!("{}{}", self.base, call.path))?;
        let request = request
            .header(AUTHORIZATION, token)
            .header(USER_AGENT, USER_AGENT_VALUE)
            .timeout(CALL_TIMEOUT);
        let request = match &call.body {
            Body::Json(json) => request.header(CONTENT_TYPE, "application/json").body(json.clone()),
            Body::Form(form) => form.fill(request).timeout(FILE_TIMEOUT),
            // Discord's front end answers HTTP 411 to a PUT or a POST that has no `Content-Length`.
            Body::None if call.method != Method::GET => request.header("content-length", "0"),
            Body::None => request,
        };
        let response = request.send().await.map_err(TransportError::from)?;
        let header = |name| response.headers().get(name)?.to_str().ok();
        let status = response.status();
        let retry_after = header("retry-after").and_then(|text| text.parse().ok());
        if let Some(bucket) = header("x-ratelimit-bucket") {
            lock(&self.buckets).set_bucket(call.route, bucket);
        }
        if header("x-ratelimit-remaining") == Some("0") {
            let reset_after = header("x-ratelimit-reset-after").and_then(|text| text.parse().ok());
            self.pause(Some(call.route), reset_after);
        }
        let body = read_body(response, MAX_FRAME as u64).await;
        if status.is_success() {
            let body = body?;
            let json: &[u8] = if body.is_empty() { b"null" } else { &body };
            return serde_json::from_slice(json).map_err(|error| {
                Failure::Unconfirmed(format!("Discord's answer cannot be read: {error}"))
            });
        }
        let error: Value = serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default();
        Err(match status.as_u16() {
            401 => Failure::refused_with(UNAUTHORIZED, BAD_TOKEN),
            429 => {
                // An answer that is not JSON comes from Discord's front end, and limits every call from this IP
                // address.
                let route = (error["global"] != true && !error.is_null()).then_some(call.route);
                Failure::RateLimited(
                    self.pause(route, error["retry_after"].as_f64().or(retry_after)),
                )
            }
            status @ 500.. => TransportError::Status(status).into(),
            status => refusal(status, &error),
        })
    }

    /// Pauses `route`, or every route if it is `None`, and returns the length of the pause.
    fn pause(&self, route: Option<Route>, seconds: Option<f64>) -> Duration {
        let seconds = seconds.filter(|seconds| seconds.is_finite()).unwrap_or(5.0);
        let wait = Duration::from_secs_f64(seconds.clamp(0.001, 86_400.0));
        lock(&self.buckets).pause(route, Instant::now() + wait);
        wait
    }
}

/// Reads an id that came from the config or the journal.
pub(crate) fn id(text: &str) -> Result<Id, Failure> {
    Id::parse(text).ok_or_else(|| Failure::refused(format!("`{text}` is not a Discord id")))
}

/// Describes an error answer, with advice for the operator where its code is a known one.
fn refusal(status: u16, error: &Value) -> Failure {
    let code = error["code"].as_u64().unwrap_or(0);
    let advice = match code {
        50001 => "; add the bot to the server and give it View Channel there",
        50013 => {
            "; give the bot Send Messages, Send Messages in Threads, Attach Files, Embed Links and Add Reactions there"
        }
        160002 => "; give the bot Read Message History there",
        160005 => "; unlock the thread",
        50007 | 50278 => "; the person must share a server with the bot and allow direct messages",
        _ => "",
    };
    let message: String =
        error["message"].as_str().unwrap_or("no reason given").chars().take(200).collect();
    Failure::refused_with(
        code,
        format!("Discord answered HTTP {status}, code {code}: {message}{advice}"),
    )
}
