//! A listening port that several accounts can share.

use std::{
    collections::{HashMap, VecDeque},
    future::poll_fn,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak},
    task::Poll,
    time::Duration,
};

use tokio::{
    net::{TcpListener, TcpStream},
    task::{AbortHandle, JoinSet},
    time::Instant,
};

use super::{Gate, Refusal, handshake};
use crate::TransportError;

/// How long a handshake may take, in either direction.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(15);
/// The most unfinished handshakes on one listener. One more ends the oldest, so that idle clients cannot lock others
/// out.
pub const MAX_HANDSHAKES: usize = 128;
/// A refused client usually retries for ever, so the same refusal is logged only this often.
const REFUSAL_LOG_INTERVAL: Duration = Duration::from_secs(60);

/// The open listeners, by the address that each was asked for.
pub struct Listeners<G>(Mutex<HashMap<SocketAddr, Weak<Listener<G>>>>);

/// A listening port and its [`Gate`]. Dropping it frees the port at once, and leaves the accepted sockets open.
pub struct Listener<G> {
    gate: Arc<G>,
    address: SocketAddr,
    port: Arc<Port>,
    task: OnceLock<AbortHandle>,
}

/// The listening socket, which [`Listener`] takes out and closes when it is dropped. If the accept task owned the
/// socket, the port would stay bound for a while after that task was aborted.
struct Port(Mutex<Option<TcpListener>>);

impl<G: Default> Listeners<G> {
    /// Returns the listener on `address`, and binds it if nobody holds one. It must be called inside a runtime.
    ///
    /// # Errors
    ///
    /// [`TransportError::Listen`] if the address is in use, or is not one of this machine.
    pub fn bind(&self, address: SocketAddr) -> Result<Arc<Listener<G>>, TransportError> {
        let mut open = lock(&self.0);
        open.retain(|_, listener| listener.strong_count() > 0);
        if let Some(listener) = open.get(&address).and_then(Weak::upgrade) {
            return Ok(listener);
        }
        let listener = Arc::new(Listener::bind(address, G::default())?);
        open.insert(address, Arc::downgrade(&listener));
        Ok(listener)
    }

    /// Returns the addresses that are bound now.
    pub fn addresses(&self) -> Vec<SocketAddr> {
        lock(&self.0).values().filter_map(Weak::upgrade).map(|listener| listener.address).collect()
    }
}

impl<G> Default for Listeners<G> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<G: Gate> Listener<G> {
    /// Starts answering handshakes. It does nothing if the listener is already serving.
    pub fn serve(&self) {
        self.serve_with(|gate, stream| async move { handshake::answer(stream, &*gate).await });
    }
}

impl<G> Listener<G> {
    /// Binds `address`. It must be called inside a runtime.
    ///
    /// Clients wait in the system's backlog until [`Self::serve`] is called.
    ///
    /// # Errors
    ///
    /// [`TransportError::Listen`] if the address is in use, or is not one of this machine.
    pub fn bind(address: SocketAddr, gate: G) -> Result<Self, TransportError> {
        let bind = || {
            let port = std::net::TcpListener::bind(address)?;
            port.set_nonblocking(true)?;
            io::Result::Ok((port.local_addr()?, TcpListener::from_std(port)?))
        };
        let (address, port) = bind().map_err(|error| {
            TransportError::Listen(format!("cannot listen on {address}: {error}"))
        })?;
        let port = Arc::new(Port(Mutex::new(Some(port))));
        Ok(Self { gate: Arc::new(gate), address, port, task: OnceLock::new() })
    }

    /// Starts the accept task, which calls `answer` for each connection. Only the first call has an effect.
    pub(crate) fn serve_with<F>(&self, answer: fn(Arc<G>, TcpStream) -> F)
    where
        G: Send + Sync + 'static,
        F: Future<Output = Result<(), Refusal>> + Send + 'static,
    {
        self.task.get_or_init(|| {
            let gate = self.gate.clone();
            let answer = move |stream| answer(gate.clone(), stream);
            tokio::spawn(accept_loop(self.port.clone(), answer)).abort_handle()
        });
    }

    /// Returns the gate.
    pub fn gate(&self) -> &G {
        &self.gate
    }

    /// Returns the bound address. If port 0 was asked for, this has the port that the system chose.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl<G> Drop for Listener<G> {
    fn drop(&mut self) {
        lock(&self.port.0).take();
        if let Some(task) = self.task.get() {
            task.abort();
        }
    }
}

impl Port {
    async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        poll_fn(|cx| match &*lock(&self.0) {
            Some(listener) => listener.poll_accept(cx),
            None => Poll::Pending,
        })
        .await
    }
}

/// Accepts connections for ever, answers each in a task of its own, and logs the refusals.
async fn accept_loop<F>(port: Arc<Port>, answer: impl Fn(TcpStream) -> F)
where
    F: Future<Output = Result<(), Refusal>> + Send + 'static,
{
    let mut handshakes = JoinSet::new();
    let mut unfinished = VecDeque::<AbortHandle>::new();
    let mut last_logged: Option<(Refusal, Instant)> = None;
    loop {
        tokio::select! {
            accepted = port.accept() => match accepted {
                Ok((stream, peer)) => {
                    unfinished.retain(|task| !task.is_finished());
                    if unfinished.len() >= MAX_HANDSHAKES && let Some(oldest) = unfinished.pop_front() {
                        oldest.abort();
                    }
                    let answering = answer(stream);
                    unfinished.push_back(handshakes.spawn(async move {
                        (peer, tokio::time::timeout(HANDSHAKE_TIMEOUT, answering).await)
                    }));
                }
                Err(error) => {
                    // Most likely the process is out of file descriptors, and trying again at once would spin.
                    tracing::warn!(%error, "could not accept a connection");
                    tokio::time::sleep(Duration::from_millis(500)).await;
                }
            },
            Some(done) = handshakes.join_next() => {
                let Ok((peer, Ok(Err(refusal)))) = done else { continue };
                let is_repeat = last_logged.as_ref().is_some_and(|(last, at)| {
                    *last == refusal && at.elapsed() < REFUSAL_LOG_INTERVAL
                });
                if !is_repeat {
                    tracing::warn!(%peer, status = refusal.status, "refused a connection: {}", refusal.reason);
                    last_logged = Some((refusal, Instant::now()));
                }
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
