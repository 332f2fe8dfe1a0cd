//! Connects each account until it is up, with an inbox that refuses every event.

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

use super::{Check, Finding, timed_out};
use crate::config::{Config, RECOMMENDED_OUTAGE_WAIT_S};

/// How long an adapter gets to close its connection.
const GRACE: Duration = Duration::from_secs(3);

/// Refuses each event, which its adapter then does not acknowledge.
struct ClosedInbox(watch::Sender<Link>);

pub(super) fn checks<'a>(
    config: &'a Config,
    platforms: &'a [Arc<dyn Platform>],
    time_limit: Duration,
) -> impl Iterator<Item = Check<'a>> {
    config.accounts.iter().filter_map(move |account| {
        let settings = &account.settings;
        let id = account.settings.id();
        let platform = platforms.iter().find(|platform| platform.name() == id.channel())?;
        Some(connect(&**platform, settings, time_limit).map(|link| finding(id, link)).boxed_local())
    })
}

/// Returns a suggestion to wait outages out, unless the config has made its choice or serves no platform.
pub(super) fn outage_suggestion(config: &Config) -> Option<Finding> {
    let detail = format!(
        "to answer after a model's outage instead of failing, add `outage_wait_s: {RECOMMENDED_OUTAGE_WAIT_S}` under gateway; see docs/guide/recovery.md"
    );
    let is_unset = config.gateway.outage_wait_s.is_none() && !config.accounts.is_empty();
    is_unset.then(|| Finding::ok("suggestion for gateway", detail))
}

/// Returns a finding for each account that leaves a recommended key unset. Any value counts as a choice.
pub(super) fn suggestions(config: &Config) -> impl Iterator<Item = Finding> {
    config.accounts.iter().filter(|account| !account.suggestions.is_empty()).map(|account| {
        let id = account.settings.id();
        let lines = account.suggestions.join("`, `");
        let detail = format!(
            "to take turns as a person does, add `{lines}` under channels.{}; see docs/guide/conversation.md",
            id.channel()
        );
        Finding::ok(format_args!("suggestion for {id}"), detail)
    })
}

pub(super) fn finding(id: &AccountId, link: Link) -> Finding {
    let subject = format!("account {id}");
    let channel = id.channel();
    let Link::Down(why) = link else { return Finding::ok(subject, "connected") };
    let remedy = format!(
        "check the keys in channels.{channel}, the network, and the steps in docs/platforms/{channel}.md"
    );
    Finding::failure(subject, why, remedy)
}

async fn connect(
    platform: &dyn Platform,
    settings: &AccountSettings,
    time_limit: Duration,
) -> Link {
    let adapter = match platform.open(settings).await {
        Ok(adapter) => adapter,
        Err(error) => return Link::Down(error.message),
    };
    let (link, mut changes) = watch::channel(Link::Down(timed_out(time_limit)));
    let stop = CancellationToken::new();
    let mut run = adapter.run(Arc::new(ClosedInbox(link)), stop.clone().cancelled_owned().boxed());
    // An adapter also reports that it is down while it connects, so only its last state counts.
    let up = changes.wait_for(|link| *link == Link::Up).map(drop);
    let has_ended = tokio::select! {
        _ = timeout(time_limit, up) => false,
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
impl Inbox for ClosedInbox {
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
