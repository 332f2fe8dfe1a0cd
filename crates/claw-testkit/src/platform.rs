//! A chat platform in memory.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use claw_agent::Clock;
use claw_protocol::{
    AccountId, Address, AudioFormat, Chat, Draft, Emoji, Event, Media, MediaKind, MediaSource,
    Message, MessageId, Payload, Segment, SendWindow, Sender, UserId,
    adapter::{
        Adapter, CallError, Capabilities, Cards, History, Inbox, Link, Previews, Reactions,
        Refused, SendError,
    },
};
use futures::future::{BoxFuture, Either, select};
use jiff::Timestamp;
use tokio::sync::{Notify, watch};

/// The most code points in one message.
const MAX_CHARS: usize = 4000;

/// One account on a chat platform that exists only in memory.
///
/// It refuses a draft that is empty, is too long, or names a file whose bytes were not loaded. It has reactions only
/// in groups, and voice messages in MP3. Each group and each person is called `name of` and their id.
pub struct MemoryPlatform {
    account: AccountId,
    bot: UserId,
    clock: Clock,
    inbox: watch::Sender<Option<Arc<dyn Inbox>>>,
    sent: watch::Sender<Vec<Sent>>,
    state: Mutex<State>,
    must_panic: Notify,
}

/// A message that the bot posted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sent {
    /// Its id.
    pub id: MessageId,
    /// Where it went.
    pub chat: Chat,
    /// What it says.
    pub draft: Draft,
    /// When it was posted.
    pub at: Timestamp,
    key: String,
}

/// A fault to inject into one send. See [`MemoryPlatform::plan`].
#[doc(alias = "SendFault")]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Mishap {
    /// The send succeeds.
    None,
    /// It is not posted, and the adapter returns this.
    Fails(SendError),
    /// It is posted, and the receipt is lost.
    LosesReceipt,
    /// It is posted, and the receipt takes this long.
    DelaysReceipt(Duration),
    /// It is not posted, and the adapter panics.
    Panics,
}

/// How a [`MemoryPlatform`] lets the engine recover from a lost receipt.
#[doc(alias = "DeliveryCheck")]
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub enum Assurance {
    /// The chat's history can be read.
    #[default]
    History,
    /// A repeat under the same key is dropped.
    Idempotency,
    /// The engine has no way to tell whether the message arrived.
    Neither,
}

#[derive(Default)]
struct State {
    is_down: bool,
    assurance: Assurance,
    mishaps: VecDeque<Mishap>,
    files: HashMap<String, Vec<u8>>,
    reactions: Vec<(MessageId, Emoji)>,
    /// Each text that a preview has shown. This is `None` while previews are switched off.
    previewed: Option<Vec<String>>,
    /// The result that each closed question shows. This is `None` while questions cannot be edited.
    closed: Option<Vec<(MessageId, String)>>,
    window: Option<SendWindow>,
    /// Each window that is open, by its handle.
    open_windows: HashMap<String, (Chat, Timestamp)>,
    typing: usize,
    downloads: usize,
    last_id: u64,
}

impl MemoryPlatform {
    /// Returns a platform for `account`, whose bot has the id `bot`.
    pub fn new(account: AccountId, bot: &str, clock: Clock) -> Arc<Self> {
        Arc::new(Self {
            account,
            bot: bot.into(),
            clock,
            inbox: watch::Sender::default(),
            sent: watch::Sender::default(),
            state: Mutex::default(),
            must_panic: Notify::new(),
        })
    }

    /// Returns the account.
    pub fn account(&self) -> &AccountId {
        &self.account
    }

    /// Returns an event that has not been delivered yet.
    pub fn event(&self, chat: Chat, user: &str, payload: impl Into<Payload>) -> Event {
        let address = Address { account: self.account.clone(), chat };
        Event::new(address, Sender::new(user, format!("name of {user}")), self.clock.now(), payload)
    }

    /// Returns a message with a new id.
    pub fn message(&self, segments: Vec<Segment>) -> Message {
        Message::new(self.next_id(), segments)
    }

    /// Returns an attachment that can be downloaded.
    pub fn upload(&self, kind: MediaKind, name: &str, bytes: Vec<u8>) -> Segment {
        let handle = self.next_id().to_string();
        self.state.lock().unwrap().files.insert(handle.clone(), bytes);
        Segment::Media(Media::new(kind, name, MediaSource::Handle(handle)))
    }

