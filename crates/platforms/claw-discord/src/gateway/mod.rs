//! Staying connected. See <https://discord.com/developers/docs/events/gateway>.

mod changes;
mod connection;
mod dispatch;
mod events;
mod socket;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use claw_adapter::{Disconnect, Failure, Intake, Reconnect, until};
use claw_protocol::adapter::{Inbox, Link};
use claw_transport::http::Method;
use futures::future::BoxFuture;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::{Notify, mpsc},
    time::{sleep, timeout},
};

use self::socket::Socket;
use crate::{
    account::Account,
    api::{Call, UNAUTHORIZED},
    limits::{IDENTIFY_INTERVAL, IDENTIFY_RESERVE, MAX_PRESSES},
    lock,
    wire::{Id, Object},
};

/// How often progress is saved. After a crash, Discord replays the later events and the journal drops the duplicates.
const SAVE_INTERVAL: Duration = Duration::from_secs(30);
/// How long the events of a lost connection may take to reach the journal.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);
/// How many times in a row a session's own address may fail before a new session is tried.
const RESUME_ATTEMPTS: u32 = 5;

/// One account's link to the Gateway, across all of its connections.
struct Gateway<'a> {
    account: &'a Account,
    inbox: &'a dyn Inbox,
    state: Mutex<State>,
    /// Asks for the state to be saved at once.
    save_now: Notify,
    /// The answers to button presses that are stored.
    presses: mpsc::Sender<Call>,
}

/// The state that is saved, so that it survives both a reconnection and a restart.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
struct State {
    session: Option<Session>,
    /// When a new session was last asked for.
    identified_at: Option<Timestamp>,
}

/// A Gateway session that can be resumed.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
struct Session {
    /// The bot, intents and API host that the session belongs to. It is not resumed if any of them has changed.
    owner: String,
    id: String,
    url: String,
    /// The sequence number up to which every event is in the journal.
    #[serde(rename = "taken")]
    last_stored: u64,
    /// The later events that have been read, and are not stored yet. Those of one chat may wait for a catch-up.
    #[serde(skip)]
    unstored: BTreeSet<u64>,
    #[serde(skip)]
    last_read: u64,
}

/// The answer to `GET /gateway/bot`.
#[derive(Deserialize)]
struct Endpoint {
    url: String,
    session_start_limit: StartLimit,
}

/// How many new sessions the bot may still start today, and the milliseconds until that count is reset.
#[derive(Deserialize)]
struct StartLimit {
    remaining: u64,
    reset_after: u64,
}

/// Receives until `stop`. The socket is then dropped with no close frame, which leaves the session open to resume.
pub(crate) async fn run(account: &Account, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
    let saved = inbox.saved().await.unwrap_or_else(|error| {
        tracing::warn!(account = %account.id, "the last Discord session cannot be read: {error}");
        serde_json::Value::Null
    });
    let (presses, stored_presses) = mpsc::channel(MAX_PRESSES);
    let state = Mutex::new(serde_json::from_value(saved).unwrap_or_default());
    let gateway = Gateway { account, inbox: &*inbox, state, save_now: Notify::new(), presses };
    let intake = Intake::new(Arc::clone(&inbox)).with_history(&gateway);
    let receive = async {
        tokio::join!(
            gateway.stay_connected(&intake),
            gateway.keep_saving(),
            gateway.answer_presses(stored_presses)
        )
    };
    intake.run(until(stop, receive)).await;
    gateway.save().await;
}

impl Session {
    fn read(&mut self, sequence: u64) {
        self.unstored.insert(sequence);
        self.last_read = self.last_read.max(sequence);
    }

    fn stored(&mut self, sequence: u64) {
        self.unstored.remove(&sequence);
        let stored = self.unstored.first().map_or(self.last_read, |first| first.saturating_sub(1));
        self.last_stored = self.last_stored.max(stored);
    }
}

