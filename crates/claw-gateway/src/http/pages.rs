//! The console's files.

use axum::{
    extract::Path,
    http::{HeaderMap, StatusCode, header},
    response::{Html, IntoResponse as _, Response},
};

use super::ApiError;

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/console.rs"));
/// The login page may load no other file, so its style is inline.
const LOGIN_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'";

pub(super) async fn index() -> Result<Response, ApiError> {
    file(Path("index.html".into())).await
}

pub(super) async fn file(Path(name): Path<String>) -> Result<Response, ApiError> {
    let bytes = find(&name).ok_or_else(|| ApiError::not_found("file", &name))?;
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    Ok(([(header::CONTENT_TYPE, kind)], bytes).into_response())
}

pub(super) fn login(headers: &HeaderMap, is_refused: bool) -> Response {
    let wanted = headers.get(header::ACCEPT_LANGUAGE);
    let is_chinese = wanted.is_some_and(|languages| languages.as_bytes().starts_with(b"zh"));
    let page = String::from_utf8_lossy(find("login.html").unwrap_or_default())
        .replace("{{lang}}", if is_chinese { "zh" } else { "en" })
        .replace("{{state}}", if is_refused { "refused" } else { "fresh" });
    let headers =
        [(header::CONTENT_SECURITY_POLICY, LOGIN_POLICY), (header::WWW_AUTHENTICATE, "Bearer")];
    (StatusCode::UNAUTHORIZED, headers, Html(page)).into_response()
}

fn find(name: &str) -> Option<&'static [u8]> {
    FILES.iter().find(|(own, _)| *own == name).map(|(_, bytes)| *bytes)
}
