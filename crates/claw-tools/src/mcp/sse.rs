//! The [HTTP+SSE transport] of 2024, which many servers still speak and the SDK does not.
//!
//! A `GET` opens a stream of events. The first names the URL to post messages to, and the rest are the server's messages.
//!
//! [HTTP+SSE transport]: https://modelcontextprotocol.io/specification/2024-11-05/basic/transports#http-with-sse

use std::{collections::HashMap, time::Duration};

use claw_transport::{
    TransportError,
    http::{Url, parse_url},
    reqwest::{
        Client,
        header::{CONTENT_TYPE, HeaderName, HeaderValue},
    },
};
use futures::{StreamExt as _, stream::BoxStream};
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::{Transport, streamable_http_client::StreamableHttpClient as _},
};
use tokio::time::timeout;

use super::{connection::MAX_MESSAGE_BYTES, error::SessionError};

/// How long a server gets to open the stream and name its endpoint.
const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(10);

/// An open event stream, and the endpoint that messages are posted to.
pub(super) struct SseTransport {
    server: String,
    client: Client,
    endpoint: Url,
    headers: HashMap<HeaderName, HeaderValue>,
    events: BoxStream<'static, Event>,
}

struct Event {
    name: String,
    data: String,
}

impl SseTransport {
    /// Opens the stream. Returns `None` if the server at `url` does not speak this transport.
    pub(super) async fn open(
        server: &str,
        client: Client,
        url: &str,
        headers: HashMap<HeaderName, HeaderValue>,
    ) -> Result<Option<Self>, SessionError> {
        let find_endpoint = async {
            let mut events = events(server, &client, url, headers.clone()).await?;
            let endpoint = loop {
                let event = events.next().await?;
                if event.name == "endpoint" {
                    break event.data;
                }
            };
            Some((events, endpoint))
        };
        let Ok(Some((events, endpoint))) = timeout(ENDPOINT_TIMEOUT, find_endpoint).await else {
            return Ok(None);
        };
        let url = parse_url(url)?;
        // The headers hold keys, which must not go to any other host.
        let endpoint = match url.join(endpoint.trim()) {
            Ok(endpoint) if endpoint.origin() == url.origin() => endpoint,
            _ => return Err(SessionError::ForeignEndpoint),
        };
        Ok(Some(Self { server: server.to_owned(), client, endpoint, headers, events }))
    }
}

impl Transport<RoleClient> for SseTransport {
    type Error = TransportError;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), TransportError>> + Send + 'static {
        let request = self
            .client
            .post(self.endpoint.clone())
            .header(CONTENT_TYPE, "application/json")
            .headers(self.headers.clone().into_iter().collect());
        async move {
            let body = serde_json::to_vec(&message);
            let body = body.map_err(|error| TransportError::Invalid(error.to_string()))?;
            match request.body(body).send().await?.status() {
                status if status.is_success() => Ok(()),
                status => Err(TransportError::Status(status.as_u16())),
            }
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let event = self.events.next().await?;
            if event.name != "message" || event.data.is_empty() {
                continue;
            }
            match serde_json::from_str(&event.data) {
                Ok(message) => return Some(message),
                Err(error) => {
                    tracing::warn!(server = self.server, %error, "an MCP server sent an unreadable message");
                }
            }
        }
    }

    async fn close(&mut self) -> Result<(), TransportError> {
        self.events = futures::stream::empty().boxed();
        Ok(())
    }
}

/// Opens the event stream at `url`, or returns `None` if there is none. The stream ends at its first error.
async fn events(
    server: &str,
    client: &Client,
    url: &str,
    headers: HashMap<HeaderName, HeaderValue>,
) -> Option<BoxStream<'static, Event>> {
    let opening = client.get_stream_with_max_sse_event_size(
        url.into(),
        None,
        None,
        None,
        headers,
        MAX_MESSAGE_BYTES,
    );
    let events = opening.await.ok()?.scan(server.to_owned(), |server, event| {
        let event = event.inspect_err(|error| {
            tracing::warn!(server = server.as_str(), %error, "an MCP server's event stream broke");
        });
        std::future::ready(event.ok().map(|event| Event {
            name: event.event.unwrap_or_else(|| "message".into()),
            data: event.data.unwrap_or_default(),
        }))
    });
    Some(events.boxed())
}