    /// Delivers an event, and waits until it is acknowledged.
    ///
    /// # Errors
    ///
    /// Fails if the engine refuses the event.
    pub async fn deliver(&self, mut event: Event) -> Result<(), Refused> {
        if let Some(rule) = self.window(&event.address.chat) {
            let handle = format!("handle of {}", event.message_id());
            let chat = &event.address.chat;
            let windows = &mut self.state.lock().unwrap().open_windows;
            windows.retain(|_, (other, _)| rule.is_per_message || other != chat);
            windows.insert(handle.clone(), (chat.clone(), event.at + rule.lasts));
            event.reply_handle = Some(handle);
        }
        self.inbox().await.submit(event)?.await
    }

    /// Waits until the adapter runs, and returns its inbox.
    pub async fn inbox(&self) -> Arc<dyn Inbox> {
        self.inbox.subscribe().wait_for(Option::is_some).await.unwrap().clone().unwrap()
    }

    /// Takes the connection down, or brings it back.
    pub fn set_connected(&self, connected: bool) {
        self.state.lock().unwrap().is_down = !connected;
        if let Some(inbox) = &*self.inbox.borrow() {
            // Most platforms say who the bot is only on connecting.
            if connected {
                inbox.identify(self.bot.clone());
            }
            inbox.link(if connected { Link::Up } else { Link::Down("unplugged".into()) });
        }
    }

    /// Makes the running adapter panic, and waits until it has.
    pub async fn panic_in_run(&self) {
        self.inbox().await;
        self.must_panic.notify_one();
        self.inbox.subscribe().wait_for(Option::is_none).await.unwrap();
    }

    /// Sets how the engine can recover from a lost receipt.
    pub fn set_assurance(&self, assurance: Assurance) {
        self.state.lock().unwrap().assurance = assurance;
    }

    /// Lets the bot speak only under `rule`, in every chat.
    pub fn set_window(&self, rule: SendWindow) {
        self.state.lock().unwrap().window = Some(rule);
    }

    /// Returns how often the bot has been shown as typing.
    pub fn typed(&self) -> usize {
        self.state.lock().unwrap().typing
    }

    /// Returns how many downloads have been asked for.
    pub fn downloads(&self) -> usize {
        self.state.lock().unwrap().downloads
    }

    /// Switches previews on or off.
    pub fn set_previews(&self, on: bool) {
        self.state.lock().unwrap().previewed = on.then(Vec::new);
    }

    /// Returns each text that a preview has shown.
    pub fn previewed(&self) -> Vec<String> {
        self.state.lock().unwrap().previewed.clone().unwrap_or_default()
    }

    /// Sets whether a question can be edited to show its result. At first it cannot.
    pub fn set_cards(&self, on: bool) {
        self.state.lock().unwrap().closed = on.then(Vec::new);
    }

    /// Returns each question that has been closed, with the result that it shows.
    pub fn closed(&self) -> Vec<(MessageId, String)> {
        self.state.lock().unwrap().closed.clone().unwrap_or_default()
    }

    /// Sets what happens to the next sends, in order.
    pub fn plan(&self, mishaps: impl IntoIterator<Item = Mishap>) {
        self.state.lock().unwrap().mishaps.extend(mishaps);
    }

    /// Returns what the bot has posted.
    pub fn sent(&self) -> Vec<Sent> {
        self.sent.borrow().clone()
    }

    /// Returns the reactions that the bot has added.
    pub fn reacted(&self) -> Vec<(MessageId, Emoji)> {
        self.state.lock().unwrap().reactions.clone()
    }

    /// Returns the text of what the bot has posted.
    pub fn texts(&self) -> Vec<String> {
        self.sent.borrow().iter().map(|sent| sent.draft.text()).collect()
    }

    /// Waits until the bot has posted a message that contains `words`, and returns the last such message.
    pub async fn said(&self, words: &str) -> Sent {
        let find =
            |sent: &[Sent]| sent.iter().rfind(|sent| sent.draft.text().contains(words)).cloned();
        let mut updates = self.sent.subscribe();
        let sent = updates.wait_for(|sent| find(sent).is_some()).await.unwrap();
        find(&sent).unwrap()
    }

