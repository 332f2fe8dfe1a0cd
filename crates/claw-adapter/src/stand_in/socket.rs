//! A stand-in's WebSocket server.

use std::{collections::HashMap, io};

use futures::{SinkExt as _, StreamExt as _};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::mpsc,
    task::JoinSet,
};
use tokio_tungstenite::{
    WebSocketStream, accept_hdr_async,
    tungstenite::{
        Message,
        handshake::server::{ErrorResponse, Request, Response},
        http::StatusCode,
    },
};
use url::form_urlencoded;

use super::{Servers, Shared};

/// The server's end of a WebSocket.
pub type WebSocket = WebSocketStream<TcpStream>;

/// Sockets that an app opens with a ticket from the API, in the query parameter `ticket`. A ticket works once. Clones
/// share the sockets.
#[derive(Clone, Default)]
pub struct TicketSockets(Shared<State>);

/// Which of an app's open sockets a frame is sent on.
#[derive(Clone, Copy, Debug)]
pub enum Pick {
    /// The one that was opened first.
    Oldest,
    /// The one that was opened last.
    Newest,
}

#[derive(Default)]
struct State {
    /// The app that each unused ticket belongs to.
    tickets: HashMap<String, String>,
    /// Every connection that was ever made, oldest first.
    connections: Vec<Connection>,
}

struct Connection {
    app: String,
    /// Queues frames for the client. Dropping it closes the connection.
    sender: Option<mpsc::Sender<String>>,
}

impl Servers {
    /// Accepts WebSockets, and returns the server's URL.
    ///
    /// `admit` is given a handshake's query parameters. If it returns `None`, the answer is HTTP 401. Otherwise `serve`
    /// is given its result and the socket.
    ///
    /// # Errors
    ///
    /// Fails if no port is free.
    pub async fn websocket<T: Send, F>(
        &mut self,
        admit: impl Fn(HashMap<String, String>) -> Option<T> + Clone + Send + Sync + 'static,
        serve: impl Fn(T, WebSocket) -> F + Clone + Send + 'static,
    ) -> io::Result<String>
    where
        F: Future<Output = ()> + Send,
    {
        #[allow(clippy::result_large_err, reason = "tungstenite chooses the callback's type")]
        let connection = move |stream: TcpStream| async move {
            let mut admitted = None;
            let check = |request: &Request, response: Response| {
                let query = request.uri().query().unwrap_or_default();
                admitted = admit(form_urlencoded::parse(query.as_bytes()).into_owned().collect());
                let mut refusal = ErrorResponse::new(None);
                *refusal.status_mut() = StatusCode::UNAUTHORIZED;
                if admitted.is_some() { Ok(response) } else { Err(refusal) }
            };
            _ = stream.set_nodelay(true);
            let socket = accept_hdr_async(stream, check).await.ok();
            if let Some((admitted, socket)) = admitted.zip(socket) {
                serve(admitted, socket).await;
            }
        };
        let accept = |listener: TcpListener| async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(connection.clone()(stream));
            }
        };
        Ok(format!("ws://{}", self.listen(accept).await?))
    }
}

impl TicketSockets {
    /// Starts accepting sockets, and returns the server's URL. Each is sent `greeting`, and `receive` is given each text
    /// that a client sends.
    ///
    /// # Errors
    ///
    /// Fails if no port is free.
    pub async fn serve(
        &self,
        servers: &mut Servers,
        greeting: Option<&'static str>,
        receive: impl Fn(&str) + Clone + Send + Sync + 'static,
    ) -> io::Result<String> {
        let state = self.0.clone();
        let admit = move |query: HashMap<String, String>| {
            let app = state.change(|state| state.tickets.remove(query.get("ticket")?))?;
            Some((state.clone(), app, receive.clone()))
        };
        let serve =
            move |(state, app, receive), socket| serve(state, app, socket, greeting, receive);
        servers.websocket(admit, serve).await
    }

    /// Lets `app` open one socket with `ticket`.
    pub fn issue(&self, ticket: &str, app: &str) {
        self.0.change(|state| state.tickets.insert(ticket.into(), app.into()));
    }

    /// Sends `frame` on one of the app's sockets, once it has one.
    pub async fn push(&self, app: &str, pick: Pick, frame: String) {
        let find = |state: &State| {
            let own = state.connections.iter().filter(|connection| connection.app == app);
            let mut open = own.filter_map(|connection| connection.sender.clone());
            match pick {
                Pick::Oldest => open.next(),
                Pick::Newest => open.next_back(),
            }
        };
        _ = self.0.find(find).await.send(frame).await;
    }

    /// Waits until `count` connections have been made in all, and returns how many are open.
    pub async fn connections(&self, count: usize) -> usize {
        self.0.until(|state| state.connections.len() >= count).await;
        self.0.borrow().connections.iter().filter(|connection| connection.sender.is_some()).count()
    }

    /// Drops the app's connections without a close frame, and waits for a new connection.
    pub async fn hang_up(&self, app: &str) {
        let made = self.0.change(|state| {
            for connection in
                state.connections.iter_mut().filter(|connection| connection.app == app)
            {
                connection.sender = None;
            }
            state.connections.len()
        });
        self.connections(made + 1).await;
    }
}

async fn serve(
    state: Shared<State>,
    app: String,
    mut socket: WebSocket,
    greeting: Option<&str>,
    receive: impl Fn(&str),
) {
    if let Some(greeting) = greeting {
        _ = socket.send(Message::text(greeting)).await;
    }
    let (sender, mut frames) = mpsc::channel(64);
    let index = state.change(|state| {
        state.connections.push(Connection { app, sender: Some(sender) });
        state.connections.len() - 1
    });
    loop {
        tokio::select! {
            frame = frames.recv() => match frame {
                Some(frame) => _ = socket.send(Message::text(frame)).await,
                None => break,
            },
            message = socket.next() => match message {
                Some(Ok(Message::Text(text))) => receive(&text),
                Some(Ok(_)) => {}
                _ => break,
            },
        }
    }
    state.change(|state| state.connections[index].sender = None);
}
