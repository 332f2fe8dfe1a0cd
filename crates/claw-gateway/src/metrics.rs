//! What `/metrics` shows.

use std::fmt;

use claw_agent::{Health, Report};
use claw_binding::anchor::Level;
use claw_protocol::{AgentId, adapter::Link};
use claw_store::Outcome;
use claw_world::BeatOutcome;
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Metric, Registry},
};

const SECONDS: [f64; 13] = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 10., 30., 60., 300.];

/// Values come from the config or are fixed words, never from a chat, so the number of series is bounded.
type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    registry: Registry,
    outcomes: Family<Labels<2>, Counter>,
    latency: Histogram,
    model_calls: Family<Labels<3>, Counter>,
    model_latency: Histogram,
    tokens: Family<Labels<3>, Counter>,
    bad_input: Family<Labels<2>, Counter>,
    beats: Family<Labels<2>, Counter>,
    reloads: Family<Labels<1>, Counter>,
    anchors: [(Level, Counter); 3],
    connected: Family<Labels<1>, Gauge>,
    pending: Gauge,
    store_up: Gauge,
    memory_errors: Gauge,
    config_current: Gauge,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut registry = Registry::with_prefix("claw");
        let r = &mut registry;
        let seconds = || Histogram::new(SECONDS);
        Self {
            outcomes: add(r, "outcomes", "Events that were settled", Family::default()),
            latency: add(r, "reply_seconds", "From storing a message to its reply", seconds()),
            model_calls: add(r, "model_calls", "Tries of a model", Family::default()),
            model_latency: add(r, "model_seconds", "How long one try took", seconds()),
            tokens: add(r, "model_tokens", "Tokens, as providers count them", Family::default()),
            bad_input: add(r, "bad_input", "Input that could not be used", Family::default()),
            beats: add(r, "world_beats", "Beats of the agents' worlds", Family::default()),
            reloads: add(r, "config_reloads", "Edits of the config", Family::default()),
            anchors: [
                (Level::Explicit, "explicit_success"),
                (Level::Inferred, "inferred"),
                (Level::Fallback, "fallback"),
            ]
            .map(|(level, name)| {
                (
                    level,
                    add(
                        r,
                        &format!("context_resolve_{name}"),
                        "Messages anchored at this level",
                        Counter::default(),
                    ),
                )
            }),
            connected: add(r, "connected", "Whether an account can send", Family::default()),
            pending: add(r, "pending", "Events and parts still in work", Gauge::default()),
            store_up: add(r, "store_up", "Whether the store works", Gauge::default()),
            memory_errors: add(r, "memory_errors", "Parts of memory that fail", Gauge::default()),
            config_current: add(
                r,
                "config_current",
                "Whether the last edit held",
                Gauge::default(),
            ),
            registry,
        }
    }

    pub(crate) fn count(&self, report: &Report<'_>) {
        match report {
            Report::Settled(settled, elapsed) => {
                let (outcome, reason) = (settled.verdict.outcome, &settled.verdict.reason);
                let reason = label("reason", reason.as_deref().unwrap_or_default());
                self.outcomes.get_or_create(&[label("outcome", outcome.as_str()), reason]).inc();
                // Overheard talk settles at once, and would drown the times that people wait.
                if outcome == Outcome::Replied {
                    self.latency.observe(elapsed.as_secs_f64());
                }
            }
            Report::Model(agent, attempt) => {
                let with =
                    |last| [label("agent", agent.as_str()), label("model", attempt.model), last];
                let result = attempt.result.map_or_else(|error| error.kind.as_str(), |_| "ok");
                self.model_calls.get_or_create(&with(label("result", result))).inc();
                self.model_latency.observe(attempt.elapsed.as_secs_f64());
                if let Some(used) = attempt.result.ok().and_then(|answer| answer.usage.as_ref()) {
                    for (kind, count) in
                        [("input", used.input), ("cached", used.cached), ("output", used.output)]
                    {
                        self.tokens.get_or_create(&with(label("kind", kind))).inc_by(count);
                    }
                }
            }
            Report::BadInput(account, kind) => {
                let labels = [label("account", &account.to_string()), label("kind", kind.as_str())];
                self.bad_input.get_or_create(&labels).inc();
            }
            Report::Anchor(level) => {
                if let Some((_, counter)) =
                    self.anchors.iter().find(|(counted, _)| counted == level)
                {
                    counter.inc();
                }
            }
            _ => {}
        }
    }

    pub(crate) fn count_beat(&self, agent: &AgentId, outcome: BeatOutcome) {
        let labels = [label("agent", agent.as_str()), label("outcome", outcome.as_str())];
        self.beats.get_or_create(&labels).inc();
    }

    pub(crate) fn count_reload(&self, result: &str) {
        self.reloads.get_or_create(&[label("result", result)]).inc();
    }

    /// Returns the OpenMetrics text. Gauges are set only here, so they cost a message nothing.
    pub(crate) fn render(
        &self,
        health: &Health,
        config_current: bool,
    ) -> Result<String, fmt::Error> {
        self.connected.clear();
        for (account, link) in &health.accounts {
            let labels = [label("account", &account.to_string())];
            self.connected.get_or_create(&labels).set((*link == Link::Up).into());
        }
        self.pending.set(health.pending.try_into().unwrap_or(i64::MAX));
        self.store_up.set(health.store_error.is_none().into());
        self.memory_errors.set(health.memory_errors.len().try_into().unwrap_or(i64::MAX));
        self.config_current.set(config_current.into());
        let mut text = String::new();
        encode(&mut text, &self.registry).map(|()| text)
    }
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

/// A model's name may hold any character, and these would end the label or the line.
fn label(name: &'static str, value: &str) -> (&'static str, String) {
    (name, value.replace(['"', '\\', '\n'], "_"))
}
