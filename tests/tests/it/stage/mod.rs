//! A folder, a config, a model and the platforms, made afresh for each test.

mod deployment;
mod process;

use std::{ffi::OsString, fs, net::SocketAddr, panic::Location, path::PathBuf, time::Duration};

use claw_gateway::Endpoint;
use claw_llm::{
    Api,
    stand_in::{self, Reply},
};
use claw_transport::reqwest::{self, Client};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{net::TcpSocket, process::Command};

pub(crate) use self::{
    deployment::Deployment,
    process::{Ended, Lines, Process},
};

pub(crate) const BOT: i64 = 10_001;
pub(crate) const ALICE: i64 = 200_002;
pub(crate) const BOB: i64 = 200_003;
pub(crate) const GROUP: i64 = 300_001;
pub(crate) const API_TOKEN: &str = "test-api-token";
pub(crate) const QQ_TOKEN: &str = "test-qq-token";
/// A small MCP server, written as a shell script.
pub(crate) const MCP_SERVER: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/claw-tools/src/mcp/tests/server.sh");
pub(crate) const MODES: [Mode; 2] = [Mode::Reverse, Mode::Forward];

const TEST_BINARY: &str = env!("CARGO_BIN_EXE_claw-under-test");

/// Which side opens the OneBot connection.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// The OneBot implementation dials the gateway.
    Reverse,
    /// The gateway dials the OneBot implementation.
    Forward,
}

/// The fixture of a test: all that a gateway needs around it.
pub(crate) struct Stage {
    pub(crate) model: stand_in::StandIn,
    pub(crate) qq: claw_onebot::stand_in::StandIn,
    /// It is in the config only after [`Self::add_telegram`].
    pub(crate) telegram: claw_telegram::stand_in::StandIn,
    /// A change to it reaches the file with [`Self::save`].
    pub(crate) config: Value,
    /// Where the gateway listens for OneBot in [`Mode::Reverse`].
    pub(crate) reverse_address: SocketAddr,
    folder: TempDir,
    _reserved: Option<TcpSocket>,
}

/// Waits for `event`, and fails the test after a minute rather than hang.
#[track_caller]
pub(crate) fn soon<F: Future>(event: F) -> impl Future<Output = F::Output> {
    let caller = Location::caller();
    async move {
        let result = tokio::time::timeout(Duration::from_secs(60), event).await;
        result.unwrap_or_else(|_| panic!("the wait at {caller} timed out"))
    }
}

impl Stage {
    pub(crate) async fn new() -> Self {
        Self::in_mode(Mode::Reverse).await
    }

    /// Returns a stage whose model answers `re WORD`, where `WORD` is the last word of the request.
    pub(crate) async fn in_mode(mode: Mode) -> Self {
        let model = stand_in::StandIn::start().await.unwrap();
        model.answer_with(|request| {
            Reply::text(format!("re {}", request.newest().split_whitespace().last().unwrap()))
        });
        let (reverse_address, _reserved) = reserve_port();

        let qq = claw_onebot::stand_in::StandIn::new(BOT);
        let telegram = claw_telegram::stand_in::StandIn::start(&[BOT]).await.unwrap();
        let mut onebot = json!({
            "self_id": BOT, "access_token": QQ_TOKEN,
            "reply": { "gap_ms": 0 }, "limits": { "messages_per_minute": 0, "sends_per_second": 0 },
        });
        if mode == Mode::Reverse {
            onebot["listen"] = json!(reverse_address);
            onebot["path"] = json!("/ws");
            qq.dial(&format!("ws://{reverse_address}/ws"), Some(QQ_TOKEN));
        } else {
            onebot["url"] = qq.listen(Some(QQ_TOKEN)).into();
        }
        let base_url = model.base_url(Api::OpenAi);
        let config = json!({
            "gateway": { "data_dir": "data", "listen": "127.0.0.1:0", "token": API_TOKEN },
            "providers": { "test": { "api": "openai", "base_url": base_url, "api_key": stand_in::KEY } },
            "agents": { "defaults": { "model": "test/model" } },
            "channels": { "onebot": onebot },
        });
        let folder = tempfile::tempdir().unwrap();
        let stage = Self { model, qq, telegram, config, reverse_address, folder, _reserved };
        stage.save();
        stage
    }

