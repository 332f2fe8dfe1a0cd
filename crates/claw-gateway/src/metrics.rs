//! What `/metrics` shows.

use std::fmt;

use claw_agent::{Health, ModelHealth, Report};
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

/// The labels of a series. Their values come from the config or are fixed words, never from a chat, so the number of
/// series is bounded.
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
    model_state: Family<Labels<2>, Gauge>,
    waiting_for_model: Gauge,
    pending: Gauge,
    store_up: Gauge,
    memory_errors: Gauge,
    config_current: Gauge,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut registry = Registry::with_prefix("claw");
        let seconds = || Histogram::new(SECONDS);
        let levels = [
            (Level::Explicit, "explicit_success"),
            (Level::Inferred, "inferred"),
            (Level::Fallback, "fallback"),
        ];
        Self {
            outcomes: add(&mut registry, "outcomes", "Events that were settled"),
            latency: register(
                &mut registry,
                "reply_seconds",
                "From storing a message to its reply",
                seconds(),
            ),
            model_calls: add(&mut registry, "model_calls", "Tries of a model"),
            model_latency: register(
                &mut registry,
                "model_seconds",
                "How long one try took",
                seconds(),
            ),
            tokens: add(&mut registry, "model_tokens", "Tokens, as providers count them"),
            bad_input: add(&mut registry, "bad_input", "Input that could not be used"),
            beats: add(&mut registry, "world_beats", "Beats of the agents' worlds"),
            reloads: add(&mut registry, "config_reloads", "Edits of the config"),
            anchors: levels.map(|(level, name)| {
                let name = format!("context_resolve_{name}");
                (level, add(&mut registry, &name, "Messages anchored at this level"))
            }),
            connected: add(&mut registry, "connected", "Whether an account can send"),
            model_state: add(&mut registry, "model_state", "What a model's last call has shown"),
            waiting_for_model: add(
                &mut registry,
                "waiting_for_model",
                "Turns that wait out an outage",
            ),
            pending: add(&mut registry, "pending", "Events and parts still in work"),
            store_up: add(&mut registry, "store_up", "Whether the store works"),
            memory_errors: add(&mut registry, "memory_errors", "Parts of memory that fail"),
            config_current: add(&mut registry, "config_current", "Whether the last edit held"),
            registry,
        }
    }

    pub(crate) fn count(&self, report: &Report<'_>) {
        match report {
            Report::Settled(settled, elapsed) => {
                let outcome = settled.verdict.outcome;
                let reason = &settled.verdict.reason;
                let reason = label("reason", reason.as_deref().unwrap_or_default());
                self.outcomes.get_or_create(&[label("outcome", outcome.as_str()), reason]).inc();
                // Only replies are timed. Overheard talk settles at once, and would hide how long people wait.
                if outcome == Outcome::Replied {
                    self.latency.observe(elapsed.as_secs_f64());
                }
            }
            Report::Model(agent, attempt) => {
                let labels_with =
                    |last| [label("agent", agent.as_str()), label("model", attempt.model), last];
                let result = attempt.result.map_or_else(|error| error.kind.as_str(), |_| "ok");
                self.model_calls.get_or_create(&labels_with(label("result", result))).inc();
                self.model_latency.observe(attempt.elapsed.as_secs_f64());
                if let Some(used) = attempt.result.ok().and_then(|answer| answer.usage.as_ref()) {
                    for (kind, count) in
                        [("input", used.input), ("cached", used.cached), ("output", used.output)]
                    {
                        self.tokens.get_or_create(&labels_with(label("kind", kind))).inc_by(count);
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
        self.model_state.clear();
        for (model, ModelHealth { state, .. }) in &health.models {
            self.model_state
                .get_or_create(&[label("model", model), label("state", (*state).into())])
                .set(1);
        }
        self.waiting_for_model.set(health.waiting_for_model.try_into().unwrap_or(i64::MAX));
        self.pending.set(health.pending.try_into().unwrap_or(i64::MAX));
        self.store_up.set(health.store_error.is_none().into());
        self.memory_errors.set(health.memory_errors.len().try_into().unwrap_or(i64::MAX));
        self.config_current.set(config_current.into());
        let mut text = String::new();
        encode(&mut text, &self.registry).map(|()| text)
    }
}

/// Registers a metric that starts from its default, and returns it.
fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    register(registry, name, help, M::default())
}

fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

/// Makes a label. A model's name may hold any character, so those that would end the label or the line are replaced.
fn label(name: &'static str, value: &str) -> (&'static str, String) {
    (name, value.replace(['"', '\\', '\n'], "_"))
}
