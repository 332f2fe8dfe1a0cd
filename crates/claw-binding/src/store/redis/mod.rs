//! The store for several instances. The rules run here, in Rust; Redis only compares and swaps.

use std::{
    fmt,
    hash::{BuildHasher, RandomState},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use claw_protocol::{Address, MessageRef};
use hashlink::LruCache;
use jiff::Timestamp;
use redis::{
    Client, RedisError, Script, ScriptInvocation,
    aio::{ConnectionManager, ConnectionManagerConfig},
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::Instant;

use super::{Change, MAX_HELD_MESSAGES, Slot, Store, StoreError, empty_recent};
use crate::anchor::{Line, Options, Recent};

/// A [`Store`] that instances share through one Redis server. Every key that it writes expires by itself.
///
/// ```no_run
/// # use claw_binding::{Router, store::RedisStore};
/// # async fn start() -> Result<(), claw_binding::store::StoreError> {
/// let store = RedisStore::connect("redis://127.0.0.1/", "deploy-bot").await?;
/// let (router, dispatcher) = Router::builder(store).start();
/// # Ok(()) }
/// ```
pub struct RedisStore {
    connection: ConnectionManager,
    namespace: String,
    swap_script: Script,
    /// Makes this instance change a record one caller at a time, so that only different instances race in Redis. A
    /// key's hash picks its lock.
    key_locks: [tokio::sync::Mutex<()>; 64],
    hasher: RandomState,
    /// A cache of each chat's recent lines as JSON, with the time at which they were read.
    chats: Mutex<LruCache<Address, (Instant, String)>>,
}

impl RedisStore {
    /// How long an open question outlasts its deadline, so that its time-out fires after an outage.
    pub const GRACE: Duration = Duration::from_secs(24 * 3600);
    /// How long a chat's recent lines outlast the last of them.
    pub const LINES_TTL: Duration = Duration::from_secs(24 * 3600);
    /// How long recent lines are read from the local cache.
    pub const CACHE_TTL: Duration = Duration::from_secs(1);
    /// The most chats in the local cache.
    pub const CACHED_CHATS: usize = 256;
    /// The most races that one change may lose before it gives up.
    pub const MAX_RACES: usize = 128;

    /// Connects to `url`, and waits up to 5 s for each connection and answer.
    ///
    /// Instances with the same `namespace` share their state; it starts every key.
    ///
    /// # Errors
    ///
    /// Fails with [`StoreError::Unavailable`] if the URL is wrong or the server cannot be reached.
    pub async fn connect(url: &str, namespace: &str) -> Result<Self, StoreError> {
        let timeout = Some(Duration::from_secs(5));
        let config = ConnectionManagerConfig::new()
            .set_number_of_retries(1)
            .set_connection_timeout(timeout)
            .set_response_timeout(timeout);
        let client = Client::open(url).map_err(unavailable)?;
        let connection = ConnectionManager::new_with_config(client, config).await;
        Ok(Self::new(connection.map_err(unavailable)?, namespace))
    }

    /// Uses a connection with the caller's own TLS, credentials and time limits.
    pub fn new(connection: ConnectionManager, namespace: &str) -> Self {
        Self {
            connection,
            namespace: namespace.into(),
            swap_script: Script::new(include_str!("swap.lua")),
            key_locks: std::array::from_fn(|_| tokio::sync::Mutex::new(())),
            hasher: RandomState::new(),
            chats: Mutex::new(LruCache::new(Self::CACHED_CHATS)),
        }
    }

    fn key(&self, name: impl fmt::Display) -> String {
        format!("{}:{name}", self.namespace)
    }

    async fn lock_key(&self, key: &str) -> tokio::sync::MutexGuard<'_, ()> {
        let index = self.hasher.hash_one(key) as usize % self.key_locks.len();
        self.key_locks[index].lock().await
    }

    async fn get(&self, key: &str) -> Result<String, StoreError> {
        let found = redis::cmd("GET").arg(key).query_async(&mut self.connection.clone()).await;
        found.map(Option::unwrap_or_default).map_err(unavailable)
    }

    /// Runs the compare-and-swap script. Returns `None` if it swapped, and the current record if the race was lost.
    async fn swap(&self, swap: &ScriptInvocation<'_>) -> Result<Option<String>, StoreError> {
        let (status, current): (String, String) =
            swap.invoke_async(&mut self.connection.clone()).await.map_err(unavailable)?;
        match status.as_str() {
            "full" => Err(StoreError::Full),
            "stale" => Ok(Some(current)),
            _ => Ok(None),
        }
    }

    fn chats(&self) -> MutexGuard<'_, LruCache<Address, (Instant, String)>> {
        self.chats.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Store for RedisStore {
    async fn update(
        &self,
        message: &MessageRef,
        now: Timestamp,
        change: &mut Change<'_>,
    ) -> Result<(), StoreError> {
        // Ids may hold any separator, and JSON keeps them apart.
        let member = encode(&(&message.account, &message.chat, &message.id))?;
        let key = self.key(format_args!("slot:{member}"));
        let _guard = self.lock_key(&key).await;
        let mut old = self.get(&key).await?;
        for _ in 0..Self::MAX_RACES {
            let mut slot: Option<Slot> = decode(&old)?;
            change(&mut slot);
            let new = slot.as_ref().map(encode).transpose()?.unwrap_or_default();
            // An absent slot is still swapped, which clears its place in the index if its key has expired.
            if new == old && slot.is_some() {
                return Ok(());
            }
            let (kind, grace) = match &slot {
                Some(slot) if slot.is_open() => ("open", Self::GRACE),
                Some(slot) if slot.is_held() => ("held", Duration::ZERO),
                _ => ("closed", Duration::ZERO),
            };
            let due = slot.map_or(now, |slot| slot.due());
            let ttl = Duration::try_from(due.duration_since(now)).unwrap_or_default() + grace;
            let mut swap = self.swap_script.key(&key);
            swap.key(self.key("open")).key(self.key("held"));
            swap.arg(&old).arg(&new).arg(milliseconds(ttl)).arg(&member).arg(kind);
            swap.arg(due.as_millisecond()).arg(now.as_millisecond()).arg(MAX_HELD_MESSAGES);
            match self.swap(&swap).await? {
                Some(current) => old = current,
                None => return Ok(()),
            }
        }
        Err(StoreError::Contended)
    }

    async fn due(&self, now: Timestamp, limit: usize) -> Result<Vec<MessageRef>, StoreError> {
        let mut range = redis::cmd("ZRANGEBYSCORE");
        range.arg(self.key("open")).arg("-inf").arg(now.as_millisecond());
        range.arg("LIMIT").arg(0).arg(limit);
        let members: Vec<String> =
            range.query_async(&mut self.connection.clone()).await.map_err(unavailable)?;
        let message = |member: &String| {
            let (account, chat, id) = serde_json::from_str(member).map_err(unreadable)?;
            Ok(MessageRef { account, chat, id })
        };
        members.iter().map(message).collect()
    }

    async fn observe(
        &self,
        address: &Address,
        line: &Line,
        options: &Options,
    ) -> Result<(), StoreError> {
        let key = self.key(format_args!("lines:{address}"));
        let _guard = self.lock_key(&key).await;
        // However old the cached copy is, it is a good first guess: the swap corrects it.
        let mut old = self.chats().remove(address).map(|(_, lines)| lines).unwrap_or_default();
        for _ in 0..Self::MAX_RACES {
            let mut recent = decode(&old)?.unwrap_or_else(|| empty_recent(address, options));
            recent.observe(line);
            let new = encode(&recent)?;
            let mut swap = self.swap_script.key(&key);
            swap.arg(&old).arg(&new).arg(milliseconds(Self::LINES_TTL));
            match self.swap(&swap).await? {
                Some(current) => old = current,
                None => {
                    self.chats().insert(address.clone(), (Instant::now(), new));
                    return Ok(());
                }
            }
        }
        Err(StoreError::Contended)
    }

    async fn recent(&self, address: &Address) -> Result<Recent, StoreError> {
        let key = self.key(format_args!("lines:{address}"));
        let _guard = self.lock_key(&key).await;
        let cached = self.chats().get(address).cloned();
        let lines = match cached.filter(|(read, _)| read.elapsed() < Self::CACHE_TTL) {
            Some((_, lines)) => lines,
            None => {
                let lines = self.get(&key).await?;
                self.chats().insert(address.clone(), (Instant::now(), lines.clone()));
                lines
            }
        };
        decode(&lines).map(Option::unwrap_or_default)
    }
}

/// Leaves out the connection, which knows the password.
impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisStore").field("namespace", &self.namespace).finish_non_exhaustive()
    }
}

fn encode(record: &impl Serialize) -> Result<String, StoreError> {
    serde_json::to_string(record).map_err(unreadable)
}

fn decode<T: DeserializeOwned>(record: &str) -> Result<Option<T>, StoreError> {
    if record.is_empty() {
        return Ok(None);
    }
    serde_json::from_str(record).map(Some).map_err(unreadable)
}

/// Redis refuses a lifetime of zero.
fn milliseconds(ttl: Duration) -> u128 {
    ttl.as_millis().max(1)
}

fn unavailable(error: RedisError) -> StoreError {
    StoreError::Unavailable(error.into())
}

fn unreadable(error: serde_json::Error) -> StoreError {
    StoreError::Unreadable(error.into())
}
