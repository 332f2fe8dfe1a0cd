//! An inbox that only records, for testing an adapter without an engine.

use std::sync::Arc;

use async_trait::async_trait;
use claw_protocol::{
    Chat, Event, MessageId, UserId,
    adapter::{Ack, Adapter, BadInput, Inbox, LastSeen, Link, Refused},
};
use futures::FutureExt as _;
use serde_json::Value;
use tokio::{
    sync::{oneshot, watch},
    task::JoinHandle,
};

/// Runs an adapter and records what it reports. Its waits have no deadline. Dropping it stops the adapter.
pub struct Recorder {
    heard: Arc<Heard>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

#[derive(Default)]
struct Heard(watch::Sender<State>);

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
}

impl Recorder {
    /// Runs `adapter`.
    pub fn run(adapter: Arc<dyn Adapter>) -> Self {
        Self::resume(adapter, Vec::new(), Value::Null)
    }

    /// Runs `adapter` as after a restart, with `recent` as the chats that the journal knows and `saved` as what
    /// the adapter had saved.
    pub fn resume(adapter: Arc<dyn Adapter>, recent: Vec<LastSeen>, saved: Value) -> Self {
        let (heard, (stop, stopped)) = (
            Arc::new(Heard(watch::Sender::new(State { recent, saved, ..State::default() }))),
            oneshot::channel(),
        );
        let inbox = Arc::clone(&heard);
        Self {
            heard,
            stop,
            task: tokio::spawn(async move { adapter.run(inbox, stopped.map(drop).boxed()).await }),
        }
    }

    /// Stops the adapter, and waits for it.
    pub async fn stop(self) {
        drop(self.stop);
        self.task.await.unwrap();
    }

    /// While this is on, events are recorded and their acknowledgements wait.
    pub fn hold_acks(&self, hold: bool) {
        self.heard.0.send_modify(|state| state.holds_acks = hold);
    }

    /// While this is set, events are recorded and their acknowledgements fail.
    pub fn refuse(&self, refusal: Option<Refused>) {
        self.heard.0.send_modify(|state| state.refusal = refusal);
    }

    /// Returns the events so far, redeliveries included.
    pub fn events(&self) -> Vec<Event> {
        self.heard.0.borrow().events.clone()
    }

    /// Returns what the adapter has saved.
    pub fn saved(&self) -> Value {
        self.heard.0.borrow().saved.clone()
    }

    /// Returns who the adapter has said that the bot is.
    pub fn bot(&self) -> Option<UserId> {
        self.heard.0.borrow().bot.clone()
    }

    /// Waits for an event that passes `test`, and returns the first.
    pub async fn event(&self, test: impl Fn(&Event) -> bool) -> Event {
        self.until(|state| state.events.iter().find(|event| test(event)).cloned()).await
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
        self.heard.0.borrow().bad_input.clone()
    }

    async fn until<T>(&self, find: impl Fn(&State) -> Option<T>) -> T {
        find(&self.heard.0.subscribe().wait_for(|state| find(state).is_some()).await.unwrap())
            .unwrap()
    }
}

#[async_trait]
impl Inbox for Heard {
    fn submit(&self, event: Event) -> Result<Ack, Refused> {
        let (mut state, refusal) = (self.0.subscribe(), self.0.borrow().refusal);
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

    async fn chat_of(&self, message: &MessageId) -> Result<Option<Chat>, Refused> {
        Ok(self
            .0
            .borrow()
            .events
            .iter()
            .find(|event| event.message_id() == message)
            .map(|event| event.address.chat.clone()))
    }
}
