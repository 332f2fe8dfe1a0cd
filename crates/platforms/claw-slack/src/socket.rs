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
    api::{Failure, OPEN, required},
    history::catch_up,
    intake::{Goodbye, Intake},
    limits::{CATCH_UP_CHATS, FRAME_BYTES},
};

/// How long a replaced connection is still read. Slack warns about 10 s ahead.
const LINGER: Duration = Duration::from_secs(15);
/// A connection that lasted this long was sound.
const SOUND: Duration = Duration::from_secs(30);
/// How many short-lived connections in a row are replaced at once.
const PROMPT_REDIALS: usize = 3;

pub(crate) async fn keep_connected(intake: &Intake<'_>, stop: BoxFuture<'static, ()>) {
    let (retire, mut retired) = mpsc::channel(PROMPT_REDIALS);
    let linger = poll_fn(|cx| retired.poll_recv(cx)).for_each_concurrent(
        PROMPT_REDIALS,
        |mut socket| async move {
            _ = timeout(LINGER, async { while read(intake, &mut socket).await.is_ok() {} }).await;
            socket.close().await;
        },
    );
    let (report_gap, mut gaps) = mpsc::channel(PROMPT_REDIALS * CATCH_UP_CHATS);
    let fill_gaps = async {
        while let Some(last) = gaps.recv().await {
            catch_up(intake, &last).await;
        }
    };
    tokio::select! {
        () = redial(intake, &retire, &report_gap, stop) => {}
        () = linger => {}
        () = fill_gaps => {}
    }
}

async fn redial(
    intake: &Intake<'_>,
    retire: &mpsc::Sender<Socket>,
    gaps: &mpsc::Sender<LastSeen>,
    mut stop: BoxFuture<'static, ()>,
) {
    let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));
    let (mut wait, mut short_lived) = (Duration::ZERO, 0);
    let down = |why| intake.inbox.link(Link::Down(why));
    loop {
        let dialled = tokio::select! {
            () = &mut stop => return,
            dialled = async { sleep(wait).await; dial(intake, gaps).await } => dialled,
        };
        let mut socket = match dialled {
            Ok(socket) => socket,
            Err(failure) => {
                down(format!("the socket could not be opened: {failure}"));
                wait = match failure {
                    _ if failure.needs_new_token() => return stop.await,
                    Failure::Throttled(least) => backoff.next_wait().max(least),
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
        if opened.elapsed() >= SOUND {
            short_lived = 0;
            backoff.reset();
        }
        short_lived += 1;
        match end {
            // With too many lingering already, this one is dropped.
            Ok(Goodbye::Refresh) => _ = retire.try_send(socket),
            Ok(Goodbye::Disabled) => {
                down("Socket Mode was switched off; switch it on in the app's settings".into());
                short_lived += PROMPT_REDIALS;
            }
            Err(closed) => down(format!("the socket was lost: {closed}; reconnecting")),
        }
        wait = if short_lived > PROMPT_REDIALS { backoff.next_wait() } else { Duration::ZERO };
    }
}

/// Reads until the connection ends, or Slack says that it will.
async fn read(intake: &Intake<'_>, socket: &mut Socket) -> Result<Goodbye, Closed> {
    let sender = socket.sender();
    loop {
        match socket.recv().await? {
            Incoming::Message(frame) => {
                if let Some(goodbye) = intake.take(&frame, &sender) {
                    return Ok(goodbye);
                }
            }
            Incoming::Oversized(size) => {
                intake.inbox.bad_input(BadInput::Oversized, &format!("a frame of {size} bytes"))
            }
        }
        if intake.is_crowded() {
            tokio::task::yield_now().await;
        }
    }
}

/// An address opens one connection, so each try gets its own.
async fn dial(intake: &Intake<'_>, gaps: &mpsc::Sender<LastSeen>) -> Result<Socket, Failure> {
    let (account, api) = (intake.account, &intake.account.api);
    intake.inbox.identify(account.identity().await?.user.clone());
    let answer = api.call(OPEN, &json!({})).await?;
    let options = SocketOptions::with_sizes(FRAME_BYTES, 4 * FRAME_BYTES);
    let socket = ws::connect(&api.app.http, required(&answer, "url")?, &[], options).await?;
    // This comes before the first read, since a new message would hide the gap before it.
    let mut recent = intake.inbox.recent_chats(CATCH_UP_CHATS + 1).await;
    if let Ok(recent) = &mut recent
        && recent.len() > CATCH_UP_CHATS
    {
        recent.truncate(CATCH_UP_CHATS);
        tracing::warn!(account = %account.id, "only the {CATCH_UP_CHATS} most recent chats are checked for missed messages");
    }
    if !recent.is_ok_and(|recent| recent.into_iter().all(|last| gaps.try_send(last).is_ok())) {
        tracing::warn!(account = %account.id, "not all recent chats are read back: the store is unavailable, or too many wait already");
    }
    Ok(socket)
}
