//! Where an account's sockets come from: a listener, or dialling.

use std::{sync::Arc, time::Duration};

use claw_transport::{
    Backoff, TransportError,
    ws::{self, Listener, Socket, SocketOptions},
};
use futures::{StreamExt as _, future::BoxFuture, stream::FuturesUnordered};
use tokio::sync::mpsc;

use super::{Arrival, Doorman, Role, doorman::Door};
use crate::{account::Account, limits::CONNECTIONS};

/// A connection that lasted this long was a success, and the waits between redials start over.
const STABLE: Duration = Duration::from_secs(10);

/// What an account took when it was opened.
pub(crate) enum Origin {
    Listen { listener: Arc<Listener<Doorman>>, path: String },
    Dial(Vec<(Role, String)>),
}

/// Yields a running account's sockets.
pub(crate) struct Source<'a> {
    account: &'a Account,
    door: Option<(Arc<Door>, mpsc::Receiver<Arrival>)>,
    dials: FuturesUnordered<BoxFuture<'a, (Role, Result<Socket, TransportError>)>>,
    backoff: Backoff,
}

impl<'a> Source<'a> {
    /// Opens the door or starts to dial, and says what is now awaited.
    pub(crate) fn start(account: &'a Account) -> (Self, String) {
        let backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(15));
        let mut source = Self { account, door: None, dials: FuturesUnordered::new(), backoff };
        let awaited = match &account.origin {
            Origin::Listen { listener, path } => {
                let (arrivals, receiver) = mpsc::channel(CONNECTIONS);
                let door = Arc::new(Door {
                    path: path.clone(),
                    token: account.token.clone(),
                    bot: account.bot.clone(),
                    arrivals,
                });
                listener.gate().watch(&door);
                listener.serve();
                source.door = Some((door, receiver));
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
            Origin::Dial(urls) => {
                urls.iter().for_each(|(role, _)| source.dial(*role, Duration::ZERO));
                "dialling the OneBot implementation".into()
            }
        };
        (source, awaited)
    }

    /// Waits for a socket, or for the reason that a dial failed. It is safe to cancel.
    pub(crate) async fn next(&mut self) -> Result<Arrival, String> {
        if let Some((_, arrivals)) = &mut self.door
            && let Some(arrival) = arrivals.recv().await
        {
            return Ok(arrival);
        }
        let Some((role, outcome)) = self.dials.next().await else {
            return std::future::pending().await;
        };
        outcome.map(|socket| Arrival { socket, role, self_id: None }).map_err(|error| {
            self.replace(role, Duration::ZERO);
            let key = if matches!(error, TransportError::Status(401 | 403)) {
                "access_token"
            } else {
                "url"
            };
            format!(
                "dialling the OneBot implementation failed: {error}; check that it runs, and {key}"
            )
        })
    }

    /// Arranges for another socket in place of one that ended after `lasted`.
    pub(crate) fn replace(&mut self, role: Role, lasted: Duration) {
        if lasted >= STABLE {
            self.backoff.reset();
        }
        let wait = self.backoff.next_wait();
        self.dial(role, wait);
    }

    fn dial(&mut self, role: Role, wait: Duration) {
        let Account { origin: Origin::Dial(urls), token, http, .. } = self.account else { return };
        let Some((_, url)) = urls.iter().find(|(its_role, _)| *its_role == role) else { return };
        self.dials.push(Box::pin(async move {
            tokio::time::sleep(wait).await;
            let bearer = token.as_ref().map(|token| format!("Bearer {}", token.expose()));
            let header = bearer.as_deref().map(|bearer| ("authorization", bearer));
            (role, ws::connect(http, url, header.as_slice(), SocketOptions::default()).await)
        }));
    }
}
