use std::{fmt::Debug, sync::Arc, time::Duration};

use claw_memory::{Archive as _, Memory};
use claw_protocol::{Event, Message, Sender};
use claw_store::{Batch, Id, Job, Lease, SqlStore, Standing, Store as _, StoreError, Timer};
use claw_testkit::{Postgres, conformance};
use futures::future::join_all;
use jiff::{Timestamp, civil::Date};
use tokio::{
    io::{AsyncReadExt as _, AsyncWriteExt as _},
    net::{TcpListener, TcpStream},
    time::{self, Instant},
};
use tokio_postgres::{Client, NoTls};

fn job() -> (Id, Arc<Batch>) {
    let now = Timestamp::now();
    let mut batch = Batch::default();
    let event = Event::new(
        "test:default:group:1".parse().unwrap(),
        Sender::new("mei", ""),
        now,
        Message::new("1", vec![]),
    );
    let mut job = Job::new(Id::at(now), event);
    job.session = Some("main".into());
    batch.accept(job, Vec::new());
    batch.remember("main".into(), Memory::new("m1", "nul \0 and 汉字"));
    (Id::at(now), batch.into())
}

fn count() -> Arc<Batch> {
    let mut batch = Batch::default();
    batch.count(Date::ZERO, "tokens".into(), 1);
    batch.into()
}

#[tokio::test]
async fn postgres_conforms() {
    let Some(server) = Postgres::start() else { return };
    let empty = async || SqlStore::connect(&server.database()).await.unwrap();
    conformance::store(&empty).await;
    conformance::archive(&empty).await;
}

#[tokio::test]
async fn nodes_that_start_together_migrate_once_and_share_no_lease() {
    let Some(server) = Postgres::start() else { return };
    let url = server.database();
    let stores = join_all(["a", "b", "c"].map(|name| SqlStore::join(&url, name))).await;
    let nodes: Vec<_> =
        stores.iter().map(|store| store.as_ref().unwrap().node().unwrap()).collect();
    assert_eq!(nodes.iter().map(|node| node.slot()).sum::<u8>(), 6);
    let wanted: Vec<_> = (0..10).map(|number| Lease::named("test", number)).collect();
    let taken = join_all(nodes.iter().map(|node| node.acquire(wanted.clone(), 4))).await;
    let mut counts: Vec<_> = taken.iter().map(|taken| taken.as_ref().unwrap().len()).collect();
    counts.sort_unstable();
    assert_eq!(counts, [2, 4, 4]);
    nodes[0].leave().await.unwrap();
    nodes[1].keep_only(Vec::new()).await.unwrap();
    let left = 10 - taken[2].as_ref().unwrap().len();
    assert_eq!(nodes[2].acquire(wanted, 99).await.unwrap().len(), left);

    server.sql(&url, "INSERT INTO format VALUES (999)");
    assert!(matches!(SqlStore::connect(&url).await, Err(StoreError::TooNew { found: 999, .. })));
}

#[tokio::test]
async fn a_silent_node_is_evicted_and_then_commits_nothing() {
    let Some(server) = Postgres::start() else { return };
    let url = server.database();
    let dead = SqlStore::join(&url, "dead").await.unwrap();
    let other = SqlStore::join(&url, "other").await.unwrap();
    let (id, batch) = job();
    let lease = Lease::session(&"main".into());
    dead.commit(batch).await.unwrap();
    dead.node().unwrap().acquire(vec![lease.clone()], 1).await.unwrap();
    drop(dead);
    server.sql(&url, "UPDATE nodes SET until = now() WHERE name = 'dead'");
    let node = other.node().unwrap();
    while node.acquire(vec![lease.clone()], 1).await.unwrap().is_empty() {
        node.news().await;
    }
    let record = other.record(id).await.unwrap().unwrap();
    assert_eq!(record.job.crashes, 1);
    assert_eq!(record.steps[0].node.as_deref(), Some("dead"));

    server.sql(&url, "DELETE FROM nodes");
    assert_eq!(other.commit(count()).await, Err(StoreError::Evicted));
    while node.standing() != Standing::Gone {
        node.news().await;
    }
}

