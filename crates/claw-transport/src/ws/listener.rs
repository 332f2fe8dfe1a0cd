//! A port that several users share.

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
/// The most unfinished handshakes on one listener. One more ends the oldest, so idle callers lock nobody out.
pub const MAX_HANDSHAKES: usize = 128;
/// A refused client usually retries for ever, so the same refusal is logged only this often.
const REPEAT_LOG: Duration = Duration::from_secs(60);

/// The open listeners, by the address that each was asked for.
pub struct Listeners<G>(Mutex<HashMap<SocketAddr, Weak<Listener<G>>>>);

/// A port and its [`Gate`]. The port is free as soon as this is dropped; sockets that it gave out stay open.
pub struct Listener<G> {
    gate: Arc<G>,
    address: SocketAddr,
    port: Arc<Port>,
    task: OnceLock<AbortHandle>,
}

/// The accepting task shares the port but does not own it, since an aborted task lets go only some time later.
struct Port(Mutex<Option<TcpListener>>);

impl<G: Default> Listeners<G> {
    /// Returns the listener on `address`, and binds it if nobody holds one. It must be called inside a runtime.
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
    /// Starts answering handshakes, unless it already has.
    pub fn serve(&self) {
        self.serve_with(|gate, stream| async move { handshake::answer(stream, &*gate).await });
    }
}

impl<G> Listener<G> {
    /// Takes the port. Callers wait in the system's backlog until [`Self::serve`]. It must be called inside a runtime.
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

    pub(crate) fn serve_with<F>(&self, answer: fn(Arc<G>, TcpStream) -> F)
    where
        G: Send + Sync + 'static,
        F: Future<Output = Result<(), Refusal>> + Send + 'static,
    {
        self.task.get_or_init(|| {
            let gate = self.gate.clone();
            let answer = move |stream| answer(gate.clone(), stream);
            tokio::spawn(accept(self.port.clone(), answer)).abort_handle()
        });
    }

    /// Returns the gate.
    pub fn gate(&self) -> &G {
        &self.gate
    }

    /// Returns the bound address, which tells the port if 0 was asked for.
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
        poll_fn(|cx| lock(&self.0).as_ref().map_or(Poll::Pending, |port| port.poll_accept(cx)))
            .await
    }
}

async fn accept<F>(port: Arc<Port>, answer: impl Fn(TcpStream) -> F)
where
    F: Future<Output = Result<(), Refusal>> + Send + 'static,
{
    let mut handshakes = JoinSet::new();
    let mut unfinished = VecDeque::<AbortHandle>::new();
    let mut logged: Option<(Refusal, Instant)> = None;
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
                if let Ok((peer, Ok(Err(refusal)))) = done
                    && logged.as_ref().is_none_or(|(last, at)| *last != refusal || at.elapsed() >= REPEAT_LOG)
                {
                    tracing::warn!(%peer, status = refusal.status, "refused a connection: {}", refusal.reason);
                    logged = Some((refusal, Instant::now()));
                }
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
