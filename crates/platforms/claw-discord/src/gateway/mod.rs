//! Staying connected. See <https://discord.com/developers/docs/events/gateway>.

mod connection;
mod events;
mod intake;
mod socket;

use std::{convert::Infallible, sync::Mutex, time::Duration};

use claw_protocol::adapter::{Inbox, Link};
use claw_transport::{Backoff, http::Method};
use futures::future::BoxFuture;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout},
};

use self::socket::Socket;
use crate::{
    account::Account,
    api::{Call, Failure},
    limits::{IDENTIFY_INTERVAL, IDENTIFY_RESERVE, MAX_WAITING},
    lock,
    wire::{Id, Object},
};

/// How often progress is saved. After a crash, Discord replays the later events and the journal drops the duplicates.
const SAVE_INTERVAL: Duration = Duration::from_secs(30);
/// How long the events of a lost connection may take to reach the journal.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that lasts this long resets the backoff.
const STABLE_AFTER: Duration = Duration::from_secs(60);
/// How many times in a row a session's own address may fail before a new session is tried.
const RESUME_ATTEMPTS: u32 = 5;

/// One account's link to the Gateway, across all of its connections.
struct Gateway<'a> {
    account: &'a Account,
    inbox: &'a dyn Inbox,
    state: Mutex<State>,
}

/// The state that is saved, so that it survives both a reconnection and a restart.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
struct State {
    session: Option<Session>,
    /// When a new session was last asked for.
    identified_at: Option<Timestamp>,
}

/// A Gateway session that can be resumed.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
struct Session {
    /// The bot, intents and API host that the session belongs to. It is not resumed if any of them has changed.
    owner: String,
    id: String,
    url: String,
    /// The sequence number up to which every event is in the journal.
    #[serde(rename = "taken")]
    last_stored: u64,
    /// Whether the messages from before the session began still have to be fetched.
    has_gap: bool,
}

/// What to do after a connection has ended. Each variant holds the reason why it ended.
enum Disconnect {
    /// Reconnect, and resume the session.
    Resume(String),
    /// Reconnect, and start a new session.
    Identify(String),
    /// Stay disconnected, because only the operator can fix the cause.
    Stop(String),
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
pub(crate) async fn run(account: &Account, inbox: &dyn Inbox, stop: BoxFuture<'static, ()>) {
    let saved = inbox.saved().await.unwrap_or_else(|error| {
        tracing::warn!(account = %account.id, "the last Discord session cannot be read: {error}");
        serde_json::Value::Null
    });
    let gateway = Gateway {
        account,
        inbox,
        state: Mutex::new(serde_json::from_value(saved).unwrap_or_default()),
    };
    tokio::select! {
        () = stop => {}
        never = gateway.stay_connected() => match never {},
        never = gateway.keep_saving() => match never {},
    }
    gateway.save().await;
}

impl Gateway<'_> {
    async fn stay_connected(&self) -> Infallible {
        let mut backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(120));
        let mut failed_connects = 0;
        loop {
            let began = Instant::now();
            let (Ok(end) | Err(end)) = self.connect(&mut failed_connects).await;
            let why = match end {
                Disconnect::Resume(why) => why,
                Disconnect::Identify(why) => {
                    lock(&self.state).session = None;
                    why
                }
                Disconnect::Stop(why) => {
                    self.inbox.link(Link::Down(format!("{why}, then restart claw")));
                    return std::future::pending().await;
                }
            };
            self.inbox.link(Link::Down(why));
            if began.elapsed() >= STABLE_AFTER {
                backoff.reset();
            }
            sleep(backoff.next_wait()).await;
        }
    }

    /// Runs one connection. An error means that none was made.
    async fn connect(&self, failed_connects: &mut u32) -> Result<Disconnect, Disconnect> {
        let bot = self.bot().await?;
        let session =
            lock(&self.state).session.clone().filter(|session| session.owner == self.owner(bot));
        let url = match &session {
            Some(session) => session.url.clone(),
            None => self.wait_for_identify().await?,
        };
        let socket = Socket::connect(&self.account.api.http, &url).await;
        *failed_connects = if socket.is_ok() { 0 } else { *failed_connects + 1 };
        let socket = socket.map_err(|error| {
            let end = if *failed_connects < RESUME_ATTEMPTS {
                Disconnect::Resume
            } else {
                Disconnect::Identify
            };
            end(format!("Discord's Gateway cannot be reached: {error}"))
        })?;
        let (queue, dispatches) = mpsc::channel(MAX_WAITING);
        let mut intake = std::pin::pin!(self.store_dispatches(bot, dispatches));
        tokio::select! {
            biased;
            end = self.run_connection(socket, bot, session, queue) => {
                let (Disconnect::Resume(why) | Disconnect::Identify(why) | Disconnect::Stop(why)) = &end;
                self.inbox.link(Link::Down(why.clone()));
                // An event that is not stored in time is replayed by Discord, or fetched from history.
                _ = timeout(DRAIN_TIMEOUT, intake).await;
                Ok(end)
            }
            result = &mut intake => {
                let why = result.err().map(|error| error.to_string());
                Ok(Disconnect::Resume(why.unwrap_or_default()))
            }
        }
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
        let Endpoint { url, session_start_limit: limit } = self.account.api.call(call).await?;
        if limit.remaining <= IDENTIFY_RESERVE {
            let wait = Duration::from_millis(limit.reset_after.clamp(1000, 86_400_000));
            let why = format!(
                "the bot has nearly used up today's Discord sessions, so claw waits {} s; look for a crash loop or another program with its token",
                wait.as_secs()
            );
            self.inbox.link(Link::Down(why));
            sleep(wait).await;
            return Err(Disconnect::Identify("asking Discord for a new session".into()));
        }
        *lock(&self.state) = State { session: None, identified_at: Some(Timestamp::now()) };
        self.save().await;
        Ok(url)
    }

    /// Saves the state at intervals, if it has changed.
    async fn keep_saving(&self) -> Infallible {
        let mut saved = lock(&self.state).clone();
        loop {
            sleep(SAVE_INTERVAL).await;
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

impl From<Failure> for Disconnect {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Token => Self::Stop(failure.to_string()),
            failure => Self::Resume(failure.to_string()),
        }
    }
}
