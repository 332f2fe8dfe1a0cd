//! A real PostgreSQL, for one test.

use std::{
    fs,
    io::{self, Write as _},
    net::TcpListener,
    os::unix::{
        fs::{MetadataExt as _, chown},
        process::CommandExt as _,
    },
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicU32, Ordering},
};

use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

/// A PostgreSQL server in a temporary folder, on its own loopback port. Its methods block, and dropping it stops the server.
pub struct Postgres {
    programs: PathBuf,
    folder: TempDir,
    port: u16,
    databases: AtomicU32,
}

impl Postgres {
    /// Starts a server.
    ///
    /// If PostgreSQL is not installed, this prints that the test is skipped and returns `None`. Under `CI=true` it
    /// panics instead.
    pub fn start() -> Option<Self> {
        let Some(programs) = programs() else {
            assert!(
                std::env::var("CI").ok().is_none_or(|ci| ci != "true"),
                "PostgreSQL is not installed"
            );
            // `eprintln!` would be hidden, since the test passes.
            let test = std::thread::current().name().unwrap_or("a test").to_owned();
            _ = writeln!(io::stderr(), "SKIPPED {test}: PostgreSQL is not installed");
            return None;
        };
        let folder = tempfile::tempdir().unwrap();
        if folder.path().metadata().unwrap().uid() == 0 {
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self { programs, folder, port, databases: AtomicU32::new(0) };
        server.run(
            "initdb",
            &["-D", "data", "-U", "claw", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"],
        );
        server.configure(&format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''"
        ));
        server.resume();
        Some(server)
    }

    /// Creates an empty database, and returns its URL.
    pub fn database(&self) -> String {
        let name = format!("test{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql(&self.url("postgres"), &format!("CREATE DATABASE {name}"));
        self.url(&name)
    }

    /// Runs `sql` in the database at `url`, and returns its rows as `psql` prints them.
    pub fn sql(&self, url: &str, sql: &str) -> String {
        self.run("psql", &["-XAtq", "-c", sql, url]).trim().to_owned()
    }

    /// Stops the server as a crash would.
    pub fn crash(&self) {
        self.run("pg_ctl", &["-D", "data", "-m", "immediate", "stop"]);
    }

    /// Starts the server again, and waits until it takes connections.
    pub fn resume(&self) {
        self.run("pg_ctl", &["-D", "data", "-l", "log", "start"]);
    }

    /// Restarts it with TLS, and returns the path of its certificate, which is good for `127.0.0.1`. This needs `openssl`.
    pub fn offer_tls(&self) -> PathBuf {
        let request = "req -x509 -newkey rsa:2048 -nodes -keyout data/server.key -out data/server.crt -subj /CN=test \
                       -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
        self.finish(Command::new("openssl").args(request.split_whitespace()));
        self.configure("ssl = on");
        self.crash();
        self.resume();
        self.folder.path().join("data/server.crt")
    }

    fn url(&self, database: &str) -> String {
        format!("postgres://claw@127.0.0.1:{}/{database}", self.port)
    }

    fn configure(&self, lines: &str) {
        let path = self.folder.path().join("data/postgresql.conf");
        writeln!(fs::OpenOptions::new().append(true).open(path).unwrap(), "{lines}").unwrap();
    }

    fn run(&self, program: &str, arguments: &[&str]) -> String {
        self.finish(Command::new(self.programs.join(program)).args(arguments))
    }

    fn finish(&self, command: &mut Command) -> String {
        let output = self.as_owner(command).output().unwrap();
        let log = || fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
        assert!(
            output.status.success(),
            "{command:?}: {}{}",
            String::from_utf8_lossy(&output.stderr),
            log()
        );
        String::from_utf8(output.stdout).unwrap()
    }

    fn as_owner<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        if self.folder.path().metadata().is_ok_and(|folder| folder.uid() == NOBODY) {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(&self.folder).env("HOME", self.folder.path())
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let mut stop = Command::new(self.programs.join("pg_ctl"));
        stop.args(["-D", "data", "-m", "immediate", "stop"]);
        // This fails if the server is stopped already.
        _ = self.as_owner(&mut stop).output();
    }
}

/// Finds the folder that holds the server's programs. Debian does not put it on `PATH`.
fn programs() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut folders =
        versions.map(|version| version.path().join("bin")).chain(std::env::split_paths(&path));
    folders.find(|folder| Path::new(folder).join("initdb").is_file())
}
