//! The terminal or the console as the engine sees it: an adapter like any other.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use claw_agent::{AccountConfig, Policy, Routes, Rule};
use claw_protocol::{
    AccountId, Address, AgentId, Chat, Draft, Event, Media, Message, MessageId, Segment, Sender,
    UserId,
    adapter::{Adapter, CallError, Capabilities, Inbox, Previews, Refused, SendError},
};
use claw_store::{Id, Ids, Job, Outcome, Store, StoreError, Verdict};
use futures::future::BoxFuture;
use jiff::Timestamp;
use tokio::{
    sync::{Notify, Semaphore, SemaphorePermit, mpsc},
    time::timeout,
};

use super::{
    Accepted, ChannelError, MAX_FILE_BYTES, MAX_UPLOADS, RECEIPT_TIMEOUT, Say, Update, Uploaded,
    accounts,
    files::{Files, Upload},
    registry::Registry,
};
use crate::{config::Config, lock};

const OPERATOR: &str = "operator";
/// The length of one part. A terminal scrolls, so an answer is split only to keep an update within what a client reads.
const MAX_CHARS: usize = 1_000_000;

const PREVIEW_EVERY: Duration = Duration::from_millis(80);
/// How often the files that are no longer needed are looked for.
const SWEEP_EVERY: Duration = Duration::from_secs(300);

pub(crate) struct Channel {
    account: AccountId,
    shows_previews: bool,
    store: Arc<dyn Store>,
    registry: Mutex<Registry>,
    ids: Ids,
    files: Files,
    upload_permits: Semaphore,
    /// Asks for a sweep of the files before the next one is due.
    sweep_now: Notify,
}

/// An open terminal. Dropping it closes the terminal.
pub(crate) struct OpenTerminal {
    channel: Arc<Channel>,
    terminal: u64,
    updates: mpsc::Receiver<Update>,
}

impl Channel {
    /// Returns the terminal's channel and the console's.
    pub(crate) fn both(store: &Arc<dyn Store>) -> [Arc<Self>; 2] {
        let [terminal, console] = accounts();
        [(terminal, false), (console, true)].map(|(account, shows_previews)| {
            let ids = Ids::after(Id::default()).in_slot(store.node().map_or(0, |node| node.slot()));
            let store = Arc::clone(store);
            Arc::new(Self {
                account,
                shows_previews,
                store,
                registry: Mutex::default(),
                ids,
                files: Files::default(),
                upload_permits: Semaphore::new(MAX_UPLOADS),
                sweep_now: Notify::new(),
            })
        })
    }

    /// Returns the channel as an account for the engine. The channel learns its data folder here.
    pub(crate) fn account(self: &Arc<Self>, config: &Config) -> AccountConfig {
        self.files.locate(config.data_dir().path(), self.account.channel());
        let mut policy = Policy::default();
        let agents = config.agents.iter().map(|agent| Some(&agent.id));
        policy.admins = agents.chain([None]).map(sender).collect();
        policy.limits.messages_per_minute = 0;
        policy.limits.sends_per_second = 0.0;
        policy.reply.gap_ms = 0;
        policy.reply.max_chars = MAX_CHARS;
        AccountConfig::new(self.account.clone(), Arc::clone(self) as _, policy).with_is_direct(true)
    }

    /// Returns the config's routes, followed by a rule for each agent that a terminal could not reach otherwise.
    pub(crate) fn routes(config: &Config) -> Routes {
        let pairs =
            config.agents.iter().flat_map(|agent| accounts().map(|account| (agent, account)));
        let added = pairs.filter_map(|(agent, account)| {
            let mut rule = Rule::new(agent.id.clone());
            let sender = sender(Some(&agent.id));
            let is_needed = config.routes.route(&address(&account), &sender).agent != agent.id;
            rule.channel = Some(account.channel().into());
            rule.sender_ids = vec![sender];
            rule.label = Some("the operator chose this agent".into());
            is_needed.then_some(rule)
        });
        let rules = config.rules.iter().cloned().chain(added);
        Routes::new(rules.collect(), config.default_agent.clone())
    }

    pub(crate) fn open(self: &Arc<Self>) -> Result<OpenTerminal, ChannelError> {
        let (terminal, updates) = lock(&self.registry).open()?;
        Ok(OpenTerminal { channel: Arc::clone(self), terminal, updates })
    }

