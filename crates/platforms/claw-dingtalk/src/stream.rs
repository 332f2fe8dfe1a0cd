//! Keeping the stream open.

use std::time::Duration;

use claw_protocol::adapter::{BadInput, Link};
use claw_transport::{
    Backoff,
    ws::{self, Closed, Incoming, Socket, SocketOptions},
};
use futures::{StreamExt as _, future::BoxFuture, stream::poll_fn};
use serde_json::json;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout},
};

use crate::{
    api::{Api, Failure, required},
    intake::{Intake, MESSAGES_TOPIC, Next},
    limits::FRAME_BYTES,
};

/// How long a replaced connection is still read. DingTalk closes it after 10 s.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(15);
/// A connection that lasts this long counts as stable, and resets the backoff.
const STABLE_AFTER: Duration = Duration::from_secs(30);
/// How many short-lived connections in a row are replaced at once, since messages are lost while none is open.
const IMMEDIATE_RECONNECTS: usize = 3;

/// Keeps a connection open until `stop`, and goes on reading each replaced connection for a short time.
pub(crate) async fn keep_connected(intake: &Intake<'_>, stop: BoxFuture<'static, ()>) {
    let (replaced_sender, mut replaced) = mpsc::channel(IMMEDIATE_RECONNECTS);
    let drain_replaced = poll_fn(|cx| replaced.poll_recv(cx)).for_each_concurrent(
        2 * IMMEDIATE_RECONNECTS,
        |mut socket| async move {
            _ = timeout(DRAIN_TIMEOUT, async { while read(intake, &mut socket).await.is_ok() {} })
                .await;
            socket.close().await;
        },
    );
    tokio::select! {
        () = reconnect_loop(intake, replaced_sender, stop) => {}
        () = drain_replaced => {}
    }
}

/// Connects, reads and reconnects until `stop`. A connection that the server asks to replace goes to `replaced_sender`.
async fn reconnect_loop(
    intake: &Intake<'_>,
    replaced_sender: mpsc::Sender<Socket>,
    mut stop: BoxFuture<'static, ()>,
) {
    let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
    let mut wait = Duration::ZERO;
    let mut short_lived = 0;
    loop {
        let attempt = async {
            sleep(wait).await;
            connect(&intake.account.api).await
        };
        let connected = tokio::select! {
            () = &mut stop => return,
            connected = attempt => connected,
        };
        let mut socket = match connected {
            Ok(socket) => socket,
            Err(failure) => {
                intake.inbox.link(Link::Down(format!("the stream could not be opened: {failure}")));
                wait = backoff.next_wait();
                if let Failure::Throttled(retry_after) = failure {
                    wait = wait.max(retry_after);
                }
                continue;
            }
        };
        intake.inbox.link(Link::Up);
        let opened = Instant::now();
        let end = tokio::select! {
            () = &mut stop => return socket.close().await,
            end = read(intake, &mut socket) => end,
        };
        match end {
            // If too many replaced connections are still being read, this one is dropped.
            Ok(()) => _ = replaced_sender.try_send(socket),
            Err(closed) => intake
                .inbox
                .link(Link::Down(format!("the stream was lost: {closed}; reconnecting"))),
        }
        if opened.elapsed() >= STABLE_AFTER {
            short_lived = 0;
            backoff.reset();
        }
        short_lived += 1;
        wait =
            if short_lived > IMMEDIATE_RECONNECTS { backoff.next_wait() } else { Duration::ZERO };
    }
}

/// Reads until the connection ends, or DingTalk asks for another.
async fn read(intake: &Intake<'_>, socket: &mut Socket) -> Result<(), Closed> {
    let sender = socket.sender();
    loop {
        match socket.recv().await? {
            Incoming::Message(frame) => match intake.handle_frame(&frame, &sender) {
                Next::Read => {}
                Next::Yield => tokio::task::yield_now().await,
                Next::Reconnect => return Ok(()),
            },
            Incoming::Oversized(size) => {
                intake.inbox.bad_input(BadInput::Oversized, &format!("a frame of {size} bytes"))
            }
        }
    }
}

/// Opens a connection. A ticket works only once, so each attempt asks for a new one.
async fn connect(api: &Api) -> Result<Socket, Failure> {
    let body = json!({
        "clientId": api.app.client_id,
        "clientSecret": api.app.secret.expose(),
        "ua": concat!("claw-sdk-rust/", env!("CARGO_PKG_VERSION")),
        "subscriptions": [{ "type": "CALLBACK", "topic": MESSAGES_TOPIC }],
    });
    let answer = api.sign_in("/v1.0/gateway/connections/open", &body).await?;
    let mut url = ws::parse_url(required(&answer, "endpoint")?)?;
    url.query_pairs_mut().append_pair("ticket", required(&answer, "ticket")?);
    let options = SocketOptions::with_sizes(FRAME_BYTES, 4 * FRAME_BYTES);
    Ok(ws::connect(&api.app.http, url.as_str(), &[], options).await?)
}
