//! One HTTP exchange, whichever API it speaks.

use std::{sync::OnceLock, time::Duration};

use claw_transport::{
    TransportError,
    http::{Http, Method, RequestBuilder, Response, Url, read_body},
    reqwest::header::HeaderMap,
};
use serde::Serialize;
use tokio::time::timeout;

use crate::{Failure, ModelError, Partial, ProviderSettings, fault, sse::Decoder};

/// The most bytes in one event of a stream, or in an answer that is not streamed.
pub const MAX_EVENT_BYTES: usize = 8 << 20;
/// The most bytes in a stream, where each token takes some hundreds of bytes.
pub const MAX_STREAM_BYTES: usize = 64 << 20;
/// The most bytes of an error's body. A longer one is classified by its status alone.
const MAX_ERROR_BYTES: u64 = 64 << 10;
/// How long the body may be silent once the answer is complete. The rest is still read, because usage comes last and
/// because a connection can be reused only after its body has ended.
const TRAILER_TIMEOUT: Duration = Duration::from_secs(3);

/// Reads one API's answers.
pub(crate) trait Reader {
    /// Whether a stream is one JSON object a line, and not server-sent events.
    const READS_JSON_LINES: bool = false;

    /// Takes the data of one event of a stream.
    fn event(&mut self, data: &[u8]) -> Result<(), ModelError>;

    /// Takes an answer that came as one JSON document.
    fn document(&mut self, body: &[u8]) -> Result<(), ModelError>;

    /// Returns whether the model has said why it stopped, after which only usage can follow.
    fn has_stopped(&self) -> bool;

    /// Returns the answer's text so far.
    fn text_so_far(&self) -> String {
        String::new()
    }

    /// Returns the readable reasoning so far.
    fn reasoning_so_far(&self) -> String {
        String::new()
    }
}

/// One URL of a provider, with the connections, headers and time limits for it.
pub(crate) struct Endpoint {
    http: Http,
    method: Method,
    url: Url,
    headers: HeaderMap,
    /// The request without its body. It is made at first use, which may load the TLS roots.
    template: OnceLock<RequestBuilder>,
    idle_timeout: Duration,
    total_timeout: Duration,
}

/// The part of a body that has arrived. Servers send wrong content types and ignore `stream`, so the first byte decides
/// how it is read.
#[derive(Default)]
pub(crate) enum Body {
    #[default]
    Empty,
    Events(Decoder),
    Document(Vec<u8>),
}

impl Endpoint {
    pub(crate) fn new(
        http: Http,
        url: Url,
        headers: HeaderMap,
        settings: &ProviderSettings,
    ) -> Self {
        let total_timeout = Duration::from_secs(settings.timeout_s.into());
        let idle_timeout = Duration::from_secs(settings.idle_timeout_s.into());
        // Without a stream, nothing arrives until the answer is complete.
        let idle_timeout = if settings.stream { idle_timeout } else { total_timeout };
        Self {
            http,
            method: Method::POST,
            url,
            headers,
            template: OnceLock::new(),
            idle_timeout,
            total_timeout,
        }
    }

    /// Returns an endpoint with the same connections, headers and time limits.
    pub(crate) fn at(&self, url: Url) -> Self {
        Self {
            http: self.http.clone(),
            method: Method::POST,
            url,
            headers: self.headers.clone(),
            template: OnceLock::new(),
            idle_timeout: self.idle_timeout,
            total_timeout: self.total_timeout,
        }
    }

    /// Returns this endpoint with another method than `POST`.
    pub(crate) fn with_method(self, method: Method) -> Self {
        Self { method, template: OnceLock::new(), ..self }
    }

    /// Returns this endpoint with the time limits for answers that are not streamed.
    pub(crate) fn unstreamed(self) -> Self {
        Self { idle_timeout: self.total_timeout, ..self }
    }

    /// Posts `body` and gives the answer to `reader`.
    pub(crate) async fn post(
        &self,
        body: Vec<u8>,
        reader: &mut impl Reader,
        partial: Option<&Partial>,
    ) -> Result<(), ModelError> {
        let exchange = async {
            let response = self.send(|request| request.body(body)).await?;
            self.read(response, reader, partial).await
        };
        self.within_total_time(exchange).await
    }

    /// Posts the body that `fill` sets, and returns an answer of at most `limit` bytes as it is.
    pub(crate) async fn exchange(
        &self,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
        limit: u64,
    ) -> Result<Vec<u8>, ModelError> {
        let exchange = async {
            let response = self.send(fill).await?;
            read_body(response, limit).await.map_err(|error| self.transport_error(error))
        };
        self.within_total_time(exchange).await
    }