    /// Checks that `terminal` may upload a file of `size` bytes. Hold the result while the upload is read.
    pub(crate) fn begin_upload(
        &self,
        terminal: u64,
        size: u64,
    ) -> Result<SemaphorePermit<'_>, ChannelError> {
        if size > MAX_FILE_BYTES as u64 {
            return Err(ChannelError::FileTooLarge);
        }
        lock(&self.registry).uploads_with_room(terminal, size)?;
        self.upload_permits.try_acquire().map_err(|_| ChannelError::TooManyUploads)
    }

    /// Keeps a file for the next message of `terminal`.
    pub(crate) async fn upload(
        &self,
        terminal: u64,
        name: String,
        bytes: impl AsRef<[u8]> + Send + 'static,
    ) -> Result<Uploaded, ChannelError> {
        let upload = self.files.receive(name, bytes).await?;
        let file_id = format!("f{}", self.ids.next(Timestamp::now()));
        lock(&self.registry)
            .uploads_with_room(terminal, upload.size)?
            .insert(file_id.clone(), upload);
        Ok(Uploaded { file_id })
    }

    /// Reads a file that the agent has sent.
    pub(crate) async fn sent_file(&self, file_id: String) -> Result<Vec<u8>, ChannelError> {
        self.files.sent(file_id).await
    }

    /// Hands a terminal's message to the engine, and returns once it is stored.
    pub(crate) async fn say(&self, terminal: u64, say: Say) -> Result<Accepted, ChannelError> {
        let now = Timestamp::now();
        // The prefix keeps this id from being read as a request id.
        let id = MessageId::from(match &say.key {
            Some(key) => format!("k{key}"),
            None => format!("t{}", self.ids.next(now)),
        });
        if say.key.is_some()
            && let Some(job) =
                self.store.received(&address(&self.account).message(id.clone())).await?
        {
            return Ok(Accepted { request_id: job.id });
        }
        let (inbox, uploads) = lock(&self.registry).begin_message(terminal, &id, &say.files)?;
        let sender = Sender::new(sender(say.agent.as_ref()), OPERATOR);
        let store = async {
            let message = self.message(&id, say.text, uploads).await?;
            self.submit(&*inbox, Event::new(address(&self.account), sender, now, message)).await
        };
        let stored = store.await;
        lock(&self.registry).stored(terminal, &id, stored.as_ref().ok().copied());
        let request_id = stored?;
        // It may have settled before its request id was known here.
        self.look_up(request_id).await?;
        Ok(Accepted { request_id })
    }

    /// Asks the store about each message that waits for its outcome, which another node may have reached.
    pub(crate) async fn look_for_outcomes(&self) {
        let waiting = lock(&self.registry).waiting();
        for request in waiting {
            // The engine reports a store that fails, and this is asked again.
            _ = self.look_up(request).await;
        }
    }

    /// Tells the waiting terminal the outcome of `request`, if the store has one.
    async fn look_up(&self, request: Id) -> Result<(), StoreError> {
        let verdict = self.store.record(request).await?.map(|record| record.outcome());
        if let Some(verdict) = verdict.filter(|verdict| verdict.outcome != Outcome::Pending) {
            self.settled(request, &verdict);
        }
        Ok(())
    }

    pub(crate) fn confirm(&self, terminal: u64, message: &MessageId) -> Result<(), ChannelError> {
        lock(&self.registry).confirm(terminal, message)
    }

    pub(crate) fn settled(&self, request: Id, verdict: &Verdict) {
        if lock(&self.registry).settled(request, verdict) {
            self.sweep_now.notify_one();
        }
    }

    /// Builds the message `id`. Its files are safe on disk once this returns.
    async fn message(
        &self,
        id: &MessageId,
        text: String,
        uploads: Vec<Upload>,
    ) -> Result<Message, ChannelError> {
        let mut segments = Vec::from_iter((!text.trim().is_empty()).then(|| Segment::text(text)));
        segments.extend(self.files.attach(id, uploads).await?);
        Ok(Message::new(id.clone(), segments))
    }

    /// Removes the files that are no longer needed: at the start, after each outcome and every few minutes.
    async fn sweep_files(&self) {
        loop {
            match self.files.sweep(&*self.store, &address(&self.account)).await {
                // The engine reports a store that fails.
                Ok(()) | Err(ChannelError::Store(_)) => {}
                Err(error) => {
                    tracing::warn!(account = %self.account, "old files were not removed: {error}")
                }
            }
            _ = timeout(SWEEP_EVERY, self.sweep_now.notified()).await;
        }
    }

    async fn submit(&self, inbox: &dyn Inbox, event: Event) -> Result<Id, ChannelError> {
        let message = event.address.message(event.message_id().clone());
        inbox.submit(event)?.await?;
        Ok(self.store.received(&message).await?.ok_or(Refused::Store)?.id)
    }

    /// Returns the job that the part with this key answers.
    async fn cause(&self, key: &str) -> Option<Job> {
        let id = key.parse::<Id>().ok()?;
        let parts = self.store.open_parts().await.ok()?;
        let (part, _) = parts.into_iter().find(|(part, _)| part.id == id)?;
        Some(self.store.record(part.request).await.ok()??.job)
    }

    /// Shows a preview. Its key is the id of the request that it answers.
    async fn preview(&self, request: &str, text: String) -> Result<(), CallError> {
        let failed = |error: &dyn ToString| CallError::Failed(error.to_string());
        let request_id = request.parse().map_err(|error| failed(&error))?;
        let record = self.store.record(request_id).await.map_err(|error| failed(&error))?;
        let job = record.ok_or_else(|| failed(&"its request is gone"))?.job;
        let preview = Update::Preview { request_id, agent: job.agent, text };
        lock(&self.registry).preview(job.event.message_id(), preview);
        Ok(())
    }
}

