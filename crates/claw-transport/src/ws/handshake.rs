//! The server's side of the handshake, in which a [`Gate`] decides who may connect.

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

const UPGRADE_REQUIRED: &[u8] =
    b"HTTP/1.1 426 Upgrade Required\r\nUpgrade: websocket\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";

/// Accepts or refuses each handshake that a [`Listener`](super::Listener) receives.
#[doc(alias = "HandshakeHandler")]
pub trait Gate: Send + Sync + 'static {
    /// Accepts the connection, or says why it is refused. It must not block.
    ///
    /// # Errors
    ///
    /// The [`Refusal`] gives the status that the client gets, and the reason that is logged.
    fn admit(&self, handshake: &Handshake<'_>) -> Result<Admission, Refusal>;
}

/// A request to open a WebSocket. It may hold secrets, so it has no `Debug`.
pub struct Handshake<'a>(&'a Request);

/// A [`Gate`]'s decision to accept a connection. It sets the socket's limits and says who receives the socket.
#[doc(alias = "Accept")]
pub struct Admission {
    options: SocketOptions,
    deliver: Box<dyn FnOnce(Socket) + Send>,
}

/// A decision to refuse a connection or a webhook request, with an HTTP status and a reason.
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
    /// Accepts the connection. Once the handshake is done, `deliver` is called with the socket.
    pub fn new(options: SocketOptions, deliver: impl FnOnce(Socket) + Send + 'static) -> Self {
        Self { options, deliver: Box::new(deliver) }
    }
}

impl Refusal {
    /// Refuses with the HTTP `status`. The `reason` is logged. A webhook's caller is also told it, but a WebSocket's is
    /// not.
    pub fn new(status: u16, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into() }
    }
}

/// Returns whether two tokens are equal. The time that it takes depends only on their lengths.
#[doc(alias = "constant_time_eq")]
pub fn same_token(offered: &str, expected: &str) -> bool {
    offered.as_bytes().ct_eq(expected.as_bytes()).into()
}

/// Answers the handshake on `stream`. A client that disconnects early does not count as refused.
pub(super) async fn answer(mut stream: TcpStream, gate: &dyn Gate) -> Result<(), Refusal> {
    _ = stream.set_nodelay(true);
    let mut decision = None;
    let callback = GateCallback { gate, decision: &mut decision };
    // The handshake only borrows the stream, so that the socket can be built afterwards with the limits that the gate
    // chose. This loses no bytes, because a client that sends any before the response is refused.
    let unbuffered = WebSocketConfig::default().read_buffer_size(0);
    let outcome =
        tokio_tungstenite::accept_hdr_async_with_config(&mut stream, callback, Some(unbuffered))
            .await
            .map(drop);
    match (decision, outcome) {
        (Some(Ok(Admission { options, deliver })), Ok(())) => {
            deliver(Socket::new(stream, Role::Server, options).await);
            Ok(())
        }
        (Some(Err(refusal)), _) => Err(refusal),
        (None, Err(error)) if !is_disconnect(&error) => {
            _ = stream.write_all(UPGRADE_REQUIRED).await;
            Err(Refusal::new(426, "the request is not a WebSocket handshake"))
        }
        _ => Ok(()),
    }
}

fn is_disconnect(error: &Error) -> bool {
    use tokio_tungstenite::tungstenite::error::ProtocolError::HandshakeIncomplete;
    matches!(error, Error::Io(_) | Error::Protocol(HandshakeIncomplete))
}

/// Asks the gate during tungstenite's handshake, and keeps its decision for afterwards.
struct GateCallback<'a> {
    gate: &'a dyn Gate,
    decision: &'a mut Option<Result<Admission, Refusal>>,
}

impl Callback for GateCallback<'_> {
    fn on_request(self, request: &Request, response: Response) -> Result<Response, ErrorResponse> {
        let Err(refusal) = self.decision.insert(self.gate.admit(&Handshake(request))) else {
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
