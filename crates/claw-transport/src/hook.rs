//! Receiving webhooks on a [`Listener`].
//!
//! Each connection carries one `POST`. It counts as one of the listener's handshakes, so it has the same deadline and
//! falls under the same limit on open connections.

use std::{convert::Infallible, sync::OnceLock};

use bytes::Bytes;
use http_body_util::{BodyExt as _, Full, LengthLimitError, Limited};
use hyper::{
    Method, Request, Response, StatusCode,
    body::{Body as _, Incoming},
    header::{CONTENT_TYPE, HeaderValue},
    http::request::Parts,
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::ws::{Listener, Refusal};

/// The most bytes in a request's body. A larger one is answered with 413.
pub const MAX_BODY: usize = 1 << 20;
/// The most bytes in a request's head. A larger one is answered with 431.
pub const MAX_HEAD: usize = 16 << 10;

/// Handles the webhook requests of one listener.
#[doc(alias = "WebhookHandler")]
pub trait Hook: Send + Sync + 'static {
    /// Returns the JSON body of a 200 response. The reason of a refusal is logged, and is also sent to the caller.
    fn answer(&self, post: Post) -> impl Future<Output = Result<String, Refusal>> + Send;
}

/// A `POST` request that has been read in full. Nothing in it has been verified.
#[doc(alias = "WebhookRequest")]
pub struct Post {
    head: Parts,
    body: Bytes,
}

impl Post {
    /// Returns the path, without the query.
    pub fn path(&self) -> &str {
        self.head.uri.path()
    }

    /// Returns a header, if it is there and is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    /// Returns the body exactly as it was sent.
    pub fn body(&self) -> &[u8] {
        &self.body
    }
}

impl<H: Hook> Listener<H> {
    /// Starts answering webhooks. It does nothing if the listener is already serving.
    pub fn serve_hook(&self) {
        self.serve_with(|hook, stream| async move { handle_connection(&*hook, stream).await });
    }
}

/// Serves the one request of a connection. A refusal is also returned, so that the listener can log it.
async fn handle_connection(hook: &impl Hook, stream: TcpStream) -> Result<(), Refusal> {
    let refused = OnceLock::new();
    let service = service_fn(|request| async {
        let (status, content_type, body) = match handle_request(hook, request).await {
            Ok(json) => (200, "application/json", json),
            Err(refusal) => {
                let refusal = refused.get_or_init(|| refusal);
                (refusal.status, "text/plain; charset=utf-8", refusal.reason.clone())
            }
        };
        let mut response = Response::new(Full::new(Bytes::from(body)));
        *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        Ok::<_, Infallible>(response)
    });
    let served = http1::Builder::new()
        .keep_alive(false)
        .max_buf_size(MAX_HEAD)
        .serve_connection(TokioIo::new(stream), service)
        .await;
    match (refused.into_inner(), served) {
        (Some(refusal), _) => Err(refusal),
        (None, Err(error)) if error.is_parse() => Err(Refusal::new(400, error.to_string())),
        (None, _) => Ok(()),
    }
}

/// Reads the body of a `POST` within the size limit, and passes the request to `hook`.
async fn handle_request(hook: &impl Hook, request: Request<Incoming>) -> Result<String, Refusal> {
    let (head, body) = request.into_parts();
    let too_large = || Refusal::new(413, format!("the body is over {MAX_BODY} bytes"));
    if head.method != Method::POST {
        return Err(Refusal::new(405, "only POST is answered here"));
    }
    if body.size_hint().lower() > MAX_BODY as u64 {
        return Err(too_large());
    }
    let body = match Limited::new(body, MAX_BODY).collect().await {
        Ok(body) => body.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(too_large()),
        Err(_) => return Err(Refusal::new(400, "the body was cut off")),
    };
    hook.answer(Post { head, body }).await
}