#[async_trait]
impl Adapter for Channel {
    fn capabilities(&self) -> Capabilities {
        let (name, formatting) = if self.shows_previews {
            ("claw's web console", "It shows Markdown.")
        } else {
            ("a terminal", "It shows plain text only, so use little Markdown.")
        };
        Capabilities::default()
            .with_listens(true)
            .with_platform_name(name)
            .with_formatting(formatting)
    }

    async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        /// Releases the inbox even if the task is aborted. The inbox holds the engine, which holds this adapter.
        struct Stop<'a>(&'a Channel);
        impl Drop for Stop<'_> {
            fn drop(&mut self) {
                lock(&self.0.registry).stop();
            }
        }

        inbox.identify("claw".into());
        let _stop = Stop(self);
        lock(&self.registry).start(inbox);
        tokio::select! {
            () = stop => {}
            () = self.sweep_files() => {}
        }
    }

    async fn send(
        &self,
        _: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<Option<MessageId>, SendError> {
        let id = MessageId::from(format!("t{key}"));
        let cause = self.cause(key).await;
        let files = self.files.offer(key, &draft.segments).await;
        let files = files.map_err(|error| {
            SendError::Refused(format!("a file cannot be kept for download: {error}"))
        })?;
        let message = Update::Message {
            message_id: id.clone(),
            request_id: cause.as_ref().map(|job| job.id),
            text: draft.text(),
            agent: cause.as_ref().and_then(|job| job.agent.clone()),
            is_literal: draft.is_literal,
            question: key.parse().ok().filter(|_| !draft.choices.is_empty()),
            choices: draft.choices.clone(),
            files,
        };
        let asked = cause.as_ref().map(|job| job.event.message_id());
        let shown = lock(&self.registry).show(&id, asked, message);
        let (terminal, receipt) = shown.ok_or(SendError::NotConnected)?;
        if timeout(RECEIPT_TIMEOUT, receipt).await == Ok(Ok(())) {
            return Ok(Some(id));
        }
        lock(&self.registry).close(terminal);
        Err(SendError::Unconfirmed("the terminal did not say that it showed the message".into()))
    }

    async fn download(&self, _: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        self.files.fetch(media, limit).await
    }

    fn previews(&self, _: &Chat) -> Option<&dyn Previews> {
        self.shows_previews.then_some(self)
    }
}

#[async_trait]
impl Previews for Channel {
    fn interval(&self) -> Duration {
        PREVIEW_EVERY
    }

    async fn show(&self, _: &Chat, draft: &Draft, key: &str) -> Result<MessageId, CallError> {
        self.preview(key, draft.text()).await.map(|()| key.into())
    }

    async fn retract(&self, _: &Chat, preview: &MessageId) -> Result<(), CallError> {
        self.preview(preview.as_str(), String::new()).await
    }
}

impl OpenTerminal {
    /// Returns `None` once the gateway has closed the terminal.
    pub(crate) async fn next(&mut self) -> Option<Update> {
        self.updates.recv().await
    }
}

impl Drop for OpenTerminal {
    fn drop(&mut self) {
        lock(&self.channel.registry).close(self.terminal);
    }
}

fn address(account: &AccountId) -> Address {
    Address { account: account.clone(), chat: Chat::private(OPERATOR) }
}

/// Returns the operator's id. It includes the chosen agent, so that ordinary routing delivers the message.
fn sender(agent: Option<&AgentId>) -> UserId {
    agent.map_or_else(|| OPERATOR.into(), |agent| format!("{OPERATOR}@{agent}").into())
}

#[cfg(test)]
mod tests {
    use claw_store::SqlStore;
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_terminal_that_gives_no_receipt_is_closed_and_its_message_is_unconfirmed() {
        let [channel, _] = Channel::both(&(Arc::new(SqlStore::in_memory().unwrap()) as _));
        let mut terminal = channel.open().unwrap();
        let began = Instant::now();
        let sent = channel.send(&Chat::private(OPERATOR), &Draft::plain("hi"), "k").await;
        assert!(matches!(sent, Err(SendError::Unconfirmed(_))), "{sent:?}");
        assert_eq!(began.elapsed().as_secs(), 30);
        let updates = [terminal.next().await, terminal.next().await, terminal.next().await];
        assert!(matches!(
            updates,
            [Some(Update::Opened { .. }), Some(Update::Message { .. }), None]
        ));
    }
}
