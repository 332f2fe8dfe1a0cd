//! The store behind a real PgBouncer in session mode.

use std::{
    fs,
    io::{self, BufRead as _, BufReader, Write as _},
    net::TcpListener,
    os::unix::{fs::MetadataExt as _, process::CommandExt as _},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use claw_store::{Lease, SqlStore, Store as _};
use claw_testkit::{Postgres, conformance};
use tempfile::TempDir;
use url::Url;

/// PgBouncer refuses to run as root.
const NOBODY: u32 = 65_534;

/// A PgBouncer with its default settings, for every database of one server. Dropping it stops it.
struct Pooler {
    process: Child,
    port: u16,
    _folder: TempDir,
}

impl Pooler {
    fn start(server: &Postgres) -> Option<Self> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let folders = std::env::split_paths(&path).chain([PathBuf::from("/usr/sbin")]);
        let mut candidates = folders.map(|folder| folder.join("pgbouncer"));
        let Some(program) = candidates.find(|candidate| candidate.is_file()) else {
            assert!(std::env::var("CI").as_deref() != Ok("true"), "PgBouncer is not installed");
            // `eprintln!` would be hidden, since the test passes.
            _ = writeln!(io::stderr(), "SKIPPED the pooler's test: PgBouncer is not installed");
            return None;
        };
        let server_port = Url::parse(&server.database()).unwrap().port().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = tempfile::tempdir().unwrap();
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={server_port} user=claw\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = any\npool_mode = session\nserver_idle_timeout = 1\n"
        );
        fs::write(folder.path().join("pgbouncer.ini"), settings).unwrap();
        let mut command = Command::new(program);
        command.arg("pgbouncer.ini").current_dir(&folder).stderr(Stdio::piped());
        if folder.path().metadata().unwrap().uid() == 0 {
            std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
            command.uid(NOBODY).gid(NOBODY);
        }
        let mut pooler = Self { process: command.spawn().unwrap(), port, _folder: folder };
        let mut log = BufReader::new(pooler.process.stderr.take().unwrap()).lines();
        assert!(log.any(|line| line.unwrap().contains("process up")), "PgBouncer did not start");
        std::thread::spawn(move || log.count());
        Some(pooler)
    }

    fn url(&self, direct: &str) -> String {
        let mut url = Url::parse(direct).unwrap();
        url.set_port(Some(self.port)).unwrap();
        url.into()
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[tokio::test]
async fn the_store_and_its_nodes_work_through_pgbouncer() {
    let Some(server) = Postgres::start() else { return };
    let Some(pooler) = Pooler::start(&server) else { return };
    let empty = async || SqlStore::connect(&pooler.url(&server.database())).await.unwrap();
    conformance::store(&empty).await;

    let url = pooler.url(&server.database());
    let first = SqlStore::join(&url, "first").await.unwrap().node().unwrap();
    let second = SqlStore::join(&url, "second").await.unwrap().node().unwrap();
    // Peers are found only by the connection that listens for notifications.
    while first.peers().is_empty() {
        first.news().await;
    }
    let lease = vec![Lease::named("test", 1)];
    assert_eq!(first.acquire(lease.clone(), 1).await.unwrap(), lease);
    assert_eq!(second.acquire(lease, 1).await.unwrap(), []);
}
