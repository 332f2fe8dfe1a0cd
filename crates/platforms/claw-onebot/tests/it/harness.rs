//! What the tests share: a running account, and an inbox that records what it is given.

use std::{io, net::IpAddr, sync::Arc, time::Duration};

use claw_adapter::stand_in::{Journal, Shared};
use claw_onebot::{OneBot, stand_in::StandIn};
use claw_protocol::{
    AccountId, Event,
    adapter::{AccountSettings, Adapter, Link, Platform as _},
};
use claw_transport::public::Resolve;
use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::{sync::oneshot, task::JoinHandle};

pub(crate) const BOT: i64 = 10001;
pub(crate) const ALICE: i64 = 200001;
pub(crate) const BOB: i64 = 200002;
pub(crate) const GROUP: i64 = 300001;
pub(crate) const TOKEN: &str = "test-key";

/// A running account.
pub(crate) struct Running {
    pub adapter: Arc<dyn Adapter>,
    pub inbox: Recorder,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

/// The account's inbox, with waits that fail in the end.
#[derive(Clone, Default)]
pub(crate) struct Recorder(pub Shared<Journal>);

/// Gives `example.com` a public address and every other name a loopback one. Nothing connects to either.
struct FakeResolver;

pub(crate) fn platform() -> OneBot {
    OneBot::with_resolver(FakeResolver)
}

pub(crate) fn account(name: &str, settings: Value) -> AccountSettings {
    AccountSettings::new(AccountId::new("onebot", name), settings)
}

pub(crate) fn listening(self_id: i64, token: &str) -> Value {
    json!({ "listen": "127.0.0.1:0", "self_id": self_id, "access_token": token })
}

pub(crate) fn url(platform: &OneBot) -> String {
    format!("ws://{}/ws", platform.addresses()[0])
}

pub(crate) async fn start(platform: &OneBot, name: &str, settings: Value) -> Running {
    let running = run(platform.open(&account(name, settings)).await.unwrap(), Recorder::default());
    running.inbox.until(|record| record.link.is_some()).await;
    running
}

pub(crate) fn run(adapter: Arc<dyn Adapter>, inbox: Recorder) -> Running {
    let (stop, stopped) = oneshot::channel();
    let runner = adapter.clone();
    let shared_inbox = Arc::new(inbox.0.clone());
    let task = tokio::spawn(async move {
        runner.run(shared_inbox, Box::pin(async { _ = stopped.await })).await
    });
    Running { adapter, inbox, stop, task }
}

/// One account, with the stand-in connected in reverse.
pub(crate) async fn connected() -> (Running, StandIn) {
    let platform = platform();
    let bot = start(&platform, "default", listening(BOT, TOKEN)).await;
    let qq = dialling(BOT, &url(&platform), TOKEN).await;
    bot.inbox.up().await;
    (bot, qq)
}

pub(crate) async fn dialling(self_id: i64, url: &str, token: &str) -> StandIn {
    let qq = StandIn::new(self_id);
    qq.dial(url, Some(token));
    with_timeout(qq.connections(1)).await;
    qq
}

/// Awaits `future`, and fails the test if it takes over a minute.
pub(crate) async fn with_timeout<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("it never happened")
}

impl Running {
    pub(crate) async fn stop(self) -> Recorder {
        drop(self.stop);
        with_timeout(self.task).await.unwrap();
        self.inbox
    }
}

impl Recorder {
    pub(crate) async fn until(&self, condition: impl Fn(&Journal) -> bool) {
        with_timeout(self.0.until(condition)).await;
    }

    pub(crate) async fn up(&self) {
        self.until(|record| record.link == Some(Link::Up)).await;
    }

    pub(crate) async fn down(&self, why: &str) {
        self.until(
            |record| matches!(&record.link, Some(Link::Down(reason)) if reason.contains(why)),
        )
        .await;
    }

    pub(crate) async fn events(&self, count: usize) -> Vec<Event> {
        self.until(|record| record.events.len() >= count).await;
        self.0.borrow().events.clone()
    }

    pub(crate) async fn texts(&self, count: usize) -> Vec<String> {
        self.events(count).await.iter().map(|event| event.message().unwrap().text()).collect()
    }
}

impl Resolve for FakeResolver {
    fn resolve<'a>(&'a self, host: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>> {
        let address = if host == "example.com" { [172, 32, 0, 0] } else { [127, 0, 0, 1] };
        Box::pin(async move { Ok(vec![address.into()]) })
    }
}