    /// Adds a Telegram account to the config. Like the QQ account, it is open to all and has no flood limits.
    pub(crate) fn add_telegram(&mut self) {
        let mut account = self.telegram.settings(BOT);
        let channels = &mut self.config["channels"];
        for key in ["reply", "limits"] {
            account[key] = channels["onebot"][key].clone();
        }
        account["dm_policy"] = "open".into();
        channels["telegram"] = account;
        self.save();
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn save(&self) {
        self.write(&format!("{:#}", self.config));
    }

    /// Replaces the config file in one step, as an editor does.
    pub(crate) fn write(&self, text: &str) {
        fs::write(self.path("draft"), text).unwrap();
        fs::rename(self.path("draft"), self.path("claw.yaml")).unwrap();
    }

    /// Returns a command that runs `claw` in this stage. The variable `CLAW_UNDER_TEST` may name another build of it.
    pub(crate) fn command(&self, words: &[&str]) -> Command {
        let program = std::env::var_os("CLAW_UNDER_TEST");
        self.command_of(program.unwrap_or(TEST_BINARY.into()), words)
    }

    /// Starts the gateway of `src/panicking.rs`, which only this package's own binary has.
    pub(crate) fn spawn_panicking_gateway(&self) -> Process {
        Process::spawn(self.command_of(TEST_BINARY.into(), &["gateway-that-panics"]))
    }

    /// Runs a command of the program in `src/extended.rs`, which only this package's own binary has.
    pub(crate) fn spawn_extended(&self, words: &[&str]) -> Process {
        let mut command = self.command_of(TEST_BINARY.into(), words);
        command.env("CLAW_EXTENDED", "1");
        Process::spawn(command)
    }

    fn command_of(&self, program: OsString, words: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(words)
            .env_clear()
            .env("CLAW_HOME", self.folder.path())
            // This is not a URL, so no test can download a model.
            .env("HF_ENDPOINT", "off")
            .env("TZ", "Asia/Tokyo");
        command
    }

    pub(crate) fn spawn(&self, words: &[&str]) -> Process {
        Process::spawn(self.command(words))
    }

    pub(crate) async fn run(&self, words: &[&str]) -> Ended {
        self.spawn(words).end().await
    }

    /// Starts a gateway, and waits until QQ is connected to it.
    pub(crate) async fn start(&self) -> Process {
        soon(self.qq.connections(0)).await;
        let gateway = self.spawn(&["gateway"]);
        gateway.err.says(" started ").await;
        gateway.err.says("connected account=onebot:default").await;
        soon(self.qq.connections(1)).await;
        gateway
    }

    /// Waits for `count` messages from the bot, and returns the texts of all.
    pub(crate) async fn replies(&self, count: usize) -> Vec<String> {
        soon(self.qq.sent(count)).await.into_iter().map(|sent| sent.text).collect()
    }

    /// Returns the first record that `claw why --json` prints.
    pub(crate) async fn why(&self, id: impl ToString) -> Value {
        let ended = self.run(&["why", &id.to_string(), "--json"]).await.expect(0, &[]);
        serde_json::from_str::<Value>(&ended.out).unwrap()[0].take()
    }

    /// This does not ask for the folder's lock first, since a lock that is held under Wine cannot be seen from here.
    pub(crate) fn endpoint(&self) -> Endpoint {
        serde_json::from_slice(&fs::read(self.path("data/gateway.json")).unwrap()).unwrap()
    }

    pub(crate) async fn get(&self, path: &str, token: Option<&str>) -> (u16, String) {
        get(self.endpoint().address, path, token).await.unwrap()
    }

    /// Posts `body` as JSON to the gateway, and returns the status and the body of the answer.
    pub(crate) async fn post(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> (u16, String) {
        let client = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let mut request = client.post(format!("http://{}{path}", self.endpoint().address));
        for (name, value) in [("content-type", "application/json")].iter().chain(headers) {
            request = request.header(*name, *value);
        }
        let response = soon(request.body(body.to_owned()).send()).await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }
}

async fn get(
    address: SocketAddr,
    path: &str,
    token: Option<&str>,
) -> reqwest::Result<(u16, String)> {
    let client = Client::builder().no_proxy().tls_certs_only([]).build()?;
    let mut request = client.get(format!("http://{address}{path}"));
    if let Some(token) = token {
        request = request.bearer_auth(token);
    }
    let response = soon(request.send()).await?;
    Ok((response.status().as_u16(), response.text().await?))
}

/// Polls until `look` finds something. It is for changes that no process announces.
#[track_caller]
pub(crate) fn eventually<T>(look: impl AsyncFn() -> Option<T>) -> impl Future<Output = T> {
    soon(async move {
        loop {
            match look().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    })
}

/// Returns a free port, and on Linux a socket that reserves it. The gateway can still listen on a port that is
/// reserved like this, but no other test is given it.
pub(crate) fn reserve_port() -> (SocketAddr, Option<TcpSocket>) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    (socket.local_addr().unwrap(), cfg!(target_os = "linux").then_some(socket))
}

/// Returns the request id from the advice to run `claw why ID`, with which a failed command ends.
pub(crate) fn request_id_in(output: &str) -> &str {
    let (_, rest) = output.split_once("claw why ").unwrap();
    rest.split('`').next().unwrap()
}

/// Waits until `gateway` has settled `count` events, and returns the log line of the last.
pub(crate) async fn settled(gateway: &Process, count: usize) -> String {
    gateway.err.nth(count, " settled ").await
}
