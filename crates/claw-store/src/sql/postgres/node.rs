//! A node's membership: a row that is renewed every second, and the leases that refer to it.

use std::{
    collections::BTreeSet,
    future::poll_fn,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::Value;
use tokio::{
    sync::{Notify, watch},
    task::AbortHandle,
    time::{Instant, sleep, timeout},
};
use tokio_postgres::{AsyncMessage, Client};

use super::{
    dialect::{escape, unescape},
    error::{checked, timed_out},
    server::{CONNECT_TIMEOUT, SET_UP, Server, misconfigured},
};
use crate::{
    Lease, Node, Peer, Standing, StoreError,
    id::SLOTS,
    sql::{
        db::{Db, Result, unreadable, values},
        lock,
    },
};

const RENEW_EVERY: Duration = Duration::from_secs(1);
/// How long after a renewal the others may evict a node, by the database's clock.
const TERM: Duration = Duration::from_secs(8);
/// How long the node itself relies on a renewal, counted from when it asked. This is less than [`TERM`].
const TRUSTED: Duration = Duration::from_secs(7);
/// How long a node must have been connected before it evicts another. After an outage, this gives every node time to
/// renew.
const GRACE: Duration = Duration::from_secs(3);

const JOIN: &str = "INSERT INTO nodes (slot, name, until, status)
    SELECT slot, ?, now() + ? * interval '1 ms', 'null' FROM generate_series(1, ?) AS slot
    WHERE slot NOT IN (SELECT slot FROM nodes) ORDER BY slot LIMIT 1
    RETURNING id, slot, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint";
const RENEW: &str = "WITH spent AS (DELETE FROM receipts WHERE node = $1 AND number < $4)
    UPDATE nodes SET until = now() + $2::bigint * interval '1 ms', status = $3 WHERE id = $1
    RETURNING (extract(epoch FROM clock_timestamp()) * 1000000)::bigint";
/// Deletes the nodes whose term has ended, and counts a crash for the first open job of each session that they held.
/// The statement still sees the leases that it frees.
const EVICT: &str = "WITH gone AS (
        DELETE FROM nodes WHERE id IN (SELECT id FROM nodes WHERE until < now() FOR UPDATE SKIP LOCKED) RETURNING id, name
    ), crashed AS (
        UPDATE events SET crashes = crashes + 1 WHERE id IN (
            SELECT min(events.id) FROM events JOIN leases ON leases.key = 'session:' || events.session
            WHERE verdict IS NULL AND leases.node IN (SELECT id FROM gone) GROUP BY events.session)
    ) SELECT name FROM gone";

pub(super) struct Member {
    state: Arc<State>,
    heartbeat: AbortHandle,
}

struct State {
    server: Arc<Server>,
    id: i64,
    slot: u8,
    name: String,
    term: watch::Sender<Term>,
    status: Mutex<String>,
    peers: Mutex<Arc<[Peer]>>,
    /// The numbers of the commits under way, and the next one.
    receipts: Mutex<(BTreeSet<i64>, i64)>,
    news: Arc<Notify>,
    /// Notified when the other nodes must be told of new work or a new status.
    to_announce: Notify,
}

struct Term {
    /// When the last renewal was asked for, and the database's time then.
    renewed: (Instant, Timestamp),
    last_error: Option<String>,
    is_gone: bool,
}

/// Keeps a commit's row in `receipts` for as long as it may be asked for.
pub(super) struct Receipt {
    state: Arc<State>,
    number: i64,
}

/// The task that drives a connection. Dropping this closes the connection.
struct ConnectionTask(AbortHandle);

impl Member {
    pub(super) async fn join(server: Arc<Server>, name: &str) -> Result<Arc<Self>> {
        let (id, slot, renewed) = loop {
            let name = name.to_owned();
            let asked = Instant::now();
            let join = move |db: &dyn Db| {
                let values = values![name, TERM.as_millis() as u64, SLOTS - 1];
                db.one(JOIN, values, |row| Ok((row.integer(0)?, row.number(1)?, row.integer(2)?)))
            };
            match server.call(move |db| join(db)).await {
                // Another node has just taken that slot.
                Err(StoreError::Conflict(_)) => {}
                Ok(Some((id, slot, now))) => break (id, slot, (asked, time(now)?)),
                // Every slot is taken. After a crash loop, no live node may be left to evict the dead ones.
                Ok(None) if server.call(|db| db.run(EVICT, &[])).await? > 0 => {}
                Ok(None) => {
                    return Err(misconfigured(format_args!(
                        "a deployment has at most {} nodes",
                        SLOTS - 1
                    )));
                }
                Err(error) => return Err(error),
            }
        };
        let state = Arc::new(State {
            server,
            id,
            slot,
            name: name.into(),
            term: watch::Sender::new(Term { renewed, last_error: None, is_gone: false }),
            status: Mutex::new("null".into()),
            peers: Mutex::default(),
            receipts: Mutex::default(),
            news: Arc::default(),
            to_announce: Notify::new(),
        });
        let heartbeat = tokio::spawn(Arc::clone(&state).stay_alive()).abort_handle();
        Ok(Arc::new(Self { state, heartbeat }))
    }

