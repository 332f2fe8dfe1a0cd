//! Accepts connections, with limits on their number and on how long they may stay silent.

use std::{net::IpAddr, pin::pin, time::Duration};

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

const MAX_CONNECTIONS: usize = 256;
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);

/// Where a request came from.
#[derive(Clone, Copy)]
pub(super) struct Peer(pub(super) IpAddr);

/// Serves until `close` is cancelled, and then until the requests in progress are answered.
pub(super) async fn serve(listener: TcpListener, router: Router, close: CancellationToken) {
    let mut open = JoinSet::new();
    let mut was_full = false;
    while let Some(accepted) = close.run_until_cancelled(listener.accept()).await {
        while open.try_join_next().is_some() {}
        let is_full = open.len() >= MAX_CONNECTIONS;
        match accepted {
            Ok((stream, peer)) if !is_full => {
                let router = Router::new().fallback_service(router.clone());
                open.spawn(serve_one(
                    stream,
                    router.layer(Extension(Peer(peer.ip()))),
                    close.clone(),
                ));
            }
            Ok(_) if was_full => {}
            Ok(_) => tracing::warn!("{MAX_CONNECTIONS} connections are open, so more are refused"),
            Err(error) => {
                // Most likely the process is out of file descriptors, and trying again at once would spin.
                tracing::warn!(%error, "could not accept a connection");
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        }
        was_full = is_full;
    }
    drop(listener);
    while open.join_next().await.is_some() {}
}

/// Serves one connection. How it ends is the client's concern, so its errors are dropped.
async fn serve_one(stream: TcpStream, router: Router, close: CancellationToken) {
    _ = stream.set_nodelay(true);
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
    );
    if close.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt as _;

    use super::*;

    #[tokio::test]
    async fn a_connection_too_many_is_closed_and_so_is_a_silent_one() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(serve(listener, Router::new(), CancellationToken::new()));
        let mut streams = Vec::new();
        for _ in 0..=MAX_CONNECTIONS {
            streams.push(TcpStream::connect(address).await.unwrap());
        }
        assert_eq!(streams[MAX_CONNECTIONS].read(&mut [0]).await.unwrap(), 0);
        assert!(streams[0].try_read(&mut [0]).is_err(), "it is still open");
        tokio::time::pause();
        assert!(streams[0].read_to_end(&mut Vec::new()).await.is_ok());
    }
}