#[tokio::test]
async fn a_commit_whose_answer_is_lost_counts_once() {
    let Some(server) = Postgres::start() else { return };
    let url = server.database();
    let host = url.split(['@', '/']).nth(3).unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let through = url.replace(&host, &listener.local_addr().unwrap().to_string());
    // Each value makes the proxy close the connection at a COMMIT, and says whether the server still gets that COMMIT.
    let (cut, cuts) = std::sync::mpsc::channel::<bool>();
    let cuts = Arc::new(std::sync::Mutex::new(cuts));
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut upstream = TcpStream::connect(&host).await.unwrap();
            let cuts = Arc::clone(&cuts);
            tokio::spawn(async move {
                let mut up = vec![0; 65_536];
                let mut down = vec![0; 65_536];
                loop {
                    tokio::select! {
                        read = client.read(&mut up) => {
                            let Ok(length @ 1..) = read else { return };
                            let is_commit = up[..length].ends_with(b"COMMIT\0");
                            let cut = if is_commit { cuts.lock().unwrap().try_recv().ok() } else { None };
                            if cut != Some(false) {
                                upstream.write_all(&up[..length]).await.unwrap();
                            }
                            if cut.is_some() {
                                return;
                            }
                        }
                        read = upstream.read(&mut down) => {
                            let Ok(length @ 1..) = read else { return };
                            _ = client.write_all(&down[..length]).await;
                        }
                    }
                }
            });
        }
    });
    let store = SqlStore::join(&through, "a").await.unwrap();
    for arrives in [true, false] {
        cut.send(arrives).unwrap();
        assert_eq!(store.commit(count()).await.is_ok(), arrives);
        assert_eq!(store.counts(Date::ZERO, vec!["tokens".into()]).await.unwrap(), [1]);
    }
}

#[tokio::test]
async fn batches_share_a_commit_and_one_that_fails_harms_no_other() {
    let Some(server) = Postgres::start() else { return };
    let url = server.database();
    let store = SqlStore::join(&url, "a").await.unwrap();
    let timer = |number: usize| {
        let mut batch = Batch::default();
        batch.count(Date::ZERO, "tokens".into(), 1);
        batch.set_timer(Timer {
            key: number.to_string(),
            due: Timestamp::UNIX_EPOCH,
            data: ().into(),
        });
        batch
    };
    let results = join_all((0..20).map(|number| store.commit(timer(number).into()))).await;
    assert!(results.iter().all(Result::is_ok));
    // `xmin` is the transaction that wrote a row.
    assert_eq!(server.sql(&url, "SELECT count(DISTINCT xmin::text) FROM timers").trim(), "1");

    let mut batches: Vec<_> = (20..40).map(timer).collect();
    batches[7].take_timer("never set".into());
    let results = join_all(batches.into_iter().map(|batch| store.commit(batch.into()))).await;
    assert!(matches!(&results[7], Err(StoreError::Conflict(why)) if why.contains("never set")));
    assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 19);
    assert_eq!(store.counts(Date::ZERO, vec!["tokens".into()]).await.unwrap(), [39]);
    assert_eq!(store.timers("", 99).await.unwrap().len(), 39);
}

#[tokio::test]
async fn tls_is_demanded_and_checked_as_the_url_says() {
    let Some(server) = Postgres::start() else { return };
    let url = server.database();
    let connects = async |query: &str| SqlStore::connect(&format!("{url}?{query}")).await.is_ok();
    assert!(!connects("sslmode=require").await);
    assert!(!connects("sslmode=sure").await);
    let root = format!("sslmode=verify-full&sslrootcert={}", server.offer_tls().display());
    assert!(connects("sslmode=require").await);
    assert!(connects(&root).await);
    assert!(!connects("sslmode=verify-full").await, "the system does not know this certificate");

    // The certificate is for 127.0.0.1, so under another name only `verify-ca` takes it.
    let by_name = url.replace("127.0.0.1", "localhost");
    assert!(SqlStore::connect(&format!("{by_name}?{root}")).await.is_err());
    let root = root.replace("verify-full", "verify-ca");
    SqlStore::connect(&format!("{by_name}?{root}")).await.unwrap();
    let Some(stranger) = Postgres::start() else { return };
    let wrong = format!("sslmode=verify-ca&sslrootcert={}", stranger.offer_tls().display());
    assert!(!connects(&wrong).await);
    assert!(!connects("sslmode=verify-ca").await);
}

