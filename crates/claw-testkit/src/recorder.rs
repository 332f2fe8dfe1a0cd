//! An inbox that only records, for testing an adapter without an engine.

use std::sync::Arc;

use async_trait::async_trait;
use claw_protocol::{
    Chat, Event, MessageId, UserId,
    adapter::{Ack, Adapter, BadInput, Gap, Inbox, LastSeen, Link, Refused},
};
use futures::FutureExt as _;
use serde_json::Value;
use tokio::{
    sync::{oneshot, watch},
    task::JoinHandle,
};

/// Runs an adapter and records what it reports. Its waiting methods have no time-out. Dropping it stops the adapter.
pub struct Recorder {
    recorded: Arc<RecordingInbox>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

#[derive(Default)]
struct RecordingInbox(watch::Sender<State>);

#[derive(Default)]
struct State {
    events: Vec<Event>,
    bot: Option<UserId>,
    link: Option<Link>,
    bad_input: Vec<BadInput>,
    holds_acks: bool,
    refusal: Option<Refused>,
    recent: Vec<LastSeen>,
    saved: Value,
    gaps: Vec<Gap>,
}

impl Recorder {
    /// Runs `adapter`.
    pub fn run(adapter: Arc<dyn Adapter>) -> Self {
        Self::resume(adapter, Vec::new(), Value::Null)
    }

    /// Runs `adapter` as after a restart, with `recent` as the chats that the journal knows and `saved` as what
    /// the adapter had saved.
    pub fn resume(adapter: Arc<dyn Adapter>, recent: Vec<LastSeen>, saved: Value) -> Self {
        Self::start(adapter, State { recent, saved, ..State::default() })
    }

    /// Ends the adapter without warning, as a crash would, and runs `next` with what that had saved.
    ///
    /// `next` is told of no recent chats, as if newer messages had hidden what it has missed.
    pub async fn crash(self, next: Arc<dyn Adapter>) -> Self {
        self.task.abort();
        _ = self.task.await;
        let state = self.recorded.0.borrow();
        Self::start(
            next,
            State { saved: state.saved.clone(), gaps: state.gaps.clone(), ..State::default() },
        )
    }

    fn start(adapter: Arc<dyn Adapter>, state: State) -> Self {
        let recorded = Arc::new(RecordingInbox(watch::Sender::new(state)));
        let (stop, stopped) = oneshot::channel();
        let inbox = Arc::clone(&recorded);
        let task = tokio::spawn(async move { adapter.run(inbox, stopped.map(drop).boxed()).await });
        Self { recorded, stop, task }
    }

    /// Stops the adapter, and waits for it.
    pub async fn stop(self) {
        drop(self.stop);
        self.task.await.unwrap();
    }

    /// While this is on, events are recorded and their acknowledgements wait.
    pub fn hold_acks(&self, hold: bool) {
        self.recorded.0.send_modify(|state| state.holds_acks = hold);
    }

    /// While this is set, events are recorded and their acknowledgements fail.
    pub fn refuse(&self, refusal: Option<Refused>) {
        self.recorded.0.send_modify(|state| state.refusal = refusal);
    }

    /// Returns the events so far, redeliveries included.
    pub fn events(&self) -> Vec<Event> {
        self.recorded.0.borrow().events.clone()
    }

    /// Returns what the adapter has saved.
    pub fn saved(&self) -> Value {
        self.recorded.0.borrow().saved.clone()
    }

    /// Waits until what the adapter has saved passes `test`.
    pub async fn until_saved(&self, test: impl Fn(&Value) -> bool) {
        self.until(|state| test(&state.saved).then_some(())).await;
    }

    /// Returns the bot's id, if the adapter has reported it.
    pub fn bot(&self) -> Option<UserId> {
        self.recorded.0.borrow().bot.clone()
    }

    /// Waits for an event that passes `test`, and returns the first.
    pub async fn event(&self, test: impl Fn(&Event) -> bool) -> Event {
        self.until(|state| state.events.iter().find(|event| test(event)).cloned()).await
    }

    /// Waits until `message` has been submitted a second time.
    pub(crate) async fn repeated(&self, message: &MessageId) {
        self.until(|state| {
            state.events.iter().filter(|event| event.message_id() == message).nth(1).map(drop)
        })
        .await;
    }

    /// Waits until the link's state passes `test`, and returns it.
    pub async fn link(&self, test: impl Fn(&Link) -> bool) -> Link {
        self.until(|state| state.link.clone().filter(&test)).await
    }

    /// Waits for a report of bad input, and returns the last.
    pub async fn bad_input(&self) -> BadInput {
        self.until(|state| state.bad_input.last().copied()).await
    }

    /// Returns the reports of bad input so far.
    pub fn bad_inputs(&self) -> Vec<BadInput> {
        self.recorded.0.borrow().bad_input.clone()
    }

    async fn until<T>(&self, find: impl Fn(&State) -> Option<T>) -> T {
        let mut updates = self.recorded.0.subscribe();
        let state = updates.wait_for(|state| find(state).is_some()).await.unwrap();
        find(&state).unwrap()
    }
}

#[async_trait]
impl Inbox for RecordingInbox {
    fn submit(&self, event: Event) -> Result<Ack, Refused> {
        let mut state = self.0.subscribe();
        let refusal = self.0.borrow().refusal;
        self.0.send_modify(|state| state.events.push(event));
        Ok(Box::pin(async move {
            state.wait_for(|state| !state.holds_acks).await.map_err(|_| Refused::Closed)?;
            refusal.map_or(Ok(()), Err)
        }))
    }

    fn identify(&self, bot: UserId) {
        self.0.send_modify(|state| state.bot = Some(bot));
    }

    fn link(&self, link: Link) {
        self.0.send_modify(|state| state.link = Some(link));
    }

    fn bad_input(&self, kind: BadInput, _: &str) {
        self.0.send_modify(|state| state.bad_input.push(kind));
    }

    async fn recent_chats(&self, limit: usize) -> Result<Vec<LastSeen>, Refused> {
        Ok(self.0.borrow().recent.iter().take(limit).cloned().collect())
    }

    async fn saved(&self) -> Result<Value, Refused> {
        Ok(self.0.borrow().saved.clone())
    }

    async fn save(&self, saved: Value) -> Result<(), Refused> {
        self.0.send_modify(|state| state.saved = saved);
        Ok(())
    }

    async fn gaps(&self) -> Result<Vec<Gap>, Refused> {
        Ok(self.0.borrow().gaps.clone())
    }

    async fn save_gaps(&self, gaps: Vec<Gap>) -> Result<(), Refused> {
        self.0.send_modify(|state| state.gaps = gaps);
        Ok(())
    }

    async fn chat_of(&self, message: &MessageId) -> Result<Option<Chat>, Refused> {
        let state = self.0.borrow();
        let event = state.events.iter().find(|event| event.message_id() == message);
        Ok(event.map(|event| event.address.chat.clone()))
    }
}
