//! Classifies a provider's error responses as [`ModelError`]s.

use std::time::Duration;

use claw_transport::reqwest::header::HeaderMap;
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use serde_json::Value;

use crate::{
    Failure::{self, *},
    ModelError,
};

/// Types and codes that say more than the status that they come with.
const CODES: &[(&str, Failure)] = &[
    ("insufficient_quota", Quota),
    ("enforced_spend_limit_reached", Quota),
    ("exceeded_current_quota_error", Quota),
    ("billing_error", Quota),
    ("Arrearage", Quota),
    ("AccountOverdueError", Quota),
    ("context_length_exceeded", Overflow),
    ("exceed_context_size_error", Overflow),
    ("request_too_large", Overflow),
    ("invalid_api_key", Auth),
    ("authentication_error", Auth),
    ("permission_error", Auth),
    ("model_not_found", Misconfigured),
    ("not_found_error", Misconfigured),
    ("rate_limit_error", RateLimited),
    ("rate_limit_exceeded", RateLimited),
    ("content_filter", Rejected),
    ("data_inspection_failed", Rejected),
    ("invalid_prompt", Rejected),
    ("model_decommissioned", Misconfigured),
    // Groq's word for a call that the model wrote badly. Another try may succeed.
    ("tool_use_failed", Unavailable),
    // Zhipu and Z.ai.
    ("1113", Quota),
    ("1261", Overflow),
    ("1301", Rejected),
    // MiniMax, which has its code in `base_resp`.
    ("base_resp 1002", RateLimited),
    ("base_resp 1004", Auth),
    ("base_resp 1008", Quota),
    ("base_resp 1026", Rejected),
    ("base_resp 1027", Rejected),
    ("base_resp 2013", Rejected),
];

/// Phrases that identify the failure, for providers that have no code for it.
///
/// They are only a short cut. A refusal in any other words is `Rejected`, and the caller then finds its cause by trying
/// smaller requests.
const PHRASES: &[(&str, Failure)] = &[
    ("exceeds the context window", Overflow),
    ("exceeds the available context size", Overflow),
    ("maximum context length", Overflow),
    ("prompt is too long", Overflow),
    ("prompt too long", Overflow),
    ("request too large", Overflow),
    ("input token count", Overflow),
    ("range of input length should be", Overflow),
    ("exceeded model token limit", Overflow),
    ("exceeds the context length", Overflow),
    ("credit balance is too low", Quota),
    ("insufficient balance", Quota),
    ("余额不足", Quota),
    ("api key not valid", Auth),
    // These come as 500, 404 and 403, yet concern one request only.
    ("image input is not supported", Rejected),
    ("support image input", Rejected),
    ("input was flagged", Rejected),
];

/// What a body says, in any of the shapes that providers use.
#[derive(Default)]
struct ErrorBody {
    message: String,
    codes: Vec<String>,
    /// A code that is an HTTP status, as errors inside a 200 have.
    status: Option<u16>,
}

/// Classifies a response whose status is not a success.
pub(crate) fn from_response(status: u16, headers: &HeaderMap, body: &[u8]) -> ModelError {
    let error_body = match serde_json::from_slice(body) {
        Ok(json) => ErrorBody::read(&json),
        Err(_) => {
            ErrorBody { message: str::from_utf8(body).unwrap_or("").into(), ..ErrorBody::default() }
        }
    };
    let retry_after = retry_after(headers, Timestamp::now());
    let should_retry = headers.get("x-should-retry").map(|value| value == "true");
    let kind = match (error_body.kind(Some(status)), should_retry) {
        (Quota, _) if status == 402 && retry_after.is_some() => RateLimited,
        (Rejected, Some(true)) => Unavailable,
        (RateLimited, Some(false)) => Quota,
        (Unavailable, Some(false)) => Rejected,
        (kind, _) => kind,
    };
    let hint = if matches!(status, 300..400 | 404 | 405 | 410) && kind == Misconfigured {
        " (check base_url and the model's name)"
    } else {
        ""
    };
    let message = format!("HTTP {status}{hint}: {}", error_body.description());
    let may_be_refusal = status == 403 && kind == Auth;
    ModelError { kind, message, retry_after, may_be_refusal }
}

/// Classifies an event or a document that came with a 200 but is not an answer.
pub(crate) fn from_success_body(body: &[u8]) -> ModelError {
    let Ok(json) = serde_json::from_slice(body) else {
        return ModelError::new(Unavailable, "the answer is cut off, or is not JSON");
    };
    let error_body = ErrorBody::read(&json);
    if error_body.message.is_empty() && error_body.codes.is_empty() && json.get("error").is_none() {
        return not_an_api();
    }
    let kind = error_body.kind(None);
    let message = format!("error inside a 200: {}", error_body.description());
    let may_be_refusal = kind == Unavailable && error_body.status.is_none();
    ModelError { may_be_refusal, ..ModelError::new(kind, message) }
}

