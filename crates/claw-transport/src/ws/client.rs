//! The client's side of the handshake. A socket uses the same proxy and TLS roots as the requests of its [`Http`].
//!
//! The request is written here because HTTP libraries change the case of header names, and some servers answer 404
//! unless each name has its conventional case.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use hyper_util::client::proxy::matcher::Intercept;
use percent_encoding::percent_decode_str;
use reqwest::{
    StatusCode, Url,
    header::{HeaderName, HeaderValue, LOCATION, SEC_WEBSOCKET_ACCEPT},
};
use tokio::{
    io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader},
    time::timeout,
};
use tokio_tungstenite::tungstenite::{
    handshake::{
        client::{Response, generate_key},
        derive_accept_key,
        machine::TryParse as _,
    },
    protocol::Role,
};
use url::Position;

use super::{HANDSHAKE_TIMEOUT, Socket, SocketOptions, dial::dial, socket::Io};
use crate::{
    TransportError,
    error::describe_with_causes,
    http::{self, Http, MAX_REDIRECTS, USER_AGENT, parse_with_scheme},
    proxy,
};

/// The most bytes in the status line and headers of the server's response.
const MAX_HEAD_BYTES: u64 = 64 << 10;
/// The size of the buffer for reading the response's headers. It is smaller than the socket's own buffer, so that later
/// reads bypass it.
const HEAD_BUFFER_BYTES: usize = 512;

/// A buffered connection. The buffer keeps any frame that arrived together with the response's headers.
type Stream = BufReader<Box<dyn Io>>;

/// Parses a `ws` or `wss` URL, with an error that does not repeat it.
///
/// # Errors
///
/// [`TransportError::Invalid`] if it has no host, or another scheme.
pub fn parse_url(url: &str) -> Result<Url, TransportError> {
    parse_with_scheme(url, "URL", &["ws", "wss"])
}

/// Opens a WebSocket within [`HANDSHAKE_TIMEOUT`]. A refused handshake is [`TransportError::Status`].
///
/// The names of `headers` are sent in the case in which they are given. With an HTTP proxy, the socket goes through a
/// `CONNECT` tunnel. If it fails on the way, the error names the proxy.
///
/// # Errors
///
/// Fails if the URL or a header cannot work, if no connection is made in time, or if the server refuses the handshake.
pub async fn connect(
    http: &Http,
    url: &str,
    headers: &[(&str, &str)],
    options: SocketOptions,
) -> Result<Socket, TransportError> {
    // The handshake is an HTTP request, so `ws` becomes `http` and `wss` becomes `https`.
    let socket_url = parse_url(url)?;
    let url = http::parse_url(&socket_url.as_str().replacen("ws", "http", 1))?;
    let proxy = http.proxy_for(&url);
    let upgraded = timeout(HANDSHAKE_TIMEOUT, upgrade(http, url, headers, proxy.as_ref())).await;
    let upgraded = upgraded.unwrap_or(Err(TransportError::Timeout));
    let route = proxy.as_ref().map(proxy::describe_route);
    match (upgraded, route) {
        (Ok(stream), _) => Ok(Socket::new(stream, Role::Client, options).await),
        (Err(TransportError::Connect(cause)), Some(route)) => {
            Err(TransportError::Connect(format!("{route}: {cause}")))
        }
        (Err(error @ (TransportError::Broken(_) | TransportError::Timeout)), Some(route)) => {
            Err(TransportError::Broken(format!("{route}: {error}")))
        }
        (Err(error), _) => Err(error),
    }
}

/// Connects and performs the handshake. Like any request, it follows redirects only within its origin.
async fn upgrade(
    http: &Http,
    mut url: Url,
    headers: &[(&str, &str)],
    proxy: Option<&Intercept>,
) -> Result<Stream, TransportError> {
    for _ in 0..=MAX_REDIRECTS {
        let key = generate_key();
        let request = handshake_request(&url, &key, headers)?;
        let connection = timeout(http.connect_timeout(), dial(http, &url, proxy))
            .await
            .map_err(|_| TransportError::Connect("timed out".into()))?
            .map_err(|error| TransportError::Connect(describe_with_causes(&*error)))?;
        let mut stream = BufReader::with_capacity(HEAD_BUFFER_BYTES, connection);
        let response = send_handshake(&mut stream, &request)
            .await
            .map_err(|error| TransportError::Broken(describe_with_causes(&*error)))?;

        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let expected = derive_accept_key(key.as_bytes());
            return match response.headers().get(SEC_WEBSOCKET_ACCEPT) {
                Some(accept) if *accept == expected => Ok(stream),
                _ => {
                    Err(TransportError::Broken("the server's Sec-WebSocket-Accept is wrong".into()))
                }
            };
        }
        let location =
            response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
        let next = location.and_then(|location| url.join(location.to_str().ok()?).ok());
        url = next
            .filter(|next| next.origin() == url.origin())
            .ok_or(TransportError::Status(response.status().as_u16()))?;
    }
    Err(TransportError::Broken("too many redirects".into()))
}

/// Writes the upgrade request. `headers` can replace the default `User-Agent` and `Authorization`.
fn handshake_request(
    url: &Url,
    key: &str,
    headers: &[(&str, &str)],
) -> Result<String, TransportError> {
    let mut all_headers = vec![
        ("Host", &url[Position::BeforeHost..Position::AfterPort]),
        ("Connection", "Upgrade"),
        ("Upgrade", "websocket"),
        ("Sec-WebSocket-Version", "13"),
        ("Sec-WebSocket-Key", key),
    ];
    all_headers.extend(headers);
    let credentials = basic_credentials(url);
    let defaults = [("User-Agent", Some(USER_AGENT)), ("Authorization", credentials.as_deref())];
    for (name, value) in defaults {
        if let Some(value) = value
            && !headers.iter().any(|(given, _)| given.eq_ignore_ascii_case(name))
        {
            all_headers.push((name, value));
        }
    }

    let target = &url[Position::BeforePath..Position::AfterQuery];
    let mut request = format!("GET {target} HTTP/1.1\r\n");
    for (name, value) in all_headers {
        if HeaderName::try_from(name).is_err() || HeaderValue::try_from(value).is_err() {
            let problem = format!("the header {name:?} has a character that HTTP does not allow");
            return Err(TransportError::Invalid(problem));
        }
        request.extend([name, ": ", value, "\r\n"]);
    }
    Ok(request + "\r\n")
}

/// Returns the `Authorization` value for a URL that has a user or a password.
fn basic_credentials(url: &Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let pair: Vec<u8> = percent_decode_str(&pair).collect();
    Some(format!("Basic {}", BASE64_STANDARD.encode(pair)))
}

/// Sends `request`, and reads the response up to the end of its headers.
async fn send_handshake(stream: &mut Stream, request: &str) -> Result<Response, proxy::BoxError> {
    stream.write_all(request.as_bytes()).await?;
    stream.flush().await?;
    let mut bounded = stream.take(MAX_HEAD_BYTES);
    let mut head = Vec::new();
    while bounded.read_until(b'\n', &mut head).await? > 0 {
        if let Some((_, response)) = Response::try_parse(&head)? {
            return Ok(response);
        }
    }
    Err(match bounded.limit() {
        0 => format!("the answer to the handshake is longer than {MAX_HEAD_BYTES} bytes").into(),
        _ => "connection closed before the handshake was answered".into(),
    })
}
