//! The providers and platforms that `claw init` offers.

use std::sync::Arc;

use claw_protocol::adapter::{self, Setup};

pub(super) const LANGUAGES: [&str; 2] = ["en", "zh"];

#[derive(Clone, Copy)]
pub(super) struct Provider {
    pub(super) name: &'static str,
    pub(super) hint: &'static str,
    pub(super) model: &'static str,
    /// The variables that may hold its key. A provider without any runs on the user's own machine.
    pub(super) key_variables: &'static [&'static str],
}

#[derive(Clone)]
pub(super) struct Platform {
    pub(super) name: &'static str,
    pub(super) setup: Setup,
}

pub(super) const STARTER: &str = "starter";
pub(super) const NO_PLATFORM: &str = "none";

/// Returns the providers that this build can use, the hosted ones first.
pub(super) fn providers() -> impl Iterator<Item = Provider> {
    let hosted = claw_llm::suggestions().map(|suggestion| Provider {
        name: suggestion.provider,
        hint: "",
        model: suggestion.model,
        key_variables: suggestion.key_variables,
    });
    let keyless = |name, hint, model| Provider { name, hint, model, key_variables: &[] };
    let servers = [
        keyless("ollama", "on your own machine, without a key", "qwen3"),
        // Its server answers with the model that it was started with, whatever the name.
        keyless("llamacpp", "llama.cpp's server, without a key", "default"),
    ];
    let starter = keyless(STARTER, "built in; a weak stand-in without tools", STARTER);
    hosted.chain(servers).chain(cfg!(feature = "local").then_some(starter))
}

/// Returns the choice of no platform, and then each platform of this program.
pub(super) fn platforms(platforms: &[Arc<dyn adapter::Platform>]) -> Vec<Platform> {
    let none =
        Platform { name: NO_PLATFORM, setup: Setup::new("only the console and `claw chat`") };
    let others = platforms
        .iter()
        .map(|platform| Platform { name: platform.name(), setup: platform.setup() });
    [none].into_iter().chain(others).collect()
}
