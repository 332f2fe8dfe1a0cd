//! Polls for messages, and stores the cursor once they are stored.

use std::{convert::Infallible, sync::Arc, time::Duration};

use aws_lc_rs::digest::{SHA256, digest};
use claw_adapter::{Cursor, Disconnect, Failure, Intake, Reconnect, hex, until};
use claw_protocol::{
    Secret,
    adapter::{Inbox, Link, json::Lenient as _},
};
use claw_transport::TransportError;
use futures::future::BoxFuture;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use crate::{account::Account, api::STALE_TOKEN, limits::POLL_TIMEOUT};

/// How long Tencent's own client rests once its token is refused.
const STALE_TOKEN_PAUSE: Duration = Duration::from_hours(1);
/// The least time between two polls that bring nothing, in case the server does not hold them open.
const EMPTY_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How long a shutdown waits for the server to be told.
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

impl Account {
    pub(crate) async fn serve(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        let intake = Intake::new(Arc::clone(&inbox));
        let receive = async {
            // A cursor belongs to one login. The store gets only a hash of its token.
            let token = self.api.token.as_ref().map_or("", Secret::expose);
            let mut cursor =
                Cursor::load(&*inbox, hex(digest(&SHA256, token.as_bytes()).as_ref())).await;
            let mut reconnect = Reconnect::default();
            loop {
                let Err(failure) = self.poll(&intake, &mut cursor).await;
                let pause =
                    if failure.code() == STALE_TOKEN { STALE_TOKEN_PAUSE } else { Duration::ZERO };
                let disconnect = match failure {
                    Failure::Refused { .. } => Disconnect::from(failure).retry_after(pause),
                    _ => Disconnect::new(format!("WeChat cannot be reached: {failure}")),
                };
                reconnect.wait(&*inbox, disconnect).await;
            }
        };
        intake.run(until(stop, receive)).await;
        if let Err(failure) =
            self.api.call_within("msg/notifystop", json!({}), GOODBYE_TIMEOUT).await
        {
            tracing::debug!(account = %self.id, "WeChat was not told of the stop: {failure}");
        }
    }

    async fn poll(
        &self,
        intake: &Intake<'_>,
        cursor: &mut Cursor<'_>,
    ) -> Result<Infallible, Failure> {
        let inbox = intake.inbox();
        // This answers at once, so the state is known before the first poll ends.
        match self.api.call("msg/notifystart", json!({})).await {
            Ok(_) => inbox.link(Link::Up),
            Err(failure) if failure.code() == STALE_TOKEN => return Err(failure),
            Err(failure) => {
                tracing::debug!(account = %self.id, "WeChat was not told of the start: {failure}")
            }
        }
        loop {
            let began = Instant::now();
            let body = json!({ "get_updates_buf": cursor.place().text() });
            let answer = match self.api.call_within("getupdates", body, POLL_TIMEOUT).await {
                Err(Failure::Transport(TransportError::Timeout)) => continue,
                answer => answer?,
            };
            inbox.link(Link::Up);
            let messages = answer["msgs"].items();
            let events: Vec<_> =
                messages.iter().filter_map(|message| self.read(message, inbox)).collect();
            intake.store(events).await;
            if !answer["get_updates_buf"].text().is_empty() {
                cursor.save(answer["get_updates_buf"].clone()).await;
            }
            if messages.is_empty() {
                sleep_until(began + EMPTY_POLL_INTERVAL).await;
            }
        }
    }
}