    pub(super) fn receipt(self: &Arc<Self>) -> Receipt {
        let (open, next) = &mut *lock(&self.state.receipts);
        let number = *next;
        open.insert(number);
        *next += 1;
        Receipt { state: Arc::clone(&self.state), number }
    }

    pub(super) fn announce(&self) {
        self.state.to_announce.notify_one();
    }
}

#[async_trait]
impl Node for Member {
    fn name(&self) -> &str {
        &self.state.name
    }

    fn slot(&self) -> u8 {
        self.state.slot
    }

    fn now(&self) -> Timestamp {
        let (instant, time) = self.state.term.borrow().renewed;
        time.checked_add(instant.elapsed()).unwrap_or(time)
    }

    fn standing(&self) -> Standing {
        self.state.term.borrow().standing()
    }

    async fn renewed(&self) {
        let mut term = self.state.term.subscribe();
        // This fails only when the sender is gone, and `self` holds it.
        _ = term.wait_for(|term| !matches!(term.standing(), Standing::Lapsed(_))).await;
    }

    async fn gone(&self) {
        _ = self.state.term.subscribe().wait_for(|term| term.is_gone).await;
    }

    async fn news(&self) {
        _ = timeout(RENEW_EVERY, self.state.news.notified()).await;
    }

    async fn acquire(&self, wanted: Vec<Lease>, limit: u32) -> Result<Vec<Lease>> {
        let id = self.state.id;
        let sql = "SELECT acquire($1, $2, $3)";
        let rows = self.state.server.call(move |db| {
            db.wait(async |client| {
                let statement = client.prepare_cached(sql).await?;
                client.query(&statement, &[&id, &keys(&wanted), &i64::from(limit)]).await
            })
        });
        rows.await?.iter().map(|row| Ok(Lease(unescape(row.try_get(0)?).into_owned()))).collect()
    }

    async fn keep_only(&self, kept: Vec<Lease>) -> Result<()> {
        let id = self.state.id;
        let sql = "DELETE FROM leases WHERE node = $1 AND key <> ALL ($2)";
        let freed = self.state.server.call(move |db| {
            db.wait(async |client| {
                client.execute(&client.prepare_cached(sql).await?, &[&id, &keys(&kept)]).await
            })
        });
        freed.await.map(|_| self.announce())
    }

    fn publish(&self, status: Value) {
        let status = status.to_string();
        if std::mem::replace(&mut *lock(&self.state.status), status.clone()) != status {
            self.announce();
        }
    }

    fn peers(&self) -> Arc<[Peer]> {
        Arc::clone(&lock(&self.state.peers))
    }

    async fn leave(&self) -> Result<()> {
        self.heartbeat.abort();
        self.state.term.send_modify(|term| term.is_gone = true);
        let id = self.state.id;
        let sql = "DELETE FROM nodes WHERE id = ? RETURNING pg_notify('claw', 'peers')::text";
        self.state.server.call(move |db| db.run(sql, values![id])).await.map(drop)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.heartbeat.abort();
    }
}

impl State {
    /// Keeps renewing the node. This has a connection of its own, so that no load on the pool can make the node look
    /// dead.
    async fn stay_alive(self: Arc<Self>) {
        loop {
            let Err(error) = self.stay_connected().await;
            let is_gone = error == StoreError::Evicted;
            self.term.send_modify(|term| {
                term.last_error = Some(error.to_string());
                term.is_gone = is_gone;
            });
            self.news.notify_one();
            if is_gone {
                return;
            }
            sleep(RENEW_EVERY / 4).await;
        }
    }

