//! An open WebSocket. Clients and servers use the same type.

use std::{
    fmt,
    future::poll_fn,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use futures::{SinkExt as _, StreamExt as _};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::mpsc::{self, error::TrySendError},
    time::{Instant, Interval, MissedTickBehavior},
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Error, Message,
        error::ProtocolError,
        protocol::{
            Role, WebSocketConfig,
            frame::{
                Frame,
                coding::{Data, OpCode},
            },
        },
    },
};

/// The size of the read and write buffers. It is small because tungstenite zeroes its whole read buffer before each
/// read. Its default is 128 KiB.
const BUFFER_BYTES: usize = 4 << 10;
/// Longer messages are sent as several frames, because the write buffer grows to fit the longest frame and never
/// shrinks.
const FRAGMENT_BYTES: usize = 256 << 10;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// A socket's limits.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct SocketOptions {
    /// A message larger than this many bytes is dropped, and the socket stays open. The default is 16 MiB.
    pub drop_over: usize,
    /// A message larger than this many bytes is not read at all, and closes the socket. The default is 64 MiB.
    pub close_over: usize,
    /// How often to ping, and to check for silence. The default is 20 s.
    pub ping_every: Duration,
    /// How long the peer may send nothing, not even a pong. The default is 60 s.
    pub dead_after: Duration,
    /// How many messages may wait to be written. The default is 1024.
    pub queue: usize,
    /// Whether to send WebSocket pings. Without them, only the peer's own frames show that it is alive. The default is `true`.
    pub pings: bool,
    /// Whether a message of over 256 KiB is sent as several frames. The default is `true`.
    pub fragments: bool,
}

/// An open WebSocket.
///
/// It has no task of its own: queued messages are written, and pings sent, while its owner waits in [`Self::recv`].
/// Dropping it sends no close frame.
pub struct Socket {
    stream: WebSocketStream<Box<dyn Io>>,
    options: SocketOptions,
    sender: Sender,
    queue: mpsc::Receiver<Outgoing>,
    /// What is left of the message that is being written.
    writing: Option<Outgoing>,
    unflushed: bool,
    ticks: Interval,
    ping_due: bool,
    /// When the peer last sent any frame, including a ping or a pong.
    last_frame_at: Instant,
    /// When the peer last sent a text or a binary message.
    last_message_at: Instant,
    /// The limit that [`Self::expect_messages_within`] set.
    message_timeout: Option<Duration>,
    close_code: Option<u16>,
}

/// Queues messages for a [`Socket`]. It is cheap to clone, and does not keep the socket open.
#[derive(Clone, Debug)]
pub struct Sender(mpsc::Sender<Outgoing>);

/// What a [`Socket`] received.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Incoming {
    /// A text or a binary message.
    Message(Bytes),
    /// A message of this many bytes was dropped for being over [`SocketOptions::drop_over`].
    Oversized(usize),
}

/// Why a [`Socket`] ended.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Closed {
    /// The peer closed the connection.
    #[error("the other side closed the connection")]
    ByPeer,
    /// The peer sent nothing for this long.
    #[error("nothing was heard for {} s", .0.as_secs())]
    Silent(Duration),
    /// The peer began a message that is over [`SocketOptions::close_over`].
    #[error("a message was larger than the limit of {0} bytes")]
    Oversized(usize),
    /// The peer broke the WebSocket protocol.
    #[error("{0}")]
    Malformed(String),
    /// The connection failed.
    #[error("{0}")]
    Broken(String),
}

/// Why a [`Sender`] did not take a message. Nothing of it was sent.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
pub enum NotQueued {
    /// [`SocketOptions::queue`] messages are waiting.
    #[error("too many messages are waiting to be written")]
    Full,
    /// The socket is gone.
    #[error("the connection is closed")]
    Closed,
}

#[derive(Debug)]
struct Outgoing {
    kind: Data,
    bytes: Bytes,
}

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

