//! Who is let in.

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

use super::{App, Refusal, pages};
use crate::{
    config::GatewaySettings,
    state::Shared,
    token::{self, Pass},
};

const POLICY: &str = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

/// Refuses what another site could make a browser send, as by pointing its own name at this machine.
pub(super) async fn keep_to_this_site(
    State(shared): App,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match foreign(request.headers(), &shared.config().gateway) {
        Some(why) => Refusal::new(StatusCode::FORBIDDEN, why).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

pub(super) async fn require_token(State(shared): App, request: Request, next: Next) -> Response {
    if is_let_in(&shared, request.headers()) {
        return next.run(request).await;
    }
    if request.uri().path() == "/" {
        return pages::login(request.headers(), false);
    }
    let hint =
        "send `Authorization: Bearer TOKEN`; the token is in gateway.json in the data folder";
    ([(header::WWW_AUTHENTICATE, "Bearer")], Refusal::new(StatusCode::UNAUTHORIZED, hint))
        .into_response()
}

pub(super) fn is_let_in(shared: &Shared, headers: &HeaderMap) -> bool {
    let (token, name) = (shared.token(), cookie_name(headers));
    let mut cookies = headers
        .get_all(header::COOKIE)
        .iter()
        .flat_map(|line| line.to_str().unwrap_or_default().split(';'))
        .filter_map(|cookie| cookie.trim().split_once('='));
    token::is_presented(&token, headers)
        || cookies
            .any(|(key, pass)| key == name && Pass::Cookie.is_valid(pass, &token, Timestamp::now()))
}

pub(super) async fn follow_link(
    State(shared): App,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    let code = field(query.unwrap_or_default().as_bytes(), "code");
    if Pass::Link.is_valid(&code, &shared.token(), Timestamp::now()) || is_let_in(&shared, &headers)
    {
        return welcome(&shared, &headers);
    }
    pages::login(&headers, !code.is_empty())
}

pub(super) async fn log_in(State(shared): App, headers: HeaderMap, form: Bytes) -> Response {
    match token::same(field(&form, "token").trim().as_bytes(), shared.token().expose()) {
        true => welcome(&shared, &headers),
        false => pages::login(&headers, true),
    }
}

pub(super) async fn log_out(headers: HeaderMap) -> Response {
    (StatusCode::NO_CONTENT, set_cookie(&headers, "", 0)).into_response()
}

fn welcome(shared: &Shared, headers: &HeaderMap) -> Response {
    let pass = Pass::Cookie.issue(&shared.token(), Timestamp::now());
    (set_cookie(headers, &pass, Pass::Cookie.lifetime().as_secs()), Redirect::to("/"))
        .into_response()
}

fn set_cookie(headers: &HeaderMap, pass: &str, seconds: u64) -> [(HeaderName, String); 1] {
    let secure = if text(headers, "x-forwarded-proto") == "https" { "; Secure" } else { "" };
    let name = cookie_name(headers);
    let cookie =
        format!("{name}={pass}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    [(header::SET_COOKIE, cookie)]
}

/// Browsers do not keep the cookies of two ports apart.
fn cookie_name(headers: &HeaderMap) -> String {
    let port = text(headers, "host").parse::<Authority>().ok().and_then(|host| host.port_u16());
    port.map_or_else(|| "claw".into(), |port| format!("claw{port}"))
}

/// Returns why the request is not of this site, if it is not.
fn foreign(headers: &HeaderMap, settings: &GatewaySettings) -> Option<&'static str> {
    let (host, origin) = (text(headers, "host"), text(headers, "origin"));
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
    // Another site's images and scripts carry no `Origin`. Its links may lead here.
    let is_embedded = matches!(text(headers, "sec-fetch-site"), "cross-site" | "same-site")
        && text(headers, "sec-fetch-dest") != "document";
    (!is_same_origin || is_embedded).then_some("requests from other sites are refused")
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn field(form: &[u8], name: &str) -> String {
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
            let headers =
                pairs.map(|(k, v)| (k.parse::<HeaderName>().unwrap(), v.parse().unwrap()));
            assert_eq!(foreign(&headers.collect(), &settings).is_none(), is_served, "{lines}");
        }
    }
}
