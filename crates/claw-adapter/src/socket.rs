//! Reading a WebSocket, and keeping one open.

use std::time::Duration;

use claw_protocol::adapter::{BadInput, Inbox, Link};
use claw_transport::ws::{Closed, Incoming, Sender, Socket};
use futures::{StreamExt as _, future::BoxFuture, stream::poll_fn};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until, timeout_at},
};

use crate::{Disconnect, Reconnect, until};

/// How long a replaced socket is still read. Servers announce the end of a socket about 10 s ahead.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(15);
/// The most replaced sockets that are read at a time. Further ones wait their turn, or are given up like a lost one.
const MAX_REPLACED: usize = 3;

/// What [`stay_connected`] does after a frame.
#[derive(Debug)]
#[non_exhaustive]
pub enum Flow {
    /// It reads the next frame.
    Continue,
    /// It opens another socket at once, and goes on reading this one for a short time.
    Replace,
    /// It gives this socket up.
    End(Disconnect),
}

/// Waits for the next frame. One that is too large is reported to `inbox`, and skipped. It is safe to cancel.
///
/// # Errors
///
/// Says why the socket has ended.
pub async fn next_frame(socket: &mut Socket, inbox: &dyn Inbox) -> Result<Vec<u8>, Closed> {
    loop {
        // One read can bring many frames, and the intake runs in the same task as their reader.
        tokio::task::coop::consume_budget().await;
        match socket.recv().await? {
            Incoming::Message(frame) => return Ok(frame.into()),
            Incoming::Oversized(size) => {
                inbox.bad_input(BadInput::Oversized, &format!("a frame of {size} bytes"));
            }
        }
    }
}

/// Keeps a socket open until `stop`, and reports its state to `inbox`.
///
/// `connect` opens a socket that is ready to use. `handle` is given each frame, and the sender of the socket that it
/// came on.
pub async fn stay_connected<F>(
    inbox: &dyn Inbox,
    mut stop: BoxFuture<'static, ()>,
    connect: impl Fn() -> F + Sync,
    handle: impl Fn(&[u8], &Sender) -> Flow + Sync,
) where
    F: Future<Output = Result<Socket, Disconnect>>,
{
    let handle = &handle;
    let (replaced, mut replaced_sockets) = mpsc::channel(1);
    let drain = poll_fn(|cx| replaced_sockets.poll_recv(cx)).for_each_concurrent(
        MAX_REPLACED,
        |mut socket| async move {
            let read_all = async { while read(&mut socket, inbox, handle).await.is_ok() {} };
            let deadline = Instant::now() + DRAIN_TIMEOUT;
            _ = timeout_at(deadline, read_all).await;
            socket.close().await;
            // The socket keeps its place until the deadline, so a server that replaces each one at once causes no storm.
            sleep_until(deadline).await;
        },
    );
    let keep_open = async {
        let mut reconnect = Reconnect::default();
        loop {
            let disconnect = match until(&mut stop, connect()).await? {
                Ok(mut socket) => {
                    inbox.link(Link::Up);
                    match until(&mut stop, read(&mut socket, inbox, handle)).await {
                        None => return Some(socket),
                        Some(Err(disconnect)) => disconnect,
                        Some(Ok(())) if replaced.try_send(socket).is_ok() => continue,
                        Some(Ok(())) => {
                            Disconnect::new("the platform keeps asking for a new connection")
                        }
                    }
                }
                Err(disconnect) => disconnect,
            };
            until(&mut stop, reconnect.wait(inbox, disconnect)).await?;
        }
    };
    // `drain` never ends, since its sender lives as long as this function.
    if let Some(open_socket) = until(drain, keep_open).await.flatten() {
        open_socket.close().await;
    }
}

/// Reads until the socket ends, or until `handle` asks for it to be replaced.
async fn read(
    socket: &mut Socket,
    inbox: &dyn Inbox,
    handle: &impl Fn(&[u8], &Sender) -> Flow,
) -> Result<(), Disconnect> {
    let sender = socket.sender();
    loop {
        match handle(&next_frame(socket, inbox).await?, &sender) {
            Flow::Continue => {}
            Flow::Replace => return Ok(()),
            Flow::End(disconnect) => return Err(disconnect),
        }
    }
}