impl Socket {
    /// Returns a handle that sends on this socket.
    pub fn sender(&self) -> Sender {
        self.sender.clone()
    }

    /// Treats the peer as dead if it sends no message for `limit`, even if it still answers pings.
    ///
    /// This is for protocols whose peer promises heartbeats.
    pub fn expect_messages_within(&mut self, limit: Duration) {
        self.message_timeout = Some(limit);
    }

    /// Returns the code in the peer's close frame, after the socket has ended with [`Closed::ByPeer`].
    pub fn close_code(&self) -> Option<u16> {
        self.close_code
    }

    /// Waits for the next message. It is safe to cancel. After an error, drop the socket.
    ///
    /// # Errors
    ///
    /// Says why the socket has ended.
    pub async fn recv(&mut self) -> Result<Incoming, Closed> {
        poll_fn(|cx| self.poll_recv(cx)).await
    }

    /// The polling form of [`Self::recv`], for a task that owns several sockets.
    pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Result<Incoming, Closed>> {
        loop {
            // A blocked write must not stop the reading, or two busy peers would wait for each other.
            let written = self.poll_write(cx);
            // Incoming messages come before a write error or the liveness check. They may explain why the write failed,
            // and they show that the peer is alive.
            if let Poll::Ready(incoming) = self.poll_read(cx) {
                return Poll::Ready(incoming);
            }
            if let Poll::Ready(Err(error)) = written {
                return Poll::Ready(Err(self.close_reason(error)));
            }
            ready!(self.ticks.poll_tick(cx));
            self.check_liveness()?;
            self.ping_due = self.options.pings;
        }
    }

    /// Writes the queued messages and a close frame. It gives up after a second.
    pub async fn close(mut self) {
        let closing = async {
            poll_fn(|cx| self.poll_write(cx)).await?;
            self.stream.close(None).await
        };
        _ = tokio::time::timeout(CLOSE_TIMEOUT, closing).await;
    }

