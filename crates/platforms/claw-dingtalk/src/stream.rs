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
    intake::{Intake, MESSAGES, Next},
    limits::FRAME_BYTES,
};

/// How long a replaced connection is still read. DingTalk closes it after 10 s.
const LINGER: Duration = Duration::from_secs(15);
/// A connection that lasted this long was sound.
const SOUND: Duration = Duration::from_secs(30);
/// How many short-lived connections in a row are replaced at once, since messages are lost while none is open.
const PROMPT_REDIALS: usize = 3;

pub(crate) async fn keep_connected(intake: &Intake<'_>, stop: BoxFuture<'static, ()>) {
    let (retire, mut retired) = mpsc::channel(PROMPT_REDIALS);
    let linger = poll_fn(|cx| retired.poll_recv(cx)).for_each_concurrent(
        2 * PROMPT_REDIALS,
        |mut socket| async move {
            _ = timeout(LINGER, async { while read(intake, &mut socket).await.is_ok() {} }).await;
            socket.close().await;
        },
    );
    tokio::select! {
        () = redial(intake, retire, stop) => {}
        () = linger => {}
    }
}

async fn redial(
    intake: &Intake<'_>,
    retire: mpsc::Sender<Socket>,
    mut stop: BoxFuture<'static, ()>,
) {
    let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
    let (mut wait, mut short_lived) = (Duration::ZERO, 0);
    loop {
        let dialled = tokio::select! {
            () = &mut stop => return,
            dialled = async { sleep(wait).await; dial(&intake.account.api).await } => dialled,
        };
        let mut socket = match dialled {
            Ok(socket) => socket,
            Err(failure) => {
                intake.inbox.link(Link::Down(format!("the stream could not be opened: {failure}")));
                wait = backoff.next_wait();
                if let Failure::Throttled(least) = failure {
                    wait = wait.max(least);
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
            // With too many lingering already, this one is dropped.
            Ok(()) => _ = retire.try_send(socket),
            Err(closed) => intake
                .inbox
                .link(Link::Down(format!("the stream was lost: {closed}; reconnecting"))),
        }
        if opened.elapsed() >= SOUND {
            short_lived = 0;
            backoff.reset();
        }
        short_lived += 1;
        wait = if short_lived > PROMPT_REDIALS { backoff.next_wait() } else { Duration::ZERO };
    }
}

/// Reads until the connection ends, or DingTalk asks for another.
async fn read(intake: &Intake<'_>, socket: &mut Socket) -> Result<(), Closed> {
    let sender = socket.sender();
    loop {
        match socket.recv().await? {
            Incoming::Message(frame) => match intake.take(&frame, &sender) {
                Next::Read => {}
                Next::Yield => tokio::task::yield_now().await,
                Next::Redial => return Ok(()),
            },
            Incoming::Oversized(size) => {
                intake.inbox.bad_input(BadInput::Oversized, &format!("a frame of {size} bytes"))
            }
        }
    }
}

/// A ticket opens one connection, so each try gets its own.
async fn dial(api: &Api) -> Result<Socket, Failure> {
    let body = json!({
        "clientId": api.app.client_id,
        "clientSecret": api.app.secret.expose(),
        "ua": concat!("claw-sdk-rust/", env!("CARGO_PKG_VERSION")),
        "subscriptions": [{ "type": "CALLBACK", "topic": MESSAGES }],
    });
    let answer = api.sign_in("/v1.0/gateway/connections/open", &body).await?;
    let mut url = ws::parse_url(required(&answer, "endpoint")?)?;
    url.query_pairs_mut().append_pair("ticket", required(&answer, "ticket")?);
    let options = SocketOptions::with_sizes(FRAME_BYTES, 4 * FRAME_BYTES);
    Ok(ws::connect(&api.app.http, url.as_str(), &[], options).await?)
}
