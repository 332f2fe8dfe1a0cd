//! Calling the Web API, which reports most failures as HTTP 200.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use claw_adapter::{Failure, lock};
use claw_protocol::adapter::json::parse;
use claw_transport::{
    TransportError,
    http::{Method, read_body, under},
};
use serde_json::Value;
use tokio::time::Instant;
use url::form_urlencoded::Serializer;

use crate::{
    limits::{ANSWER_BYTES, CALL_TIMEOUT},
    settings::App,
};

/// The only method that takes the app token. All others take the bot token.
pub(crate) const OPEN_CONNECTION: &str = "apps.connections.open";

/// A client for the Web API that remembers which methods are rate limited.
pub(crate) struct Api {
    pub app: App,
    /// When each rate-limited method may be called again. Slack counts calls by method and workspace, not by chat.
    paused_until: Mutex<HashMap<&'static str, Instant>>,
}

impl Api {
    pub(crate) fn new(app: App) -> Self {
        Self { app, paused_until: Mutex::default() }
    }

    /// Calls `method`. The `arguments` are sent as a form, which is the only encoding that every method accepts. Null
    /// arguments are left out.
    pub(crate) async fn call(
        &self,
        method: &'static str,
        arguments: &Value,
    ) -> Result<Value, Failure> {
        let resumes_at = lock(&self.paused_until).get(method).copied();
        if let Some(remaining) = resumes_at.and_then(|at| at.checked_duration_since(Instant::now()))
        {
            return Err(Failure::RateLimited(remaining));
        }
        let (token_key, token) = match method {
            OPEN_CONNECTION => ("app_token", &self.app.app_token),
            _ => ("bot_token", &self.app.bot_token),
        };
        let url = under(&self.app.api_base, method, &[]);
        let request = self
            .app
            .http
            .request(Method::POST, &url)?
            .bearer_auth(token.expose())
            .header("content-type", "application/x-www-form-urlencoded")
            .body(encode_form(arguments))
            .timeout(CALL_TIMEOUT);
        let response = request.send().await.map_err(TransportError::from)?;
        let status = response.status().as_u16();
        let wait = response
            .headers()
            .get("retry-after")
            .and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        let answer: Value = match status {
            429 => Value::Null,
            _ => parse(&read_body(response, ANSWER_BYTES).await?).unwrap_or_default(),
        };
        if answer["ok"] == true {
            return Ok(answer);
        }
        Err(match (status, answer["error"].as_str()) {
            (429, _) | (_, Some("ratelimited" | "rate_limited")) => {
                let wait = Duration::from_secs(wait.unwrap_or(5).clamp(1, 3600));
                lock(&self.paused_until).insert(method, Instant::now() + wait);
                Failure::RateLimited(wait)
            }
            (_, Some(code)) if is_server_error(code) => {
                Failure::Unconfirmed(format!("Slack answered {code}"))
            }
            (..500, Some(code)) => {
                let advice = advice(code, token_key, &answer);
                Failure::refused_with(code, format!("Slack answered {code:.80}{advice}"))
            }
            (300..500, None) => {
                Failure::refused(format!("Slack answered HTTP {status}; check api_base and proxy"))
            }
            _ => Failure::Unconfirmed(format!(
                "{method} was answered with HTTP {status} and no result"
            )),
        })
    }
}

/// Returns the string field `key` of a successful answer, or an error if it is missing.
pub(crate) fn required<'a>(answer: &'a Value, key: &str) -> Result<&'a str, Failure> {
    answer[key].as_str().ok_or_else(|| Failure::Unconfirmed(format!("Slack's answer has no {key}")))
}

fn encode_form(arguments: &Value) -> String {
    let mut serializer = Serializer::new(String::new());
    for (key, value) in arguments.as_object().into_iter().flatten() {
        match value {
            Value::Null => {}
            Value::String(text) => _ = serializer.append_pair(key, text),
            nested => _ = serializer.append_pair(key, &nested.to_string()),
        }
    }
    serializer.finish()
}

/// Returns whether `code` reports trouble on Slack's side, after which the call may still have taken effect.
fn is_server_error(code: &str) -> bool {
    matches!(code, "fatal_error" | "internal_error" | "service_unavailable" | "request_timeout")
}

/// Returns whether `code` means that nothing will work until the operator supplies a new token.
pub(crate) fn is_token_error(code: &str) -> bool {
    matches!(
        code,
        "not_authed"
            | "invalid_auth"
            | "account_inactive"
            | "token_revoked"
            | "token_expired"
            | "not_allowed_token_type"
            | "user_removed_from_team"
            | "team_disabled"
    )
}

/// Returns what the operator can do about the error `code`, as an ending for its message. `token_key` is the config key
/// of the token that the call used.
fn advice(code: &str, token_key: &str, answer: &Value) -> String {
    match (code, answer["needed"].as_str()) {
        ("missing_scope", Some(scope)) => {
            format!("; give the {token_key} the scope {scope:.120} and reinstall the app")
        }
        ("not_in_channel" | "channel_not_found", _) => "; invite the bot to the channel".into(),
        _ if is_token_error(code) => format!("; copy a valid {token_key} from the app's settings"),
        _ => String::new(),
    }
}
