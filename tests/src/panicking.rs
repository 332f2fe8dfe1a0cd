//! A gateway whose Telegram adapter panics on demand, for the torture trial.
//!
//! The shipped binary has no such switch. This gateway is built from the public API, as a program with a platform of
//! its own would be, and its adapter is the real one in a wrapper:
//!
//! - `send` panics on a draft that contains the word `poison`.
//! - `run` panics when the process gets `SIGUSR1`.

use std::{future, path::PathBuf, sync::Arc, time::Duration};

use async_trait::async_trait;
use claw_gateway::{
    Gateway,
    config::{Source, process_env},
    logging::{self, LogFormat, LogLevel},
};
use claw_onebot::OneBot;
use claw_protocol::{
    Chat, Draft, Media, MediaSource, Message, MessageId, Segment,
    adapter::{
        AccountSettings, Adapter, CallError, Capabilities, Conventions, History, IdForm, IdKind,
        Inbox, Platform, Previews, Reactions, SendError, SettingsError,
    },
    tool::Tool,
};
use claw_telegram::Telegram;
use futures::future::BoxFuture;
use schemars::{Schema, SchemaGenerator};
use tokio::signal::unix::{SignalKind, signal};

struct PanickingPlatform(Telegram);

struct PanickingAdapter(Arc<dyn Adapter>);

/// Runs the gateway until the process is killed.
#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run_gateway() {
    let platforms: [Arc<dyn Platform>; 2] =
        [Arc::new(OneBot::default()), Arc::new(PanickingPlatform(Telegram::default()))];
    let _gateway = Gateway::builder(Source::locate(None, &process_env))
        .platforms(platforms)
        .log(logging::init(LogLevel::default(), LogFormat::default()))
        .start()
        .await
        .expect("the trial's config is valid");
    future::pending().await
}

#[async_trait]
impl Platform for PanickingPlatform {
    async fn open(&self, account: &AccountSettings) -> Result<Arc<dyn Adapter>, SettingsError> {
        Ok(Arc::new(PanickingAdapter(self.0.open(account).await?)))
    }

    // The other methods only delegate.

    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        self.0.schema(generator)
    }

    fn conventions(&self) -> Conventions {
        self.0.conventions()
    }

    fn id_form(&self, account: &AccountSettings, kind: IdKind) -> Option<IdForm> {
        self.0.id_form(account, kind)
    }

    fn tool_names(&self) -> &'static [&'static str] {
        self.0.tool_names()
    }

    fn check(&self, accounts: &[AccountSettings]) -> Result<(), SettingsError> {
        self.0.check(accounts)
    }
}

#[async_trait]
impl Adapter for PanickingAdapter {
    async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        let mut signals = signal(SignalKind::user_defined1()).expect("SIGUSR1 can be caught");
        tokio::select! {
            () = self.0.run(inbox, stop) => {}
            _ = signals.recv() => panic!("a planned panic in run"),
        }
    }

    async fn send(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<Option<MessageId>, SendError> {
        if draft.text().contains("poison") {
            panic!("a planned panic in send");
        }
        self.0.send(chat, draft, key).await
    }

    // The other methods only delegate.

    fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }

    fn compose(&self, text: &str, attach: &dyn Fn(PathBuf) -> Option<MediaSource>) -> Vec<Segment> {
        self.0.compose(text, attach)
    }

    async fn complete(&self, chat: &Chat, message: &mut Message) -> Result<(), CallError> {
        self.0.complete(chat, message).await
    }

    async fn download(&self, chat: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        self.0.download(chat, media, limit).await
    }

    fn history(&self) -> Option<&dyn History> {
        self.0.history()
    }

    fn reactions(&self, chat: &Chat) -> Option<&dyn Reactions> {
        self.0.reactions(chat)
    }

    fn previews(&self, chat: &Chat) -> Option<&dyn Previews> {
        self.0.previews(chat)
    }

    async fn typing(&self, chat: &Chat) -> Result<Option<Duration>, CallError> {
        self.0.typing(chat).await
    }

    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.0.tools()
    }
}