    /// Sends a request, and returns its response if that has the status of a success.
    async fn send(
        &self,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, ModelError> {
        let request = self.request().map_err(|error| self.transport_error(error))?;
        let response = self.with_timeout(self.idle_timeout, fill(request).send()).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        let body = self.with_timeout(self.idle_timeout, read_body(response, MAX_ERROR_BYTES)).await;
        Err(fault::from_response(status, &headers, &body.unwrap_or_default()))
    }

    async fn within_total_time<T>(
        &self,
        exchange: impl Future<Output = Result<T, ModelError>>,
    ) -> Result<T, ModelError> {
        let too_slow = |_| Err(ModelError::too_slow(self.total_timeout));
        timeout(self.total_timeout, exchange).await.unwrap_or_else(too_slow)
    }

    fn request(&self) -> Result<RequestBuilder, TransportError> {
        if let Some(request) = self.template.get().and_then(RequestBuilder::try_clone) {
            return Ok(request);
        }
        let request =
            self.http.request(self.method.clone(), &self.url)?.headers(self.headers.clone());
        if let Some(template) = request.try_clone() {
            self.template.get_or_init(|| template);
        }
        Ok(request)
    }

    async fn read(
        &self,
        mut response: Response,
        reader: &mut impl Reader,
        partial: Option<&Partial>,
    ) -> Result<(), ModelError> {
        let mut body = Body::default();
        let mut received = 0;
        loop {
            let time_limit = if reader.has_stopped() { TRAILER_TIMEOUT } else { self.idle_timeout };
            let chunk = match self.with_timeout(time_limit, response.chunk()).await {
                Ok(Some(chunk)) => chunk,
                Ok(None) => {
                    // An answer that is one document is read only now.
                    body.end(reader)?;
                    publish(reader, partial);
                    return Ok(());
                }
                Err(_) if reader.has_stopped() => return Ok(()),
                Err(error) => return Err(error),
            };
            received += chunk.len();
            if received > MAX_STREAM_BYTES {
                return Err(fault::too_large(MAX_STREAM_BYTES));
            }
            body.push(&chunk, reader)?;
            publish(reader, partial);
        }
    }

    async fn with_timeout<T>(
        &self,
        time_limit: Duration,
        step: impl Future<Output = Result<T, impl Into<TransportError>>>,
    ) -> Result<T, ModelError> {
        match timeout(time_limit, step).await {
            Ok(result) => result.map_err(|error| self.transport_error(error.into())),
            Err(_) => {
                Err(unavailable(format!("silent for {} s (idle_timeout_s)", time_limit.as_secs())))
            }
        }
    }

    fn transport_error(&self, error: TransportError) -> ModelError {
        unavailable(format!("{}: {error}", self.url.origin().ascii_serialization()))
    }
}

/// Brings `partial` up to date with what `reader` has read.
fn publish(reader: &impl Reader, partial: Option<&Partial>) {
    let Some(partial) = partial else { return };
    partial.set(reader.text_so_far());
    if partial.wants_reasoning() {
        partial.set_reasoning(reader.reasoning_so_far());
    }
}

impl Body {
    pub(crate) fn push<R: Reader>(
        &mut self,
        chunk: &[u8],
        reader: &mut R,
    ) -> Result<(), ModelError> {
        match self {
            Self::Empty => {
                // Byte by byte, since a chunk may end inside a byte order mark.
                let is_padding =
                    |byte: &&u8| byte.is_ascii_whitespace() || "\u{feff}".as_bytes().contains(byte);
                let (_, chunk) = chunk.split_at(chunk.iter().take_while(is_padding).count());
                *self = match chunk.first() {
                    None => return Ok(()),
                    Some(b'{') if R::READS_JSON_LINES => Self::Events(Decoder::for_json_lines()),
                    Some(b'{' | b'[') => Self::Document(Vec::new()),
                    Some(b'<') => return Err(fault::not_an_api()),
                    Some(_) => Self::Events(Decoder::default()),
                };
                self.push(chunk, reader)
            }
            Self::Events(decoder) => decoder.push(chunk, &mut |data| reader.event(data)),
            Self::Document(body) if body.len() + chunk.len() > MAX_EVENT_BYTES => {
                Err(fault::too_large(MAX_EVENT_BYTES))
            }
            Self::Document(body) => {
                body.extend_from_slice(chunk);
                Ok(())
            }
        }
    }

    pub(crate) fn end(self, reader: &mut impl Reader) -> Result<(), ModelError> {
        match self {
            Self::Empty => Err(unavailable("the answer had no body".into())),
            Self::Document(body) => reader.document(&body),
            // Some servers leave out the last blank line. What cannot be read here was cut off.
            Self::Events(mut decoder) => {
                let last = decoder.push(b"\n\n", &mut |data| reader.event(data));
                if reader.has_stopped() {
                    return Ok(());
                }
                last?;
                Err(unavailable("the stream ended before the answer did".into()))
            }
        }
    }
}

/// Returns `body` as JSON.
pub(crate) fn encode(body: &impl Serialize) -> Result<Vec<u8>, ModelError> {
    let mut bytes = Vec::with_capacity(8 << 10);
    match serde_json::to_writer(&mut bytes, body) {
        Ok(()) => Ok(bytes),
        Err(error) => {
            Err(ModelError::new(Failure::Rejected, format!("cannot write the request: {error}")))
        }
    }
}

fn unavailable(message: String) -> ModelError {
    ModelError::new(Failure::Unavailable, message)
}
