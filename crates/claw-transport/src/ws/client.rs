//! Dialling. The upgrade goes through [`Http`], so a socket has the same proxy and TLS roots as a request.

use reqwest::{
    Method, StatusCode, Url,
    header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE},
};
use tokio_tungstenite::tungstenite::{
    handshake::{client::generate_key, derive_accept_key},
    protocol::Role,
};

use super::{HANDSHAKE_TIMEOUT, Socket, SocketOptions};
use crate::{
    TransportError,
    http::{Http, parse_with_scheme},
};

/// Parses a `ws` or `wss` URL, with an error that does not repeat it.
pub fn parse_url(url: &str) -> Result<Url, TransportError> {
    parse_with_scheme(url, "URL", &["ws", "wss"])
}

/// Opens a WebSocket within [`HANDSHAKE_TIMEOUT`]. A refused handshake is [`TransportError::Status`].
pub async fn connect(
    http: &Http,
    url: &str,
    headers: &[(&str, &str)],
    options: SocketOptions,
) -> Result<Socket, TransportError> {
    let url = parse_url(url)?.as_str().replacen("ws", "http", 1);
    let key = generate_key();
    let mut request = http
        .request(Method::GET, &url)?
        .header(CONNECTION, "Upgrade")
        .header(UPGRADE, "websocket")
        .header(SEC_WEBSOCKET_VERSION, "13")
        .header(SEC_WEBSOCKET_KEY, &key);
    for &(name, value) in headers {
        request = request.header(name, value);
    }
    let handshake = async {
        let response = request.send().await?;
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Err(TransportError::Status(response.status().as_u16()));
        }
        let expected = derive_accept_key(key.as_bytes());
        if response.headers().get(SEC_WEBSOCKET_ACCEPT).is_none_or(|accept| *accept != expected) {
            return Err(TransportError::Broken(
                "the server's Sec-WebSocket-Accept is wrong".into(),
            ));
        }
        Ok(Socket::new(response.upgrade().await?, Role::Client, options).await)
    };
    tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake).await.unwrap_or(Err(TransportError::Timeout))
}
