//! A scripted server of all four APIs, for tests.
//!
//! **This module promises nothing.** Its API and what it refuses may change in any release.
//!
//! It refuses what the vendors are documented to refuse: a wrong key, a call without its result, a result without
//! its call, blank text, a bad id, a bad schema, and reasoning that is sent back changed or in another conversation.
//! A model named `gpt-6...` takes tools only through Responses. As Ollama it has a window of 4,096 tokens unless it is
//! told another, and drops old messages silently unless it is told not to.
//!
//! ```
//! use claw_llm::{Api, Request, stand_in::{Reply, StandIn}};
//! use claw_protocol::transcript::Entry;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let server = StandIn::start().await?;
//! server.script([Reply::text("Four.")]);
//!
//! let entries = [Entry::user("2+2?")];
//! let completion = server.model(Api::Anthropic)?.complete(&Request::new("", &entries)).await?;
//! assert_eq!(completion.answer.text, "Four.");
//! assert_eq!(server.received(1).await.newest(), "2+2?");
//! # Ok(())
//! # }
//! ```

mod audio;
mod ollama;
mod received;
mod render;
mod reply;
mod responses;
mod rules;
mod vectors;

use std::{
    collections::VecDeque,
    fmt,
    future::ready,
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use axum::{
    Router,
    body::Bytes,
    extract::{ConnectInfo, DefaultBodyLimit, State},
    http::{HeaderMap, Uri},
    response::Response,
    routing::{get, post},
    serve::ListenerExt as _,
};
use futures::{FutureExt as _, future::BoxFuture};
use tokio::{net::TcpListener, sync::watch, task::JoinHandle};

pub use self::{audio::speech, received::Received, reply::Reply, vectors::vector};
use crate::{Api, Catalog as _, Failure, Model, ModelError, ProviderSettings, Providers};

/// The only key that a [`StandIn`] accepts.
pub const KEY: &str = "test-key";

/// The largest request that is accepted. It is Anthropic's limit.
const MAX_REQUEST_BYTES: usize = 32 << 20;

/// A model server on a free loopback port, which stops listening when it is dropped.
///
/// A request gets the next reply of the [script](Self::script), or else that of [`Self::answer_with`], or else
/// `echo: ` and its [newest](Received::newest) text. A refused request uses up no reply.
///
/// A request for embeddings gets the next reply of [its own script](Self::script_embeddings), or else a [`vector`]
/// for each text. A text is spoken as its [`speech`], and only such a recording can be transcribed.
pub struct StandIn {
    address: SocketAddr,
    state: watch::Sender<ServerState>,
    server: JoinHandle<io::Result<()>>,
}

type Responder = Arc<dyn Fn(&Received) -> BoxFuture<'static, Reply> + Send + Sync>;

struct ServerState {
    script: VecDeque<Reply>,
    embeddings_script: VecDeque<Reply>,
    responder: Responder,
    requests: Vec<Received>,
    held: bool,
}

impl StandIn {
    /// Starts listening.
    ///
    /// # Errors
    ///
    /// Fails if no loopback port can be bound.
    pub async fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let state = watch::Sender::new(ServerState {
            script: VecDeque::new(),
            embeddings_script: VecDeque::new(),
            responder: Arc::new(|request| {
                ready(Reply::text(format!("echo: {}", request.newest()))).boxed()
            }),
            requests: Vec::new(),
            held: false,
        });
        let service = Router::new()
            .route("/v1/chat/completions", post(serve))
            .route("/v1/audio/speech", post(audio::speak))
            .route("/v1/audio/transcriptions", post(audio::transcribe))
            .route("/v1/embeddings", post(serve))
            .route("/v1/messages", post(serve))
            .route("/v1/models", get(list_models))
            .route("/v1/responses", post(serve))
            .route("/api/chat", post(serve))
            .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
            .with_state(state.clone())
            .into_make_service_with_connect_info::<SocketAddr>();
        // Otherwise a stream's second chunk waits for the first to be acknowledged.
        let listener = listener.tap_io(|socket| _ = socket.set_nodelay(true));
        let server = tokio::spawn(axum::serve(listener, service).into_future());
        Ok(Self { address, state, server })
    }

    /// Returns what a config gives as `base_url`.
    pub fn base_url(&self, api: Api) -> String {
        let path = if matches!(api, Api::OpenAi | Api::Responses) { "/v1" } else { "" };
        format!("http://{}{path}", self.address)
    }

    /// Returns the settings of a provider that is this server.
    pub fn settings(&self, api: Api) -> ProviderSettings {
        ProviderSettings {
            api: Some(api),
            base_url: Some(self.base_url(api)),
            api_key: Some(KEY.into()),
            ..ProviderSettings::default()
        }
    }

    /// Returns a client of this server, named `stand-in/model`.
    ///
    /// # Errors
    ///
    /// Fails if the client cannot be set up.
    pub fn model(&self, api: Api) -> Result<Arc<dyn Model>, ModelError> {
        Providers::new(&[("stand-in".into(), self.settings(api))].into(), &|_| None)
            .map_err(|error| ModelError::new(Failure::Misconfigured, error.to_string()))?
            .model("stand-in/model")
    }

    /// Adds replies for the next requests, one each.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.state.send_modify(|state| state.script.extend(replies));
    }

    /// Adds [errors](Reply::error) or [raw](Reply::raw) replies for the next requests for embeddings, one each.
    pub fn script_embeddings(&self, replies: impl IntoIterator<Item = Reply>) {
        self.state.send_modify(|state| state.embeddings_script.extend(replies));
    }

    /// Sets how requests are answered once the script has run out.
    pub fn answer_with(&self, responder: impl Fn(&Received) -> Reply + Send + Sync + 'static) {
        self.answer_later(move |request| ready(responder(request)));
    }

    /// Like [`Self::answer_with`], with an async responder. Its future is dropped if the client goes away.
    pub fn answer_later<F: Future<Output = Reply> + Send + 'static>(
        &self,
        responder: impl Fn(&Received) -> F + Send + Sync + 'static,
    ) {
        let responder: Responder = Arc::new(move |request| responder(request).boxed());
        self.state.send_modify(|state| state.responder = responder);
    }

    /// Keeps replies back until [`Self::release`]. Requests are still recorded, and each takes its reply on arrival.
    pub fn hold(&self) {
        self.state.send_modify(|state| state.held = true);
    }

    /// Lets held replies and later ones go.
    pub fn release(&self) {
        self.state.send_modify(|state| state.held = false);
    }

    /// Waits for the `number`th request, counting from one, and returns it.
    pub async fn received(&self, number: usize) -> Received {
        let mut changes = self.state.subscribe();
        loop {
            if let Some(request) =
                changes.borrow_and_update().requests.get(number.saturating_sub(1))
            {
                return request.clone();
            }
            // This cannot fail while `self` holds the sender.
            _ = changes.changed().await;
        }
    }

    /// Returns all requests so far, refused ones included.
    pub fn requests(&self) -> Vec<Received> {
        self.state.borrow().requests.clone()
    }

    /// Returns why each refused request was refused.
    pub fn refusals(&self) -> Vec<String> {
        self.state.borrow().requests.iter().filter_map(|request| request.refusal.clone()).collect()
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.server.abort();
        self.release();
    }
}