#[tokio::test]
async fn a_store_is_copied_there_and_back_but_only_into_an_empty_one() {
    let Some(server) = Postgres::start() else { return };
    let first = SqlStore::in_memory().unwrap();
    let last = SqlStore::in_memory().unwrap();
    let middle = SqlStore::connect(&server.database()).await.unwrap();
    let (id, batch) = job();
    let scope = "main".into();
    first.commit(batch).await.unwrap();
    first.put_vectors(&scope, "model", vec![(1, vec![-1, 0, 1])]).await.unwrap();
    assert!(first.copy_to(&middle).await.unwrap().contains(&("events", 1)));
    middle.copy_to(&last).await.unwrap();
    assert_eq!(last.record(id).await, first.record(id).await);
    assert_eq!(last.memories(&scope, 0, 9).await, first.memories(&scope, 0, 9).await);
    assert_eq!(last.vectors(&scope, "model", 0, 9).await.unwrap(), [(1, vec![-1, 0, 1])]);
    assert!(first.copy_to(&middle).await.unwrap_err().to_string().contains("not empty"));
}

#[tokio::test]
async fn a_node_too_many_is_refused() {
    let Some(server) = Postgres::start() else { return };
    let url = server.database();
    let _first = SqlStore::join(&url, "first").await.unwrap();
    server.sql(&url, "INSERT INTO nodes (slot, name, until, status) SELECT slot, 'other', now() + interval '1 hour', 'null' FROM generate_series(2, 63) AS slot");
    let refusal = SqlStore::join(&url, "last").await.err().unwrap();
    assert!(refusal.to_string().contains("at most 63 nodes"), "{refusal}");
}

/// Returns a connection that holds a lock on the `counters` table until it is dropped.
async fn lock_counters(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client.batch_execute("BEGIN; LOCK TABLE counters").await.unwrap();
    client
}

#[track_caller]
fn assert_unavailable<T: Debug>(result: Result<T, StoreError>, words: &str) {
    assert!(
        matches!(&result, Err(StoreError::Unavailable(why)) if why.contains(words)),
        "{result:?}"
    );
}

/// Linux ignores a connection for which the listener's queue has no room.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn connecting_is_given_up() {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let listener = socket.listen(0).unwrap();
    let address = listener.local_addr().unwrap();
    let _queued = TcpStream::connect(address).await.unwrap();
    time::pause();
    let began = Instant::now();
    let store = SqlStore::connect(&format!("postgres://claw@{address}/test")).await;
    assert_unavailable(store.map(drop), "timed out");
    assert_eq!(began.elapsed().as_secs(), 3);
}

#[tokio::test]
async fn a_server_that_accepts_and_says_nothing_is_given_up() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://claw@{}/test", listener.local_addr().unwrap());
    let serve = async {
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.read_u8().await.unwrap();
        time::pause();
        stream
    };
    let began = Instant::now();
    let (store, _open) = tokio::join!(SqlStore::connect(&url), serve);
    assert_unavailable(store.map(drop), "creating");
    assert!((6..12).contains(&began.elapsed().as_secs()));
}

