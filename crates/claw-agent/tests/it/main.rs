//! The engine from door to outbox, on a paused clock.

mod calls;
mod clocks;
mod conflicts;
mod content;
mod control;
mod conversation;
mod cron;
mod delivery;
mod door;
mod forget;
mod health;
mod hooks;
mod lanes;
mod limits;
mod long_answers;
mod loops;
mod memory;
mod newer;
mod notes;
mod own_store;
mod own_tools;
mod panics;
mod previews;
mod questions;
mod receipts;
mod refusals;
mod rights;
mod segments;
mod speech;
mod subagents;
mod turns;
mod workspace;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use claw_agent::EngineConfig;
use claw_protocol::tool::{Caller, Tool, ToolError, ToolSpec};
use claw_testkit::Asked;
use serde_json::{Value, json};

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Repeats the last line of the newest message.
fn echo(asked: &Asked) -> String {
    format!("echo {}", asked.newest().lines().last().unwrap_or_default())
}

/// Takes `seconds`, and returns `say` as often as `times` says.
struct Probe {
    spec: ToolSpec,
    runs: AtomicUsize,
}

impl Probe {
    fn new() -> Arc<Self> {
        Self::named("probe", "A tool for tests.")
    }

    fn named(name: &str, description: &str) -> Arc<Self> {
        let spec = ToolSpec::new(name, description, json!({"type": "object"}));
        Arc::new(Self { spec, runs: 0.into() })
    }

    /// Offers the tool to everyone.
    fn offer(self: &Arc<Self>, config: &mut EngineConfig) {
        config.tools.push(self.clone());
        config.presets.get_mut("member").unwrap().tools.push("probe".into());
    }

    fn runs(&self) -> usize {
        self.runs.load(Ordering::Relaxed)
    }
}

#[async_trait]
impl Tool for Probe {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, _: &Caller) -> Result<String, ToolError> {
        self.runs.fetch_add(1, Ordering::Relaxed);
        assert!(arguments["panic"].is_null(), "asked to panic");
        tokio::time::sleep(secs(arguments["seconds"].as_u64().unwrap_or(0))).await;
        Ok(arguments["say"]
            .as_str()
            .unwrap_or("done")
            .repeat(arguments["times"].as_u64().unwrap_or(1) as usize))
    }

    fn is_read_only(&self) -> bool {
        true
    }
}
