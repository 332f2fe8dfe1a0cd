//! Authentication, logging in and out, and the checks against requests from other sites.

use std::net::IpAddr;

use axum::{
    body::Bytes,
    extract::{RawQuery, Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse as _, Redirect, Response},
};
use jiff::Timestamp;
use url::form_urlencoded;

use super::{ApiError, AppState, pages};
use crate::{
    config::GatewaySettings,
    state::Shared,
    token::{self, Pass},
};

const CONTENT_POLICY: &str = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

/// Refuses what another site could make a browser send, as by pointing its own name at this machine.
pub(super) async fn require_same_site(
    State(shared): AppState,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match foreign_site_reason(request.headers(), &shared.config().gateway) {
        Some(why) => ApiError::new(StatusCode::FORBIDDEN, why).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

pub(super) async fn require_token(
    State(shared): AppState,
    request: Request,
    next: Next,
) -> Response {
    if is_authorized(&shared, request.headers()) {
        return next.run(request).await;
    }
    if request.uri().path() == "/" {
        return pages::login(request.headers(), false);
    }
    let hint =
        "send `Authorization: Bearer TOKEN`; the token is in gateway.json in the data folder";
    ([(header::WWW_AUTHENTICATE, "Bearer")], ApiError::new(StatusCode::UNAUTHORIZED, hint))
        .into_response()
}

/// Returns whether the request carries the token or a valid cookie.
pub(super) fn is_authorized(shared: &Shared, headers: &HeaderMap) -> bool {
    token::is_presented(&shared.token(), headers) || valid_cookie(shared, headers).is_some()
}

fn valid_cookie<'a>(shared: &Shared, headers: &'a HeaderMap) -> Option<&'a str> {
    let name = cookie_name(headers);
    let key = shared.signing_key();
    let lines = headers.get_all(header::COOKIE).iter();
    let cookies = lines.flat_map(|line| line.to_str().unwrap_or_default().split(';'));
    let mut passes =
        cookies.filter_map(|cookie| cookie.trim().strip_prefix(&name)?.strip_prefix('='));
    passes.find(|pass| {
        Pass::Cookie.is_valid(pass, &key, Timestamp::now()) && !shared.logins.is_void(pass)
    })
}

pub(super) async fn follow_link(
    State(shared): AppState,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    let code = form_field(query.unwrap_or_default().as_bytes(), "code");
    if Pass::Link.is_valid(&code, &shared.token(), Timestamp::now())
        || is_authorized(&shared, &headers)
    {
        return start_session(&shared, &headers);
    }
    pages::login(&headers, !code.is_empty())
}

pub(super) async fn log_in(State(shared): AppState, headers: HeaderMap, form: Bytes) -> Response {
    match token::constant_time_eq(
        form_field(&form, "token").trim().as_bytes(),
        shared.token().expose(),
    ) {
        true => start_session(&shared, &headers),
        false => pages::login(&headers, true),
    }
}

pub(super) async fn log_out(
    State(shared): AppState,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    if let Some(cookie) = valid_cookie(&shared, &headers) {
        shared.logins.log_out(&*shared.store, cookie).await?;
    }
    Ok((StatusCode::NO_CONTENT, set_cookie(&headers, "", 0)).into_response())
}

/// Sets the cookie, and redirects to the console.
fn start_session(shared: &Shared, headers: &HeaderMap) -> Response {
    let pass = Pass::Cookie.issue(&shared.signing_key(), Timestamp::now());
    (set_cookie(headers, &pass, Pass::Cookie.lifetime().as_secs()), Redirect::to("/"))
        .into_response()
}

fn set_cookie(headers: &HeaderMap, pass: &str, seconds: u64) -> [(HeaderName, String); 1] {
    let secure = if header_text(headers, "x-forwarded-proto") == "https" { "; Secure" } else { "" };
    let name = cookie_name(headers);
    let cookie =
        format!("{name}={pass}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    [(header::SET_COOKIE, cookie)]
}

/// Returns the cookie's name, which includes the port because browsers share cookies between the ports of a host.
fn cookie_name(headers: &HeaderMap) -> String {
    let port =
        header_text(headers, "host").parse::<Authority>().ok().and_then(|host| host.port_u16());
    port.map_or_else(|| "claw".into(), |port| format!("claw{port}"))
}

/// Returns the reason to refuse a request that is for another host or comes from another site.
fn foreign_site_reason(headers: &HeaderMap, settings: &GatewaySettings) -> Option<&'static str> {
    let host = header_text(headers, "host");
    let origin = header_text(headers, "origin");
    let is_own = |name: &str| {
        let ip = name.trim_matches(['[', ']']).parse::<IpAddr>();
        let listen = settings.listen.ip();
        name.eq_ignore_ascii_case("localhost")
            || ip.is_ok_and(|ip| ip.is_loopback() || ip == listen || listen.is_unspecified())
            || settings.hosts.iter().any(|listed| listed.eq_ignore_ascii_case(name))
    };
    if !host.parse::<Authority>().is_ok_and(|host| is_own(host.host())) {
        return Some("this host is not the gateway's; if it should be, add it to gateway.hosts");
    }
    let is_same_origin = match origin.split_once("://") {
        Some((_, authority)) => authority.eq_ignore_ascii_case(host),
        None => !headers.contains_key(header::ORIGIN),
    };
    // Another site's images and scripts carry no `Origin`, so they are found this way. Its links are allowed to lead
    // here.
    let is_embedded = matches!(header_text(headers, "sec-fetch-site"), "cross-site" | "same-site")
        && header_text(headers, "sec-fetch-dest") != "document";
    (!is_same_origin || is_embedded).then_some("requests from other sites are refused")
}

fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn form_field(form: &[u8], name: &str) -> String {
    let found = form_urlencoded::parse(form).find(|(key, _)| key == name);
    found.map(|(_, value)| value.into_owned()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_site_is_served() {
        let settings =
            GatewaySettings { hosts: vec!["claw.example.com".into()], ..Default::default() };
        for (lines, is_served) in [
            ("host=localhost:7878", true),
            ("host=[::1]:7878 origin=http://[::1]:7878", true),
            ("host=Claw.example.com origin=https://claw.example.com", true),
            ("host=localhost sec-fetch-site=cross-site sec-fetch-dest=document", true),
            ("host=other.example.com", false),
            ("host=192.0.2.1:7878", false),
            ("accept=*/*", false),
            ("host=localhost:7878 origin=http://localhost:3000", false),
            ("host=localhost:7878 origin=null", false),
            ("host=localhost sec-fetch-site=same-site sec-fetch-dest=script", false),
        ] {
            let pairs = lines.split(' ').filter_map(|line| line.split_once('='));
            let headers = pairs
                .map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.parse().unwrap()));
            assert_eq!(
                foreign_site_reason(&headers.collect(), &settings).is_none(),
                is_served,
                "{lines}"
            );
        }
    }
}
