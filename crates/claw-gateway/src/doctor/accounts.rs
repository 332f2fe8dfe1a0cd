//! Connecting an account until it is up, with an inbox that takes nothing.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_protocol::{
    AccountId, Event, UserId,
    adapter::{AccountSettings, Ack, BadInput, Inbox, LastSeen, Link, Platform, Refused},
};
use futures::FutureExt as _;
use serde_json::Value;
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{Finding, Trial, too_slow};
use crate::config::Config;

/// How long an adapter gets to close its connection.
const GRACE: Duration = Duration::from_secs(3);

/// Refuses each event, which its adapter then does not acknowledge.
struct Closed(watch::Sender<Link>);

pub(super) fn trials<'a>(
    config: &'a Config,
    platforms: &'a [Arc<dyn Platform>],
    patience: Duration,
) -> impl Iterator<Item = Trial<'a>> {
    config.accounts.iter().filter_map(move |account| {
        let (settings, id) = (&account.settings, account.settings.id());
        let platform = platforms.iter().find(|platform| platform.name() == id.channel())?;
        Some(connect(&**platform, settings, patience).map(|link| finding(id, link)).boxed_local())
    })
}

pub(super) fn finding(id: &AccountId, link: Link) -> Finding {
    let (subject, channel) = (format!("account {id}"), id.channel());
    let Link::Down(why) = link else { return Finding::good(subject, "connected") };
    let remedy = format!(
        "check the keys in channels.{channel}, the network, and the steps in docs/platforms/{channel}.md"
    );
    Finding::bad(subject, why, remedy)
}

async fn connect(platform: &dyn Platform, settings: &AccountSettings, patience: Duration) -> Link {
    let adapter = match platform.open(settings).await {
        Ok(adapter) => adapter,
        Err(error) => return Link::Down(error.message),
    };
    let (link, mut changes) = watch::channel(Link::Down(too_slow(patience)));
    let stop = CancellationToken::new();
    let mut run = adapter.run(Arc::new(Closed(link)), stop.clone().cancelled_owned().boxed());
    // An adapter is also down while it is on its way up, so only its last word counts.
    let up = changes.wait_for(|link| *link == Link::Up).map(drop);
    let has_ended = tokio::select! {
        _ = timeout(patience, up) => false,
        () = &mut run => true,
    };
    let link = changes.borrow().clone();
    stop.cancel();
    if !has_ended {
        _ = timeout(GRACE, run).await;
    }
    link
}

#[async_trait]
impl Inbox for Closed {
    fn submit(&self, _: Event) -> Result<Ack, Refused> {
        Err(Refused::Closed)
    }

    fn identify(&self, _: UserId) {}

    fn link(&self, link: Link) {
        // A refused event may take the link down again, though it has shown that it works.
        if *self.0.borrow() != Link::Up {
            self.0.send_replace(link);
        }
    }

    fn bad_input(&self, _: BadInput, _: &str) {}

    async fn recent_chats(&self, _: usize) -> Result<Vec<LastSeen>, Refused> {
        Ok(Vec::new())
    }

    async fn save(&self, _: Value) -> Result<(), Refused> {
        Ok(())
    }
}
