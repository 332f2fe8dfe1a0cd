//! Keeping a Socket Mode connection open.

use std::time::Duration;

use claw_protocol::adapter::{BadInput, LastSeen, Link};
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
    api::{Failure, OPEN_CONNECTION, required},
    history::catch_up,
    intake::{Disconnect, Intake},
    limits::{CATCH_UP_CHATS, FRAME_BYTES},
};

/// How long a replaced connection is still read. Slack warns about 10 s ahead.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(15);
/// A connection that lasts this long counts as stable, and resets the backoff.
const STABLE_AFTER: Duration = Duration::from_secs(30);
/// How many short-lived connections in a row are replaced at once.
const IMMEDIATE_RECONNECTS: usize = 3;

/// Keeps a connection open until `stop`, and goes on reading each replaced connection for a short time.
pub(crate) async fn keep_connected(intake: &Intake<'_>, stop: BoxFuture<'static, ()>) {
    let (replaced_sender, mut replaced) = mpsc::channel(IMMEDIATE_RECONNECTS);
    let drain_replaced = poll_fn(|cx| replaced.poll_recv(cx)).for_each_concurrent(
        IMMEDIATE_RECONNECTS,
        |mut socket| async move {
            _ = timeout(DRAIN_TIMEOUT, async { while read(intake, &mut socket).await.is_ok() {} })
                .await;
            socket.close().await;
        },
    );
    let (gap_sender, mut gaps) = mpsc::channel(IMMEDIATE_RECONNECTS * CATCH_UP_CHATS);
    let catch_up_chats = async {
        while let Some(last) = gaps.recv().await {
            catch_up(intake, &last).await;
        }
    };
    tokio::select! {
        () = reconnect_loop(intake, &replaced_sender, &gap_sender, stop) => {}
        () = drain_replaced => {}
        () = catch_up_chats => {}
    }
}

/// Connects, reads and reconnects until `stop`. A connection that the server asks to replace goes to `replaced_sender`.
async fn reconnect_loop(
    intake: &Intake<'_>,
    replaced_sender: &mpsc::Sender<Socket>,
    gaps: &mpsc::Sender<LastSeen>,
    mut stop: BoxFuture<'static, ()>,
) {
    let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));
    let mut wait = Duration::ZERO;
    let mut short_lived = 0;
    let report_down = |why| intake.inbox.link(Link::Down(why));
    loop {
        let attempt = async {
            sleep(wait).await;
            connect(intake, gaps).await
        };
        let connected = tokio::select! {
            () = &mut stop => return,
            connected = attempt => connected,
        };
        let mut socket = match connected {
            Ok(socket) => socket,
            Err(failure) => {
                report_down(format!("the socket could not be opened: {failure}"));
                wait = match failure {
                    _ if failure.needs_new_token() => return stop.await,
                    Failure::Throttled(retry_after) => backoff.next_wait().max(retry_after),
                    _ => backoff.next_wait(),
                };
                continue;
            }
        };
        intake.inbox.link(Link::Up);
        let opened = Instant::now();
        let end = tokio::select! {
            () = &mut stop => return socket.close().await,
            end = read(intake, &mut socket) => end,
        };
        if opened.elapsed() >= STABLE_AFTER {
            short_lived = 0;
            backoff.reset();
        }
        short_lived += 1;
        match end {
            // If too many replaced connections are still being read, this one is dropped.
            Ok(Disconnect::Refresh) => _ = replaced_sender.try_send(socket),
            Ok(Disconnect::Disabled) => {
                report_down(
                    "Socket Mode was switched off; switch it on in the app's settings".into(),
                );
                short_lived += IMMEDIATE_RECONNECTS;
            }
            Err(closed) => report_down(format!("the socket was lost: {closed}; reconnecting")),
        }
        wait =
            if short_lived > IMMEDIATE_RECONNECTS { backoff.next_wait() } else { Duration::ZERO };
    }
}

/// Reads until the connection ends, or Slack says that it will.
async fn read(intake: &Intake<'_>, socket: &mut Socket) -> Result<Disconnect, Closed> {
    let sender = socket.sender();
    loop {
        match socket.recv().await? {
            Incoming::Message(frame) => {
                if let Some(disconnect) = intake.handle_frame(&frame, &sender) {
                    return Ok(disconnect);
                }
            }
            Incoming::Oversized(size) => {
                intake.inbox.bad_input(BadInput::Oversized, &format!("a frame of {size} bytes"))
            }
        }
        if intake.is_backed_up() {
            tokio::task::yield_now().await;
        }
    }
}

/// Opens a connection, and queues the recent chats to be checked for missed messages. Slack's socket URL works only
/// once, so each attempt asks for a new one.
async fn connect(intake: &Intake<'_>, gaps: &mpsc::Sender<LastSeen>) -> Result<Socket, Failure> {
    let account = intake.account;
    let api = &intake.account.api;
    intake.inbox.identify(account.identity().await?.user.clone());
    let answer = api.call(OPEN_CONNECTION, &json!({})).await?;
    let options = SocketOptions::with_sizes(FRAME_BYTES, 4 * FRAME_BYTES);
    let socket = ws::connect(&api.app.http, required(&answer, "url")?, &[], options).await?;
    // The recent chats are listed before the first read, since storing a new message would hide the gap before it.
    let mut recent = intake.inbox.recent_chats(CATCH_UP_CHATS + 1).await;
    if let Ok(recent) = &mut recent
        && recent.len() > CATCH_UP_CHATS
    {
        recent.truncate(CATCH_UP_CHATS);
        tracing::warn!(account = %account.id, "only the {CATCH_UP_CHATS} most recent chats are checked for missed messages");
    }
    let all_queued =
        recent.is_ok_and(|recent| recent.into_iter().all(|last| gaps.try_send(last).is_ok()));
    if !all_queued {
        tracing::warn!(account = %account.id, "some recent chats are not checked for missed messages: the store is unavailable, or the queue is full");
    }
    Ok(socket)
}
