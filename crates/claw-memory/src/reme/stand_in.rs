//! A server that refuses what ReMe 0.4.2.0 refuses, for tests.
//!
//! **This module promises nothing.** Its API and what it refuses may change in any release.
//!
//! It runs no model: an exchange becomes one note of its users' words, which can be found at once.

use std::{io, net::SocketAddr, sync::Arc};

use axum::{
    Router,
    body::Bytes,
    extract::{Path, State},
    http::StatusCode,
    routing::post,
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch, task::AbortHandle};

const DAY: &str = "2026-10-01";

/// Listens on loopback until it is dropped.
pub struct StandIn {
    address: SocketAddr,
    state: Arc<watch::Sender<ServerState>>,
    server: AbortHandle,
}

/// How the service behaves.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub enum Condition {
    /// It works.
    #[default]
    Well,
    /// Every call gets HTTP 503, as from a proxy in front of it.
    Down,
    /// Every call waits until the condition changes.
    Stalled,
    /// It cannot reach its model, so recording fails inside HTTP 200.
    WithoutModel,
    /// It reports this version.
    Release(String),
    /// Every call gets HTTP 200 and this body.
    Saying(String),
}

#[derive(Default)]
struct ServerState {
    condition: Condition,
    calls: Vec<(String, Value)>,
    recorded: Vec<Value>,
}

impl StandIn {
    /// Starts it on a free port.
    ///
    /// # Errors
    ///
    /// Fails if no loopback port can be bound.
    pub async fn start() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let state = Arc::<watch::Sender<ServerState>>::default();
        let router = Router::new().route("/{job}", post(serve)).with_state(Arc::clone(&state));
        let server = tokio::spawn(axum::serve(listener, router).into_future()).abort_handle();
        Ok(Self { address, state, server })
    }

    /// Returns where it listens.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Changes how it behaves.
    pub fn set(&self, condition: Condition) {
        self.state.send_modify(|state| state.condition = condition);
    }

    /// Waits for `count` calls of `job`, answered or not, and returns the arguments of all.
    pub async fn calls(&self, job: &str, count: usize) -> Vec<Value> {
        self.wait_for_count(count, |state| {
            let calls = state.calls.iter().filter(|(called, _)| called == job);
            calls.map(|(_, arguments)| arguments.clone()).collect()
        })
        .await
    }

    /// Waits until `count` exchanges are recorded, and returns the arguments of all.
    pub async fn recorded(&self, count: usize) -> Vec<Value> {
        self.wait_for_count(count, |state| state.recorded.clone()).await
    }

    async fn wait_for_count(
        &self,
        count: usize,
        list: impl Fn(&ServerState) -> Vec<Value>,
    ) -> Vec<Value> {
        _ = self.state.subscribe().wait_for(|state| list(state).len() >= count).await;
        list(&self.state.borrow())
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn serve(
    State(state): State<Arc<watch::Sender<ServerState>>>,
    Path(job): Path<String>,
    body: Bytes,
) -> Result<String, StatusCode> {
    let arguments = serde_json::from_slice(&body).ok().filter(Value::is_object);
    let arguments = arguments.ok_or(StatusCode::UNPROCESSABLE_ENTITY)?;
    state.send_modify(|state| state.calls.push((job.clone(), arguments.clone())));
    _ = state.subscribe().wait_for(|state| state.condition != Condition::Stalled).await;
    let condition = state.borrow().condition.clone();
    let mut result = Ok((String::new(), json!({})));
    match (job.as_str(), condition) {
        (_, Condition::Down) => return Err(StatusCode::SERVICE_UNAVAILABLE),
        (_, Condition::Saying(body)) => return Ok(body),
        ("version", Condition::Release(release)) => result = Ok((release, json!({}))),
        ("version", _) => result = Ok(("0.4.2.0".into(), json!({}))),
        ("auto_memory", Condition::WithoutModel) => {
            result = Err("APIConnectionError: Connection error.");
        }
        ("auto_memory", _) => state.send_modify(|state| result = state.record(arguments)),
        ("search", _) => result = state.borrow().search(&arguments),
        _ => return Err(StatusCode::NOT_FOUND),
    }
    let success = result.is_ok();
    let (answer, metadata) = result.unwrap_or_else(|reason| (reason.into(), json!({})));
    Ok(json!({ "answer": answer, "success": success, "metadata": metadata }).to_string())
}

/// A job's `answer` and `metadata`, or why it failed.
type JobResult = Result<(String, Value), &'static str>;

impl ServerState {
    fn record(&mut self, arguments: Value) -> JobResult {
        if !arguments["session_id"].as_str().is_some_and(is_file_name) {
            return Err("session_id is not a valid file name");
        }
        let id = &arguments["request_id"];
        if id.as_str().is_some_and(|id| !(1..=128).contains(&id.chars().count())) {
            return Err("request_id must have 1 to 128 characters");
        }
        if !messages(&arguments).all(is_message) {
            return Err("validation error for Msg");
        }
        let is_repeat = |earlier: &Value| {
            id.is_string()
                && earlier["request_id"] == *id
                && earlier["session_id"] == arguments["session_id"]
        };
        let number = self.recorded.iter().position(is_repeat).unwrap_or(self.recorded.len());
        match self.recorded.get(number) {
            None => self.recorded.push(arguments),
            Some(earlier) if *earlier == arguments => {}
            Some(_) => return Err("request_id was already used for different input"),
        }
        Ok(("Done.".into(), json!({ "path": note_path(number), "modified": true })))
    }

    fn search(&self, arguments: &Value) -> JobResult {
        let query = arguments["query"].as_str().filter(|query| !query.trim().is_empty());
        let query = query.ok_or("Error: query cannot be empty")?;
        let snippet = |path: String, text: String, score: usize| json!({ "path": path, "text": text, "start_line": 7, "scores": { "score": score } });
        let mut results = Vec::new();
        for (number, recording) in self.recorded.iter().enumerate() {
            let users = messages(recording).filter(|message| message["role"] == "user");
            let note: Vec<_> = users.filter_map(|message| message["content"].as_str()).collect();
            let note = note.join("\n");
            let score = words(query).filter(|word| words(&note).any(|own| own == *word)).count();
            if score > 0 {
                let link = format!("- [[{}]]", note_path(number));
                results.push(snippet(format!("daily/{DAY}.md"), link, score));
                results.push(snippet(note_path(number), note, score));
            }
        }
        results.sort_by_key(|result| std::cmp::Reverse(result["scores"]["score"].as_u64()));
        results.truncate(arguments["limit"].as_u64().unwrap_or(5).try_into().unwrap_or(usize::MAX));
        Ok(("text for a model".into(), json!({ "results": results })))
    }
}

fn note_path(number: usize) -> String {
    format!("daily/{DAY}/note-{number}.md")
}

fn messages(arguments: &Value) -> impl Iterator<Item = &Value> {
    arguments["messages"].as_array().into_iter().flatten()
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| word.len() > 1).map(str::to_lowercase)
}

fn is_message(message: &Value) -> bool {
    message["name"].is_string()
        && matches!(message["role"].as_str(), Some("user" | "assistant" | "system"))
        && (message["content"].is_string() || message["content"].is_array())
}

pub(super) fn is_file_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default().to_uppercase();
    let device = stem.trim_end_matches(|c: char| c.is_ascii_digit());
    (1..250).contains(&name.len())
        && name.trim() == name
        && !name.ends_with('.')
        && !name.contains(|c: char| c.is_control() || r#"<>:"/\|?*"#.contains(c))
        && !["CON", "PRN", "AUX", "NUL", "COM", "LPT"].contains(&device)
}
