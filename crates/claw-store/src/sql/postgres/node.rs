//! Being a node: a row that is renewed every second, and the leases that hang on it.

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
    connection::{checked, escape, silence, unescape},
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
/// How long after asking for it the node itself counts on a renewal.
const TRUSTED: Duration = Duration::from_secs(7);
/// How long a node must have been connected to evict another. After an outage that gives all the time to renew.
const GRACE: Duration = Duration::from_secs(3);

const JOIN: &str = "INSERT INTO nodes (slot, name, until, status)
    SELECT slot, ?, now() + ? * interval '1 ms', 'null' FROM generate_series(1, ?) AS slot
    WHERE slot NOT IN (SELECT slot FROM nodes) ORDER BY slot LIMIT 1
    RETURNING id, slot, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint";
const RENEW: &str = "WITH spent AS (DELETE FROM receipts WHERE node = $1 AND number < $4)
    UPDATE nodes SET until = now() + $2::bigint * interval '1 ms', status = $3 WHERE id = $1
    RETURNING (extract(epoch FROM clock_timestamp()) * 1000000)::bigint";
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
    pulse: AbortHandle,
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
    /// There is something to tell the others: news, or a new status.
    to_announce: Notify,
}

struct Term {
    /// When the last renewal was asked for, and the database's time then.
    renewed: (Instant, Timestamp),
    trouble: Option<String>,
    is_gone: bool,
}

/// Keeps a commit's row in `receipts` for as long as it may be asked for.
pub(super) struct Receipt(Arc<State>, i64);

/// Closes the connection that it reads.
struct Driver(AbortHandle);

impl Member {
    pub(super) async fn join(server: Arc<Server>, name: &str) -> Result<Arc<Self>> {
        let (id, slot, renewed) = loop {
            let (name, asked) = (name.to_owned(), Instant::now());
            let join = move |db: &dyn Db| {
                let values = values![name, TERM.as_millis() as u64, SLOTS - 1];
                db.one(JOIN, values, |row| Ok((row.integer(0)?, row.number(1)?, row.integer(2)?)))
            };
            match server.call(move |db| join(db)).await {
                // Another node has just taken that slot.
                Err(StoreError::Conflict(_)) => {}
                Ok(Some((id, slot, now))) => break (id, slot, (asked, time(now)?)),
                // The nodes of a crash loop may have left no one to evict them.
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
            term: watch::Sender::new(Term { renewed, trouble: None, is_gone: false }),
            status: Mutex::new("null".into()),
            peers: Mutex::default(),
            receipts: Mutex::default(),
            news: Arc::default(),
            to_announce: Notify::new(),
        });
        let pulse = tokio::spawn(Arc::clone(&state).stay_alive()).abort_handle();
        Ok(Arc::new(Self { state, pulse }))
    }

    pub(super) fn receipt(self: &Arc<Self>) -> Receipt {
        let (open, next) = &mut *lock(&self.state.receipts);
        open.insert(*next);
        *next += 1;
        Receipt(Arc::clone(&self.state), *next - 1)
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
        let (id, sql) = (self.state.id, "SELECT acquire($1, $2, $3)");
        let rows = self.state.server.call(move |db| {
            db.wait(async |client| {
                client
                    .query(
                        &client.prepare_cached(sql).await?,
                        &[&id, &keys(&wanted), &i64::from(limit)],
                    )
                    .await
            })
        });
        rows.await?.iter().map(|row| Ok(Lease(unescape(row.try_get(0)?).into_owned()))).collect()
    }

    async fn keep_only(&self, kept: Vec<Lease>) -> Result<()> {
        let (id, sql) = (self.state.id, "DELETE FROM leases WHERE node = $1 AND key <> ALL ($2)");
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
        self.pulse.abort();
        self.state.term.send_modify(|term| term.is_gone = true);
        let (id, sql) = (
            self.state.id,
            "DELETE FROM nodes WHERE id = ? RETURNING pg_notify('claw', 'peers')::text",
        );
        self.state.server.call(move |db| db.run(sql, values![id])).await.map(drop)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.pulse.abort();
    }
}