#[tokio::test]
async fn a_call_waits_only_so_long_for_a_connection_and_for_its_answer() {
    let Some(server) = Postgres::start() else { return };
    let url = server.database();
    let store = Arc::new(SqlStore::connect(&url).await.unwrap());
    let lock_holder = lock_counters(&url).await;
    let read = || {
        let store = Arc::clone(&store);
        tokio::spawn(async move { store.counts(Date::ZERO, vec!["tokens".into()]).await })
    };
    let mut stuck = Vec::new();
    while stuck.len() < SqlStore::CONNECTIONS {
        // A read that is stuck does not hold up those that come later.
        assert_eq!(store.document("none").await, Ok(None));
        stuck.push(read());
        let sql = "SELECT FROM pg_locks WHERE NOT granted";
        while lock_holder.query(sql, &[]).await.unwrap().len() < stuck.len() {}
        time::pause();
        time::advance(Duration::from_millis(50)).await;
        time::resume();
    }
    time::pause();
    let began = Instant::now();
    assert_unavailable(read().await.unwrap(), "waiting for a slot");
    assert_eq!(began.elapsed().as_secs(), 10);
    for result in join_all(stuck).await {
        assert_unavailable(result.unwrap(), "does not answer");
    }
    time::resume();
    // The old connections still wait for the lock, so only a new one can answer.
    assert_eq!(store.document("none").await.map(|found| found.is_none()), Ok(true));
}

#[tokio::test]
async fn a_write_waits_only_so_long_for_a_lock_and_can_be_made_again() {
    let Some(server) = Postgres::start() else { return };
    let url = server.database();
    let store = SqlStore::connect(&url).await.unwrap();
    let lock_holder = lock_counters(&url).await;
    let began = Instant::now();
    assert_unavailable(store.commit(count()).await, "lock timeout");
    assert!(began.elapsed() >= Duration::from_secs(3));
    lock_holder.batch_execute("ROLLBACK").await.unwrap();
    store.commit(count()).await.unwrap();
    assert_eq!(store.counts(Date::ZERO, vec!["tokens".into()]).await.unwrap(), [1]);
}

#[tokio::test]
async fn only_a_reference_to_a_missing_node_means_eviction() {
    let Some(server) = Postgres::start() else { return };
    let url = server.database();
    let store = SqlStore::join(&url, "a").await.unwrap();
    server.sql(
        &url,
        "CREATE TABLE allowed (key TEXT COLLATE \"C\" PRIMARY KEY);
         ALTER TABLE counters ADD FOREIGN KEY (key) REFERENCES allowed",
    );
    let error = store.commit(count()).await.unwrap_err();
    assert!(
        matches!(&error, StoreError::Unreadable(why) if why.contains("foreign key")),
        "{error}"
    );
    assert_eq!(store.damage(), None);

    server.sql(&url, "DELETE FROM nodes");
    assert_eq!(store.commit(count()).await, Err(StoreError::Evicted));
    let acquired = store.node().unwrap().acquire(vec![Lease::named("test", 1)], 1).await;
    assert_eq!(acquired, Err(StoreError::Evicted));
}

#[tokio::test]
async fn corruption_that_the_server_reports_is_remembered() {
    let Some(server) = Postgres::start() else { return };
    let url = server.database();
    let store = SqlStore::connect(&url).await.unwrap();
    store.commit(job().1).await.unwrap();
    assert_eq!(store.check_integrity().await, Ok(()));
    server.sql(
        &url,
        "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS
             $$ BEGIN RAISE data_corrupted USING MESSAGE = 'invalid page'; END $$;
         CREATE TRIGGER fail BEFORE INSERT ON counters EXECUTE FUNCTION fail()",
    );
    store.commit(count()).await.unwrap_err();
    store.document("healthy").await.unwrap();
    assert!(store.damage().unwrap().contains("invalid page"));
}

#[tokio::test]
async fn a_migration_keeps_the_tables_as_they_were() {
    let Some(server) = Postgres::start() else { return };
    let url = server.database();
    let (id, batch) = job();
    SqlStore::connect(&url).await.unwrap().commit(batch).await.unwrap();
    server.sql(&url, "DROP TABLE waits, texts, memory_index; DROP FUNCTION erase_index CASCADE; UPDATE format SET version = 1");

    let store = SqlStore::connect(&url).await.unwrap();
    assert!(store.record(id).await.unwrap().is_some());
    assert_eq!(store.wait_counts().await.unwrap(), []);
    assert_eq!(server.sql(&url, "SELECT count(*) FROM format_1_events").trim(), "1");
}