    pub(super) async fn new(io: impl Io + 'static, role: Role, options: SocketOptions) -> Self {
        let config = WebSocketConfig::default()
            .read_buffer_size(BUFFER_BYTES)
            .write_buffer_size(BUFFER_BYTES)
            .max_frame_size(Some(options.close_over))
            .max_message_size(Some(options.close_over));
        let (sender, queue) = mpsc::channel(options.queue.max(1));
        let now = Instant::now();
        let period = options.ping_every.max(Duration::from_millis(1));
        let mut ticks = tokio::time::interval_at(now + period, period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self {
            stream: WebSocketStream::from_raw_socket(Box::new(io) as _, role, Some(config)).await,
            options,
            sender: Sender(sender),
            queue,
            writing: None,
            unflushed: false,
            ticks,
            ping_due: false,
            last_frame_at: now,
            last_message_at: now,
            message_timeout: None,
            close_code: None,
        }
    }

    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<Result<Incoming, Closed>> {
        loop {
            let message = match ready!(self.stream.poll_next_unpin(cx)) {
                None => return Poll::Ready(Err(Closed::ByPeer)),
                Some(Ok(Message::Close(frame))) => {
                    self.close_code = frame.map(|frame| frame.code.into());
                    // This sends the reply to the close frame, if the peer is still listening.
                    _ = self.stream.poll_flush_unpin(cx);
                    return Poll::Ready(Err(Closed::ByPeer));
                }
                Some(Ok(message)) => message,
                Some(Err(error)) => return Poll::Ready(Err(self.close_reason(error))),
            };
            self.last_frame_at = Instant::now();
            if message.is_text() || message.is_binary() {
                self.last_message_at = self.last_frame_at;
                return Poll::Ready(Ok(match message.len() {
                    size if size > self.options.drop_over => Incoming::Oversized(size),
                    _ => Incoming::Message(message.into_data()),
                }));
            }
        }
    }

    /// Writes the queued messages, and is ready when none is left. Messages that were queued together share a system
    /// call.
    fn poll_write(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        loop {
            if self.writing.is_none()
                && let Poll::Ready(next) = self.queue.poll_recv(cx)
            {
                self.writing = next;
            }
            if self.writing.is_some() || self.ping_due {
                ready!(self.stream.poll_ready_unpin(cx))?;
            }
            let Some(frame) = self.next_frame() else { break };
            self.unflushed = true;
            self.stream.start_send_unpin(frame)?;
        }
        if self.unflushed {
            ready!(self.stream.poll_flush_unpin(cx))?;
            self.unflushed = false;
        }
        Poll::Ready(Ok(()))
    }

    /// Returns the next frame to write: a ping if one is due, or else the next part of the current message.
    fn next_frame(&mut self) -> Option<Message> {
        if std::mem::take(&mut self.ping_due) {
            return Some(Message::Ping(Bytes::new()));
        }
        let Outgoing { kind, mut bytes } = self.writing.take()?;
        if self.options.fragments && bytes.len() > FRAGMENT_BYTES {
            self.writing =
                Some(Outgoing { kind: Data::Continue, bytes: bytes.split_off(FRAGMENT_BYTES) });
        }
        let is_final = self.writing.is_none();
        Some(Message::Frame(Frame::message(bytes, OpCode::Data(kind), is_final)))
    }

    fn check_liveness(&self) -> Result<(), Closed> {
        if self.last_frame_at.elapsed() >= self.options.dead_after {
            return Err(Closed::Silent(self.options.dead_after));
        }
        if let Some(limit) = self.message_timeout
            && self.last_message_at.elapsed() >= limit
        {
            return Err(Closed::Silent(limit));
        }
        Ok(())
    }

    fn close_reason(&self, error: Error) -> Closed {
        match error {
            Error::ConnectionClosed
            | Error::AlreadyClosed
            | Error::Protocol(ProtocolError::ResetWithoutClosingHandshake) => Closed::ByPeer,
            Error::Capacity(_) => Closed::Oversized(self.options.close_over),
            Error::Protocol(error) => Closed::Malformed(error.to_string()),
            Error::Utf8(_) => Closed::Malformed("a text message was not UTF-8".into()),
            error => Closed::Broken(error.to_string()),
        }
    }
}

impl Sender {
    /// Queues a text message.
    ///
    /// # Errors
    ///
    /// Fails if the queue is full, or the socket is gone.
    pub fn text(&self, text: String) -> Result<(), NotQueued> {
        self.push(Data::Text, text.into())
    }

    /// Queues a binary message.
    ///
    /// # Errors
    ///
    /// Fails if the queue is full, or the socket is gone.
    pub fn binary(&self, bytes: Vec<u8>) -> Result<(), NotQueued> {
        self.push(Data::Binary, bytes.into())
    }

    fn push(&self, kind: Data, bytes: Bytes) -> Result<(), NotQueued> {
        self.0.try_send(Outgoing { kind, bytes }).map_err(|error| match error {
            TrySendError::Full(_) => NotQueued::Full,
            TrySendError::Closed(_) => NotQueued::Closed,
        })
    }
}

impl SocketOptions {
    /// Returns the default options, with these sizes for [`drop_over`](Self::drop_over) and
    /// [`close_over`](Self::close_over).
    pub fn with_sizes(drop_over: usize, close_over: usize) -> Self {
        Self { drop_over, close_over, ..Self::default() }
    }
}

impl Default for SocketOptions {
    fn default() -> Self {
        Self {
            drop_over: 16 << 20,
            close_over: 64 << 20,
            ping_every: Duration::from_secs(20),
            dead_after: Duration::from_secs(60),
            queue: 1024,
            pings: true,
            fragments: true,
        }
    }
}

impl fmt::Debug for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Socket").field("options", &self.options).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests;
