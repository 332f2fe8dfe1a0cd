//! The client side of a terminal.

use std::time::Duration;

use claw_protocol::{AgentId, MessageId};
use claw_store::{Id, Step};
use claw_transport::{
    TransportError,
    http::{Method, RequestBuilder, Response, read_body},
    reqwest::{self, Client, header::CONTENT_TYPE, redirect},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use url::form_urlencoded::byte_serialize;

use super::{
    Accepted, ChannelError, MAX_FILE_BYTES, MAX_RESPONSE_BYTES, MAX_SENT_FILE_BYTES, Say, SentFile,
    Update, Uploaded,
};
use crate::Endpoint;

/// How long the gateway has to answer a request. The stream of updates has no limit.
const TIMEOUT: Duration = Duration::from_secs(30);

/// An open terminal on a running gateway. Dropping it closes the terminal.
pub struct Terminal {
    api: Api,
    id: u64,
    stream: Response,
    /// Bytes that were received, but not yet returned as updates.
    unread: Vec<u8>,
}

/// Why a [`Terminal`] cannot go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TerminalError {
    /// The gateway cannot be reached.
    #[error("cannot talk to the gateway: {0}")]
    Transport(String),
    /// The gateway refused, for this reason.
    #[error("{0}")]
    Refused(String),
    /// The gateway is of another release, or is no gateway.
    #[error("cannot understand the gateway: {0}")]
    Garbled(#[from] serde_json::Error),
    /// The gateway has stopped, or its token has changed.
    #[error("the gateway closed this terminal")]
    Closed,
}

struct Api {
    client: Client,
    endpoint: Endpoint,
}

impl Terminal {
    /// Opens a terminal. Replies that waited for one come as its first updates.
    ///
    /// # Errors
    ///
    /// Fails if the gateway cannot be reached, refuses the request, or gives an answer that cannot be read.
    pub async fn open(endpoint: Endpoint) -> Result<Self, TerminalError> {
        // The gateway is on this machine, and its token must pass through no proxy.
        let client = Client::builder().no_proxy().redirect(redirect::Policy::none());
        let api = Api { client: client.tls_certs_only([]).build()?, endpoint };
        let stream = send(api.request(Method::GET, "terminal")).await?;
        let mut opening = Self { api, id: 0, stream, unread: Vec::new() };
        let Update::Opened { terminal } = opening.next().await? else {
            return Err(TerminalError::Closed);
        };
        Ok(Self { id: terminal, ..opening })
    }

    /// Says `text` to `agent`, or to the one that the config routes a terminal to.
    ///
    /// # Errors
    ///
    /// Fails if the gateway cannot be reached, refuses the request, or gives an answer that cannot be read.
    pub async fn say(
        &self,
        text: &str,
        agent: Option<&AgentId>,
    ) -> Result<Accepted, TerminalError> {
        self.say_with_files(text, agent, &[]).await
    }

    /// Like [`say`](Self::say), with `files` attached. The text may then be empty. Other uploads are discarded.
    ///
    /// # Errors
    ///
    /// Fails if the gateway cannot be reached, refuses the request, or gives an answer that cannot be read.
    pub async fn say_with_files(
        &self,
        text: &str,
        agent: Option<&AgentId>,
        files: &[Uploaded],
    ) -> Result<Accepted, TerminalError> {
        let files = files.iter().map(|file| file.file_id.clone()).collect();
        let body = json!(Say { text: text.to_owned(), agent: agent.cloned(), files, key: None })
            .to_string();
        let request = self.api.request(Method::POST, &format!("terminal/{}/messages", self.id));
        read(send(request.header(CONTENT_TYPE, "application/json").body(body)).await?).await
    }

    /// Uploads a file for the next message. The ending of its `name` says whether it is a picture or a recording.
    ///
    /// # Errors
    ///
    /// Fails if the gateway cannot be reached, refuses the request, or gives an answer that cannot be read.
    pub async fn upload(&self, name: &str, bytes: Vec<u8>) -> Result<Uploaded, TerminalError> {
        if bytes.len() > MAX_FILE_BYTES {
            return Err(TerminalError::Refused(ChannelError::FileTooLarge.to_string()));
        }
        let name: String = byte_serialize(name.as_bytes()).collect();
        let path = format!("terminal/{}/files?name={name}", self.id);
        read(send(self.api.request(Method::POST, &path).body(bytes)).await?).await
    }

    /// Downloads a file that the agent has sent.
    ///
    /// # Errors
    ///
    /// Fails if the gateway cannot be reached, refuses the request, or gives an answer that cannot be read.
    pub async fn download(&self, file: &SentFile) -> Result<Vec<u8>, TerminalError> {
        let request = self.api.request(Method::GET, &format!("terminal/files/{}", file.file_id));
        Ok(read_body(send(request.timeout(TIMEOUT)).await?, MAX_SENT_FILE_BYTES).await?)
    }

    /// Waits for the next update. If the future is dropped, no update is lost.
    ///
    /// # Errors
    ///
    /// Fails with [`TerminalError::Closed`] once the gateway has ended the stream, and also if the connection breaks or
    /// an update cannot be read.
    pub async fn next(&mut self) -> Result<Update, TerminalError> {
        loop {
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                return Ok(serde_json::from_slice(self.unread.drain(..=end).as_slice())?);
            }
            if self.unread.len() > MAX_RESPONSE_BYTES {
                return Err(TransportError::TooLarge { limit: MAX_RESPONSE_BYTES as u64 }.into());
            }
            self.unread.extend(self.stream.chunk().await?.ok_or(TerminalError::Closed)?);
        }
    }

    /// Says that a message has been shown, which makes it count as sent.
    ///
    /// # Errors
    ///
    /// Fails if the gateway cannot be reached, refuses the request, or gives an answer that cannot be read.
    pub async fn confirm(&self, message: &MessageId) -> Result<(), TerminalError> {
        let path = format!("terminal/{}/receipts/{message}", self.id);
        send(self.api.request(Method::POST, &path)).await.map(drop)
    }

    /// Returns what was done about `request`.
    ///
    /// # Errors
    ///
    /// Fails if the gateway cannot be reached, refuses the request, or gives an answer that cannot be read.
    pub async fn steps(&self, request: Id) -> Result<Vec<Step>, TerminalError> {
        #[derive(Deserialize)]
        struct Record {
            steps: Vec<Step>,
        }
        let response = send(self.api.request(Method::GET, &format!("why/{request}"))).await?;
        let records: Vec<Record> = read(response).await?;
        Ok(records.into_iter().flat_map(|record| record.steps).collect())
    }
}