impl State {
    /// It has a connection of its own, so that no load on the pool can make the node look dead.
    async fn stay_alive(self: Arc<Self>) {
        loop {
            let Err(error) = self.stay_connected().await;
            let is_gone = error == StoreError::Evicted;
            self.term.send_modify(|term| {
                (term.trouble, term.is_gone) = (Some(error.to_string()), is_gone)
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
        let (client, _driver) = soon(self.listen(Arc::clone(&peers_changed))).await?;
        let (since, mut published) = (Instant::now(), String::new());
        let mut ticks = tokio::time::interval(RENEW_EVERY);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let step = tokio::select! {
                biased;
                _ = ticks.tick() => Step::Renew,
                () = peers_changed.notified() => Step::Look,
                () = self.to_announce.notified() => Step::Announce,
            };
            let status = lock(&self.status).clone();
            let mut has_changed = status != published;
            if step == Step::Renew || has_changed {
                soon(self.renew(&client, &status)).await?;
                published = status;
            }
            if step == Step::Renew && since.elapsed() >= GRACE {
                for row in soon(self.evict_silent_nodes(&client)).await? {
                    tracing::warn!(
                        node = row.try_get::<_, &str>(0)?,
                        "a node has gone silent, and its work is taken over"
                    );
                    has_changed = true;
                }
            }
            if step != Step::Announce {
                soon(self.look_around(&client)).await?;
            }
            if step == Step::Announce || has_changed {
                let sql = if has_changed { "NOTIFY claw, 'peers'" } else { "NOTIFY claw" };
                soon(async { Ok(client.batch_execute(sql).await?) }).await?;
            }
        }
    }

    async fn listen(&self, peers_changed: Arc<Notify>) -> Result<(Client, Driver)> {
        let (client, mut connection) = self.server.config.connect(self.server.tls.clone()).await?;
        let news = Arc::clone(&self.news);
        let driver = Driver(
            tokio::spawn(async move {
                // An error here also fails the client's next call, which reports it.
                while let Some(Ok(message)) = poll_fn(|cx| connection.poll_message(cx)).await {
                    match message {
                        AsyncMessage::Notification(it) if it.payload() == "peers" => {
                            peers_changed.notify_one()
                        }
                        _ => news.notify_one(),
                    }
                }
            })
            .abort_handle(),
        );
        client.batch_execute(&format!("{SET_UP}; LISTEN claw")).await?;
        Ok((client, driver))
    }

    async fn renew(&self, client: &Client, status: &str) -> Result<()> {
        let oldest = {
            let (open, next) = &*lock(&self.receipts);
            *open.first().unwrap_or(next)
        };
        let (asked, term) = (Instant::now(), TERM.as_millis() as i64);
        let row = client.query_opt(RENEW, &[&self.id, &term, &status, &oldest]).await;
        let row = checked(row, &self.server.damage)?;
        let renewed = (asked, time(row.ok_or(StoreError::Evicted)?.try_get(0)?)?);
        self.term.send_modify(|term| (term.renewed, term.trouble) = (renewed, None));
        Ok(())
    }

    /// Returns a row with the name of each node that was evicted.
    async fn evict_silent_nodes(&self, client: &Client) -> Result<Vec<tokio_postgres::Row>> {
        checked(client.query(EVICT, &[]).await, &self.server.damage)
    }

    async fn look_around(&self, client: &Client) -> Result<()> {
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
    Look,
    Announce,
}

impl Term {
    fn standing(&self) -> Standing {
        match (self.trouble.clone(), self.renewed.0.elapsed() < TRUSTED) {
            _ if self.is_gone => Standing::Gone,
            (None, true) => Standing::Good,
            (Some(why), true) => Standing::Unreachable(why),
            (why, false) => Standing::Lapsed(why.unwrap_or_else(|| "this node was paused".into())),
        }
    }
}

impl Receipt {
    pub(super) fn key(&self) -> (i64, i64) {
        (self.0.id, self.1)
    }

    pub(super) fn name(&self) -> &str {
        &self.0.name
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        lock(&self.0.receipts).0.remove(&self.1);
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn soon<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(CONNECT_TIMEOUT, call).await.map_err(|_| silence())?
}

fn keys(leases: &[Lease]) -> Vec<std::borrow::Cow<'_, str>> {
    leases.iter().map(|lease| escape(&lease.0)).collect()
}

fn time(microseconds: i64) -> Result<Timestamp> {
    Timestamp::from_microsecond(microseconds).map_err(unreadable)
}
