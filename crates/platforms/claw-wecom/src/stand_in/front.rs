//! A proxy in front of the stand-in, which reproduces the faults that have been reported of WeCom's server.
//!
//! It answers 404 unless the handshake's header names have their conventional case, answers a WebSocket ping with a
//! masked frame, which a client must refuse, and hangs up on a fragmented message. All else is passed on.

use std::{io, net::SocketAddr};

use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader},
    net::{TcpListener, TcpStream},
    sync::Mutex,
};

const HEADERS: [&str; 5] =
    ["Host", "Connection", "Upgrade", "Sec-WebSocket-Key", "Sec-WebSocket-Version"];
const NOT_FOUND: &[u8] = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n";
/// The bit of a frame's first byte that marks the last frame of a message.
const FINAL: u8 = 0x80;
/// The bit of a frame's second byte that says that a mask follows.
const MASKED: u8 = 0x80;
const PING: u8 = FINAL | 0x9;
const MASKED_PONG: &[u8] = &[FINAL | 0xa, MASKED, 1, 2, 3, 4];

/// Relays each connection that `listener` accepts to the server at `inner`.
pub(super) async fn serve(listener: TcpListener, inner: SocketAddr) {
    while let Ok((client, _)) = listener.accept().await {
        tokio::spawn(relay(client, inner));
    }
}

async fn relay(client: TcpStream, inner: SocketAddr) -> io::Result<()> {
    client.set_nodelay(true)?;
    let (from_client, mut to_client) = client.into_split();
    let mut from_client = BufReader::new(from_client);
    let request = head(&mut from_client).await?;
    if !HEADERS.iter().all(|name| request.contains(&format!("\r\n{name}: "))) {
        return to_client.write_all(NOT_FOUND).await;
    }

    let server = TcpStream::connect(inner).await?;
    server.set_nodelay(true)?;
    let (from_server, mut to_server) = server.into_split();
    let mut from_server = BufReader::new(from_server);
    to_server.write_all(request.as_bytes()).await?;
    to_client.write_all(head(&mut from_server).await?.as_bytes()).await?;

    let to_client = Mutex::new(to_client);
    let client_to_server = async {
        loop {
            let frame = frame(&mut from_client).await?;
            match frame[0] {
                PING => to_client.lock().await.write_all(MASKED_PONG).await?,
                first if first & FINAL == 0 => return Ok(()),
                _ => to_server.write_all(&frame).await?,
            }
        }
    };
    let server_to_client = async {
        loop {
            let frame = frame(&mut from_server).await?;
            to_client.lock().await.write_all(&frame).await?;
        }
    };
    tokio::select! {
        ended = client_to_server => ended,
        ended = server_to_client => ended,
    }
}

/// Reads the head of an HTTP request or response, up to its blank line.
async fn head(stream: &mut (impl AsyncBufRead + Unpin)) -> io::Result<String> {
    let mut head = String::new();
    while stream.read_line(&mut head).await? > "\r\n".len() {}
    Ok(head)
}

/// Reads one WebSocket frame, and returns it as it was written.
async fn frame(stream: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; 2];
    stream.read_exact(&mut frame).await?;
    let length = match frame[1] & !MASKED {
        126 => {
            let length = stream.read_u16().await?;
            frame.extend(length.to_be_bytes());
            length.into()
        }
        127 => {
            let length = stream.read_u64().await?;
            frame.extend(length.to_be_bytes());
            length
        }
        length => length.into(),
    };
    let mask = if frame[1] & MASKED == 0 { 0 } else { 4 };
    stream.take(length.saturating_add(mask)).read_to_end(&mut frame).await?;
    Ok(frame)
}