impl Api {
    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("http://{}/api/{path}", self.endpoint.address);
        self.client.request(method, url).bearer_auth(self.endpoint.token.expose())
    }
}

impl From<TransportError> for TerminalError {
    fn from(error: TransportError) -> Self {
        Self::Transport(error.to_string())
    }
}

impl From<reqwest::Error> for TerminalError {
    fn from(error: reqwest::Error) -> Self {
        TransportError::from(error).into()
    }
}

async fn send(request: RequestBuilder) -> Result<Response, TerminalError> {
    let response = tokio::time::timeout(TIMEOUT, request.send()).await;
    let response = response.map_err(|_| TransportError::Timeout)??;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body: Value = read(response).await.unwrap_or_default();
    let reason = body["error"].as_str().map(str::to_owned);
    Err(TerminalError::Refused(reason.unwrap_or_else(|| format!("the gateway answered {status}"))))
}

async fn read<T: DeserializeOwned>(response: Response) -> Result<T, TerminalError> {
    Ok(serde_json::from_slice(&read_body(response, MAX_RESPONSE_BYTES as u64).await?)?)
}

#[cfg(test)]
mod tests {
    use axum::{Router, routing::get};
    use tokio::net::TcpListener;

    use super::*;

    /// Opens a terminal whose stream ends with `rest`, on a gateway whose other answers are too large.
    async fn open(rest: &str) -> Terminal {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let stream = format!("{}\n{rest}", json!(Update::Opened { terminal: 1 }));
        let api = Router::new()
            .route("/api/terminal", get(stream))
            .fallback(async || " ".repeat(MAX_RESPONSE_BYTES + 1));
        tokio::spawn(axum::serve(listener, api).into_future());
        let endpoint = Endpoint { address, token: "test-key".into(), terminal_only: false };
        Terminal::open(endpoint).await.unwrap()
    }

    #[tokio::test]
    async fn an_update_or_an_answer_that_is_too_large_is_an_error() {
        const TOO_LARGE: &str = "larger than the limit of 16777216 bytes";
        for (rest, words) in [("", "closed this terminal"), (" ", TOO_LARGE)] {
            let mut terminal = open(rest).await;
            terminal.unread.append(&mut vec![b' '; MAX_RESPONSE_BYTES]);
            let error = terminal.next().await.unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
        let error = open("").await.steps(Id::default()).await.unwrap_err().to_string();
        assert!(error.contains(TOO_LARGE), "{error}");
    }
}
