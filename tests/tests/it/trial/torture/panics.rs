//! Panics in an adapter's `send` and `run`. The gateway that has them is in `tests/src/panicking.rs`.

use claw_store::{Fate, Record, SqlStore};
use serde_json::Value;

use crate::{
    stage::{API_TOKEN, Process, Stage},
    trial::{
        audit::Audit,
        ledger::Ledger,
        model::{self, POISONED_PART, STORY},
        platform::Place,
        sent::Sent,
        wait_until,
    },
};

const USER: Place = Place::private(290_004);
pub(super) const CHAT: i64 = USER.chat;
/// How the message of each planned panic starts.
const PLANNED: &str = "a planned panic";
/// The file that has the planned panics. Rust prints its name with each of them.
const SOURCE_FILE: &str = "panicking.rs";

#[derive(Default)]
pub(super) struct Panics {
    observed: Vec<Panic>,
}

/// What was seen after one panic, while that gateway still ran.
struct Panic {
    method: &'static str,
    /// Whether the request's steps tell of the panic, or for `run` the gateway's own log does.
    is_recorded: bool,
    /// What `/api/overview` said, if it never showed the panic.
    wrong_health: Option<String>,
    /// The message whose answer shows that the account still works.
    message: Sent,
    /// The parts of that answer that must arrive.
    expected_parts: Vec<String>,
}

impl Panics {
    /// Asks for an answer of three parts, the second of which makes `send` panic.
    pub(super) async fn panic_in_send(&mut self, stage: &Stage, store: &SqlStore) {
        let title = format!("{}{}", model::DOOMED, self.observed.len());
        let message = Sent::send(stage, USER, format!("{STORY} {title}"));
        let record = message.settled(store).await;
        let mut expected_parts = model::story_parts(&title);
        expected_parts.remove(POISONED_PART);
        self.observed.push(Panic {
            method: "send",
            is_recorded: has_recorded_panic(&record, &stage.why(record.job.id).await),
            wrong_health: wrong_health(stage).await,
            message,
            expected_parts,
        });
    }

    /// Makes `run` panic, and then asks for an answer, which only a restarted adapter can hear of.
    pub(super) async fn panic_in_run(
        &mut self,
        stage: &Stage,
        store: &SqlStore,
        gateway: &Process,
    ) {
        // Until the adapter runs, nothing catches the signal.
        gateway.err.says("connected account=telegram").await;
        gateway.signal("USR1").await;
        gateway.err.says(SOURCE_FILE).await;
        let wrong_health = wrong_health(stage).await;
        let title = format!("restart{}", self.observed.len());
        let message = Sent::send(stage, USER, format!("{STORY} {title}"));
        message.settled(store).await;
        // This line is the gateway's own, and not what Rust prints for any panic.
        let log_lines = gateway.err.containing("telegram:default panicked");
        self.observed.push(Panic {
            method: "run",
            is_recorded: !log_lines.is_empty(),
            wrong_health,
            message,
            expected_parts: model::story_parts(&title),
        });
    }

    /// `log_lines` has every line in which Rust has printed the place of a panic.
    pub(super) fn audit(&self, audit: &mut Audit, ledger: &Ledger, log_lines: &[String]) {
        let entries = ledger.entries();
        audit.check("panics not recorded", &self.observed, |panic| {
            (!panic.is_recorded).then(|| format!("in {}: {:?}", panic.method, panic.message))
        });
        audit.check("panics not shown in health", &self.observed, |panic| {
            Some(format!("in {}: {}", panic.method, panic.wrong_health.as_ref()?))
        });
        audit.check("panics that cost other parts", &self.observed, |panic| {
            let posts = entries.texts_in(CHAT).cloned();
            let arrived: Vec<_> =
                posts.filter(|text| panic.expected_parts.contains(text)).collect();
            (arrived != panic.expected_parts).then(|| format!("in {}: {arrived:?}", panic.method))
        });
        audit.check("panics that were not planned", log_lines, |line| {
            (!line.contains(SOURCE_FILE)).then(|| line.clone())
        });
    }
}

/// Returns whether the poisoned part is unconfirmed, and `claw why` shows the panic.
fn has_recorded_panic(record: &Record, why: &Value) -> bool {
    let fate = record.parts.get(POISONED_PART).map(|part| &part.fate);
    matches!(fate, Some(Fate::Unconfirmed { .. })) && why["steps"].to_string().contains(PLANNED)
}

/// Waits until the overview is degraded because of a panic. If it never is, this returns what it says.
async fn wrong_health(stage: &Stage) -> Option<String> {
    let overview = async || {
        let (_, body) = stage.get("/api/overview", Some(API_TOKEN)).await;
        serde_json::from_str::<Value>(&body).unwrap()
    };
    let shows_panic = async || {
        let overview = overview().await;
        let problems = overview["problems"].to_string();
        overview["status"] == "degraded"
            && problems.contains("panicked")
            && problems.contains(PLANNED)
    };
    if wait_until(shows_panic).await {
        return None;
    }
    let overview = overview().await;
    Some(format!("{}, {}", overview["status"], overview["problems"]))
}
