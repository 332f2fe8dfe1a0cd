use std::{
    cell::Cell,
    io::{BufRead, BufReader, ErrorKind, Write},
    process::{Child, Command, Stdio},
    time::Duration,
};

use claw_binding::{
    Dispatcher, Outcome, Router,
    anchor::{Level, Line},
    store::{RedisStore, Slot, Store as _, StoreError},
};
use jiff::Timestamp;
use redis::Commands;
use tempfile::TempDir;

use crate::router::{approve, group, question};

/// A real `redis-server`, on a socket of its own.
struct Server {
    process: Child,
    folder: TempDir,
}

impl Server {
    fn start() -> Option<Self> {
        let folder = tempfile::tempdir().unwrap();
        match Self::spawn(&folder) {
            Ok(process) => Some(Self { process, folder }),
            Err(error) => {
                let in_ci = std::env::var("CI").is_ok_and(|ci| ci == "true");
                assert!(error.kind() == ErrorKind::NotFound && !in_ci, "redis-server: {error}");
                // `eprintln!` would be hidden, since the test passes.
                let test = std::thread::current().name().unwrap_or("a Redis test").to_owned();
                _ = writeln!(std::io::stderr(), "SKIPPED {test}: redis-server is not installed");
                None
            }
        }
    }

    fn spawn(folder: &TempDir) -> std::io::Result<Child> {
        let mut process = Command::new("redis-server")
            .args(["--port", "0", "--save", "", "--unixsocket"])
            .arg(folder.path().join("socket"))
            .current_dir(folder)
            .stdout(Stdio::piped())
            .spawn()?;
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        let is_ready = lines.any(|line| line.unwrap().to_lowercase().contains("ready to accept"));
        assert!(is_ready, "redis-server did not start");
        Ok(process)
    }

    fn stop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }

    fn url(&self) -> String {
        format!("redis+unix://{}", self.folder.path().join("socket").display())
    }

    fn client(&self) -> redis::Connection {
        redis::Client::open(self.url()).unwrap().get_connection().unwrap()
    }

    async fn store(&self, namespace: &str) -> RedisStore {
        RedisStore::connect(&self.url(), namespace).await.unwrap()
    }

    async fn router(&self) -> (Router, Dispatcher) {
        Router::builder(self.store("test").await).on("ok", async |_| Ok(())).start()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

fn line(id: &str, user: &str) -> Line {
    Line::new(Some(id.into()), user.into(), Timestamp::now())
}

#[tokio::test]
async fn the_redis_store_conforms() {
    let Some(server) = Server::start() else { return };
    let checks = Cell::new(0);
    claw_testkit::conformance::binding(async || {
        let namespace = checks.replace(checks.get() + 1).to_string();
        [server.store(&namespace).await, server.store(&namespace).await]
    })
    .await;
}

#[tokio::test]
async fn a_question_outlives_its_instance_and_every_key_expires() {
    let Some(server) = Server::start() else { return };
    let (router, dispatcher) = server.router().await;
    for id in ["open", "answered"] {
        router.bind(&group().message(id), question(), "ok").await.unwrap();
    }
    dispatcher.shutdown().await;

    let (router, dispatcher) = server.router().await;
    let outcome = dispatcher.dispatch(&approve("answered", "mei")).await.unwrap();
    assert!(matches!(outcome, Outcome::Decided { .. }));
    router.observe(&group(), &line("1", "mei")).await.unwrap();
    dispatcher.dispatch(&approve("early", "mei")).await.unwrap();

    let mut client = server.client();
    let keys: Vec<String> = client.keys("*").unwrap();
    assert_eq!(keys.len(), 6, "three slots, two indexes and one chat: {keys:?}");
    for key in keys {
        assert!(client.pttl::<_, i64>(&key).unwrap() > 0, "{key}");
    }
}

#[tokio::test]
async fn a_lost_or_unreadable_record_holds_up_no_other_time_out() {
    let Some(server) = Server::start() else { return };
    let (router, dispatcher) = server.router().await;
    let mut client = server.client();
    for id in ["lost", "unreadable", "whole"] {
        router.bind(&group().message(id), question().ttl(Duration::ZERO), "ok").await.unwrap();
    }
    let key = |id| format!(r#"test:slot:["onebot:default","300001","{id}"]"#);
    assert_eq!(client.del(key("lost")), Ok(1));
    client.set::<_, _, ()>(key("unreadable"), "{").unwrap();

    assert!(matches!(dispatcher.sweep().await, Err(StoreError::Unreadable(_))));
    assert_eq!(client.zcard("test:open"), Ok(1));
}

#[tokio::test]
async fn an_outage_is_an_error_and_then_passes() {
    let Some(mut server) = Server::start() else { return };
    let (router, dispatcher) = server.router().await;
    server.stop();
    let outcome = dispatcher.dispatch(&approve("1", "mei")).await;
    assert!(matches!(outcome, Err(StoreError::Unavailable(_))), "{outcome:?}");

    server.process = Server::spawn(&server.folder).unwrap();
    // The first call may only learn that the last attempt to reconnect failed.
    _ = router.cancel(&group().message("1")).await;
    router.bind(&group().message("1"), question(), "ok").await.unwrap();
}

#[tokio::test]
async fn cached_lines_are_read_again_after_a_second() {
    let Some(server) = Server::start() else { return };
    let (reader, _) = server.router().await;
    let (writer, _) = server.router().await;
    let level =
        async || reader.resolve(&group(), &line("2", "mei"), "test").await.unwrap().unwrap().level;
    assert_eq!(level().await, Level::Fallback);
    writer.observe(&group(), &line("1", "mei")).await.unwrap();

    tokio::time::pause();
    tokio::time::advance(RedisStore::CACHE_TTL).await;
    tokio::time::resume();
    assert_eq!(level().await, Level::Inferred);

    server.client().del::<_, ()>("test:lines:onebot:default:group:300001").unwrap();
    assert_eq!(level().await, Level::Inferred);
}

#[tokio::test]
async fn a_password_stays_out_of_errors() {
    let error = RedisStore::connect("redis://:test-key@127.0.0.1:port", "test").await.unwrap_err();
    assert!(!format!("{error} {error:?}").contains("test-key"), "{error:?}");
}

#[tokio::test]
async fn a_change_that_loses_every_race_gives_up() {
    let Some(server) = Server::start() else { return };
    let store = server.store("test").await;
    let mut rival = server.client();
    let message = group().message("1");
    let key = r#"test:slot:["onebot:default","300001","1"]"#;
    for (races, gives_up) in [(RedisStore::MAX_RACES - 1, false), (RedisStore::MAX_RACES, true)] {
        let mut lost = 0;
        let mut change = |slot: &mut Option<Slot>| {
            *slot = None;
            if lost < races {
                lost += 1;
                let due = Timestamp::from_second(lost as i64).unwrap();
                rival
                    .set::<_, _, ()>(key, format!(r#"{{"due":"{due}","state":"closed"}}"#))
                    .unwrap();
            }
        };
        match store.update(&message, Timestamp::now(), &mut change).await {
            Err(StoreError::Contended) => assert!(gives_up),
            result => assert!(result.is_ok() && !gives_up, "{result:?}"),
        }
        assert_eq!(rival.exists(key), Ok(gives_up));
    }
}
