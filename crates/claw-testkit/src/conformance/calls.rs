//! The limits that an adapter sets on a call over HTTP.

use std::{sync::Arc, time::Duration};

use claw_protocol::{Chat, Draft, Media, MediaKind, MediaSource, Segment, adapter::Adapter};
use tokio::{
    io::{AsyncReadExt as _, AsyncWriteExt as _},
    net::TcpListener,
    time::{self, Instant},
};

/// Checks that a send to `chat` fails after `timeout` if the API never answers, and at once if its answer is over
/// `max_answer` bytes.
///
/// `open` returns an adapter whose API is at the URL that it is given. This pauses Tokio's clock for a while, so it
/// needs a runtime with one thread and a clock that runs.
pub async fn calls(
    open: impl AsyncFn(&str) -> Arc<dyn Adapter>,
    chat: &Chat,
    timeout: Duration,
    max_answer: u64,
) {
    for is_silent in [true, false] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let adapter = open(&format!("http://{}", listener.local_addr().unwrap())).await;
        let draft = Draft::plain("hello");
        let began = Instant::now();
        let serve = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            stream.read_u8().await.unwrap();
            if is_silent {
                time::pause();
            } else {
                // No body follows, so an adapter that would read it waits.
                let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", max_answer + 1);
                stream.write_all(head.as_bytes()).await.unwrap();
            }
            stream
        };
        let (sent, _open) = tokio::join!(adapter.send(chat, &draft, "k"), serve);
        let took = began.elapsed();
        let expected = if is_silent { timeout..2 * timeout } else { Duration::ZERO..timeout };
        assert!(sent.is_err(), "{sent:?} after {took:?}");
        assert!(expected.contains(&took), "{sent:?} after {took:?}");
        if is_silent {
            time::resume();
        }
    }
}

/// Checks that an upload to `chat`, and the download of the attachment with this `handle`, each fail after `timeout`.
///
/// The adapter's API must answer what comes before the transfer itself. At that, it must pause Tokio's clock and stay
/// silent.
pub async fn transfers(adapter: &dyn Adapter, chat: &Chat, handle: &str, timeout: Duration) {
    let file = |source| Media::new(MediaKind::File, "a.txt", source);
    let draft = Draft::new(vec![Segment::Media(file(MediaSource::Bytes(vec![0; 9].into())))]);
    for is_upload in [true, false] {
        let began = Instant::now();
        let error = if is_upload {
            adapter.send(chat, &draft, "k").await.unwrap_err().to_string()
        } else {
            let media = file(MediaSource::Handle(handle.into()));
            adapter.download(chat, &media, 9).await.unwrap_err().to_string()
        };
        let took = began.elapsed();
        assert!((timeout..2 * timeout).contains(&took), "{error} after {took:?}");
        time::resume();
    }
}