pub(crate) fn not_an_api() -> ModelError {
    ModelError::new(Misconfigured, "the answer is not in this API's form (check base_url and api)")
}

/// A retry would cost as much again, so an oversized answer is `Rejected`, which is not retried.
pub(crate) fn too_large(limit: usize) -> ModelError {
    ModelError::new(Rejected, format!("the answer is larger than {} MiB", limit >> 20))
}

impl ErrorBody {
    fn read(json: &Value) -> Self {
        // Gemini wraps its error in a list, and vLLM does not wrap it at all.
        let json = json.get(0).unwrap_or(json);
        let nested = [json.get("error"), json.pointer("/choices/0/error")];
        let error = nested.into_iter().flatten().find(|error| !error.is_null()).unwrap_or(json);
        let texts = |paths: &[&str]| -> Vec<String> {
            paths.iter().filter_map(|path| Some(error.pointer(path)?.as_str()?.into())).collect()
        };
        // OpenRouter keeps the real provider's words in `raw`.
        let mut words =
            texts(&["", "/message", "/msg", "/detail", "/metadata/raw", "/base_resp/status_msg"]);
        // Servers that validate with Pydantic list the fields that they refuse.
        let fields = ["/detail", "/message/detail"].iter().filter_map(|path| error.pointer(path));
        words.extend(fields.filter(|list| list.is_array()).flat_map(refused_fields));
        let mut message = words.join(": ");
        if let Some(param) = error["param"].as_str().filter(|param| !message.contains(param)) {
            message = format!("{message} (parameter '{param}')");
        }

        let mut codes = texts(&["/details/error_code", "/code", "/type"]);
        // Ollama's errors inside a stream have the status beside them.
        let number = error["code"].as_u64().or(json["status"].as_u64());
        let status = number.and_then(|number| u16::try_from(number).ok());
        let status = status.filter(|status| (400..600).contains(status));
        codes.extend(number.filter(|_| status.is_none()).map(|number| number.to_string()));
        let minimax = json["base_resp"]["status_code"].as_u64();
        codes.extend(minimax.map(|number| format!("base_resp {number}")));
        Self { message, codes, status }
    }

    fn kind(&self, status: Option<u16>) -> Failure {
        let has = |code: &str| self.codes.iter().any(|own| own == code);
        if let Some((_, kind)) = CODES.iter().find(|(code, _)| has(code)) {
            return *kind;
        }
        let message = self.message.to_lowercase();
        let phrase = PHRASES.iter().find(|(phrase, _)| message.contains(phrase));
        match (status.or(self.status), phrase) {
            (_, Some((_, Quota))) => Quota,
            // A rate limit's message may mention too many tokens, but it is still not an overflow.
            (Some(429), _) => RateLimited,
            (_, Some((_, kind))) => *kind,
            (Some(401 | 403), _) => Auth,
            (Some(402), _) => Quota,
            (Some(413), _) => Overflow,
            (Some(..=399 | 404 | 405 | 407 | 410), _) => Misconfigured,
            (Some(408 | 409 | 500..), _) => Unavailable,
            (Some(_), _) => Rejected,
            (None, _) if has("invalid_request_error") => Rejected,
            (None, _) => Unavailable,
        }
    }

    fn description(&self) -> String {
        let message = self.message.trim();
        let lower = message.to_ascii_lowercase();
        let is_page = message.starts_with('<')
            || ["<!doctype", "<html", "<head", "<body"].iter().any(|tag| lower.contains(tag));
        match (message, self.codes.first()) {
            _ if is_page => "a web page, not an API's answer".into(),
            ("", None) => "no reason given".into(),
            ("", Some(code)) => code.clone(),
            (message, None) => message.into(),
            (message, Some(code)) => format!("{message} ({code})"),
        }
    }
}

/// Returns each of Pydantic's validation errors as `place: message`, without the input that it quotes.
fn refused_fields(list: &Value) -> Vec<String> {
    let problems = list.as_array().into_iter().flatten().map(|problem| {
        let steps = problem["loc"].as_array().into_iter().flatten();
        let steps: Vec<_> = steps.map(|step| step.to_string().replace('"', "")).collect();
        format!("{}: {}", steps.join("."), problem["msg"].as_str().unwrap_or_default())
    });
    problems.collect()
}

fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    if let Some(millis) = header("retry-after-ms").and_then(seconds) {
        return Some(millis / 1000);
    }
    let after = header("retry-after")?;
    seconds(after).or_else(|| {
        let then = DateTimeParser::new().parse_timestamp(after).ok()?;
        Some(then.duration_since(now).try_into().unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(name: &'static str, value: &str) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.insert(name, value.parse().unwrap());
        headers
    }

    #[test]
    fn each_dialect_s_error_finds_its_class() {
        for (status, body, expected) in [
            (429, r#"{"error":{"message":"input token count per minute"}}"#, RateLimited),
            (429, r#"{"error":{"type":"insufficient_quota","code":null}}"#, Quota),
            (
                429,
                r#"{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}"#,
                Quota,
            ),
            (402, "", Quota),
            (400, r#"{"error":{"code":"Arrearage","message":"Access denied"}}"#, Quota),
            (429, r#"{"error":{"code":"1113","message":"no resource package"}}"#, Quota),
            (429, r#"{"error":{"code":1113,"message":"请充值"}}"#, Quota),
            (429, r#"{"error":{"message":"Insufficient balance"}}"#, Quota),
            (410, "", Misconfigured),
            (
                400,
                r#"{"error":{"type":"invalid_request_error","message":"Prompt is too long"}}"#,
                Overflow,
            ),
            (
                400,
                r#"[{"error":{"code":400,"message":"The input token count (9) exceeds the maximum"}}]"#,
                Overflow,
            ),
            (
                400,
                r#"{"object":"error","message":"This model's maximum context length is 8"}"#,
                Overflow,
            ),
            (400, r#"{"error":"prompt too long"}"#, Overflow),
            (413, "<html>", Overflow),
            (400, r#"{"error":{"message":"cannot read `insufficient_quota`"}}"#, Rejected),
            (500, r#"{"error":{"message":"image input is not supported - hint"}}"#, Rejected),
            (401, "Unauthorized", Auth),
            (301, "", Misconfigured),
            (529, r#"{"type":"error","error":{"type":"overloaded_error"}}"#, Unavailable),
        ] {
            assert_eq!(
                from_response(status, &HeaderMap::new(), body.as_bytes()).kind,
                expected,
                "{body}"
            );
        }
    }

    #[test]
    fn an_error_inside_a_200_is_judged_by_its_code() {
        for (body, expected) in [
            (r#"{"error":{"code":429,"message":"slow"}}"#, RateLimited),
            (r#"{"choices":[{"error":{"code":402,"message":"pay"}}]}"#, Quota),
            (r#"{"error":{"type":"invalid_request_error"}}"#, Rejected),
            (r#"{"error":{}}"#, Unavailable),
            (r#"{"choices":null,"base_resp":{"status_code":1008,"status_msg":"no"}}"#, Quota),
            (r#"{"error":"no such thing","status":400}"#, Rejected),
            (r#"{"status":"ok"}"#, Misconfigured),
        ] {
            assert_eq!(from_success_body(body.as_bytes()).kind, expected, "{body}");
        }
    }

    #[test]
    fn a_403_and_an_unexplained_error_inside_a_200_may_be_refusals() {
        assert!(from_response(403, &HeaderMap::new(), b"<html>").may_be_refusal);
        assert!(from_success_body(br#"{"error":{"message":"not that"}}"#).may_be_refusal);
        assert!(!from_response(401, &HeaderMap::new(), b"").may_be_refusal);
        assert!(!from_success_body(br#"{"error":{"code":503,"message":"busy"}}"#).may_be_refusal);
    }

    #[test]
    fn headers_can_overrule_the_status() {
        assert_eq!(from_response(402, &headers("retry-after", "1"), b"").kind, RateLimited);
        assert_eq!(from_response(400, &headers("x-should-retry", "true"), b"").kind, Unavailable);
        assert_eq!(from_response(500, &headers("x-should-retry", "false"), b"").kind, Rejected);
    }

    #[test]
    fn retry_after_is_read_in_each_form() {
        for (name, value, millis) in [
            ("retry-after", "1.5", Some(1500)),
            ("retry-after-ms", "250", Some(250)),
            ("retry-after", "Thu, 01 Jan 1970 00:00:07 GMT", Some(7000)),
            ("retry-after", "Wed, 31 Dec 1969 00:00:00 GMT", Some(0)),
            ("retry-after", "-1", None),
            ("retry-after", "NaN", None),
        ] {
            let read = retry_after(&headers(name, value), Timestamp::UNIX_EPOCH);
            assert_eq!(read, millis.map(Duration::from_millis), "{value}");
        }
    }
}
