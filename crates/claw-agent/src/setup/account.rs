//! One bot: its settings, its adapter, and the state of its connection.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use claw_protocol::{
    AccountId, Address, UserId,
    adapter::{Adapter, Link},
};
use tokio::{sync::watch, time::Instant};

use crate::{
    config::{AccountConfig, ChatPolicies, Policy},
    sync::lock,
};

/// A connected platform that has answered no call for this long counts as having stopped.
const MAX_SILENCE: Duration = Duration::from_secs(30);

/// An account under one config.
pub(crate) struct Account {
    pub(crate) id: AccountId,
    pub(crate) policy: Policy,
    pub(crate) adapter: Arc<dyn Adapter>,
    pub(crate) state: Arc<AccountState>,
    pub(crate) is_direct: bool,
    chats: ChatPolicies,
    /// The same account under each of the policies in `chats`.
    variants: Vec<Arc<Self>>,
}

/// The part of an account that outlasts reloads and changes of adapter.
pub(crate) struct AccountState {
    link: watch::Sender<Link>,
    bot: Mutex<Option<UserId>>,
    /// Whether its adapter runs on this node.
    is_running: AtomicBool,
    /// The earliest time at which the rate limit allows the next send.
    pub(crate) next_send: Mutex<Instant>,
    silence: Mutex<Option<Silence>>,
}

/// The calls that the platform has not answered since the last one that it did.
struct Silence {
    since: Instant,
    begun: u32,
    ended: u32,
}

/// Counts a call as ended when it is dropped, which a panic does too.
struct CallEnd<'a>(&'a AccountState);

impl Drop for CallEnd<'_> {
    fn drop(&mut self) {
        if let Some(silence) = &mut *lock(&self.0.silence) {
            silence.ended += 1;
        }
    }
}

impl Account {
    pub(crate) fn new(config: AccountConfig, state: Arc<AccountState>) -> Self {
        let under = |policy: &Policy| Self {
            id: config.id.clone(),
            policy: policy.clone(),
            adapter: Arc::clone(&config.adapter),
            state: Arc::clone(&state),
            is_direct: config.is_direct,
            chats: ChatPolicies::default(),
            variants: Vec::new(),
        };
        let variants = config.chats.policies().map(under).map(Arc::new).collect();
        Self { variants, chats: config.chats.clone(), ..under(&config.policy) }
    }

    /// Returns the account under the policy that holds at `address`.
    pub(super) fn at<'a>(self: &'a Arc<Self>, address: &Address) -> &'a Arc<Self> {
        self.chats.position(address).and_then(|place| self.variants.get(place)).unwrap_or(self)
    }

    pub(crate) fn bot(&self) -> Option<UserId> {
        self.state.bot()
    }

    pub(crate) fn is_up(&self) -> bool {
        *self.state.link.borrow() == Link::Up
    }

    /// Waits until the account is connected.
    pub(crate) async fn up(&self) {
        // This fails only when the sender is gone, and `self` holds it.
        _ = self.state.link.subscribe().wait_for(|link| *link == Link::Up).await;
    }

    /// Makes a call to the platform, and notes for the health report whether `is_answer` holds for its result.
    pub(crate) async fn watch<T>(
        &self,
        call: impl Future<Output = T>,
        is_answer: impl FnOnce(&T) -> bool,
    ) -> T {
        let fresh = Silence { since: Instant::now(), begun: 0, ended: 0 };
        lock(&self.state.silence).get_or_insert(fresh).begun += 1;
        let _ended = CallEnd(&self.state);
        let result = call.await;
        if is_answer(&result) {
            *lock(&self.state.silence) = None;
        }
        result
    }

    pub(super) fn problem(&self) -> Option<String> {
        let silence = lock(&self.state.silence);
        let silence = silence.as_ref().filter(|_| self.is_up())?;
        // One lost receipt can happen on any connection, so it takes a second, or a call that still hangs.
        let is_one_lost_receipt = silence.begun == 1 && silence.ended == 1;
        let seconds = silence.since.elapsed().as_secs();
        (seconds >= MAX_SILENCE.as_secs() && !is_one_lost_receipt).then(|| {
            format!(
                "{} is connected, but its platform has answered no send for {seconds} s",
                self.id
            )
        })
    }
}

impl AccountState {
    pub(crate) fn link(&self) -> Link {
        self.link.borrow().clone()
    }

    /// Sets the state of the connection, and returns whether that is a change.
    pub(crate) fn set_link(&self, link: &Link) -> bool {
        let has_changed = self.link.send_replace(link.clone()) != *link;
        if has_changed {
            *lock(&self.silence) = None;
        }
        has_changed
    }

    pub(crate) fn bot(&self) -> Option<UserId> {
        lock(&self.bot).clone()
    }

    pub(crate) fn set_bot(&self, bot: UserId) {
        *lock(&self.bot) = Some(bot);
    }

    pub(crate) fn is_running(&self) -> bool {
        self.is_running.load(Ordering::Relaxed)
    }

    pub(crate) fn set_running(&self, is_running: bool) {
        self.is_running.store(is_running, Ordering::Relaxed);
    }
}

impl Default for AccountState {
    fn default() -> Self {
        Self {
            link: watch::Sender::new(Link::Down("not connected yet".into())),
            bot: Mutex::default(),
            is_running: AtomicBool::new(false),
            next_send: Mutex::new(Instant::now()),
            silence: Mutex::default(),
        }
    }
}
