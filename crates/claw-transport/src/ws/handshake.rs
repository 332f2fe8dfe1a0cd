//! Who may connect to a listener.

use std::borrow::Cow;

use subtle::ConstantTimeEq as _;
use tokio::{io::AsyncWriteExt as _, net::TcpStream};
use tokio_tungstenite::tungstenite::{
    Error,
    handshake::server::{Callback, ErrorResponse, Request, Response},
    http::{HeaderValue, StatusCode, header},
    protocol::{Role, WebSocketConfig},
};

use super::{Socket, SocketOptions};

const NOT_WEBSOCKET: &[u8] =
    b"HTTP/1.1 426 Upgrade Required\r\nUpgrade: websocket\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";

/// Decides on each handshake that a [`Listener`](super::Listener) gets.
pub trait Gate: Send + Sync + 'static {
    /// Lets the caller in, or says why not. It must not block.
    fn admit(&self, handshake: &Handshake<'_>) -> Result<Admission, Refusal>;
}

/// A request to open a WebSocket. It may hold secrets, so it has no `Debug`.
pub struct Handshake<'a>(&'a Request);

/// A [`Gate`]'s yes.
pub struct Admission {
    options: SocketOptions,
    deliver: Box<dyn FnOnce(Socket) + Send>,
}

/// A [`Gate`]'s no.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Refusal {
    pub(crate) status: u16,
    pub(crate) reason: String,
}

impl Handshake<'_> {
    /// Returns the path, without the query.
    pub fn path(&self) -> &str {
        self.0.uri().path()
    }

    /// Returns the header `name`, which is matched in any case.
    pub fn header(&self, name: &str) -> Option<Cow<'_, str>> {
        self.0.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
    }

    /// Returns the decoded query parameter `name`.
    pub fn query(&self, name: &str) -> Option<Cow<'_, str>> {
        let mut pairs = url::form_urlencoded::parse(self.0.uri().query()?.as_bytes());
        pairs.find_map(|(key, value)| (key == name).then_some(value))
    }
}

impl Admission {
    /// Hands the socket to `deliver` once the handshake is done.
    pub fn new(options: SocketOptions, deliver: impl FnOnce(Socket) + Send + 'static) -> Self {
        Self { options, deliver: Box::new(deliver) }
    }
}

impl Refusal {
    /// Answers with the HTTP `status`. The `reason` goes to the log, and not to the caller.
    pub fn new(status: u16, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into() }
    }
}

/// Compares tokens in a time that depends only on their lengths.
pub fn same_token(offered: &str, expected: &str) -> bool {
    offered.as_bytes().ct_eq(expected.as_bytes()).into()
}

/// Answers the handshake on `stream`. A caller that goes away is no refusal.
pub(super) async fn answer(mut stream: TcpStream, gate: &dyn Gate) -> Result<(), Refusal> {
    _ = stream.set_nodelay(true);
    let mut verdict = None;
    let ask = Ask { gate, verdict: &mut verdict };
    // The stream is only lent, so that it can be wrapped with the limits that the gate chose. No byte is lost by
    // that: a client that sends any before the answer is refused.
    let unused = WebSocketConfig::default().read_buffer_size(0);
    let outcome = tokio_tungstenite::accept_hdr_async_with_config(&mut stream, ask, Some(unused))
        .await
        .map(drop);
    match (verdict, outcome) {
        (Some(Ok(Admission { options, deliver })), Ok(())) => {
            deliver(Socket::new(stream, Role::Server, options).await);
            Ok(())
        }
        (Some(Err(refusal)), _) => Err(refusal),
        (None, Err(error)) if !went_away(&error) => {
            _ = stream.write_all(NOT_WEBSOCKET).await;
            Err(Refusal::new(426, "the request is not a WebSocket handshake"))
        }
        _ => Ok(()),
    }
}

fn went_away(error: &Error) -> bool {
    use tokio_tungstenite::tungstenite::error::ProtocolError::HandshakeIncomplete;
    matches!(error, Error::Io(_) | Error::Protocol(HandshakeIncomplete))
}

struct Ask<'a> {
    gate: &'a dyn Gate,
    verdict: &'a mut Option<Result<Admission, Refusal>>,
}

impl Callback for Ask<'_> {
    fn on_request(self, request: &Request, response: Response) -> Result<Response, ErrorResponse> {
        let Err(refusal) = self.verdict.insert(self.gate.admit(&Handshake(request))) else {
            return Ok(response);
        };
        let mut response = ErrorResponse::new(None);
        *response.status_mut() =
            StatusCode::from_u16(refusal.status).unwrap_or(StatusCode::FORBIDDEN);
        response.headers_mut().insert(header::CONTENT_LENGTH, HeaderValue::from(0));
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        Err(response)
    }
}
