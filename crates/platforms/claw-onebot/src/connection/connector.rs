//! Gets an account's sockets, by listening for the implementation or by dialling it.

use std::{sync::Arc, time::Duration};

use claw_adapter::Reconnect;
use claw_transport::{
    TransportError,
    ws::{self, Listener, Socket, SocketOptions},
};
use futures::{StreamExt as _, future::BoxFuture, stream::FuturesUnordered};
use tokio::sync::mpsc;

use super::{NewConnection, Role, Router, router::Route};
use crate::{account::Account, limits::MAX_CONNECTIONS};

/// How an account reaches its implementation.
pub(crate) enum Transport {
    /// The implementation dials us (reverse WebSocket).
    Listen { listener: Arc<Listener<Router>>, path: String },
    /// We dial the implementation at these URLs (forward WebSocket).
    Dial(Vec<(Role, String)>),
}

/// Yields a running account's sockets.
pub(crate) struct Connector<'a> {
    account: &'a Account,
    listening: Option<Listening>,
    dials: FuturesUnordered<BoxFuture<'a, (Role, Result<Socket, TransportError>)>>,
    reconnect: Reconnect,
}

/// The account's end of its route.
struct Listening {
    _route: Arc<Route>,
    new_connections: mpsc::Receiver<NewConnection>,
    refusals: mpsc::Receiver<&'static str>,
}

impl<'a> Connector<'a> {
    /// Starts listening or dialling. It also returns a status text that says what the account is waiting for.
    pub(crate) fn start(account: &'a Account) -> (Self, String) {
        // The implementation is usually on the same machine, so trying often costs nothing.
        let reconnect = Reconnect::new(Duration::from_secs(15));
        let mut connector =
            Self { account, listening: None, dials: FuturesUnordered::new(), reconnect };
        let status = match &account.transport {
            Transport::Listen { listener, path } => {
                let (new_connections, receiver) = mpsc::channel(MAX_CONNECTIONS);
                let (refuse, refusals) = mpsc::channel(1);
                let route = Arc::new(Route {
                    refusals: refuse,
                    path: path.clone(),
                    token: account.token.clone(),
                    bot: account.bot.clone(),
                    new_connections,
                });
                listener.gate().register(&route);
                listener.serve();
                connector.listening =
                    Some(Listening { _route: route, new_connections: receiver, refusals });
                if account.token.is_none() {
                    tracing::warn!(
                        "without an access_token, any program on this machine can pose as QQ"
                    );
                }
                format!(
                    "waiting for the OneBot implementation to dial ws://{}{path}",
                    listener.address()
                )
            }
            Transport::Dial(urls) => {
                for (role, _) in urls {
                    connector.dial(*role, Duration::ZERO);
                }
                "dialling the OneBot implementation".into()
            }
        };
        (connector, status)
    }

    /// Waits for a socket, or for the reason that a dial failed, in either direction. It is safe to cancel.
    pub(crate) async fn next(&mut self) -> Result<NewConnection, String> {
        if let Some(Listening { new_connections, refusals, .. }) = &mut self.listening {
            tokio::select! {
                Some(new_connection) = new_connections.recv() => return Ok(new_connection),
                Some(reason) = refusals.recv() => return Err(reason.into()),
                else => {}
            }
        }
        let Some((role, outcome)) = self.dials.next().await else {
            return std::future::pending().await;
        };
        let error = match outcome {
            Ok(socket) => return Ok(NewConnection { socket, role, self_id: None }),
            Err(error) => error,
        };
        self.redial(role, Duration::ZERO);
        let is_refused = matches!(error, TransportError::Status(401 | 403));
        let key = if is_refused { "access_token" } else { "url" };
        Err(format!(
            "dialling the OneBot implementation failed: {error}; check that it runs, and {key}"
        ))
    }

    /// Schedules a new dial in place of a socket that ended after `lasted`. It does nothing for an account that
    /// listens.
    pub(crate) fn redial(&mut self, role: Role, lasted: Duration) {
        let wait = self.reconnect.next_wait(lasted);
        self.dial(role, wait);
    }

    fn dial(&mut self, role: Role, wait: Duration) {
        let Account { transport: Transport::Dial(urls), token, http, .. } = self.account else {
            return;
        };
        let Some((_, url)) = urls.iter().find(|(url_role, _)| *url_role == role) else { return };
        self.dials.push(Box::pin(async move {
            tokio::time::sleep(wait).await;
            let bearer = token.as_ref().map(|token| format!("Bearer {}", token.expose()));
            let header = bearer.as_deref().map(|bearer| ("authorization", bearer));
            (role, ws::connect(http, url, header.as_slice(), SocketOptions::default()).await)
        }));
    }
}
