//! Several nodes on one PostgreSQL and one data folder.

use std::{collections::BTreeMap, fs, sync::Arc};

use claw_store::SqlStore;
use claw_testkit::Postgres;
use serde_json::Value;

use super::{API_TOKEN, Lines, Mode, Process, Stage, eventually, get};

pub(crate) struct Deployment {
    nodes: BTreeMap<&'static str, Process>,
    /// The log of every process that has been a node.
    logs: Vec<Lines>,
    pub(crate) stage: Arc<Stage>,
    /// The URL of the database.
    pub(crate) url: String,
    postgres: Arc<Postgres>,
}

impl Deployment {
    /// Returns a deployment in which no node runs yet, or `None` without PostgreSQL. The test is then skipped.
    pub(crate) async fn new(mode: Mode, configure: impl FnOnce(&mut Value)) -> Option<Self> {
        let postgres = Arc::new(Postgres::start()?);
        let mut stage = Stage::in_mode(mode).await;
        let url = postgres.database();
        stage.config["gateway"]["store"] = url.as_str().into();
        stage.config["channels"]["onebot"]["group_policy"] = "open".into();
        configure(&mut stage.config);
        stage.save();
        Some(Self { nodes: BTreeMap::new(), logs: Vec::new(), stage: stage.into(), url, postgres })
    }

    /// Starts the nodes `names` together, and waits until every running node is healthy.
    pub(crate) async fn start(&mut self, names: &[&'static str]) {
        for name in names {
            self.spawn(name, self.stage.config.clone());
        }
        self.wait_until_healthy().await;
    }

    /// Starts a node with a config of its own.
    pub(crate) fn spawn(&mut self, name: &'static str, mut config: Value) {
        config["gateway"]["node"] = name.into();
        let path = self.stage.path(&format!("{name}.yaml"));
        fs::write(&path, config.to_string()).unwrap();
        let command = self.stage.command(&["gateway", "--config", path.to_str().unwrap()]);
        let node = Process::labelled(&format!("{name}| "), command);
        self.logs.push(node.err.clone());
        assert!(self.nodes.insert(name, node).is_none(), "{name} runs already");
    }

    pub(crate) fn node(&self, name: &str) -> &Process {
        &self.nodes[name]
    }

    pub(crate) async fn kill(&mut self, name: &str) {
        self.nodes.remove(name).unwrap().kill().await;
    }

    /// Sends SIGTERM, and waits for a clean exit.
    pub(crate) async fn stop(&mut self, name: &str) {
        let node = self.nodes.remove(name).unwrap();
        node.signal("TERM").await;
        assert_eq!(node.end().await.code, Some(0), "{name} did not stop cleanly");
    }

    /// Makes a blocking call to the database on another thread, so that the stand-ins keep running.
    pub(crate) async fn database<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Postgres) -> T + Send + 'static,
    ) -> T {
        let postgres = Arc::clone(&self.postgres);
        tokio::task::spawn_blocking(move || call(&postgres)).await.unwrap()
    }

    pub(crate) async fn store(&self) -> SqlStore {
        SqlStore::connect(&self.url).await.unwrap()
    }

    /// Returns the status and body of a node's `/healthz`, unless it is not listening.
    pub(crate) async fn health(&self, name: &str) -> Option<(u16, Value)> {
        // A node that has joined again has another port.
        let started = self.nodes[name].err.containing(" started ").pop()?;
        let address = started.split_whitespace().find_map(|word| word.strip_prefix("listen="))?;
        let (status, body) =
            get(address.parse().unwrap(), "/healthz", Some(API_TOKEN)).await.ok()?;
        Some((status, serde_json::from_str(&body).unwrap()))
    }

    /// Waits until each node is healthy and sees exactly the nodes that run. Returns one that is connected to QQ.
    pub(crate) async fn wait_until_healthy(&self) -> &'static str {
        eventually(async || {
            let mut connected = None;
            for (name, node) in &self.nodes {
                assert!(!node.err.has_ended(), "{name} has exited");
                let (_, health) = self.health(name).await.filter(|(status, _)| *status == 200)?;
                let seen = health["nodes"].as_array()?;
                if seen.len() != self.nodes.len() {
                    return None;
                }
                if seen
                    .iter()
                    .any(|node| node["is_this"] == true && node["accounts"][0].is_string())
                {
                    connected = Some(*name);
                }
            }
            connected
        })
        .await
    }

    /// Returns the lines that contain `words`, from every process that has been a node.
    pub(crate) fn logged(&self, words: &str) -> Vec<String> {
        self.logs.iter().flat_map(|log| log.containing(words)).collect()
    }
}