    async fn stay_connected(&self) -> Result<std::convert::Infallible> {
        let peers_changed = Arc::new(Notify::new());
        let (client, _connection_task) =
            with_timeout(self.listen(Arc::clone(&peers_changed))).await?;
        let connected_at = Instant::now();
        let mut published = String::new();
        let mut ticks = tokio::time::interval(RENEW_EVERY);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let step = tokio::select! {
                biased;
                _ = ticks.tick() => Step::Renew,
                () = peers_changed.notified() => Step::RefreshPeers,
                () = self.to_announce.notified() => Step::Announce,
            };
            let status = lock(&self.status).clone();
            let mut has_changed = status != published;
            if step == Step::Renew || has_changed {
                with_timeout(self.renew(&client, &status)).await?;
                published = status;
            }
            if step == Step::Renew && connected_at.elapsed() >= GRACE {
                for row in with_timeout(self.evict_silent_nodes(&client)).await? {
                    tracing::warn!(
                        node = row.try_get::<_, &str>(0)?,
                        "a node has gone silent, and its work is taken over"
                    );
                    has_changed = true;
                }
            }
            if step != Step::Announce {
                with_timeout(self.refresh_peers(&client)).await?;
            }
            if step == Step::Announce || has_changed {
                let sql = if has_changed { "NOTIFY claw, 'peers'" } else { "NOTIFY claw" };
                with_timeout(async { Ok(client.batch_execute(sql).await?) }).await?;
            }
        }
    }

    async fn listen(&self, peers_changed: Arc<Notify>) -> Result<(Client, ConnectionTask)> {
        let (client, mut connection) = self.server.config.connect(self.server.tls.clone()).await?;
        let news = Arc::clone(&self.news);
        let task = tokio::spawn(async move {
            // An error here also fails the client's next call, which reports it.
            while let Some(Ok(message)) = poll_fn(|cx| connection.poll_message(cx)).await {
                match message {
                    AsyncMessage::Notification(notification)
                        if notification.payload() == "peers" =>
                    {
                        peers_changed.notify_one()
                    }
                    _ => news.notify_one(),
                }
            }
        });
        let connection_task = ConnectionTask(task.abort_handle());
        client.batch_execute(&format!("{SET_UP}; LISTEN claw")).await?;
        Ok((client, connection_task))
    }

    async fn renew(&self, client: &Client, status: &str) -> Result<()> {
        let oldest = {
            let (open, next) = &*lock(&self.receipts);
            *open.first().unwrap_or(next)
        };
        let asked = Instant::now();
        let term = TERM.as_millis() as i64;
        let row = client.query_opt(RENEW, &[&self.id, &term, &status, &oldest]).await;
        let row = checked(row, &self.server.damage)?;
        let renewed = (asked, time(row.ok_or(StoreError::Evicted)?.try_get(0)?)?);
        self.term.send_modify(|term| {
            term.renewed = renewed;
            term.last_error = None;
        });
        Ok(())
    }

    /// Returns a row with the name of each node that was evicted.
    async fn evict_silent_nodes(&self, client: &Client) -> Result<Vec<tokio_postgres::Row>> {
        checked(client.query(EVICT, &[]).await, &self.server.damage)
    }

    async fn refresh_peers(&self, client: &Client) -> Result<()> {
        let sql = "SELECT name, status FROM nodes WHERE id <> $1 ORDER BY name";
        let rows = checked(client.query(sql, &[&self.id]).await, &self.server.damage)?;
        let peer = |row: &tokio_postgres::Row| {
            Ok(Peer { name: row.try_get(0)?, status: serde_json::from_str(row.try_get(1)?)? })
        };
        *lock(&self.peers) = rows.iter().map(peer).collect::<Result<_>>()?;
        self.news.notify_one();
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Renew,
    RefreshPeers,
    Announce,
}

impl Term {
    fn standing(&self) -> Standing {
        match (self.last_error.clone(), self.renewed.0.elapsed() < TRUSTED) {
            _ if self.is_gone => Standing::Gone,
            (None, true) => Standing::Good,
            (Some(why), true) => Standing::Unreachable(why),
            (why, false) => Standing::Lapsed(why.unwrap_or_else(|| "this node was paused".into())),
        }
    }
}

impl Receipt {
    pub(super) fn key(&self) -> (i64, i64) {
        (self.state.id, self.number)
    }

    pub(super) fn name(&self) -> &str {
        &self.state.name
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        let (open, _) = &mut *lock(&self.state.receipts);
        open.remove(&self.number);
    }
}

impl Drop for ConnectionTask {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn with_timeout<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(CONNECT_TIMEOUT, call).await.map_err(|_| timed_out())?
}

fn keys(leases: &[Lease]) -> Vec<std::borrow::Cow<'_, str>> {
    leases.iter().map(|lease| escape(&lease.0)).collect()
}

fn time(microseconds: i64) -> Result<Timestamp> {
    Timestamp::from_microsecond(microseconds).map_err(unreadable)
}