    fn next_id(&self) -> MessageId {
        let mut state = self.state.lock().unwrap();
        state.last_id += 1;
        format!("{}-{}", self.account.name(), state.last_id).into()
    }

    /// Returns whether the chat's window, if it has one, lets `draft` through.
    fn is_in_window(&self, chat: &Chat, draft: &Draft) -> bool {
        let Some(rule) = self.window(chat) else { return true };
        let Some(slot) = &draft.slot else { return rule.allows_unprompted };
        let window = self.state.lock().unwrap().open_windows.get(&slot.handle).cloned();
        slot.number <= rule.sends
            && window.is_some_and(|(own, until)| own == *chat && self.clock.now() < until)
    }

    /// Posts a message, unless it replaces a preview or repeats an idempotency key, and returns its id.
    fn post(&self, chat: &Chat, draft: &Draft, key: &str) -> MessageId {
        let edit = |all: &mut Vec<Sent>| {
            let preview = all.iter_mut().find(|sent| draft.replaces.as_ref() == Some(&sent.id));
            preview.map(|preview| preview.draft = draft.clone()).is_some()
        };
        if let Some(id) = draft.replaces.as_ref().filter(|_| self.sent.send_if_modified(edit)) {
            return id.clone();
        }
        if self.capabilities().idempotent_sends
            && let Some(first) = self.sent.borrow().iter().find(|sent| sent.key == key)
        {
            return first.id.clone();
        }
        let drops_repeats = self.window(chat).is_some_and(|rule| rule.drops_repeats);
        let is_repeat =
            |sent: &&Sent| drops_repeats && draft.slot.is_some() && sent.draft.slot == draft.slot;
        if let Some(first) = self.sent.borrow().iter().find(is_repeat) {
            return first.id.clone();
        }
        let id = self.next_id();
        let sent = Sent {
            id: id.clone(),
            chat: chat.clone(),
            draft: draft.clone(),
            at: self.clock.now(),
            key: key.into(),
        };
        self.sent.send_modify(|all| all.push(sent));
        id
    }
}

#[async_trait]
impl Adapter for MemoryPlatform {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default()
            .with_platform_name("Testing")
            .with_voice_format(AudioFormat::Mp3);
        capabilities.max_chars = Some(MAX_CHARS);
        capabilities.idempotent_sends =
            self.state.lock().unwrap().assurance == Assurance::Idempotency;
        capabilities
    }

    async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        /// Clears the inbox when `run` ends, even if its task is aborted.
        struct InboxGuard<'a>(&'a MemoryPlatform);

        impl Drop for InboxGuard<'_> {
            fn drop(&mut self) {
                self.0.inbox.send_replace(None);
            }
        }

        self.inbox.send_replace(Some(inbox));
        let _guard = InboxGuard(self);
        let is_down = self.state.lock().unwrap().is_down;
        self.set_connected(!is_down);
        let panic = std::pin::pin!(self.must_panic.notified());
        let has_stopped = matches!(select(stop, panic).await, Either::Left(_));
        assert!(has_stopped, "the platform was told to panic while it ran");
    }

    async fn send(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<Option<MessageId>, SendError> {
        if self.state.lock().unwrap().is_down {
            return Err(SendError::NotConnected);
        }
        let unloaded = |segment: &Segment| {
            matches!(segment, Segment::Media(Media { source: MediaSource::File { .. }, .. }))
        };
        let text = draft.text();
        if text.trim().is_empty()
            || text.chars().count() > MAX_CHARS
            || draft.segments.iter().any(unloaded)
        {
            return Err(SendError::Refused("not a valid message".into()));
        }
        if !self.is_in_window(chat, draft) {
            return Err(SendError::WindowShut("it is outside the window".into()));
        }
        let mishap = self.state.lock().unwrap().mishaps.pop_front().unwrap_or(Mishap::None);
        if let Mishap::Fails(error) = mishap {
            return Err(error);
        }
        assert!(!matches!(mishap, Mishap::Panics), "the platform was told to panic in a send");
        let id = self.post(chat, draft, key);
        match mishap {
            Mishap::LosesReceipt => return Err(SendError::Unconfirmed("timed out".into())),
            Mishap::DelaysReceipt(delay) => tokio::time::sleep(delay).await,
            Mishap::None | Mishap::Fails(_) | Mishap::Panics => {}
        }
        Ok(Some(id))
    }

    fn window(&self, _: &Chat) -> Option<SendWindow> {
        self.state.lock().unwrap().window
    }

    async fn chat_name(&self, chat: &Chat) -> Result<Option<String>, CallError> {
        match self.state.lock().unwrap().is_down {
            true => Err(CallError::NotConnected),
            false => Ok(Some(format!("name of {}", chat.id))),
        }
    }

    async fn member_name(&self, _: &Chat, user: &UserId) -> Result<Option<String>, CallError> {
        Ok(Some(format!("name of {user}")))
    }

    async fn download(&self, _: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        self.state.lock().unwrap().downloads += 1;
        let MediaSource::Handle(handle) = &media.source else {
            return Err(CallError::Failed("not our file".into()));
        };
        let stored = self.state.lock().unwrap().files.get(handle).cloned();
        let bytes = stored.ok_or(CallError::Failed("no such file".into()))?;
        if bytes.len() as u64 > limit { Err(CallError::TooLarge { limit }) } else { Ok(bytes) }
    }

    fn reactions(&self, chat: &Chat) -> Option<&dyn Reactions> {
        (!chat.is_private()).then_some(self)
    }

    fn previews(&self, _: &Chat) -> Option<&dyn Previews> {
        self.state.lock().unwrap().previewed.is_some().then_some(self)
    }

    fn cards(&self, _: &Chat) -> Option<&dyn Cards> {
        self.state.lock().unwrap().closed.is_some().then_some(self)
    }

    async fn typing(&self, _: &Chat) -> Result<Option<Duration>, CallError> {
        self.state.lock().unwrap().typing += 1;
        Ok(Some(Duration::from_secs(5)))
    }

    fn history(&self) -> Option<&dyn History> {
        (self.state.lock().unwrap().assurance == Assurance::History).then_some(self)
    }
}