impl fmt::Debug for StandIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StandIn").field("address", &self.address).finish_non_exhaustive()
    }
}

async fn list_models(headers: HeaderMap) -> Response {
    let list = r#"{"object":"list","data":[{"id":"model","object":"model"},{"id":"ears","object":"model"}]}"#;
    audio::respond(&headers, Ok(list.into()))
}

async fn serve(
    State(state): State<watch::Sender<ServerState>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let api = match uri.path() {
        "/v1/messages" => Api::Anthropic,
        "/v1/responses" => Api::Responses,
        "/api/chat" => Api::Ollama,
        _ => Api::OpenAi,
    };
    let headers = headers.iter().map(|(name, value)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    });
    let mut request = Received {
        api,
        embeds: uri.path() == "/v1/embeddings",
        peer,
        headers: headers.collect(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
        size: body.len(),
        refusal: None,
    };
    let mut reply = rules::check(&request).err().map(|(status, code, why)| {
        request.refusal = Some(why.into());
        Reply::error(status, code, why)
    });
    if api == Api::Ollama && reply.is_none() {
        ollama::drop_what_does_not_fit(&mut request);
    }
    let mut number = 0;
    state.send_modify(|state| {
        state.requests.push(request.clone());
        number = state.requests.len();
        let script = if request.embeds { &mut state.embeddings_script } else { &mut state.script };
        reply = reply.take().or_else(|| script.pop_front());
    });
    // The responder runs outside the lock, so that it may look at the server.
    let responder = state.borrow().responder.clone();
    let reply = match reply {
        Some(reply) => reply,
        None if request.embeds => vectors::reply(&request),
        None => responder(&request).await,
    };
    _ = state.subscribe().wait_for(|state| !state.held).await;
    render::response(reply, &request, number)
}