impl Gateway<'_> {
    async fn stay_connected<'s>(&'s self, intake: &Intake<'s>) {
        let mut reconnect = Reconnect::new(Duration::from_secs(120));
        let mut failed_connects = 0;
        let mut is_first = true;
        loop {
            let disconnect = match self.connect(&mut failed_connects).await {
                Ok((socket, bot, session)) => {
                    // The run that began this session may not have finished its catch-up.
                    if std::mem::take(&mut is_first) && session.is_some() {
                        intake.catch_up();
                    }
                    let Err(disconnect) = self.read(intake, socket, bot, session).await;
                    disconnect
                }
                Err(disconnect) => disconnect,
            };
            reconnect.wait(self.inbox, disconnect).await;
            // Discord replays every event that is not stored by then.
            _ = timeout(DRAIN_TIMEOUT, intake.drain()).await;
        }
    }

    /// Opens a socket, and returns it with the bot's id and the session to resume.
    async fn connect(
        &self,
        failed_connects: &mut u32,
    ) -> Result<(Socket, Id, Option<Session>), Disconnect> {
        let bot = self.bot().await.map_err(api_failed)?;
        let session =
            lock(&self.state).session.clone().filter(|session| session.owner == self.owner(bot));
        let url = match &session {
            Some(session) => session.url.clone(),
            None => self.wait_for_identify().await?,
        };
        let socket = Socket::connect(&self.account.api.http, &url).await;
        *failed_connects = if socket.is_ok() { 0 } else { *failed_connects + 1 };
        if *failed_connects >= RESUME_ATTEMPTS {
            lock(&self.state).session = None;
        }
        let unreachable =
            |error| Disconnect::new(format!("Discord's Gateway cannot be reached: {error}"));
        Ok((socket.map_err(unreachable)?, bot, session))
    }

    /// Gives the session up, so that the next connection starts a new one.
    fn end_session(&self, why: impl Into<String>) -> Disconnect {
        lock(&self.state).session = None;
        Disconnect::new(why)
    }

    /// Returns the bot's user id. Only the first successful call asks Discord.
    async fn bot(&self) -> Result<Id, Failure> {
        if let Some(bot) = self.account.bot.get() {
            return Ok(*bot);
        }
        let me: Object = self.account.api.call(Call::new(Method::GET, "me", "/users/@me")).await?;
        self.inbox.identify(me.id.to_string().into());
        Ok(*self.account.bot.get_or_init(|| me.id))
    }

    /// Returns the [`Session::owner`] for the current settings.
    fn owner(&self, bot: Id) -> String {
        let settings = &self.account.settings;
        let host = claw_transport::http::parse_url(settings.api_base())
            .map(|url| url.origin().ascii_serialization());
        format!("{bot} {} {}", settings.intents(), host.unwrap_or_default())
    }

    /// Waits until a new session is allowed, and returns the Gateway's URL.
    ///
    /// There is a daily limit on sessions and a least time between two of them. Both hold across a crash loop, since
    /// Discord keeps the day's count and claw saves the time of the last session.
    async fn wait_for_identify(&self) -> Result<String, Disconnect> {
        let last = lock(&self.state).identified_at;
        let since = last.map(|last| Timestamp::now().duration_since(last).unsigned_abs());
        if let Some(wait) = since.and_then(|since| IDENTIFY_INTERVAL.checked_sub(since)) {
            self.inbox
                .link(Link::Down("waiting a few seconds between two Discord sessions".into()));
            sleep(wait).await;
        }
        let call = Call::new(Method::GET, "gateway", "/gateway/bot");
        let Endpoint { url, session_start_limit: limit } =
            self.account.api.call(call).await.map_err(api_failed)?;
        if limit.remaining <= IDENTIFY_RESERVE {
            let wait = Duration::from_millis(limit.reset_after.clamp(1000, 86_400_000));
            let why = format!(
                "the bot has nearly used up today's Discord sessions, so claw waits {} s; look for a crash loop or another program with its token",
                wait.as_secs()
            );
            return Err(Disconnect::new(why).retry_after(wait));
        }
        *lock(&self.state) = State { session: None, identified_at: Some(Timestamp::now()) };
        self.save().await;
        Ok(url)
    }

    /// Saves the state at intervals, if it has changed.
    async fn keep_saving(&self) {
        let mut saved = lock(&self.state).clone();
        loop {
            _ = timeout(SAVE_INTERVAL, self.save_now.notified()).await;
            let state = lock(&self.state).clone();
            if state != saved {
                self.save().await;
                saved = state;
            }
        }
    }

    async fn save(&self) {
        let state = serde_json::json!(*lock(&self.state));
        if let Err(error) = self.inbox.save(state).await {
            tracing::warn!(account = %self.account.id, "the Discord session was not saved: {error}");
        }
    }
}

fn api_failed(failure: Failure) -> Disconnect {
    match failure {
        Failure::Transport(error) => Disconnect::new(format!("Discord cannot be reached: {error}")),
        _ if failure.code() == UNAUTHORIZED => needs_operator(&failure.to_string()),
        _ => failure.into(),
    }
}

fn needs_operator(why: &str) -> Disconnect {
    Disconnect::new(format!("{why}, then restart claw")).for_good()
}