#[async_trait]
impl Reactions for MemoryPlatform {
    async fn react(&self, _: &Chat, message: &MessageId, emoji: &Emoji) -> Result<(), CallError> {
        if emoji.as_str().is_ascii() {
            return Err(CallError::Failed(format!("{emoji} is no emoji")));
        }
        self.state.lock().unwrap().reactions.push((message.clone(), emoji.clone()));
        Ok(())
    }
}

#[async_trait]
impl Cards for MemoryPlatform {
    async fn close(
        &self,
        chat: &Chat,
        message: &MessageId,
        _: &Draft,
        result: &str,
    ) -> Result<(), CallError> {
        let mut state = self.state.lock().unwrap();
        if state.is_down {
            return Err(CallError::NotConnected);
        }
        if !self.sent().iter().any(|sent| sent.id == *message && sent.chat == *chat) {
            return Err(CallError::Failed("no such message".into()));
        }
        let closed = state.closed.get_or_insert_default();
        closed.retain(|(earlier, _)| earlier != message);
        closed.push((message.clone(), result.into()));
        Ok(())
    }
}

#[async_trait]
impl Previews for MemoryPlatform {
    fn interval(&self) -> Duration {
        Duration::from_secs(1)
    }

    async fn show(&self, chat: &Chat, draft: &Draft, key: &str) -> Result<MessageId, CallError> {
        self.state.lock().unwrap().previewed.get_or_insert_default().push(draft.text());
        Ok(self.post(chat, draft, key))
    }

    async fn retract(&self, _: &Chat, preview: &MessageId) -> Result<(), CallError> {
        self.sent.send_modify(|all| all.retain(|sent| sent.id != *preview));
        Ok(())
    }
}

#[async_trait]
impl History for MemoryPlatform {
    async fn find_sent(
        &self,
        chat: &Chat,
        draft: &Draft,
        since: Timestamp,
    ) -> Result<Vec<MessageId>, CallError> {
        if self.state.lock().unwrap().is_down {
            return Err(CallError::NotConnected);
        }
        let mut read = self.sent();
        read.retain(|sent| sent.chat == *chat && sent.at >= since);
        // The history of a real platform can also be read only a limited way back.
        if read.len() > 100 {
            return Err(CallError::Failed("the chat has moved on too far".into()));
        }
        read.retain(|sent| sent.draft.text() == draft.text());
        Ok(read.into_iter().map(|sent| sent.id).collect())
    }
}
